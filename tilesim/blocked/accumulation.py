"""The compute kernel's loop: one output block, summed over K a subblock at a time."""

from tilesim.api import Compute
from tilesim.blocked.operands import ComputeHook, Operand
from tilesim.blocked.plan import Block, Plan

OUT, PARTIALS, IN0_SHARD = 16, 24, 25


class Accumulation:
    """Every step but the last is added to L1 by the packer. The last reloads that sum into Dst first."""

    def __init__(
        self, k: Compute, plan: Plan, in0: Operand, in1: Operand, epilogue: ComputeHook | None
    ) -> None:
        self._k, self._plan, self._in0, self._in1, self._epilogue = k, plan, in0, in1, epilogue

    async def make_block(self, rows: range, columns: range, spare: int) -> None:
        """`spare` is how many tiles the block is short of filling the buffer of partial sums."""
        k, plan = self._k, self._plan
        subblocks, last = plan.subblocks(rows, columns), len(plan.steps) - 1
        for number, step in enumerate(plan.steps):
            if rows:
                await self._take(self._in0, rows, step, plan.in0_tiles, needed=bool(subblocks))
            if columns:
                await self._take(self._in1, step, columns, plan.in1_tiles, needed=bool(subblocks))
            if subblocks and number < last:
                await self._add_to_partials((rows, columns), subblocks, len(step), first=number == 0)
                if spare:
                    await k.cb_reserve_back(PARTIALS, spare)
                    k.cb_push_back(PARTIALS, spare)
                if number < last - 1:  # go round to the same pages for the next step
                    await k.cb_wait_front(PARTIALS, len(rows) * len(columns) + spare)
                    k.cb_pop_front(PARTIALS, len(rows) * len(columns) + spare)
            elif subblocks:
                await self._finish((rows, columns), subblocks, len(step), reload=last > 0)
                if spare and last:
                    await k.cb_wait_front(PARTIALS, spare)
                    k.cb_pop_front(PARTIALS, spare)
            if rows:
                k.cb_pop_front(self._in0.cb, plan.in0_tiles)
            if columns:
                k.cb_pop_front(self._in1.cb, plan.in1_tiles)

    async def _take(self, operand: Operand, rows: range, columns: range, pages: int, needed: bool) -> None:
        k = self._k
        if operand.prepare:
            for feed in operand.feeds:
                await k.cb_wait_front(feed.cb, pages)
            await k.cb_reserve_back(operand.cb, pages)
            if needed:
                await operand.prepare(k, rows, columns)
            k.cb_push_back(operand.cb, pages)
            for feed in operand.feeds:
                k.cb_pop_front(feed.cb, pages)
        await k.cb_wait_front(operand.cb, pages)

    async def _add_to_partials(self, block: Block, subblocks: list[Block], depth: int, first: bool) -> None:
        k, overwritten = self._k, 0
        k.pack_reconfig_l1_acc(not first)
        for subblock in subblocks:
            tiles = len(subblock[0]) * len(subblock[1])
            await k.tile_regs_acquire()
            self._multiply(block, subblock, depth)
            k.tile_regs_commit()
            if first and self._plan._partials_lie_in_output:  # the writer may still be on the last block
                overwritten += tiles
                await k.cb_reserve_back(OUT, overwritten)
            await self._pack(PARTIALS, tiles)
        k.pack_reconfig_l1_acc(False)

    async def _finish(self, block: Block, subblocks: list[Block], depth: int, reload: bool) -> None:
        k = self._k
        for subblock in subblocks:
            tiles = len(subblock[0]) * len(subblock[1])
            await k.tile_regs_acquire()
            if reload:
                await k.cb_wait_front(PARTIALS, tiles)
                for tile in range(tiles):
                    k.copy_tile(PARTIALS, tile, tile)
                k.cb_pop_front(PARTIALS, tiles)
            self._multiply(block, subblock, depth)
            if self._epilogue:
                await self._epilogue(k, *subblock)
            k.tile_regs_commit()
            await self._pack(OUT, tiles)

    def _multiply(self, block: Block, subblock: Block, depth: int) -> None:
        (rows, columns), in0, in1 = subblock, self._in0.cb, self._in1.cb
        height, width, stride = len(rows), len(columns), len(block[1])
        left, right = (rows.start - block[0].start) * depth, columns.start - block[1].start
        for inner in range(depth):
            self._k.matmul_block(
                in0, in1, left + inner, right + inner * stride, 0, False, width, height, depth
            )

    async def _pack(self, cb: int, tiles: int) -> None:
        k = self._k
        await k.cb_reserve_back(cb, tiles)
        await k.tile_regs_wait()
        k.pack_tile_block(0, cb, tiles)
        k.tile_regs_release()
        k.cb_push_back(cb, tiles)
