"""The compute kernel. It makes one block after another, each a sum of block products or of partials."""

from collections.abc import Awaitable, Sequence
from itertools import product

import tilesim as ts

from .protocol import (
    BOTH_RISE,
    CARRY,
    COMPUTE_LIST,
    INBOX,
    KEPT,
    LEFT,
    LIST_PAGE_WORDS,
    PICKS,
    RIGHT,
    RUN,
    SUM,
    TERM,
    Shape,
    Tensors,
    Work,
    list_pages,
)

DST_TILES = 4  # with float32 accumulation


async def compute(k: ts.Compute, tensors: Tensors, shape: Shape, work: Work) -> None:
    length = work.list_words[1]
    unit = _Unit(k, shape)
    await unit.wait_for(COMPUTE_LIST, list_pages(length))
    windows = [blocks * shape.tiles(operand) for operand, blocks in enumerate(work.windows)]
    position = 0
    while position < length:
        count, target, of_partials, resumes, *slides = SUM.unpack(await unit.word(position))
        for operand in (LEFT, RIGHT):
            if slides[operand]:
                await unit.drop(operand, windows[operand])
        words = range(position + 1, position + 1 + count)
        await k.cb_reserve_back(target, unit.block_tiles)
        await (unit.add(words, target) if of_partials else unit.multiply(words, target, bool(resumes)))
        k.cb_push_back(target, unit.block_tiles)
        position = words.stop

    await unit.drop(LEFT, windows[LEFT])
    await unit.drop(RIGHT, windows[RIGHT])
    await unit.drop(KEPT, work.kept * unit.block_tiles)
    await unit.drop(INBOX, work.inbox * unit.block_tiles)
    await unit.drop(COMPUTE_LIST, list_pages(length))


def subblock(m: int, n: int) -> tuple[int, int]:
    """The largest piece of an m x n block that fits Dst, and whose tiles are consecutive in the block."""
    width = max(side for side in range(1, DST_TILES + 1) if n % side == 0)
    tallest = DST_TILES // width if width == n else 1
    return max(side for side in range(1, tallest + 1) if m % side == 0), width


def _slots(word: int, last_left: int, last_right: int) -> tuple[Sequence[int], Sequence[int]]:
    """The slots of the left and of the right operand in each product that a word names."""
    kind, left, right, count = RUN.unpack(word)
    if kind == BOTH_RISE:
        return range(left, left + count), range(right, right + count)
    picked = [slot - 1 for slot in PICKS.unpack(word)[1:] if slot]
    if kind == LEFT:
        return range(last_left + 1, last_left + 1 + len(picked)), picked
    return picked, range(last_right + 1, last_right + 1 + len(picked))


class _Unit:
    def __init__(self, k: ts.Compute, shape: Shape) -> None:
        self._k = k
        self._shape = shape
        self._subblock = subblock(shape.m, shape.n)
        self._waited = dict.fromkeys((LEFT, RIGHT, KEPT, INBOX, COMPUTE_LIST), 0)
        self.block_tiles = shape.m * shape.n

    def word(self, position: int) -> Awaitable[int]:
        return self._k.read_tile_value(COMPUTE_LIST, *divmod(position, LIST_PAGE_WORDS))

    async def wait_for(self, cb: int, pages: int) -> None:
        if pages > self._waited[cb]:
            self._waited[cb] = pages
            await self._k.cb_wait_front(cb, pages)

    async def drop(self, cb: int, pages: int) -> None:
        if pages:
            await self.wait_for(cb, pages)
            self._k.cb_pop_front(cb, pages)
            self._waited[cb] = 0

    async def multiply(self, words: range, target: int, resumes: bool) -> None:
        k, (m, depth, n), (height, width) = self._k, self._shape, self._subblock
        for row, column in product(range(0, m, height), range(0, n, width)):
            await k.tile_regs_acquire()
            if resumes:
                await k.cb_wait_front(CARRY, height * width)
                for tile in range(height * width):
                    k.copy_tile(CARRY, tile, tile)
                k.cb_pop_front(CARRY, height * width)
            left = right = 0
            for position in words:
                lefts, rights = _slots(await self.word(position), left, right)
                await self.wait_for(LEFT, (max(lefts) + 1) * m * depth)
                await self.wait_for(RIGHT, (max(rights) + 1) * depth * n)
                for left, right in zip(lefts, rights, strict=True):
                    a, b = (left * m + row) * depth, right * depth * n + column
                    for step in range(depth):
                        k.matmul_block(LEFT, RIGHT, a + step, b + step * n, 0, False, width, height, depth)
            await self._pack(height * width, target)

    async def add(self, terms: range, target: int) -> None:
        """Partials are added in Dst by the vector unit, as the matrix unit would cut float32 to 19 bits."""
        k = self._k
        for tile in range(self.block_tiles):
            await k.tile_regs_acquire()
            if not terms:
                k.fill_tile(0, 0.0)
            for position in terms:
                slot, cb = TERM.unpack(await self.word(position))
                await self.wait_for(cb, (slot + 1) * self.block_tiles)
                is_first = position == terms.start
                k.copy_tile(cb, slot * self.block_tiles + tile, 0 if is_first else 1)
                if not is_first:
                    k.add_binary_tile(0, 1, 0)
            await self._pack(1, target)

    async def _pack(self, tiles: int, target: int) -> None:
        k = self._k
        k.tile_regs_commit()
        await k.tile_regs_wait()
        k.pack_tile_block(0, target, tiles)
        k.tile_regs_release()
