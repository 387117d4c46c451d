"""The compute kernel. In every window but the last, the packer adds each output's sum to L1.

The last window takes that sum back into Dst, adds its own products, and hands the result to the writer.
"""

from itertools import product
from typing import NamedTuple

import tilesim as ts

from ..lists import ComputeList
from .protocol import (
    COMPUTE_LIST,
    GATHERED,
    GROUP,
    LEFT,
    OUT,
    OUTPUT,
    RIGHT,
    RUN,
    SUMS,
    TILIZED,
    VERTEX,
    Pass,
    Sizes,
    Tensors,
    Work,
    subblock,
)

Pair = tuple[int, int]  # of a left and a right block, or tile


class _Subblock(NamedTuple):
    """The part of an output block that is in Dst at a time."""

    row: int
    column: int
    height: int
    width: int
    places: list[int]  # of its tiles in the block


async def compute(k: ts.Compute, tensors: Tensors, sizes: Sizes, work: Work) -> None:
    unit = _Unit(k, sizes)
    for each in work.passes:
        async with ComputeList(k, each.lists[2], COMPUTE_LIST) as words:
            await (unit.sample if sizes.is_sampled else unit.multiply)(words, each)


class _Window:
    """An operand's blocks at the front of a buffer. They are waited for a chunk at a time, as needed."""

    def __init__(self, k: ts.Compute, sizes: Sizes, cb: int, blocks: int, tiles: int) -> None:
        self._k, self.cb, self._blocks, self._tiles = k, cb, blocks, tiles
        self._chunk = sizes.chunk(tiles * k.get_tile_size(cb))
        self.waited = 0

    async def wait_for(self, block: int) -> None:
        if block >= self.waited:
            self.waited = min((block // self._chunk + 1) * self._chunk, self._blocks)
            await self._k.cb_wait_front(self.cb, self.waited * self._tiles)

    async def drop(self) -> None:
        await self.wait_for(self._blocks - 1)
        self._k.cb_pop_front(self.cb, self._blocks * self._tiles)
        self.waited = 0


class _Unit:
    def __init__(self, k: ts.Compute, sizes: Sizes) -> None:
        self._k, self._sizes = k, sizes
        self._left = _Window(k, sizes, LEFT, sizes.windows[LEFT], sizes.tiles(LEFT))
        self._right = (
            _Window(k, sizes, TILIZED if sizes.is_tilized else GATHERED, sizes.windows[LEFT], sizes.n)
            if sizes.is_packed
            else _Window(k, sizes, RIGHT, sizes.windows[RIGHT], sizes.tiles(RIGHT))
        )
        height, width = subblock(sizes.m, sizes.n)
        self._subblocks = []
        for row, column in product(range(0, sizes.m, height), range(0, sizes.n, width)):
            columns = range(column, min(column + width, sizes.n))
            places = [r * sizes.n + c for r in range(row, row + height) for c in columns]
            self._subblocks.append(_Subblock(row, column, height, len(columns), places))
        self._is_in_order = height == 1 or width == sizes.n
        self._sum_tiles = sizes.sums * sizes.m * sizes.n
        self._is_last = self._holds_dst = self._packer_adds = False

    async def multiply(self, words: ComputeList, each: Pass) -> None:
        """A pass of sparse x dense."""
        sizes = self._sizes
        windows = -(-each.lists[RIGHT].length // sizes.windows[RIGHT])
        for _ in each.steps:
            words.position = 0
            for window in range(windows):
                await self._begin(window, windows)
                while not await self._group(words):
                    pass
                if not sizes.is_packed:
                    await self._right.drop()
            self._end(windows)

    async def sample(self, words: ComputeList, each: Pass) -> None:
        """A pass of a sampled product. Its short list stays in the processor's own memory."""
        outputs = [OUTPUT.unpack(await words.next()) for _ in each.outputs]
        for step in each.steps:
            await self._begin(step, len(each.steps))
            for slot, (left, right) in enumerate(outputs):
                await self._sum([(left, right)], slot, resumes=step > 0)
            for window, listed in zip((self._left, self._right), each.lists, strict=False):
                if listed.length:
                    await window.drop()
        self._end(len(each.steps))

    async def _group(self, words: ComputeList) -> bool:
        """Multiply one window of sparse blocks, and say whether the dense window ends with it."""
        blocks, vertices, ends_window = GROUP.unpack(await words.next())
        if blocks and self._sizes.is_tilized:
            await self._tilize(blocks)
        left = 0
        for _ in range(vertices):
            runs, slot, resumes, continues = VERTEX.unpack(await words.next())
            rights = []
            for _ in range(runs):
                first, mask = RUN.unpack(await words.next())
                rights += [first, *(first + 1 + bit for bit in range(mask.bit_length()) if mask >> bit & 1)]
            await self._sum(list(enumerate(rights, left)), slot, bool(resumes), bool(continues))
            left += len(rights)
        if blocks:
            await self._left.drop()
            if self._sizes.is_packed:
                await self._right.drop()
        return bool(ends_window)

    async def _tilize(self, blocks: int) -> None:
        k, n, room = self._k, self._sizes.n, self._sizes.windows[LEFT]
        self._let_packer_add(False)
        await k.cb_wait_front(GATHERED, room * n)
        await k.cb_reserve_back(TILIZED, room * n)
        for block in range(1, blocks + 1):
            k.tilize_block(GATHERED, n, TILIZED)
            k.cb_pop_front(GATHERED, n if block < blocks else (1 + room - blocks) * n)
        k.cb_push_back(TILIZED, room * n)

    async def _begin(self, window: int, windows: int) -> None:
        k, self._is_last = self._k, window == windows - 1
        if window == 0 and not self._is_last:
            await k.cb_reserve_back(SUMS, self._sum_tiles)
        elif window and self._is_last:
            self._let_packer_add(False)
            k.cb_push_back(SUMS, self._sum_tiles)
            await k.cb_wait_front(SUMS, self._sum_tiles)

    def _end(self, windows: int) -> None:
        if windows > 1:
            self._k.cb_pop_front(SUMS, self._sum_tiles)

    async def _sum(self, products: list[Pair], slot: int, resumes: bool, continues: bool = False) -> None:
        """Add up the products of those blocks of the two windows, for the output in that slot."""
        k, lefts, rights, (m, depth, n) = self._k, self._left, self._right, self._sizes[:3]
        steps = range(depth)
        tiles = [
            (left * m * depth + step, (right * depth + step) * n)
            for left, right in products
            for step in steps
        ]
        for part in self._subblocks:
            if not self._holds_dst:
                await k.tile_regs_acquire()
                for dst, place in enumerate(part.places if resumes and self._is_last else ()):
                    k.copy_tile(SUMS, slot * m * n + place, dst)
            done = 0
            # Blocks are used in the order of their coming, so the first products need not wait for the last.
            while products and (products[-1][0] >= lefts.waited or products[-1][1] >= rights.waited):
                await lefts.wait_for(products[done][0])
                await rights.wait_for(products[done][1])
                self._multiply(tiles[done * depth : (done + 1) * depth], part)
                done += 1
            self._multiply(tiles[done * depth :], part)
            self._holds_dst = continues
            if not continues:
                k.tile_regs_commit()
                await self._pack(part.places, slot, resumes)

    def _multiply(self, tiles: list[Pair], part: _Subblock) -> None:
        k, right, depth, (row, column, height, width, _) = self._k, self._right.cb, self._sizes.k, part
        if self._sizes.is_flipped:
            for a, b in tiles:
                k.matmul_block(right, LEFT, b + column, a, 0, False, 1, width, 1)
        else:
            for a, b in tiles:
                k.matmul_block(LEFT, right, a + row * depth, b + column, 0, False, width, height, depth)

    async def _pack(self, places: list[int], slot: int, resumes: bool) -> None:
        k, tiles = self._k, self._sizes.m * self._sizes.n
        if not self._is_last:
            self._let_packer_add(resumes)
        elif places[0] == 0:
            await k.cb_reserve_back(OUT, tiles)
        await k.tile_regs_wait()
        cb, first = (OUT, 0) if self._is_last else (SUMS, slot * tiles)
        if self._is_last and self._is_in_order:
            k.pack_tile_block(0, OUT, len(places))
        else:
            for dst, place in enumerate(places):
                k.pack_tile(dst, cb, first + place)
        k.tile_regs_release()
        if self._is_last and places[-1] == tiles - 1:
            k.cb_push_back(OUT, tiles)

    def _let_packer_add(self, adds: bool) -> None:
        if adds != self._packer_adds:
            self._packer_adds = adds
            self._k.pack_reconfig_l1_acc(adds)
