"""The reader, compute kernel and writer. All three go through the passes in the same order."""

from tilesim.api import Compute, Dataflow
from tilesim.expr.kernel import Memory
from tilesim.expr.tilewise import transfers
from tilesim.expr.tilewise.division import Division, Span, Unit
from tilesim.expr.tilewise.passes import Pass, Passes
from tilesim.expr.tilewise.steps import Turn


class TilewiseKernels:
    """With `prefetches`, the buffers have room for the start of a unit while the last is still at work."""

    def __init__(self, passes: Passes, division: Division, memory: Memory, prefetches: bool) -> None:
        self._passes, self._lives, self._constants = passes.passes, passes.lives, passes.constants
        self._division, self._memory = division, memory
        # Waiting for a unit's last exchange would leave the reader idle, so it first reads on.
        pooling = [number for number, each in enumerate(self._passes) if each.exchanges]
        self._reads_on_at = pooling[-1] if prefetches and len(pooling) > 1 else len(self._passes)

    async def reader(self, k: Dataflow) -> None:
        if self._memory.masks and self._needs_masks(k.group.rank):
            await self._constants.read_masks(k, self._memory.masks)
        units, first_passes = self._division.units(k.group.rank), self._passes[:2]
        await self._read(k, first_passes, units[0], 0)
        for number, unit in enumerate(units):
            await self._read(k, self._passes[2 : self._reads_on_at], unit, number)
            if number + 1 < len(units):
                await self._read(k, first_passes, units[number + 1], number + 1)
            await self._read(k, self._passes[self._reads_on_at :], unit, number)
        if self._division.peers > 1:
            await k.noc_async_write_barrier()
            await k.noc_async_atomic_barrier()

    async def compute(self, k: Compute) -> None:
        with_masks = self._needs_masks(k.group.rank)
        await self._constants.take(k, with_masks)
        for unit in self._division.units(k.group.rank):
            for number, each in enumerate(self._passes):
                if each.steps:
                    await self._compute_pass(k, each, number, unit)
        self._constants.release(k, with_masks)

    async def writer(self, k: Dataflow) -> None:
        for unit in self._division.units(k.group.rank):
            for each in self._passes:
                for span in self._division.spans(unit, each.per_strip) if each.stores else ():
                    await self._store(k, each, span, is_duplicate=each.per_strip and unit.tiles.start > 0)
        await k.noc_async_write_barrier()

    async def _read(self, k: Dataflow, passes: list[Pass], unit: Unit, round_number: int) -> None:
        for each in passes:
            for span in self._division.spans(unit, each.per_strip) if each.loads else ():
                await self._load(k, each, span)
            for exchange in each.exchanges:
                await exchange.pool(k, round_number)

    async def _load(self, k: Dataflow, this_pass: Pass, span: Span) -> None:
        pages = self._pages(this_pass)
        for stream in this_pass.loads:
            await k.cb_reserve_back(stream.slot.index, pages)
            await transfers.read(k, stream, span, self._memory)
        await k.noc_async_read_barrier()
        for stream in this_pass.loads:
            k.cb_push_back(stream.slot.index, pages)

    async def _compute_pass(self, k: Compute, this_pass: Pass, number: int, unit: Unit) -> None:
        spans, pages = self._division.spans(unit, this_pass.per_strip), self._pages(this_pass)
        read = {
            slot: self._lives[slot] for step in this_pass.steps for slot in step.reads if slot in self._lives
        }
        for chunk, span in enumerate(spans):
            starts = {
                slot: chunk * pages * life.is_resident for slot, life in read.items() if not life.per_strip
            }
            turn = Turn(span, pages, starts, chunk == 0, chunk == len(spans) - 1)
            for step in this_pass.steps:
                with k.zone(step.label):
                    for slot in step.reads:
                        if slot in read:
                            await k.cb_wait_front(slot.index, turn.reach_in(slot))
                    await step.run(k, turn)
            for slot, life in read.items():
                if life.last_read == number and (turn.is_last or life.filled == number):
                    k.cb_pop_front(slot.index, turn.reach_in(slot))

    async def _store(self, k: Dataflow, this_pass: Pass, span: Span, is_duplicate: bool) -> None:
        pages = self._pages(this_pass)
        for stream in this_pass.stores:
            await k.cb_wait_front(stream.slot.index, pages)
            if not is_duplicate:
                transfers.write(k, stream, span, self._memory)
                await k.noc_async_writes_flushed()
            k.cb_pop_front(stream.slot.index, pages)

    def _pages(self, this_pass: Pass) -> int:
        return 1 if this_pass.per_strip else self._division.chunk

    def _needs_masks(self, rank: int) -> bool:
        return self._constants.are_masks_needed(*self._division.reach(rank))
