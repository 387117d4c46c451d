"""Groups: run the same kernels on many cores, each taking its own share of the tiles."""

import numpy as np

import tilesim as ts
from course import trace_file

IN, OUT = 0, 16


def my_pages(group: ts.Group, pages: int) -> range:
    return range(group.rank * pages // group.size, (group.rank + 1) * pages // group.size)


async def reader(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor) -> None:
    for page in my_pages(k.group, source.pages):
        await k.cb_reserve_back(IN, 1)
        k.noc_async_read_page(page, source, k.get_write_ptr(IN))
        await k.noc_async_read_barrier()
        k.cb_push_back(IN, 1)


async def compute(k: ts.Compute, source: ts.Tensor, target: ts.Tensor) -> None:
    for _ in my_pages(k.group, source.pages):
        await k.cb_wait_front(IN, 1)
        await k.tile_regs_acquire()
        k.copy_tile(IN, 0, 0)
        k.tanh_tile(0)
        k.tile_regs_commit()
        k.cb_pop_front(IN, 1)

        await k.cb_reserve_back(OUT, 1)
        await k.tile_regs_wait()
        k.pack_tile(0, OUT)
        k.tile_regs_release()
        k.cb_push_back(OUT, 1)


async def writer(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor) -> None:
    for page in my_pages(k.group, target.pages):
        await k.cb_wait_front(OUT, 1)
        k.noc_async_write_page(page, target, k.get_read_ptr(OUT))
        await k.noc_async_write_barrier()
        k.cb_pop_front(OUT, 1)


x = np.random.default_rng(0).integers(-32, 33, (320, 320)) / 16
with ts.Session("blackhole", trace=trace_file()) as session:
    source = session.tensor(x)
    buffers = [ts.Buffer(IN, 2, "bfloat16"), ts.Buffer(OUT, 2, "bfloat16")]
    program = ts.Program("tanh", reader=reader, compute=compute, writer=writer, buffers=buffers)

    cycles = {}
    print("cores  most tiles   cycles  speed-up")
    for cores in (1, 4, 20, 50, 99, 100):
        run, target = session.load(program), session.empty(x.shape)
        cycles[cores] = run.wait(run.submit("tanh", group=(0, cores), args=[source, target])).cycles
        run.stop()
        assert np.allclose(target.read(), np.tanh(x), rtol=2**-8, atol=0), "some tiles are wrong"
        most = -(-source.pages // cores)
        print(f"{cores:5} {most:11} {cycles[cores]:8,} {cycles[1] / cycles[cores]:9.1f}")
    assert cycles[4] < cycles[1] / 2, "four cores should be far quicker than one"
