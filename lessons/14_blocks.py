"""Blocks: a sparse matrix times a dense one, skipping every 32x32 block that is all zeros."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from course import trace_file
from tilesim import sparse

A, B, INDEX, OUT = 0, 1, 2, 16
ROWS, WIDTH = 16, 4  # A is ROWS x ROWS tiles, and B and C are WIDTH tiles wide
WORDS = 32  # in each row of the index


class Job(NamedTuple):
    row_index: ts.Tensor
    blocks: ts.Tensor
    b: ts.Tensor
    c: ts.Tensor


def make_index(blocks: sparse.Blocks) -> NDArray[np.uint32]:
    """For each row of blocks: how many it has, the page of the first, and the column of each."""
    index = np.zeros((ROWS, WORDS), np.uint32)
    for row in range(ROWS):
        columns = blocks.columns[blocks.rows == row]
        index[row, :2] = len(columns), np.count_nonzero(blocks.rows < row)
        index[row, 2 : 2 + len(columns)] = columns
    return index


async def reader(k: ts.Dataflow, job: Job) -> None:
    await k.cb_reserve_back(INDEX, 1)
    entry = k.get_write_ptr(INDEX)
    k.noc_async_read_page(k.group.rank, job.row_index, entry)
    await k.noc_async_read_barrier()
    count, first = await k.load(entry, count=2)
    columns = await k.load(entry + 8, count=count)
    k.cb_push_back(INDEX, 1)

    for page, column in enumerate(columns, start=first):
        await k.cb_reserve_back(A, 1)
        await k.cb_reserve_back(B, WIDTH)
        k.noc_async_read_page(page, job.blocks, k.get_write_ptr(A))
        for j in range(WIDTH):
            k.noc_async_read_page(column * WIDTH + j, job.b, k.get_write_ptr(B) + j * job.b.page_bytes)
        await k.noc_async_read_barrier()
        k.cb_push_back(A, 1)
        k.cb_push_back(B, WIDTH)


async def compute(k: ts.Compute, job: Job) -> None:
    await k.cb_wait_front(INDEX, 1)
    count = await k.read_tile_value(INDEX, 0, 0)
    k.cb_pop_front(INDEX, 1)

    await k.tile_regs_acquire()
    for _ in range(int(count)):
        await k.cb_wait_front(A, 1)
        await k.cb_wait_front(B, WIDTH)
        k.matmul_block(A, B, 0, 0, 0, False, ct_dim=WIDTH, rt_dim=1, kt_dim=1)
        k.cb_pop_front(A, 1)
        k.cb_pop_front(B, WIDTH)
    k.tile_regs_commit()

    await k.cb_reserve_back(OUT, WIDTH)
    await k.tile_regs_wait()
    for j in range(WIDTH):
        k.pack_tile(j, OUT)
    k.tile_regs_release()
    k.cb_push_back(OUT, WIDTH)


async def writer(k: ts.Dataflow, job: Job) -> None:
    await k.cb_wait_front(OUT, WIDTH)
    for j in range(WIDTH):
        k.noc_async_write_page(k.group.rank * WIDTH + j, job.c, k.get_read_ptr(OUT) + j * job.c.page_bytes)
    await k.noc_async_write_barrier()
    k.cb_pop_front(OUT, WIDTH)


buffers = [
    ts.Buffer(INDEX, 1, "uint32", page_bytes=4 * WORDS),
    ts.Buffer(A, 2, "bfloat16"),
    ts.Buffer(B, 2 * WIDTH, "bfloat16"),
    ts.Buffer(OUT, WIDTH, "bfloat16"),
]
program = ts.Program("sparse", reader=reader, compute=compute, writer=writer, buffers=buffers)
shape = ROWS * 32, ROWS * 32
matrices = {
    "dense": sparse.generate("uniform", shape, density=1),
    "banded blocks": sparse.generate("banded", shape, density=0.125),
    "uneven blocks": sparse.generate("power_law", shape, density=0.125),
    "scattered values": sparse.generate("uniform", shape, density=0.005, block=1),
}
dense = np.random.default_rng(0).integers(-1, 2, (ROWS * 32, WIDTH * 32))

with ts.Session("blackhole", trace=trace_file()) as session:
    b = session.tensor(dense)
    print("matrix            non-zero  blocks  longest row   cycles")
    for name, generated in matrices.items():
        matrix = generated.sign()  # ones and minus ones, so that every sum is exact
        blocks = sparse.to_blocks(matrix, (32, 32))
        index = make_index(blocks)
        tiles, c = session.tensor(np.asarray(blocks.values)), session.empty(dense.shape)
        job = Job(session.tensor(index, "uint32", "row_major"), tiles, b, c)

        run = session.load(program)
        result = run.wait(run.submit("sparse", group=(0, ROWS), args=[job]))
        run.stop()
        assert (c.read() == matrix @ dense).all(), f"the {name} product is wrong"
        share = matrix.nnz / np.prod(shape)
        print(f"{name:17} {share:8.1%} {len(blocks.rows):7} {index[:, 0].max():12} {result.cycles:8,}")
