"""What a workload file can say."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

import tilesim as ts

TILE = 32
BLOCK_FLOATS = "bfloat8_b", "bfloat4_b"

Schedule = Literal["direct", "forward_sparse", "forward_both"]
_Name = Literal["auto", "multicast", "block_group", "round_robin", "partition", Schedule]
SCHEDULES = get_args(Schedule)


def _name_or_file(written: Any) -> Any:
    if isinstance(written, Path) and not os.path.isfile(written):
        if written.suffix:
            raise ValueError(f"there is no file {written}.")
        written = written.name
    if not isinstance(written, Path) and written not in get_args(_Name):
        names = ", ".join(get_args(_Name))
        raise ValueError(f"expected {names}, a .py file or a saved placement, not {written!r}.")
    return written


Method = Annotated[_Name | Path, BeforeValidator(_name_or_file)]
_Side = Annotated[int, Field(gt=0, le=2**24)]


class Params(ts.Params):
    sparse: ts.SparseOperand = Field(examples=[{"pattern": "uniform", "shape": [1024, 1024], "density": 0.1}])
    """The sparse matrix: a file, {file, tensor, density} or {pattern, shape, density}."""
    dense: ts.DenseOperand = ts.DenseOperand(size=256)
    """The dense operand (the left one, if sampled): a .npy file, or the open dimension of a random one."""
    dense_right: ts.DenseOperand | None = None
    """A .npy file with the right operand of a sampled product. It is random if absent."""
    mode: Literal["sparse_x_dense", "dense_x_sparse", "sampled"] = "sparse_x_dense"
    """Whether the left operand, the right operand or the result is the sparse one."""
    block: tuple[_Side, _Side] = (TILE, TILE)
    """The side of the pattern's blocks, or [height, width]. Smaller ones than 32 are packed into tiles."""
    format: ts.FloatFormat = "bfloat16"
    """The format of both operands."""
    partial_format: ts.FloatFormat = "float32"
    """The format in which partial sums are kept and sent."""
    output_format: ts.FloatFormat | None = None
    """The result's format. By default float32 for float32 and float16 operands, and otherwise bfloat16."""
    math_fidelity: ts.MathFidelity = "HiFi4"
    """How many of the operands' bits are multiplied."""
    placement: Method = "auto"
    """Which core does each block product: a method, your .py file or a saved placement. `auto` chooses."""
    schedule: Literal["none", Schedule] = "none"
    """One of three plain programs that were measured on a card, to run in place of a placement."""
    compare: tuple[Method, ...] = ()
    """Other placements and schedules to time, beside the one that runs."""
    split: Literal["auto", "col", "row"] = "auto"
    """The order in which block_group and round_robin deal products."""
    parts: PositiveInt | Literal["auto"] = "auto"
    """The number of slices into which block_group and round_robin cut K."""
    reduce: Literal["auto", "owner", "tree"] = "auto"
    """How partial sums reach an output's owner. `auto` is `tree`."""
    operands: Literal["dram", "l1"] = "dram"
    """Whether the operands and the result live in DRAM, or in the L1 of their home cores."""
    reorder: Literal["none", "rcm", "auto"] | None = None
    """Whether to permute the matrix by reverse Cuthill-McKee. `auto` does so if that saves blocks."""

    @field_validator("block", mode="before")
    @classmethod
    def _as_pair(cls, written: Any) -> Any:
        sides = written.lower().split("x") if isinstance(written, str) else written
        sides = list(sides) if isinstance(sides, list | tuple) else [sides]
        return sides * 2 if len(sides) == 1 else sides

    @field_validator("reorder", mode="before")
    @classmethod
    def _from_switch(cls, written: Any) -> Any:
        return ("rcm" if written else "none") if written in (True, False) else written

    @model_validator(mode="before")
    @classmethod
    def _with_implied(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        if isinstance(one := written.get("compare"), str | Path):
            written = written | {"compare": [one]}
        is_cut = any(str(written.get(key, "auto")).lower() != "auto" for key in ("split", "parts"))
        return {"placement": "block_group", **written} if is_cut and "schedule" not in written else written

    @model_validator(mode="after")
    def _has_one_method(self) -> Self:
        if self.schedule != "none" and self.placement != "auto":
            raise ValueError("a schedule places the product itself, so leave out `placement` or `schedule`.")
        return self

    @model_validator(mode="after")
    def _has_one_dense_operand(self) -> Self:
        if self.dense_right is not None and self.mode != "sampled":
            raise ValueError(f"dense_right is for mode sampled; {self.mode} has one dense operand, `dense`.")
        return self

    @model_validator(mode="after")
    def _has_one_kind_of_exponent(self) -> Self:
        formats = {self.format, self.partial_format, self.result_format} - {"float32"}
        if "float16" in formats and len(formats) > 1:
            fix = "Change format, partial_format or output_format."
            raise ValueError(f"the card cannot mix float16 with {min(formats)}. {fix}")
        return self

    @property
    def method(self) -> str | Path:
        """The schedule, if there is one, and otherwise the placement."""
        return self.placement if self.schedule == "none" else self.schedule

    @property
    def result_format(self) -> str:
        """`output_format`, or its default."""
        return self.output_format or ("float32" if self.format in ("float32", "float16") else "bfloat16")
