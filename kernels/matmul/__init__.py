"""A dense product C = A @ B, by any of Metalium's programs, in batches and with a bias and an activation."""

from copy import deepcopy
from functools import partial
from itertools import chain, repeat
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim.blocked import Plan, Product, bank_shards, plan_product

from . import naive
from .params import Params
from .reference import expect

TILE = 32

_ARRANGEMENTS = {"naive": "2d", "reuse": "2d", "multicast": "2d", "transposed": "2d_transposed"}
_TILE_BYTES = {"float32": 4096, "bfloat8_b": 1088, "bfloat4_b": 576}


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    stack, (in0_format, in1_format, _) = (params.batch,) * (params.batch > 1), params.formats
    shapes = (
        (*stack, params.m, params.k),
        (*stack * (not params.bcast_batch), params.k, params.n),
        (*stack, params.m, params.n),
    )
    plan, blocked = _plan(session.device, params, shapes), params.strategy != "naive"

    c = session.empty(shapes[2], params.format, name="C", **_place(params.out, plan.out_shards))
    left = _normal(rng, shapes[0])
    a = session.tensor(left, in0_format, name="A", **_place(params.in0, plan.in0_shards))
    right, in1 = _normal(rng, shapes[1]), "dram_sharded" if params.strategy == "dram_sharded" else params.in1
    in_banks = partial(bank_shards, session.device, (prod(shapes[1][:-2]) * plan.k, plan.n))
    b = session.tensor(
        right, in1_format, name="B", **_place(in1, plan.in1_shards if in1 == "l1" else in_banks)
    )
    row = rng.standard_normal((1, params.n)) * params.k**0.5 if params.bias else None

    async def activate(k: ts.Compute, rows: range, columns: range) -> None:
        assert params.activation
        params.activation.apply(k, len(rows) * len(columns), fused=True)

    facts: dict[str, Any] = {"tile_products": plan.batch * plan.m * plan.k * plan.n}
    if blocked:
        bias = None if row is None else session.tensor(row, str(params.bias), memory=b.memory, name="bias")
        product = Product(
            plan, in0=a, in1=b, out=c, bias=bias, epilogue=activate if params.activation else None
        )
        loaded = session.load(product.program("matmul"))
        loaded.wait(loaded.submit("matmul", group=plan.group))
        facts["in0_block_w"] = plan.in0_block_w
        facts |= {
            name: "{}x{}".format(*getattr(plan, name)) for name in ("per_core", "out_block", "subblock")
        }
    else:
        naive.multiply(session, a, b, c, params.math_fidelity)
    operations = 2 * params.batch * params.m * params.k * params.n
    facts["tflops"] = round(1e-6 * operations / session.summary().microseconds, 2)
    return ts.Outcome(
        ts.Banded(c.shape, c.read), expect(session.device, params, plan, left, right, row), facts=facts
    )


def _place(memory: str, shards: Any) -> dict[str, Any]:
    if memory in ("l1", "dram_sharded"):
        return {"memory": memory.removesuffix("_sharded"), "shards": shards()}
    return {"memory": memory.removesuffix("_interleaved")}


def _normal(rng: np.random.Generator, shape: tuple[int, ...]) -> ts.Banded:
    """Standard normal values. They are drawn again for the reference, so that the host need not keep them."""
    start = deepcopy(rng)
    sources = chain([rng], map(deepcopy, repeat(start)))

    def band(rows: slice) -> NDArray[np.float32]:
        nonlocal rng
        rng = rng if rows.start else next(sources)
        return rng.standard_normal((rows.stop - rows.start, *shape[1:]), np.float32)

    return ts.Banded(shape, band)


def _plan(device: ts.DeviceSpec, params: Params, shapes: tuple[tuple[int, ...], ...]) -> Plan:
    """The naive strategy takes only its shards from this."""
    one_tile, room = params.strategy == "naive", device.l1_free_bytes
    for memory, format, shape in zip(
        (params.in0, params.in1, params.out), params.formats, shapes, strict=True
    ):
        if memory == "l1_interleaved":
            tiles = prod(shape[:-2]) * -(-shape[-2] // TILE) * -(-shape[-1] // TILE)
            room -= -(-tiles // device.core_count) * _TILE_BYTES.get(format, 2048)
    return plan_product(
        device,
        (-(-params.m // TILE), -(-params.k // TILE), -(-params.n // TILE)),
        format=params.format,
        math_fidelity=params.math_fidelity,
        fp32_dest_acc_en=params.fp32_dest_acc_en or "float32" in (*params.formats, params.bias),
        multicast=params.strategy not in ("naive", "reuse"),
        in0_sharded=params.in0 == "l1",
        in1_sharded=params.in1 == "l1",
        out_sharded=params.out == "l1",
        in0_block_w=1 if one_tile else params.in0_block_w,
        out_block=(1, 1) if one_tile else params.out_block,
        subblock=params.subblock,
        l1_bytes=max(room, 0),
        arrangement=_ARRANGEMENTS.get(params.strategy, params.strategy),
        batch=params.batch,
        grid=params.grid,
        per_core=params.per_core,
        operand_formats=params.formats[:2],
        bias_format=params.bias,
        packer_l1_acc=params.packer_l1_acc,
    )
