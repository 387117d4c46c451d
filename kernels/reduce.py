"""Each core holds one tile, and their sum arrives at the first core, by the owner or the tree form."""

from typing import Literal

import numpy as np
from pydantic import Field

import tilesim as ts

OWN, ARRIVED, SUM = 0, 1, 16


class Params(ts.Params):
    cores: int = Field(8, ge=1)
    """How many cores take part."""
    form: Literal["owner", "tree"] = "tree"
    """Whether every core sends straight to the first, or pairs are summed in rounds."""


async def reader(k: ts.Dataflow, tiles: ts.Tensor, total: ts.Tensor, arrival: ts.Arrival, form: str) -> None:
    await k.cb_reserve_back(OWN, 1)
    k.noc_async_read_page(k.group.rank, tiles, k.get_write_ptr(OWN))
    await k.noc_async_read_barrier()
    k.cb_push_back(OWN, 1)
    await k.reduce_arrive(arrival, form)


async def compute(k: ts.Compute, tiles: ts.Tensor, total: ts.Tensor, arrival: ts.Arrival, form: str) -> None:
    def add(page: int) -> None:
        k.copy_tile(ARRIVED, page, 1)
        k.add_binary_tile(0, 1, 0)

    await k.tile_regs_acquire()
    await k.cb_wait_front(OWN, 1)
    k.copy_tile(OWN, 0, 0)
    k.cb_pop_front(OWN, 1)
    await k.reduce(arrival, form, add)
    k.tile_regs_commit()

    await k.cb_reserve_back(SUM, 1)
    await k.tile_regs_wait()
    k.pack_tile(0, SUM)
    k.tile_regs_release()
    k.cb_push_back(SUM, 1)


async def writer(k: ts.Dataflow, tiles: ts.Tensor, total: ts.Tensor, arrival: ts.Arrival, form: str) -> None:
    if k.group.rank:
        await k.reduce_emit(arrival, form, SUM, 1)
        return
    await k.reduce_result(SUM, 1)
    k.noc_async_write_page(0, total, k.get_read_ptr(SUM))
    await k.noc_async_write_barrier()
    k.cb_pop_front(SUM, 1)


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    cores, device = params.cores, session.device
    if cores > device.core_count:
        raise ts.InputError("bad_cores", f"cores is {cores}, and {device.name} has {device.core_count}.")
    # Whole numbers up to 256 are exact in bfloat16, so every sum on the way is too.
    largest = max(1, min(8, 256 // cores))
    numbers = rng.integers(-largest, largest + 1, (cores, 32, 32))
    tiles = session.tensor(numbers, name="tiles")
    total = session.empty((32, 32), name="total")

    senders = [len(ts.reduce_route(rank, cores, params.form)[0]) for rank in range(cores)]
    group = device.cores[:cores]
    buffers = [
        ts.Buffer(OWN, 1, "bfloat16", cores=group, name="own tile"),
        ts.Buffer(ARRIVED, dict(zip(group, senders, strict=True)), "bfloat16", name="arrivals"),
        ts.Buffer(SUM, 1, "bfloat16", cores=group, name="sum"),
    ]
    program = ts.Program(
        "reduce", reader=reader, compute=compute, writer=writer, buffers=buffers, fp32_dest_acc_en=True
    )
    loaded = session.load(program)
    args = [tiles, total, ts.Arrival(ARRIVED, senders[0]), params.form]
    loaded.wait(loaded.submit("reduce", group=group, args=args, exclusive=True))
    return ts.Outcome(total.read, numbers.sum(axis=0), tolerance=0)
