"""A matrix expression, such as relu((a + b) @ c + bias), lowered to fused kernels."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

import tilesim as ts
from tilesim import expr, sparse

Layout = Literal["tile", "row_major", "column_major"]
Side = Annotated[int, Field(ge=1, le=2**24)]
Value = Annotated[float, Field(ge=-1e38, le=1e38)]

NEEDS_POSITIVE = re.compile(r"sqrt\s*\(|\blog\s*\(|\*\*[\s(-]*0?\.5")


class Input(ts.Params):
    shape: tuple[Side, ...] | None = Field(None, min_length=1, max_length=2)
    file: Path | None = None
    layout: Layout | None = None
    pad: int = Field(0, ge=0, le=2**24)
    range: tuple[Value, Value] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_shape_or_name(cls, written: Any) -> Any:
        if isinstance(written, str | os.PathLike):
            return {"file": written}
        return {"shape": written} if isinstance(written, list | tuple) else written

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.shape is None and self.file is None:
            raise ValueError("give a shape, as in {shape: [64, 64]}, or a file, as in {file: x.npy}.")
        if self.range and (self.file or self.range[0] > self.range[1]):
            raise ValueError("range is [least, most] for random values, and does not go with a file.")
        if self.pad and self.layout == "tile":
            raise ValueError("pad goes with the layout row_major or column_major.")
        return self


EXAMPLE = {name: {"shape": [256, 256]} for name in "abc"} | {"bias": {"shape": [1, 256]}}


class Params(ts.Params):
    expr: str = Field(examples=["relu((a + b) @ c + bias)"])
    """The formula, as for NumPy. Lines of `name = ...` and `def` may come first. It is not run as Python."""
    inputs: dict[str, Input] = Field(examples=[EXAMPLE])
    """Each input is {shape: [rows, columns]} or {file: x.npy}, and may have a layout, a pad and a range."""
    functions: dict[str, str] = Field(default_factory=dict)
    """Functions to inline, as in {"swish(x, beta)": "x * sigmoid(beta * x)"}."""
    fuse: bool = True
    """If false, each operation is a kernel of its own and goes through DRAM."""
    format: ts.FloatFormat = "bfloat16"
    """The number format of the inputs, the intermediates and the result."""
    math_fidelity: ts.MathFidelity = "HiFi4"
    """How many bits a product multiplies."""
    layout: Layout | None = None
    """The result's layout. If absent, it follows from the inputs'."""
    compare: bool = True
    """Whether to time the unfused kernels too, to say what fusion saved."""
    show: list[Literal["build", "propagate", "simplify", "fuse", "schedule"]] = Field(default_factory=list)
    """The passes after which to print the IR, and whether to print the kernels' schedule."""

    @field_validator("show", mode="before")
    @classmethod
    def _from_one_name(cls, written: Any) -> Any:
        return [written] if isinstance(written, str) else written


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    inputs = {
        name: load(name, given, values_of(name, params, rng if session.values else None))
        for name, given in params.inputs.items()
    }
    done = expr.evaluate(
        session,
        expr.parse(params.expr, inputs, functions=params.functions),
        fuse=params.fuse,
        format=params.format,
        math_fidelity=params.math_fidelity,
        layout=params.layout,
    )

    facts: dict[str, Any] = {"kernel_launches": len(done.kernels)}
    if params.fuse and params.compare:
        ts.show_progress("Timing the unfused kernels")
        facts["unfused_cycles"], facts["unfused_dram_bytes"] = done.unfused.cycles, done.unfused.dram_bytes
        facts["fusion_speedup"] = round(done.unfused.cycles / done.cycles, 2)
    facts |= {f"ir_after_{name}": done.ir(name) for name in params.show if name != "schedule"}
    if "schedule" in params.show:
        facts["schedule"] = done.schedule()
    tables = {
        "kernels": [vars(kernel) for kernel in done.kernels],
        "not_fused": [vars(split) for split in done.splits if params.fuse],
    }
    if not session.values:
        return ts.Outcome(done.read, done.reference, done.tolerance, facts=facts, tables=tables)
    reference, advice = done.expected()
    return ts.Outcome(done.read, reference, facts=facts, tables=tables, advice=advice)


def load(name: str, given: Input, values: NDArray[Any]) -> expr.Matrix:
    layout = given.layout or ("row_major" if given.pad else "tile")
    shape = given.shape and (1, *given.shape)[-2:]
    if given.file and shape and values.ndim == 1 and not given.pad:  # a flat vector, with its own padding
        return expr.matrix(values, name, shape=shape, layout=given.layout)
    whole = expr.matrix(values, name, shape=shape, layout="tile" if given.pad else layout)
    if not given.pad:
        return whole
    lines = np.atleast_2d(values).T if layout == "column_major" else np.atleast_2d(values)
    padded = np.array(blank(name, (len(lines), lines.shape[1] + given.pad)))  # so that a leak would show
    padded[:, : -given.pad] = lines
    return expr.matrix(padded.ravel(), name, shape=whole.shape, layout=layout)


def values_of(name: str, params: Params, rng: np.random.Generator | None) -> NDArray[Any]:
    """A file's values, or random ones. A timing-only run has no `rng`, and needs none."""
    given = params.inputs[name]
    if given.file:
        return sparse.read_dense(given.file, format=params.format)
    assert given.shape
    values = blank(name, given.shape)
    if rng is None:
        return values
    takes_roots = NEEDS_POSITIVE.search(" ".join([params.expr, *params.functions.values()]))
    if given.range or takes_roots:
        least, most = given.range or (0.5, 2)
        return rng.uniform(least, most, values.shape)
    return rng.standard_normal(values.shape)


def blank(name: str, shape: tuple[int, ...]) -> NDArray[Any]:
    """NaNs that take no memory, once `matrix` has accepted their size."""
    values = np.broadcast_to(np.float32("nan"), shape)
    expr.matrix(values, name, layout="tile")
    return values
