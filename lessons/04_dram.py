"""DRAM: copy a tensor through one core, and see what it costs to wait for every page alone."""

import numpy as np

import tilesim as ts
from course import trace_file

SCRATCH = 0


async def copy(k: ts.Dataflow, source: ts.Tensor, target: ts.Tensor, batch: int) -> None:
    scratch = k.get_write_ptr(SCRATCH)
    for first in range(0, source.pages, batch):
        for i in range(batch):
            k.noc_async_read_page(first + i, source, scratch + i * source.page_bytes)
        await k.noc_async_read_barrier()

        for i in range(batch):
            k.noc_async_write_page(first + i, target, scratch + i * source.page_bytes)
        await k.noc_async_write_barrier()


x = np.random.default_rng(0).integers(-100, 100, (256, 256))
with ts.Session("blackhole", trace=trace_file()) as session:
    source = session.tensor(x, "bfloat16")
    run = session.load(ts.Program("copy", reader=copy, buffers=[ts.Buffer(SCRATCH, 64, "bfloat16")]))

    print("batch   cycles  bytes a cycle  time at barriers")
    for batch in (1, 4, 16, 64):
        target = session.empty(x.shape, "bfloat16")
        result = run.wait(run.submit("copy", group=[(0, 0)], args=[source, target, batch]))
        assert (target.read() == x).all(), "the copy differs"

        spent = result.cores[0].kernels["reader"]
        waiting = (spent["reads"] + spent["writes"]) / sum(spent.values())
        print(f"{batch:5} {result.cycles:8,} {result.dram_bytes / result.cycles:14.1f} {waiting:17.0%}")
