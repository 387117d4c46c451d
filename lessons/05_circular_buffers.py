"""Circular buffers: three kernels pass tiles along, and work at the same time if there is room."""

import numpy as np

import tilesim as ts
from course import trace_file

IN, OUT = 0, 16


async def reader(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor, last: int) -> None:
    for page in range(source.pages):
        await k.cb_reserve_back(IN, 1)
        k.noc_async_read_page(page, source, k.get_write_ptr(IN))
        await k.noc_async_read_barrier()
        k.cb_push_back(IN, 1)


async def compute(k: ts.Compute, source: ts.Tensor, target: ts.Tensor, last: int) -> None:
    for _ in range(source.pages):
        await k.cb_wait_front(IN, 1)
        await k.tile_regs_acquire()
        k.copy_tile(IN, 0, 0)
        k.tile_regs_commit()
        k.cb_pop_front(IN, 1)

        await k.cb_reserve_back(OUT, 1)
        await k.tile_regs_wait()
        k.pack_tile(0, OUT)
        k.tile_regs_release()
        k.cb_push_back(OUT, 1)


async def writer(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor, last: int) -> None:
    for page in range(target.pages):
        await k.cb_wait_front(last, 1)
        k.noc_async_write_page(page, target, k.get_read_ptr(last))
        await k.noc_async_write_barrier()
        k.cb_pop_front(last, 1)


def copy(session: ts.Session, pages: int, with_compute: bool) -> int:
    """Copy 64 tiles through buffers of so many pages, and return the cycles it took."""
    x = np.random.default_rng(0).integers(-100, 100, (256, 256))
    source, target = session.tensor(x), session.empty(x.shape)
    buffers = [ts.Buffer(IN, pages, "bfloat16"), ts.Buffer(OUT, pages, "bfloat16")]
    middle, last = (compute, OUT) if with_compute else (None, IN)
    run = session.load(ts.Program("copy", reader=reader, compute=middle, writer=writer, buffers=buffers))
    result = run.wait(run.submit("copy", group=[(0, 0)], args=[source, target, last]))
    run.stop()
    assert (target.read() == x).all(), "the copy differs"
    return result.cycles


with ts.Session("blackhole", trace=trace_file()) as session:
    print("pages  two kernels  three kernels  (cycles)")
    for pages in (1, 2, 8):
        two, three = copy(session, pages, with_compute=False), copy(session, pages, with_compute=True)
        print(f"{pages:5} {two:12,} {three:14,}")
