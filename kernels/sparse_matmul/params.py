"""What a workload file can say."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, field_validator, model_validator

import tilesim as ts

TILE = 32


def _whole_tiles(side: int) -> int:
    if side % TILE:
        raise ValueError(f"a block's sides must be multiples of {TILE}, and {side} is not.")
    return side


_Side = Annotated[PositiveInt, AfterValidator(_whole_tiles)]


class Params(ts.Params):
    sparse: ts.SparseOperand = Field(examples=[{"pattern": "uniform", "shape": [1024, 1024], "density": 0.1}])
    """The matrix that has the pattern: a file, or {pattern, shape, density}."""
    dense: ts.DenseOperand = ts.DenseOperand(size=256)
    """The dense operand (the left one, if sampled): a .npy file, or the free dimension of a random one."""
    dense_right: ts.DenseOperand | None = None
    """A .npy file with the right operand of a sampled product. It is random if absent."""
    mode: Literal["sparse_x_dense", "dense_x_sparse", "sampled"] = "sparse_x_dense"
    """Whether the left operand, the right operand or the result has the pattern."""
    block: tuple[_Side, _Side] = (TILE, TILE)
    """The side of the pattern's blocks, or [height, width], in multiples of 32."""
    format: ts.FloatFormat = "bfloat16"
    """The format of both operands."""
    partial_format: ts.FloatFormat = "float32"
    """The format in which partial sums are kept and sent."""
    output_format: ts.FloatFormat | None = None
    """The result's format. By default float32 for float32 and float16 operands, and otherwise bfloat16."""
    math_fidelity: ts.MathFidelity = "HiFi4"
    """How many of the operands' bits are multiplied."""
    placement: Literal["block_group", "round_robin", "partition", "multicast", "auto"] = "block_group"
    """Which core does each block product. `auto` simulates several plans and runs the fastest."""
    split: Literal["auto", "col", "row"] = "auto"
    """The order in which block_group and round_robin deal products."""
    parts: PositiveInt | Literal["auto"] = "auto"
    """The number of slices into which block_group and round_robin cut K."""
    reduce: Literal["auto", "owner", "tree"] = "auto"
    """How partial sums reach an output's owner. `auto` is `tree`, unless the placement is `auto` too."""
    operands: Literal["dram", "l1"] = "dram"
    """Whether the operands and the result live in DRAM, or in the L1 of their home cores."""
    reorder: Literal["none", "rcm", "auto"] = "none"
    """Permute the matrix by reverse Cuthill-McKee before blocking: never, always, or if that saves blocks."""

    @field_validator("block", mode="before")
    @classmethod
    def _as_pair(cls, written: Any) -> Any:
        sides = written.lower().split("x") if isinstance(written, str) else written
        sides = list(sides) if isinstance(sides, list | tuple) else [sides]
        return sides * 2 if len(sides) == 1 else sides

    @field_validator("reorder", mode="before")
    @classmethod
    def _from_switch(cls, written: Any) -> Any:
        return ("rcm" if written else "none") if written in (True, False, None) else written

    @model_validator(mode="after")
    def _has_one_dense_operand(self) -> Self:
        if self.dense_right is not None and self.mode != "sampled":
            raise ValueError(f"dense_right is for mode sampled; {self.mode} has one dense operand, `dense`.")
        return self

    @property
    def result_format(self) -> str:
        """`output_format`, or its default."""
        return self.output_format or ("float32" if self.format in ("float32", "float16") else "bfloat16")
