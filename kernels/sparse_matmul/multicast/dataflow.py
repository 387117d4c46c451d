"""The reader and the writer. Each brings one operand on its own NoC, and the writer also stores results."""

from itertools import islice

import tilesim as ts

from ..lists import MoverList, fetch_for_compute
from ..params import TILE
from .protocol import (
    COMPUTE_LIST,
    GATHERED,
    LEFT,
    LISTS,
    LOAD,
    OUT,
    PIECES,
    RIGHT,
    Pass,
    Sizes,
    Tensors,
    Work,
)
from .stream import Stream


async def reader(k: ts.Dataflow, tensors: Tensors, sizes: Sizes, work: Work) -> None:
    await _Mover(k, tensors, sizes, work, work.readers_operand, is_writer=False).run()


async def writer(k: ts.Dataflow, tensors: Tensors, sizes: Sizes, work: Work) -> None:
    await _Mover(k, tensors, sizes, work, 1 - work.readers_operand, is_writer=True).run()


class _Mover:
    def __init__(
        self, k: ts.Dataflow, tensors: Tensors, sizes: Sizes, work: Work, operand: int, is_writer: bool
    ) -> None:
        self._k, self._tensors, self._sizes, self._passes = k, tensors, sizes, work.passes
        self._operand, self._is_writer = operand, is_writer
        self._stream = Stream(k, operand, tensors.operands[operand], work.links[operand], sizes)
        self._results = (
            page + step * sizes.strides[2]
            for each in work.passes
            for step in (each.steps[-1:] if sizes.is_sampled else each.steps)
            for page in each.outputs
        )
        self._owed = 0  # results that the last window completes

    async def run(self) -> None:
        k, lists = self._k, self._tensors.lists
        is_sparse = self._operand == LEFT and not self._sizes.is_sampled
        for each in self._passes:
            words = await MoverList.fetch(k, lists, each.lists[self._operand], LISTS[self._operand])
            if self._is_writer:
                await fetch_for_compute(k, lists, each.lists[2], COMPUTE_LIST)
            for step in each.steps:
                words.position = 0
                await (self._bring_sparse(words, each) if is_sparse else self._bring_dense(words, each, step))
        await self._store(then_owe=0)
        await k.noc_async_write_barrier()
        await k.noc_async_atomic_barrier()

    async def _bring_dense(self, words: MoverList, each: Pass, step: int) -> None:
        sizes, offset = self._sizes, step * self._sizes.strides[self._operand]
        while True:
            lines = await words.take(min(words.remaining, sizes.windows[self._operand]))
            await self._stream.open([line + offset for line in lines])
            await self._stream.deliver()
            completes = not words.remaining and (step == each.steps[-1] or not sizes.is_sampled)
            await self._store(then_owe=len(each.outputs) * completes)
            if not words.remaining:
                return

    async def _bring_sparse(self, words: MoverList, each: Pass) -> None:
        k, sizes, page = self._k, self._sizes, each.left_pages.start
        while words.remaining:
            blocks, outputs, ends_window = LOAD.unpack(await words.next())
            await self._stream.open(range(page, page + blocks))
            await self._stream.deliver()
            page += blocks
            if sizes.is_packed:
                await k.cb_wait_front(RIGHT, sizes.windows[RIGHT] * sizes.n)
                if blocks:
                    await self._gather(await words.take(blocks * TILE // sizes.piece // 2))
                if ends_window:
                    k.cb_pop_front(RIGHT, sizes.windows[RIGHT] * sizes.n)
            await self._store(then_owe=outputs)

    async def _gather(self, words: list[int]) -> None:
        """Copy together the pieces of the dense window that the packed tiles multiply."""
        k, sizes, tile = self._k, self._sizes, self._k.get_tile_size(RIGHT)
        per_block, block_bytes = TILE // sizes.piece, sizes.n * tile
        # A piece is one run of rows, or else the same half of each of the block's tiles.
        starts = [0] if sizes.is_tilized else range(0, block_bytes, tile)
        size = block_bytes // len(starts) // per_block
        await k.cb_reserve_back(GATHERED, sizes.windows[LEFT] * sizes.n)
        window, gathered = k.get_read_ptr(RIGHT), k.get_write_ptr(GATHERED)
        k.noc_async_read_set_trid(0)
        k.noc_async_read_set_state(k.get_noc_addr(*k.core, window))
        for place, piece in enumerate(piece for word in words for piece in PIECES.unpack(word)):
            source = window + piece // per_block * block_bytes + piece % per_block * size
            target = gathered + place // per_block * block_bytes + place % per_block * size
            for start in starts:
                k.noc_async_read_with_state(source + start, target + start, size)
        await k.noc_async_read_barrier_with_trid(0)
        k.cb_push_back(GATHERED, sizes.windows[LEFT] * sizes.n)

    async def _store(self, then_owe: int) -> None:
        """Store the results of the window before. Its successor comes first, so that compute can go on."""
        k, tiles = self._k, self._sizes.m * self._sizes.n
        for page in islice(self._results, self._owed if self._is_writer else 0):
            await k.cb_wait_front(OUT, tiles)
            k.noc_async_write_page(page, self._tensors.out, k.get_read_ptr(OUT))
            await k.noc_async_writes_flushed()
            k.cb_pop_front(OUT, tiles)
        self._owed = then_owe
