"""A workload of your own, which scales a matrix, and a sweep over its design and the chip's."""

import numpy as np
from pydantic import PositiveInt

import tilesim as ts
from course import trace_file

IN, OUT = 0, 16


class Params(ts.Params):
    tiles: PositiveInt = 128
    """How many tiles to scale."""
    batch: PositiveInt = 4
    """How many tiles move between barriers."""


def batches(group: ts.Group, pages: int, batch: int) -> list[range]:
    mine = range(group.rank, pages, group.size)
    return [mine[first : first + batch] for first in range(0, len(mine), batch)]


async def reader(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor, batch: int) -> None:
    for pages in batches(k.group, source.pages, batch):
        await k.cb_reserve_back(IN, len(pages))
        for i, page in enumerate(pages):
            k.noc_async_read_page(page, source, k.get_write_ptr(IN) + i * source.page_bytes)
        await k.noc_async_read_barrier()
        k.cb_push_back(IN, len(pages))


async def compute(k: ts.Compute, source: ts.Tensor, target: ts.Tensor, batch: int) -> None:
    for _ in range(k.group.rank, source.pages, k.group.size):
        await k.cb_wait_front(IN, 1)
        await k.tile_regs_acquire()
        k.copy_tile(IN, 0, 0)
        k.mul_unary_tile(0, 3)
        k.tile_regs_commit()
        k.cb_pop_front(IN, 1)

        await k.cb_reserve_back(OUT, 1)
        await k.tile_regs_wait()
        k.pack_tile(0, OUT)
        k.tile_regs_release()
        k.cb_push_back(OUT, 1)


async def writer(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor, batch: int) -> None:
    for pages in batches(k.group, target.pages, batch):
        await k.cb_wait_front(OUT, len(pages))
        for i, page in enumerate(pages):
            k.noc_async_write_page(page, target, k.get_read_ptr(OUT) + i * target.page_bytes)
        await k.noc_async_write_barrier()
        k.cb_pop_front(OUT, len(pages))


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    x = rng.integers(-80, 81, (params.tiles, 32, 32))
    source, target = session.tensor(x), session.empty(x.shape)
    buffers = [ts.Buffer(index, 2 * params.batch, "bfloat16") for index in (IN, OUT)]
    scale = session.load(ts.Program("scale", reader=reader, compute=compute, writer=writer, buffers=buffers))
    scale.wait(scale.submit("scale", group=session.device.cores, args=[source, target, params.batch]))
    return ts.Outcome(target.read, 3 * x, tolerance=0)


def simulate(batch: int, hop_cycles: int) -> ts.Result:
    device = ts.load_device("blackhole", grid=(2, 1), noc={"hop_cycles": hop_cycles})
    with ts.Session(device, trace=trace_file() if (batch, hop_cycles) == (4, 9) else None) as session:
        outcome = run(session, Params(batch=batch), np.random.default_rng(0))
        assert outcome.verified(), "the result is wrong"
        return session.summary()


if __name__ == "__main__":
    print("batch  L1 KiB  cycles at 9 a hop  at 3 a hop   gain")
    for batch in (1, 4, 16, 64):
        slow, fast = simulate(batch, hop_cycles=9), simulate(batch, hop_cycles=3)
        kib, gain = slow.cores[0].l1_peak_bytes // 1024, 1 - fast.cycles / slow.cycles
        print(f"{batch:5} {kib:7} {slow.cycles:18,} {fast.cycles:11,} {gain:6.0%}")
