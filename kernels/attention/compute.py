"""The compute kernel: an online softmax over chunks of keys.

Each row keeps the maximum of its scores, the sums of their exponentials, and the total of the values
weighted by those. When a step raises the maximum, the earlier sums and totals are scaled down to match.
"""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import tilesim as ts
from tilesim.rowwise import pack

from .plan import (
    FACTORS,
    INBOX,
    MASKS,
    MAXIMA,
    OUT,
    OUTBOX,
    SCALERS,
    SCORES,
    SUMS,
    TOTALS,
    K,
    Plan,
    Q,
    Task,
    Tensors,
    V,
)

Place = tuple[int, int]  # a buffer, and a page from its front


class Partial(NamedTuple):
    """Where a result over some of the keys lies."""

    maxima: Place
    sums: Place
    totals: Place


async def compute(k: ts.Compute, plan: Plan, tensors: Tensors) -> None:
    flash, (senders, receiver) = Flash(k, plan), plan.route(k.group.rank)
    await k.cb_wait_front(SCALERS, 2)
    for task in plan.tasks(k.group.rank):
        for chunk in task.chunks:
            await flash.attend(task, chunk)
        k.cb_pop_front(Q, plan.q_chunk * plan.depth)
        for _ in senders:
            await flash.merge()
        await (flash.hand_over() if receiver else flash.normalise())
        flash.drop(flash.maxima)
    k.cb_pop_front(SCALERS, 2)
    if plan.masks:
        await k.cb_wait_front(MASKS, len(plan.masks))
        k.cb_pop_front(MASKS, len(plan.masks))


@cache
def subblock(rows: int, columns: int, room: int) -> tuple[int, int]:
    """The largest and then the squarest block that fits Dst and divides both sides."""
    fitting = [(h, w) for h, w in product(range(1, room + 1), repeat=2) if h * w <= room]
    return max(
        ((h, w) for h, w in fitting if rows % h == columns % w == 0),
        key=lambda s: (s[0] * s[1], -sum(s), s[1]),
    )


class Flash:
    def __init__(self, k: ts.Compute, plan: Plan) -> None:
        self.k, self.plan, self.rows = k, plan, plan.q_chunk
        self.room = 4 if plan.params.fp32_dest_acc_en else 8
        self.pages = dict.fromkeys([*MAXIMA, SUMS], self.rows) | {TOTALS: self.rows * plan.depth}
        height, _ = subblock(self.rows, plan.k_chunk, self.room)
        self.groups = [range(top, top + height) for top in range(0, self.rows, height)]  # each fits Dst
        self.maxima, self.earlier = MAXIMA
        self.has_earlier = False

    async def attend(self, task: Task, chunk: int) -> None:
        k, plan, rows = self.k, self.plan, self.rows
        self.maxima, self.earlier, self.has_earlier = self.earlier, self.maxima, chunk > task.chunks.start
        await self._score(task.top, chunk * plan.k_chunk)
        await self._find_maxima()
        await self._reserve()
        await self._exponentiate()
        await k.cb_wait_front(V, plan.k_chunk * plan.depth)
        await self._multiply(SCORES, V, TOTALS, plan.k_chunk, plan.depth)
        k.cb_pop_front(V, plan.k_chunk * plan.depth)
        k.cb_pop_front(SCORES, rows * plan.k_chunk)
        await self._add_earlier()

    async def merge(self) -> None:
        """Take in another core's result."""
        k, rows = self.k, self.rows
        self.maxima, self.earlier, self.has_earlier = self.earlier, self.maxima, True
        await k.cb_wait_front(INBOX, self.plan.message)
        for row in range(rows):
            await k.tile_regs_acquire()
            k.copy_tile(self.earlier, row, 0)
            k.copy_tile(INBOX, row, 1)
            k.binary_max_tile(0, 1, 0, vector_mode="col")
            await pack(k, self.maxima)
        await self._reserve()
        await self._rescale(Partial((INBOX, 0), (INBOX, rows), (INBOX, 2 * rows)))
        k.cb_pop_front(INBOX, self.plan.message)
        await self._add_earlier()

    async def hand_over(self) -> None:
        k = self.k
        for cb in (self.maxima, SUMS, TOTALS):
            await k.cb_wait_front(cb, pages := self.pages[cb])
            for first in range(0, pages, self.room):
                await k.tile_regs_acquire()
                for dst in range(tiles := min(self.room, pages - first)):
                    k.copy_tile(cb, first + dst, dst)
                await pack(k, OUTBOX, tiles)

    async def normalise(self) -> None:
        k = self.k
        await k.cb_wait_front(SUMS, self.rows)
        for row in range(self.rows):
            await k.tile_regs_acquire()
            k.reduce_tile(SUMS, SCALERS, row, 0, 0)
            k.recip_tile(0, vector_mode="first_col")
            await pack(k, FACTORS)
        await k.cb_reserve_back(OUT, self.pages[TOTALS])
        await self._scale_rows((TOTALS, 0), self.plan.depth, OUT)
        k.cb_push_back(OUT, self.pages[TOTALS])
        k.cb_pop_front(FACTORS, self.rows)

    def drop(self, maxima: int) -> None:
        """Pop the oldest result."""
        for cb in (maxima, SUMS, TOTALS):
            self.k.cb_pop_front(cb, self.pages[cb])

    async def _score(self, top: int, left: int) -> None:
        k, plan = self.k, self.plan

        def add_masks(row: int, column: int, dst: int) -> None:
            for page in map(plan.masks.index, plan.masks_at(top + row, left + column)):
                k.add_tiles(MASKS, MASKS, page, page, dst, acc_to_dest=True)

        await k.cb_wait_front(K, plan.k_chunk * plan.depth)
        if is_masked := bool(plan.masks_at(top, left + plan.k_chunk - 1)):
            await k.cb_wait_front(MASKS, len(plan.masks))
        await k.cb_reserve_back(SCORES, self.rows * plan.k_chunk)
        await self._multiply(Q, K, SCORES, plan.depth, plan.k_chunk, add_masks if is_masked else None)
        k.cb_pop_front(K, plan.k_chunk * plan.depth)

    async def _multiply(
        self,
        left: int,
        right: int,
        out: int,
        inner: int,
        columns: int,
        then: Callable[[int, int, int], None] | None = None,
    ) -> None:
        """Into reserved pages. Scores take transposed tiles, and are pushed as they come."""
        k, is_scoring = self.k, out == SCORES
        height, width = subblock(self.rows, columns, self.room)
        run = height * width if width == columns else width  # of tiles that lie end to end
        for top in range(0, self.rows, height):
            await k.cb_wait_front(left, (top + height) * inner)
            for first in range(0, columns, width):
                await k.tile_regs_acquire()
                for step in range(inner):
                    k.matmul_block(
                        left,
                        right,
                        top * inner + step,
                        step * columns + first,
                        0,
                        is_scoring,
                        width,
                        height,
                        inner,
                    )
                if then:
                    for dst in range(height * width):
                        then(top + dst // width, first + dst % width, dst)
                k.tile_regs_commit()
                await k.tile_regs_wait()
                for dst in range(0, height * width, run):
                    k.pack_tile_block(
                        dst, out, run, (dst // width + (0 if is_scoring else top)) * columns + first
                    )
                k.tile_regs_release()
            if is_scoring:
                k.cb_push_back(out, height * columns)

    async def _find_maxima(self) -> None:
        k, columns = self.k, self.plan.k_chunk
        for rows in self.groups:
            await k.cb_wait_front(SCORES, rows.stop * columns)
            await k.tile_regs_acquire()
            for dst, row in enumerate(rows if self.has_earlier else ()):
                k.copy_tile(self.earlier, row, dst)
            for tile in range(rows.start * columns, rows.stop * columns):
                k.reduce_tile(SCORES, SCALERS, tile, 0, tile // columns - rows.start, op="max")
            await pack(k, self.maxima, len(rows))

    async def _reserve(self) -> None:
        """Wait for the new maxima, and for room for the sums and totals that go with them."""
        await self.k.cb_wait_front(self.maxima, self.rows)
        for cb in (SUMS, TOTALS):
            await self.k.cb_reserve_back(cb, self.pages[cb])

    async def _exponentiate(self) -> None:
        """The scores go round their buffer, and the packer adds up each row's tiles in L1."""
        k, plan, approx = self.k, self.plan, self.plan.params.score_exp == "fast"
        _, width = subblock(1, plan.k_chunk, self.room)
        for row, first in product(range(self.rows), range(0, plan.k_chunk, width)):
            await k.tile_regs_acquire()
            for dst in range(width):
                k.sub_tiles_bcast(SCORES, self.maxima, dst, row, dst, dim="col")
                k.exp_tile(dst, approx=approx, scale=plan.scale)
            k.tile_regs_commit()
            k.cb_pop_front(SCORES, width)
            await k.cb_reserve_back(SCORES, width)
            await k.tile_regs_wait()
            k.pack_tile_block(0, SCORES, width)
            k.cb_push_back(SCORES, width)
            if not first:
                k.pack_tile(0, SUMS, row)
            k.pack_reconfig_l1_acc(True)
            for dst in range(0 if first else 1, width):
                k.pack_tile(dst, SUMS, row)
            k.pack_reconfig_l1_acc(False)
            k.tile_regs_release()

    async def _add_earlier(self) -> None:
        """Add the result so far, if there is one, to the reserved sums and totals, which then replace it."""
        k = self.k
        if self.has_earlier:
            await self._rescale(Partial((self.earlier, 0), (SUMS, 0), (TOTALS, 0)), adding=True)
            self.drop(self.earlier)
        for cb in (SUMS, TOTALS):
            k.cb_push_back(cb, self.pages[cb])

    async def _rescale(self, partial: Partial, adding: bool = False) -> None:
        """Put a result in the reserved sums and totals, as it would be under the newest maxima."""
        k, (cb, first) = self.k, partial.maxima
        for rows in self.groups:
            await k.tile_regs_acquire()
            for dst, row in enumerate(rows):
                k.sub_tiles(cb, self.maxima, first + row, row, dst)
                k.exp_tile(dst, scale=self.plan.scale, vector_mode="first_col")
            await pack(k, FACTORS, len(rows))
        k.pack_reconfig_l1_acc(adding)
        await self._scale_rows(partial.sums, 1, SUMS)
        await self._scale_rows(partial.totals, self.plan.depth, TOTALS)
        k.pack_reconfig_l1_acc(False)
        k.cb_pop_front(FACTORS, self.rows)

    async def _scale_rows(self, place: Place, columns: int, out: int) -> None:
        """Multiply rows of so many tiles by their factors, into reserved pages."""
        k, (cb, start), tiles = self.k, place, self.rows * columns
        await k.cb_wait_front(cb, start + tiles)
        await k.cb_wait_front(FACTORS, self.rows)
        for first in range(0, tiles, self.room):
            await k.tile_regs_acquire()
            for tile in range(first, min(first + self.room, tiles)):
                k.mul_tiles_bcast(cb, FACTORS, start + tile, tile // columns, tile - first, dim="col")
            k.tile_regs_commit()
            await k.tile_regs_wait()
            k.pack_tile_block(0, out, min(self.room, tiles - first), first)
            k.tile_regs_release()
