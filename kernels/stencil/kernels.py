"""The stencil's kernels. A block stays in L1 for every step, and only its edges cross the NoC.

The NoC cannot shift data by one element, so the matrix unit does: multiplying a tile by a banded matrix
from the left mixes its rows, and from the right its columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import tilesim as ts

from .blocks import NORTH, OPPOSITE, SIDES, SOUTH, Block, Tile, beside

IN, WEIGHTS, FIELD, OUT = 0, 1, 2, 16
HALO, EDGE = 4, 8  # four buffers each: add the side
# The pages of WEIGHTS. The first four, by side, weigh the nearest line of the next tile.
ROWS, LAST_ROWS, COLUMNS, LAST_COLUMNS = range(4, 8)
WEIGHT_PAGES = 8
BATCH = 8  # tiles read between barriers
TILE_BYTES = 2048


@dataclass(frozen=True)
class Job:
    field: ts.Tensor
    weights: ts.Tensor
    out: ts.Tensor
    tiles: tuple[int, int]
    """The field's rows and columns of tiles."""
    steps: int
    halo_pages: dict[int, int]
    """The longest edge on each side. A halo buffer holds two, for alternate steps."""

    def page(self, tile: Tile) -> int:
        return tile[0] * self.tiles[1] + tile[1]


async def read_pages(k: ts.Dataflow, tensor: ts.Tensor, pages: Sequence[int], address: int) -> None:
    for slot, page in enumerate(pages):
        k.noc_async_read_page(page, tensor, address + slot * TILE_BYTES)
    await k.noc_async_read_barrier()


async def reader(k: ts.Dataflow, job: Job, block: Block) -> None:
    pages = [job.page(tile) for tile in block.pages]
    for first in range(0, len(pages), BATCH):
        batch = pages[first : first + BATCH]
        await k.cb_reserve_back(IN, len(batch))
        await read_pages(k, job.field, batch, k.get_write_ptr(IN))
        k.cb_push_back(IN, len(batch))
    weights = ts.Arrival(WEIGHTS, pages=WEIGHT_PAGES, tiles=WEIGHT_PAGES)
    await k.broadcast(weights, 1, lambda _, address: read_pages(k, job.weights, range(WEIGHT_PAGES), address))

    for step in range(job.steps):
        for side in block.edges:
            await k.cb_reserve_back(HALO + side, job.halo_pages[side])
            await k.noc_semaphore_wait_min(k.get_semaphore(side), step + 1)
            k.cb_push_back(HALO + side, job.halo_pages[side])


def weigh_neighbours(k: ts.Compute, job: Job, block: Block, tile: Tile) -> None:
    """Put the tile's next values in Dst."""
    page = block.pages[tile]
    k.matmul_tiles(WEIGHTS, FIELD, LAST_ROWS if tile[0] == job.tiles[0] - 1 else ROWS, page, 0)
    k.matmul_tiles(FIELD, WEIGHTS, page, LAST_COLUMNS if tile[1] == job.tiles[1] - 1 else COLUMNS, 0)
    for side in SIDES:
        if beside(tile, side) in block.pages:
            cb, page = FIELD, block.pages[beside(tile, side)]
        elif side in block.edges:
            cb, page = HALO + side, block.edges[side].index(tile)
        else:
            continue  # the field is zero beyond its border
        if side in (NORTH, SOUTH):
            k.matmul_tiles(WEIGHTS, cb, side, page, 0)
        else:
            k.matmul_tiles(cb, WEIGHTS, page, side, 0)


async def pack(k: ts.Compute, *buffers: int) -> None:
    k.tile_regs_commit()
    await k.tile_regs_wait()
    for cb in buffers:
        await k.cb_reserve_back(cb, 1)
        k.pack_tile(0, cb)
        k.cb_push_back(cb, 1)
    k.tile_regs_release()


def keepers(block: Block, tile: Tile) -> list[int]:
    """The buffers that need a tile for the next step."""
    return [FIELD, *(EDGE + side for side in block.edges if beside(tile, side) not in block.pages)]


async def compute(k: ts.Compute, job: Job, block: Block) -> None:
    for tile in block.pages:
        await k.cb_wait_front(IN, 1)
        await k.tile_regs_acquire()
        k.copy_tile(IN, 0, 0)
        k.cb_pop_front(IN, 1)
        await pack(k, *keepers(block, tile))

    await k.cb_wait_front(WEIGHTS, WEIGHT_PAGES)
    inputs = {FIELD: len(block.pages)} | {HALO + side: job.halo_pages[side] for side in block.edges}
    for step in range(1, job.steps + 1):
        for cb, pages in inputs.items():
            await k.cb_wait_front(cb, pages)
        for tile in block.pages:
            await k.tile_regs_acquire()
            weigh_neighbours(k, job, block, tile)
            await pack(k, *(keepers(block, tile) if step < job.steps else [OUT]))
        for cb, pages in inputs.items():
            k.cb_pop_front(cb, pages)
    k.cb_pop_front(WEIGHTS, WEIGHT_PAGES)


async def send_edge(k: ts.Dataflow, job: Job, block: Block, side: int, step: int) -> None:
    """The slot is free without asking: this edge needed the neighbour's last, which used up that slot."""
    x, y = block.neighbours[side]
    tiles = len(block.edges[side])
    halo = k.buffer_address(HALO + OPPOSITE[side], (x, y)) + step % 2 * job.halo_pages[side] * TILE_BYTES
    await k.cb_wait_front(EDGE + side, tiles)
    k.noc_async_write(k.get_read_ptr(EDGE + side), k.get_noc_addr(x, y, halo), tiles * TILE_BYTES)
    k.noc_semaphore_inc(k.get_noc_addr(x, y, k.get_semaphore(OPPOSITE[side])), 1)
    await k.noc_async_writes_flushed()
    k.cb_pop_front(EDGE + side, tiles)


async def writer(k: ts.Dataflow, job: Job, block: Block) -> None:
    for step in range(job.steps):
        for side in block.edges:
            await send_edge(k, job, block, side, step)
    for tile in block.pages:
        await k.cb_wait_front(OUT, 1)
        k.noc_async_write_page(job.page(tile), job.out, k.get_read_ptr(OUT))
        await k.noc_async_writes_flushed()
        k.cb_pop_front(OUT, 1)
    await k.noc_async_write_barrier()
    await k.noc_async_atomic_barrier()
