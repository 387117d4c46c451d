"""A matrix product on 64 cores, three times: each version fetches fewer tiles than the last."""

from typing import NamedTuple

import numpy as np

import tilesim as ts
from course import trace_file

A, B, OUT = 0, 1, 16
GRID, SIDE = 8, 2  # GRID x GRID cores, each making SIDE x SIDE tiles of C
WIDTH, DEPTH = GRID * SIDE, 16  # C is WIDTH x WIDTH tiles, and K is DEPTH tiles
STEP = 4  # tiles of K that are fetched together
ROOM, LANDED = {A: 0, B: 1}, {A: 2, B: 3}  # semaphores


class Job(NamedTuple):
    a: ts.Tensor
    b: ts.Tensor
    c: ts.Tensor
    side: int  # of the square of C that is summed in Dst at one time
    multicast: bool


def squares(k: ts.Dataflow | ts.Compute, side: int) -> list[tuple[range, range]]:
    """The tile rows and tile columns of each square in this core's part of C."""
    left, top = k.core[0] * SIDE, k.core[1] * SIDE
    corners = [(i, j) for i in range(top, top + SIDE, side) for j in range(left, left + SIDE, side)]
    return [(range(i, i + side), range(j, j + side)) for i, j in corners]


async def fetch(k: ts.Dataflow, cb: int, tensor: ts.Tensor, pages: list[int]) -> None:
    for n, page in enumerate(pages):
        k.noc_async_read_page(page, tensor, k.get_write_ptr(cb) + n * tensor.page_bytes, noc=0)
    await k.noc_async_read_barrier(noc=0)


async def share(k: ts.Dataflow, cb: int, tensor: ts.Tensor, pages: list[int]) -> None:
    """The first core of a row (for A) or of a column (for B) fetches the pages for all of it."""
    x, y = k.core
    first, last = ((0, y), (GRID - 1, y)) if cb == A else ((x, 0), (x, GRID - 1))
    room, landed = k.get_semaphore(ROOM[cb]), k.get_semaphore(LANDED[cb])
    if k.core == first:
        await fetch(k, cb, tensor, pages)
        await k.noc_semaphore_wait(room, GRID - 1)
        k.noc_semaphore_set(room, 0)
        address, size = k.get_write_ptr(cb), len(pages) * tensor.page_bytes
        k.noc_async_write_multicast(address, k.get_noc_multicast_addr(*first, *last, address), size, GRID - 1)
        k.noc_semaphore_set_multicast(landed, k.get_noc_multicast_addr(*first, *last, landed), GRID - 1)
    else:
        k.noc_semaphore_set(landed, 0)
        k.noc_semaphore_inc(k.get_noc_addr(*first, room), 1)
        await k.noc_semaphore_wait(landed, 1)


async def feed(k: ts.Dataflow, job: Job, cb: int, tensor: ts.Tensor, pages: list[int]) -> None:
    await k.cb_reserve_back(cb, len(pages))
    await (share if job.multicast else fetch)(k, cb, tensor, pages)
    k.cb_push_back(cb, len(pages))


async def reader(k: ts.Dataflow, job: Job) -> None:
    for rows, _ in squares(k, job.side):
        for start in range(0, DEPTH, STEP):
            await feed(k, job, A, job.a, [i * DEPTH + start + n for i in rows for n in range(STEP)])
    await k.noc_async_write_barrier()
    await k.noc_async_atomic_barrier()


async def compute(k: ts.Compute, job: Job) -> None:
    side = job.side
    for _ in squares(k, side):
        await k.tile_regs_acquire()
        for _ in range(0, DEPTH, STEP):
            await k.cb_wait_front(A, side * STEP)
            await k.cb_wait_front(B, side * STEP)
            for n in range(STEP):
                k.matmul_block(A, B, n, n * side, 0, False, ct_dim=side, rt_dim=side, kt_dim=STEP)
            k.cb_pop_front(A, side * STEP)
            k.cb_pop_front(B, side * STEP)
        k.tile_regs_commit()

        await k.cb_reserve_back(OUT, side * side)
        await k.tile_regs_wait()
        for tile in range(side * side):
            k.pack_tile(tile, OUT)
        k.tile_regs_release()
        k.cb_push_back(OUT, side * side)


async def writer(k: ts.Dataflow, job: Job) -> None:
    for rows, columns in squares(k, job.side):
        for start in range(0, DEPTH, STEP):
            await feed(k, job, B, job.b, [(start + n) * WIDTH + j for n in range(STEP) for j in columns])

        pages = [i * WIDTH + j for i in rows for j in columns]
        await k.cb_wait_front(OUT, len(pages))
        for n, page in enumerate(pages):
            k.noc_async_write_page(page, job.c, k.get_read_ptr(OUT) + n * job.c.page_bytes)
        await k.noc_async_write_barrier()
        k.cb_pop_front(OUT, len(pages))
    await k.noc_async_atomic_barrier()


rng = np.random.default_rng(0)
left, right = rng.integers(-1, 2, (WIDTH * 32, DEPTH * 32)), rng.integers(-1, 2, (DEPTH * 32, WIDTH * 32))
expected = left.astype(float) @ right
pages = {A: 2 * SIDE * STEP, B: 2 * SIDE * STEP, OUT: SIDE * SIDE}
buffers = [ts.Buffer(index, count, "bfloat16") for index, count in pages.items()]
program = ts.Program(
    "matmul",
    reader=reader,
    compute=compute,
    writer=writer,
    buffers=buffers,
    semaphores=[0, 0, 1, 1],
    dynamic_noc=True,
)

with ts.Session("wormhole", trace=trace_file()) as session:
    a, b = session.tensor(left), session.tensor(right)
    print("version    tiles read   cycles  matrix unit busy")
    for name, side, multicast in (("naive", 1, False), ("reuse", SIDE, False), ("multicast", SIDE, True)):
        run, c = session.load(program), session.empty(expected.shape)
        job = Job(a, b, c, side, multicast)
        result = run.wait(run.submit("matmul", group=ts.Rect(0, 0, GRID, GRID), args=[job], exclusive=True))
        run.stop()
        assert (c.read() == expected).all(), f"the {name} product is wrong"

        read = result.dram_bytes // c.page_bytes - c.pages
        busy = result.cores[0].kernels["math"]["work"] / result.cycles
        print(f"{name:10} {read:10,} {result.cycles:8,} {busy:17.0%}")
