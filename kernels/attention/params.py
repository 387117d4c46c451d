"""What the workload can be asked for."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

import tilesim as ts

Chunk = Annotated[int, Field(gt=0, multiple_of=32)]


class Params(ts.Params):
    mode: Literal["prefill", "decode"] = "prefill"
    """Whether each head has a query for every position, or one query that sees them all."""
    batch: PositiveInt = 1
    """How many sequences there are."""
    heads: PositiveInt = 4
    """The heads of the queries."""
    kv_heads: PositiveInt | None = None
    """The heads of the keys and values, if groups of the queries' heads share them."""
    head_size: PositiveInt = 64
    """The values in one head's query, key or value."""
    sequence: PositiveInt = 256
    """How many keys each head has."""
    queries: PositiveInt | None = None
    """How many queries it has in a prefill that is not causal, if that is another number."""
    causal: bool = True
    """Whether a prefill's queries see no later keys."""
    q_chunk: Chunk = 128
    """How many queries a core works on at a time."""
    k_chunk: Chunk = 128
    """How many keys it takes in each step."""
    format: ts.FloatFormat = "bfloat16"
    """The number format of the queries and the result. It cannot be float16."""
    kv_format: ts.FloatFormat | None = None
    """That of the keys and values, if it is another."""
    memory: Literal["dram", "l1"] = "dram"
    """Where the tiles of the queries and the result are interleaved."""
    kv_memory: Literal["dram", "l1"] = "dram"
    """The same for the keys and values."""
    grid: tuple[PositiveInt, PositiveInt] | None = None
    """The columns and rows of cores to use, if not all of them."""
    cores_per_head: int = Field(default=16, ge=1, le=64)
    """The most cores that share one head's keys in decoding."""
    reads_in_flight: PositiveInt | None = None
    """The tiles that a core moves before each barrier. By default all the cores move about 576 KiB."""
    math_fidelity: ts.MathFidelity = "HiFi2"
    """How many bits a product multiplies."""
    fp32_dest_acc_en: bool = False
    """Whether Dst, the scores and their sums are float32, or else bfloat16."""
    score_exp: Literal["fast", "accurate"] = "fast"
    """The exponential of the scores. The one that rescales earlier steps is always accurate."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.heads % (self.kv_heads or 1):
            raise ValueError(f"heads ({self.heads}) must be a multiple of kv_heads ({self.kv_heads}).")
        if self.queries not in (None, self.sequence) and (self.causal or self.mode == "decode"):
            raise ValueError("queries can differ from sequence only in a prefill with causal: false.")
        if "float16" in (self.format, self.kv_format):
            raise ValueError("the card cannot mix float16 with these kernels' bfloat16 buffers.")
        return self
