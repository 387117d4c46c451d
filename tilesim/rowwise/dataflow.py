"""A reader's and a writer's work on rows."""

import numpy as np

from tilesim.api import Dataflow
from tilesim.numerics import TILE
from tilesim.numerics.layout import FACE
from tilesim.program import Tensor
from tilesim.rowwise.rows import Rows


async def make_scalers(k: Dataflow, cb: int, columns: int = TILE) -> None:
    """Push two bfloat16 scalers for rows of that many values: for a whole tile, and for the last."""
    for used in (TILE, (columns - 1) % TILE + 1):
        await k.cb_reserve_back(cb, 1)
        for face, weights in enumerate([*(np.arange(TILE) < used).reshape(2, FACE)] * 2):
            k.store(k.get_write_ptr(cb) + face * k.get_tile_size(cb) // 4, weights, "bfloat16")
        k.cb_push_back(cb, 1)


async def read_block(k: Dataflow, cb: int, tensor: Tensor | None, tiles: range, pages: int) -> None:
    """Push `pages` pages, which start with those tiles. With no tensor, they are there already."""
    await k.cb_reserve_back(cb, pages)
    if tensor:
        address = k.get_write_ptr(cb)
        for slot, tile in enumerate(tiles):
            k.noc_async_read_page(tile, tensor, address + slot * tensor.page_bytes)
        await k.noc_async_read_barrier()
    k.cb_push_back(cb, pages)


async def write_rows(k: Dataflow, cb: int, tensor: Tensor, rows: Rows) -> None:
    """Take each of this core's blocks from the buffer. Unless that lies over a shard, write them out."""
    for block in (block for spans in rows.turns(k.group) for span in spans for block in span):
        await k.cb_wait_front(cb, block.size)
        if not rows.shard:
            address = k.get_read_ptr(cb)
            for slot, tile in enumerate(block.tiles):
                k.noc_async_write_page(tile, tensor, address + slot * tensor.page_bytes)
            await k.noc_async_write_barrier()
        k.cb_pop_front(cb, block.size)
