"""Finding a bottleneck: the one processor that never waits for the others sets the pace."""

from pathlib import Path

import numpy as np

import tilesim as ts
from course import trace_file

IN, OUT = 0, 16


async def reader(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor, batch: int) -> None:
    for first in range(0, source.pages, batch):
        await k.cb_reserve_back(IN, batch)
        with k.zone("fetch"):
            for i in range(batch):
                k.noc_async_read_page(first + i, source, k.get_write_ptr(IN) + i * source.page_bytes)
            await k.noc_async_read_barrier()
        k.cb_push_back(IN, batch)


async def compute(k: ts.Compute, source: ts.Tensor, target: ts.Tensor, batch: int) -> None:
    for _ in range(source.pages):
        await k.cb_wait_front(IN, 1)
        await k.tile_regs_acquire()
        k.copy_tile(IN, 0, 0)
        k.square_tile(0)
        k.tile_regs_commit()
        k.cb_pop_front(IN, 1)

        await k.cb_reserve_back(OUT, 1)
        await k.tile_regs_wait()
        k.pack_tile(0, OUT)
        k.tile_regs_release()
        k.cb_push_back(OUT, 1)


async def writer(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor, batch: int) -> None:
    for page in range(target.pages):
        await k.cb_wait_front(OUT, 1)
        k.noc_async_write_page(page, target, k.get_read_ptr(OUT))
        await k.noc_async_write_barrier()
        k.cb_pop_front(OUT, 1)


def busy_share(spent: dict[str, int], cycles: int) -> float:
    """The share of the time in which a processor was not waiting for its neighbours in the core."""
    return sum(spent.get(part, 0) for part in ("work", "reads", "writes", "port")) / cycles


def square(batch: int, trace: Path | None = None) -> None:
    x = np.random.default_rng(0).integers(-16, 17, (256, 512))
    buffers = [ts.Buffer(IN, 16, "bfloat16", name="in"), ts.Buffer(OUT, 16, "bfloat16", name="out")]
    program = ts.Program("square", reader=reader, compute=compute, writer=writer, buffers=buffers)
    with ts.Session("blackhole", trace=trace) as session:
        source, target = session.tensor(x, name="source"), session.empty(x.shape, name="target")
        run = session.load(program)
        result = run.wait(run.submit("square", group=[(0, 0)], args=[source, target, batch]))
        assert (target.read() == x**2).all(), "the squares are wrong"

    busy = {name: busy_share(spent, result.cycles) for name, spent in result.cores[0].kernels.items()}
    shares = "".join(f"{share:8.0%}" for share in busy.values())
    print(f"{batch:5} {result.cycles:8,}{shares}  {max(busy, key=lambda name: busy[name])}")


print("batch   cycles  reader  unpack    math    pack  writer  bottleneck")
square(batch=1, trace=trace_file())
square(batch=8)
