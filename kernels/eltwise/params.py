"""The operands and the operation."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

import tilesim as ts
from tilesim import bounds, paged

OPERATORS: dict[str, tuple[str, Any]] = {
    "add": ("add_binary_tile", np.add),
    "sub": ("sub_binary_tile", np.subtract),
    "rsub": ("rsub_binary_tile", lambda a, b: b - a),
    "mul": ("mul_binary_tile", np.multiply),
    "div": ("div_binary_tile", np.divide),
    "power": ("power_binary_tile", np.power),
    "maximum": ("binary_max_tile", np.maximum),
    "minimum": ("binary_min_tile", np.minimum),
}
ON_MATRIX_UNIT = {"add": bounds.add, "sub": bounds.subtract, "mul": bounds.multiply}
INTEGERS, WIDE = {"int32", "uint32", "uint16", "int8", "uint8"}, {"float32", "int32", "uint32"}


class Params(ts.Params):
    a: paged.Array = paged.Array()
    """The first operand: its `shape`, `format`, `memory` and `shard_shape`."""
    b: paged.Array | None = None
    """A second operand. Axes of size 1 in either are broadcast, as in NumPy."""
    scalar: float | None = None
    """A number to take as the second operand instead."""
    op: Literal["add", "sub", "rsub", "mul", "div", "power", "maximum", "minimum"] = "add"
    """What is done with the two."""
    functions: tuple[paged.Function, ...] = ()
    """Functions of the result, or of `a` if it is alone, in order, such as `[gelu]`."""
    a_functions: tuple[paged.Function, ...] = ()
    """Functions of `a` before the operation."""
    b_functions: tuple[paged.Function, ...] = ()
    """The same for the second operand."""
    out: paged.Storage | None = None
    """The result's `format`, `memory` and `shard_shape`. It is stored like `a` by default."""
    unit: Literal["matrix", "vector"] = "matrix"
    """Which unit adds, subtracts or multiplies. 32 bits, or a broadcast `a`, need the vector unit."""
    reader_broadcasts: bool = False
    """Whether the reader takes the time to repeat a broadcast through its tile, as older kernels do."""
    fp32_dest_acc_en: bool = False
    """Whether Dst holds float32 even if no tensor has 32 bits."""

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        stored = [each for each in (self.a, self.b, self.out) if each]
        formats = {each.format for each in stored}
        if self.b and self.scalar is not None:
            raise ValueError("give `b` or `scalar`, not both.")
        if not self.is_binary and (self.a_functions or self.b_functions):
            raise ValueError("with one operand, list its functions under `functions`.")
        if any(each.layout != "tile" for each in stored):
            raise ValueError("element-wise work takes tensors in the tile layout.")
        if "float16" in formats or formats & {"int8", "uint8"}:
            raise ValueError("element-wise work takes no float16, int8 or uint8.")
        if formats & INTEGERS and (self.functions or self.a_functions or self.b_functions):
            raise ValueError("functions take floating-point tensors.")
        if formats & INTEGERS and self.is_binary and (len(formats) > 1 or self.op not in ON_MATRIX_UNIT):
            raise ValueError("integers can be added, subtracted and multiplied, all in one format.")
        if (
            self.a.format in INTEGERS
            and self.scalar is not None
            and not (self.scalar.is_integer() and 0 <= self.scalar < 2**16)
        ):
            raise ValueError("beside integers, `scalar` must be a whole number from 0 to 65,535.")
        width = np.broadcast_shapes(self.a.shape, (self.b or self.a).shape)[-1]
        if width % 16 and self.needs_positive and (self.out or self.a).format.endswith("_b"):
            raise ValueError(
                "the padding would become infinite, and wipe out the values that share its exponent. "
                "Make the width a multiple of 16, or the result bfloat16."
            )
        return self

    @property
    def needs_positive(self) -> bool:
        functions = *self.functions, *self.a_functions, *self.b_functions
        return self.op in ("div", "power") or any(each.needs_positive for each in functions)

    @property
    def is_binary(self) -> bool:
        return bool(self.b) or self.scalar is not None


def prepared_format(format: str) -> str:
    """That of an operand after its own functions."""
    return "bfloat16" if format.endswith("_b") else format


def scalar_format(params: Params) -> str:
    return params.a.format if params.a.format in WIDE | INTEGERS else "bfloat16"
