"""The three kernels. A scalar operand is a tile that the writer fills before it writes anything."""

from dataclasses import dataclass

import numpy as np

import tilesim as ts
from tilesim import paged
from tilesim.rowwise import pack

from .params import INTEGERS, OPERATORS, Params, scalar_format

A, B, OUT, PREPARED_A, PREPARED_B = 0, 1, 16, 24, 25

_INDEXING_CYCLES = 300  # for the dozen divisions that find a core's first tile along six axes


@dataclass(frozen=True)
class Job:
    params: Params
    inputs: list[paged.Stream]
    out: paged.Stream
    broadcasts: tuple[str | None, ...]  # the part of its tiles that each input repeats
    batch: int  # tiles to an acquire of Dst
    on_matrix_unit: bool


async def reader(k: ts.Dataflow, job: Job) -> None:
    if job.params.is_binary and not all(each.in_place for each in job.inputs):
        k.spend(_INDEXING_CYCLES)
    await paged.read_streams(k, job.inputs)


async def writer(k: ts.Dataflow, job: Job) -> None:
    params = job.params
    if params.scalar is not None:
        await k.cb_reserve_back(B, 1)
        k.store(k.get_write_ptr(B), np.full(32 * 32, params.scalar), scalar_format(params))
        k.cb_push_back(B, 1)
    await paged.write_stream(k, job.out, acknowledged=params.is_binary)


async def compute(k: ts.Compute, job: Job) -> None:
    params, batch = job.params, job.batch
    sides = [(A, PREPARED_A, params.a_functions), (B, PREPARED_B, params.b_functions)][: 1 + params.is_binary]
    cbs = [prepared if functions else cb for cb, prepared, functions in sides]
    counts = [batch, 1 if params.scalar is not None else batch]
    length = len(job.out.pages[k.core])

    def brings(side: int, position: int) -> bool:
        return (
            job.inputs[side].brings(k.core, position) if side < len(job.inputs) else position in (0, length)
        )

    for position in range(0, length, batch):
        for side, (cb, prepared, functions) in enumerate(sides):
            if brings(side, position):
                if functions:
                    await _prepare(k, cb, prepared, functions, counts[side])
                await k.cb_wait_front(cbs[side], counts[side])
        await k.tile_regs_acquire()
        for tile in range(batch):
            _combine(k, job, cbs, tile, tile % counts[1])
        for number, function in enumerate(params.functions, 1):
            function.apply(k, batch, fused=params.is_binary and number == len(params.functions))
        if not params.is_binary and params.a.format != job.out.tensor.format:
            for tile in range(batch):
                k.typecast_tile(tile, params.a.format, job.out.tensor.format)
        await pack(k, OUT, batch)
        for side, cb in enumerate(cbs):
            if brings(side, position + batch):
                k.cb_pop_front(cb, counts[side])


def _combine(k: ts.Compute, job: Job, cbs: list[int], tile: int, second: int) -> None:
    """Leave the result in that tile of Dst. The vector unit also uses the next."""
    op, dim = job.params.op, job.broadcasts[-1]
    if job.on_matrix_unit:
        keywords = {"dim": dim} if dim else {}
        getattr(k, f"{op}_tiles_bcast" if dim else f"{op}_tiles")(*cbs, tile, second, tile, **keywords)
        return
    for dst, (cb, index, part) in enumerate(zip(cbs, (tile, second), job.broadcasts, strict=False), tile):
        k.unary_bcast(cb, index, dst, dim=part) if part else k.copy_tile(cb, index, dst)
    if job.params.is_binary:
        call = f"{op}_int_tile" if job.params.a.format in INTEGERS else OPERATORS[op][0]
        getattr(k, call)(tile, tile + 1, tile)


async def _prepare(
    k: ts.Compute, cb: int, prepared: int, functions: tuple[paged.Function, ...], tiles: int
) -> None:
    await k.cb_wait_front(cb, tiles)
    await k.tile_regs_acquire()
    for tile in range(tiles):
        k.copy_tile(cb, tile, tile)
    for function in functions:
        function.apply(k, tiles)
    await pack(k, prepared, tiles)
    k.cb_pop_front(cb, tiles)
