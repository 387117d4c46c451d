"""The compute kernel's loop: one output block, summed over K a subblock at a time."""

from tilesim.api import Compute, Dataflow
from tilesim.blocked.operands import ComputeHook, Operand
from tilesim.blocked.plan import Block, Plan

OUT, PARTIALS, IN0_SHARD, BIAS = 16, 24, 25, 26


class Accumulation:
    """Each step's sums go to L1, where the packer adds the next step's or from where Dst reloads them.

    The last step reloads them and packs the output, unless there is a bias, which takes a pass of its own.
    """

    def __init__(
        self, k: Compute, plan: Plan, in0: Operand, in1: Operand, epilogue: ComputeHook | None
    ) -> None:
        self._k, self._plan, self._in0, self._in1, self._epilogue = k, plan, in0, in1, epilogue

    async def make_block(self, rows: range, columns: range, spare: int) -> None:
        """`spare` is how many tiles the block is short of filling the buffer of partial sums."""
        k, plan = self._k, self._plan
        subblocks = plan.subblocks(rows, columns)
        finishing = None if plan.bias_format else len(plan.steps) - 1
        for number, step in enumerate(plan.steps):
            if rows:
                await self._take(self._in0, rows, step, plan.in0_tiles, needed=bool(subblocks))
            if columns:
                await self._take(self._in1, step, columns, plan.in1_tiles, needed=bool(subblocks))
            if subblocks:
                await self._step((rows, columns), subblocks, number, number == finishing, spare)
                if plan.packer_l1_acc and number + 1 < (len(plan.steps) if finishing is None else finishing):
                    await drop(k, PARTIALS, len(rows) * len(columns) + spare)  # go round to the same pages
            if rows:
                k.cb_pop_front(self._in0.cb, plan.in0_tiles)
            if columns:
                k.cb_pop_front(self._in1.cb, plan.in1_tiles)
        if plan.bias_format and columns:
            await k.cb_wait_front(BIAS, plan.out_block[1])
            for subblock in subblocks:
                await self._add_bias(*subblock, columns.start)
            await drop(k, PARTIALS, spare * bool(subblocks))
            if not plan._has_whole_rows:
                k.cb_pop_front(BIAS, plan.out_block[1])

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

    async def _step(
        self, block: Block, subblocks: list[Block], number: int, finishes: bool, spare: int
    ) -> None:
        k, plan, overwritten = self._k, self._plan, 0
        adds = number > 0 and plan.packer_l1_acc and not finishes
        reloads, depth = number > 0 and not adds, len(plan.steps[number])
        k.pack_reconfig_l1_acc(adds)
        for subblock in subblocks:
            tiles = len(subblock[0]) * len(subblock[1])
            await k.tile_regs_acquire()
            if reloads:
                await k.cb_wait_front(PARTIALS, tiles)
                for tile in range(tiles):
                    k.copy_tile(PARTIALS, tile, tile)
                k.cb_pop_front(PARTIALS, tiles)
            self._multiply(block, subblock, depth)
            if finishes and self._epilogue:
                await self._epilogue(k, *subblock)
            k.tile_regs_commit()
            if not (number or finishes) and plan._partials_lie_in_output:  # which the writer may still hold
                overwritten += tiles
                await k.cb_reserve_back(OUT, overwritten)
            await self._pack(OUT if finishes else PARTIALS, tiles)
        k.pack_reconfig_l1_acc(False)
        await drop(k, PARTIALS, spare * reloads)
        if spare and not finishes:
            await k.cb_reserve_back(PARTIALS, spare)
            k.cb_push_back(PARTIALS, spare)

    async def _add_bias(self, rows: range, columns: range, first_column: int) -> None:
        k, tiles = self._k, len(rows) * len(columns)
        await k.cb_wait_front(PARTIALS, tiles)
        await k.tile_regs_acquire()
        for tile in range(tiles):
            k.add_tiles_bcast(
                PARTIALS, BIAS, tile, columns[tile % len(columns)] - first_column, tile, dim="row"
            )
        k.cb_pop_front(PARTIALS, tiles)
        if self._epilogue:
            await self._epilogue(k, rows, columns)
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


async def drop(k: Compute | Dataflow, cb: int, pages: int) -> None:
    if pages:
        await k.cb_wait_front(cb, pages)
        k.cb_pop_front(cb, pages)
