"""The product, and the program that makes it."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

import tilesim as ts
from tilesim import paged

Size = Annotated[int, Field(ge=1, le=2**24)]


class Params(ts.Params):
    m: Size = 512
    """The rows of A and C."""
    k: Size = 512
    """The columns of A, and the rows of B."""
    n: Size = 512
    """The columns of B and C."""
    format: ts.FloatFormat = "bfloat16"
    """The number format of C, and of the others unless they have their own."""
    in0_format: ts.FloatFormat | None = None
    """The number format of A."""
    in1_format: ts.FloatFormat | None = None
    """The number format of B."""
    batch: Size = 1
    """How many matrices A and C each stack."""
    bcast_batch: bool = False
    """Whether one B serves the whole batch."""
    bias: ts.FloatFormat | None = None
    """The format of a row that is added to every row of C, if there is one."""
    activation: paged.Function | None = None
    """A function that is applied last, such as `relu` or `{name: gelu, approx: true}`."""
    fp32_dest_acc_en: bool = False
    """Whether Dst holds float32 even if no matrix does."""
    packer_l1_acc: bool = True
    """Whether the packer adds each step of K in L1, or else Dst reloads the partial sums."""
    math_fidelity: ts.MathFidelity = "HiFi4"
    """How many bits are multiplied, which also sets the time of a tile product."""
    strategy: Literal[
        "naive",
        "reuse",
        "multicast",
        "transposed",
        "1d_in0",
        "1d_in1",
        "dram_sharded",
        "forwarding",
        "batched",
    ] = "multicast"
    """How the work is divided among the cores."""
    in0: Literal["dram", "l1", "l1_interleaved"] = "dram"
    """Where A is stored. `l1` shards it as the strategy needs."""
    in1: Literal["dram", "dram_sharded", "l1", "l1_interleaved"] = "dram"
    """Where B is stored. Only the strategy `batched` takes `l1`, and `dram_sharded` always uses the banks."""
    out: Literal["dram", "l1", "l1_interleaved"] = "dram"
    """Where C is stored."""
    grid: tuple[PositiveInt, PositiveInt] | None = None
    """The width and height of the grid of cores to use. By default all are used."""
    per_core: tuple[PositiveInt, PositiveInt] | None = None
    """The height and width, in tiles, of each core's share of C."""
    in0_block_w: PositiveInt | None = None
    """The tiles in one step along K."""
    out_block: tuple[PositiveInt, PositiveInt] | None = None
    """The height and width, in tiles, of the part of C that a core works on at a time."""
    subblock: tuple[PositiveInt, PositiveInt] | None = None
    """The height and width, in tiles, of the part of C that Dst holds."""

    @model_validator(mode="after")
    def _has_blocks_only_if_blocked(self) -> Self:
        extras = "in0_block_w", "out_block", "subblock", "in0_format", "in1_format", "bias", "activation"
        given = [name for name in (*extras, "grid", "per_core", "fp32_dest_acc_en") if getattr(self, name)]
        if self.strategy == "naive" and (given := given + ["batch"] * (self.batch > 1)):
            raise ValueError(f"the naive strategy has no blocks, so leave out {' and '.join(given)}.")
        if "float16" in (*self.formats, self.bias) and (
            len(set(self.formats)) > 1 or self.bias or self.activation
        ):
            raise ValueError("float16 cannot be mixed with another format, a bias or an activation.")
        if self.strategy == "dram_sharded" and self.batch > 1 and not self.bcast_batch:
            raise ValueError("the strategy dram_sharded takes one B, so set bcast_batch.")
        if self.in1 == "l1" and self.batch > 1 and self.bcast_batch:
            raise ValueError("one B for the whole batch cannot be sharded in L1.")
        return self

    @property
    def formats(self) -> tuple[str, str, str]:
        """Of A, B and C."""
        return self.in0_format or self.format, self.in1_format or self.format, self.format
