"""A dense product C = A @ B: a tile at a time, in blocks, or in blocks shared by multicast."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

import tilesim as ts
from tilesim.blocked import Plan, Product, plan_product

from . import naive
from .reference import TILE, Expectation

Size = Annotated[int, Field(ge=1, le=2**24)]

_SURELY_VERIFIED_K = 8192  # beyond it, a 16-bit Dst's rounding can hide a dropped tile product


class Params(ts.Params):
    m: Size = 512
    """Rows of A and C."""
    k: Size = 512
    """Columns of A, and rows of B."""
    n: Size = 512
    """Columns of B and C."""
    format: ts.FloatFormat = "bfloat16"
    """The number format of all three matrices."""
    math_fidelity: ts.MathFidelity = "HiFi4"
    """How many bits are multiplied, which also sets the time of a tile product."""
    strategy: Literal["naive", "reuse", "multicast"] = "multicast"
    """One tile at a time; blocks that each core reads for itself; or blocks shared along rows and columns."""
    in0: Literal["dram", "l1"] = "dram"
    """Where A starts: interleaved in DRAM, or block-sharded in L1."""
    out: Literal["dram", "l1"] = "dram"
    """Where C ends."""
    in0_block_w: PositiveInt | None = None
    """Tiles in a step of K. This and the next two are chosen if absent."""
    out_block: tuple[PositiveInt, PositiveInt] | None = None
    """Height and width, in tiles, of the part of C that a core works on at a time."""
    subblock: tuple[PositiveInt, PositiveInt] | None = None
    """Height and width, in tiles, of the part of C that Dst holds."""

    @model_validator(mode="after")
    def _has_blocks_only_if_blocked(self) -> Self:
        given = [name for name in ("in0_block_w", "out_block", "subblock") if getattr(self, name)]
        if given and self.strategy == "naive":
            raise ValueError(f"the naive strategy has no blocks, so leave out {' and '.join(given)}.")
        return self


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    plan, blocked = _plan(session.device, params), params.strategy != "naive"

    def operand(name: str, shape: tuple[int, int], shards: Any = None) -> ts.Tensor:
        values = ts.Banded(
            shape, lambda rows: rng.standard_normal((rows.stop - rows.start, shape[1]), np.float32)
        )
        return session.tensor(values, params.format, shards=shards, name=name)

    out_shards = plan.out_shards() if plan.out_sharded else None
    c = session.empty((params.m, params.n), params.format, shards=out_shards, name="C")
    a = operand("A", (params.m, params.k), plan.in0_shards() if plan.in0_sharded else None)
    b = operand("B", (params.k, params.n))

    facts: dict[str, Any] = {"tile_products": plan.m * plan.k * plan.n}
    if blocked:
        loaded = session.load(Product(plan, in0=a, in1=b, out=c).program("matmul"))
        loaded.wait(loaded.submit("matmul", group=plan.group))
        facts["in0_block_w"] = plan.in0_block_w
        facts |= {
            name: "{}x{}".format(*getattr(plan, name)) for name in ("per_core", "out_block", "subblock")
        }
    else:
        naive.multiply(session, a, b, c, params.math_fidelity)
    facts["tflops"] = round(2e-6 * params.m * params.k * params.n / session.summary().microseconds, 2)

    expected = Expectation(a, b, params.math_fidelity, plan.steps if blocked else [range(plan.k)])
    result, reference, tolerance = (
        ts.Banded(c.shape, band) for band in (c.read, expected.reference, expected.tolerance)
    )
    return ts.Outcome(
        result, reference, tolerance, facts=facts, advice=_advice(params) if session.values else []
    )


def _advice(params: Params) -> list[str]:
    if params.k <= _SURELY_VERIFIED_K or params.format == "float32":
        return []
    return [
        f"Beyond k = {_SURELY_VERIFIED_K:,}, rounding in a 16-bit Dst can be as large as one tile product, "
        "so verification may miss a dropped one. `format: float32` has no such limit."
    ]


def _plan(device: ts.DeviceSpec, params: Params) -> Plan:
    """The naive strategy takes only its shards from this."""
    one_tile = params.strategy == "naive"
    return plan_product(
        device,
        (-(-params.m // TILE), -(-params.k // TILE), -(-params.n // TILE)),
        format=params.format,
        math_fidelity=params.math_fidelity,
        fp32_dest_acc_en=params.format == "float32",
        multicast=params.strategy == "multicast",
        in0_sharded=params.in0 == "l1",
        out_sharded=params.out == "l1",
        in0_block_w=1 if one_tile else params.in0_block_w,
        out_block=(1, 1) if one_tile else params.out_block,
        subblock=params.subblock,
    )
