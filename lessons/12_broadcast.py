"""Broadcast: when every core needs the same tiles, read them once and multicast them."""

import numpy as np

import tilesim as ts
from course import trace_file

SHARED = 0
BLOCKS, TILES = 4, 8  # TILES in each block
ARRIVAL = ts.Arrival(SHARED, pages=2 * TILES, tiles=TILES)


async def read_block(k: ts.Dataflow, source: ts.Tensor, block: int, address: int) -> None:
    for i in range(TILES):
        k.noc_async_read_page(block * TILES + i, source, address + i * source.page_bytes)
    await k.noc_async_read_barrier()


async def everyone_reads(k: ts.Dataflow, source: ts.Tensor, samples: ts.Tensor) -> None:
    for block in range(BLOCKS):
        await k.cb_reserve_back(SHARED, TILES)
        await read_block(k, source, block, k.get_write_ptr(SHARED))
        k.cb_push_back(SHARED, TILES)


async def one_reads(k: ts.Dataflow, source: ts.Tensor, samples: ts.Tensor) -> None:
    async def fill(block: int, address: int) -> None:
        await read_block(k, source, block, address)

    await k.broadcast(ARRIVAL, BLOCKS, fill)


async def keep_sample(k: ts.Dataflow, source: ts.Tensor, samples: ts.Tensor) -> None:
    """Stand in for real work: rank r stores tile r of those it is given, so that the host can check."""
    wanted_block, i = divmod(k.group.rank % source.pages, TILES)
    for block in range(BLOCKS):
        await k.cb_wait_front(SHARED, TILES)
        if block == wanted_block:
            k.noc_async_write_page(k.group.rank, samples, k.get_read_ptr(SHARED) + i * source.page_bytes)
            await k.noc_async_write_barrier()
        k.cb_pop_front(SHARED, TILES)


program = ts.Program("share", buffers=[ts.Buffer(SHARED, ARRIVAL.pages, "bfloat16")])
program.add_handler("everyone reads", reader=everyone_reads, writer=keep_sample)
program.add_handler("broadcast", reader=one_reads, writer=keep_sample)
x = np.random.default_rng(0).integers(-100, 100, (BLOCKS * TILES, 32, 32))

with ts.Session("blackhole", trace=trace_file()) as session:
    source = session.tensor(x)
    cycles = {}
    print("cores  handler          DRAM KiB   cycles")
    for side in (2, 4, 8):
        for handler in ("everyone reads", "broadcast"):
            group, cores = ts.Rect(0, 0, side, side), side * side
            run, samples = session.load(program), session.empty((cores, 32, 32))
            result = run.wait(run.submit(handler, group=group, args=[source, samples], exclusive=True))
            run.stop()
            assert (samples.read() == x[np.arange(cores) % len(x)]).all(), "a core got the wrong tile"
            cycles[handler] = result.cycles
            print(f"{cores:5}  {handler:16} {result.dram_bytes // 1024:8,} {result.cycles:8,}")
    assert cycles["broadcast"] < cycles["everyone reads"], "on 64 cores the broadcast should win"
