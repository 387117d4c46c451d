"""A dense product C = A @ B: a tile at a time, in blocks, or in blocks shared by multicast."""

from copy import deepcopy
from itertools import chain, repeat
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, model_validator

import tilesim as ts
from tilesim import bounds
from tilesim.blocked import Plan, Product, plan_product

from . import naive

Size = Annotated[int, Field(ge=1, le=2**24)]

TILE = 32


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

    out_shards = plan.out_shards() if plan.out_sharded else None
    c = session.empty((params.m, params.n), params.format, shards=out_shards, name="C")
    left = _normal(rng, (params.m, params.k))
    a = session.tensor(left, params.format, shards=plan.in0_shards() if plan.in0_sharded else None, name="A")
    right = _normal(rng, (params.k, params.n))
    b = session.tensor(right, params.format, name="B")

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

    expected = bounds.Product(
        left,
        right,
        session.device,
        format=params.format,
        math_fidelity=params.math_fidelity,
        fp32_dest_acc_en=plan.fp32_dest_acc_en,
        steps=plan.steps if blocked else (),
    )
    return ts.Outcome(ts.Banded(c.shape, c.read), expected, facts=facts)


def _normal(rng: np.random.Generator, shape: tuple[int, int]) -> ts.Banded:
    """Standard normal values. They are drawn again for the reference, so that the host need not keep them."""
    start = deepcopy(rng)
    sources = chain([rng], map(deepcopy, repeat(start)))

    def band(rows: slice) -> NDArray[np.float32]:
        nonlocal rng
        rng = rng if rows.start else next(sources)
        return rng.standard_normal((rows.stop - rows.start, shape[1]), np.float32)

    return ts.Banded(shape, band)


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
