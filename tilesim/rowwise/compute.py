"""A compute kernel's work on rows. Each function ends by packing Dst into a buffer."""

from collections.abc import Callable, Sequence
from itertools import groupby

from tilesim.api import Compute
from tilesim.rowwise.rows import Block, Source


async def pack(k: Compute, cb: int, tiles: int = 1, pages: int | None = None) -> None:
    """End a turn of Dst: pack its first tiles, and push them, or that many `pages`."""
    k.tile_regs_commit()
    await k.cb_reserve_back(cb, pages or tiles)
    await k.tile_regs_wait()
    k.pack_tile_block(0, cb, tiles)
    k.tile_regs_release()
    k.cb_push_back(cb, pages or tiles)


async def combine(
    k: Compute,
    block: Block,
    call: Callable[..., None],
    sources: Sequence[Source],
    out: int,
    then: Callable[[int], None] | None = None,
) -> None:
    """Make a call such as `k.add_tiles` for each tile of a block, and `then(dst)`, and push the results."""
    for source in sources:
        await k.cb_wait_front(source.cb, source.pages)
    await k.tile_regs_acquire()
    buffers = [source.cb for source in sources]
    for dst in range(len(block.tiles)):
        call(*buffers, *[source.first + dst * source.step for source in sources], dst)
        if then:
            then(dst)
    for source in sources:
        if source.pops:
            k.cb_pop_front(source.cb, source.pages)
    await pack(k, out, len(block.tiles), block.size)


async def reduce_rows(
    k: Compute,
    span: Sequence[Block],
    source_of: Callable[[Block], Source],
    scalers: int,
    out: int,
    op: str = "sum",
    *,
    carried: int | None = None,
    then: Callable[[int], None] | None = None,
) -> None:
    """Push a tile for each row of the blocks, with its "sum" or "max" in the first column after `then(dst)`.

    `scalers` is the buffer from `make_scalers`. `carried` is a buffer with the result for earlier blocks.
    """
    await k.cb_wait_front(scalers, 2)
    for _, blocks in groupby(span, lambda block: block.row):
        await k.tile_regs_acquire()
        if carried is not None:
            await k.cb_wait_front(carried, 1)
            k.copy_tile(carried, 0, 0)
            k.cb_pop_front(carried, 1)
        for block in blocks:
            source, last = source_of(block), len(block.tiles) - 1
            await k.cb_wait_front(source.cb, source.pages)
            for tile in range(last + 1):
                scaler = int(block.is_ragged and tile == last)
                k.reduce_tile(source.cb, scalers, source.first + tile, scaler, 0, op=op)
            if source.pops:
                k.cb_pop_front(source.cb, source.pages)
        if then:
            then(0)
        await pack(k, out)
