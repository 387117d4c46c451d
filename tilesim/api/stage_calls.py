"""A compute kernel's calls on buffers, Dst and the packer. Each queues an operation for one stage."""

from collections.abc import Awaitable, Generator
from contextvars import copy_context
from math import inf
from typing import Any

from greenlet import getcurrent, greenlet

from tilesim import numerics
from tilesim.api.dst_order import DstOrder
from tilesim.api.kernel import NO_STEPS, Halt, Kernel, Memo
from tilesim.engine.compute import (
    CLOCK,
    ROOM,
    SYNC,
    AcquireDst,
    CommitDst,
    Meet,
    Pack,
    Pipeline,
    ReadValue,
    ReleaseDst,
    SetAccumulation,
    TakeDst,
    Unpack,
)
from tilesim.engine.control import Chip, Job
from tilesim.engine.time import Operation, Site
from tilesim.numerics import PackFilter
from tilesim.program import Group

_CALLS_PER_BATCH = 64  # that can wait, after which the stages get a turn


class StageCalls(Kernel):
    def __init__(self, chip: Chip, job: Job, group: Group) -> None:
        assert isinstance(job.unit, Pipeline)
        super().__init__(chip, job, group, chip.spec.compute.buffer_cycles)
        self._pipeline, self._registers = job.unit, job.unit.registers
        self._unpack, self._math, self._pack = (stage.queue for stage in job.unit.stages)
        self._arithmetic = job.command.loaded.arithmetic
        halves = 2 if job.command.loaded.program.dst_full_sync_en else 1
        self._acquire = AcquireDst(self._registers, self._arithmetic, halves)
        self._commit, self._take = CommitDst(self._registers), TakeDst(self._registers)
        self._release = ReleaseDst(self._registers, halves)
        self._packs = Memo(self._packing)
        self._dst = DstOrder(self._fault_at)
        self._dst_tiles = self._acquire.tiles
        self._pack_filter: PackFilter | None = None
        self._pack_accumulates = False
        self._countdown = _CALLS_PER_BATCH
        self._last_unpack: Unpack | None = None  # while it is still queued

    @property
    def now(self) -> int:
        """The cycle at which unpack, math and pack have all finished the calls made so far."""
        self._clock_reads += 1
        self._hold(CLOCK)
        return self._pipeline.now

    def tensix_sync(self) -> Awaitable[None]:
        """Wait until unpack, math and pack have each finished every earlier call."""
        self._enter()
        self._hold(SYNC)
        self._pipeline.perform(Meet(self._pipeline.now, both_ways=True))
        return self._awaitable(NO_STEPS)

    def cb_wait_front(self, cb: int, pages: int) -> Awaitable[None]:
        """Make the unpacker wait until the buffer holds that many pages, counted from its front."""
        self._unpack.append((self._waits[cb, pages], self._enter()))
        return self._queued()

    def cb_pop_front(self, cb: int, pages: int) -> None:
        """Give pages back to the producer, once they are unpacked."""
        self._unpack.append((self._pops[cb, pages], self._enter()))

    def cb_reserve_back(self, cb: int, pages: int) -> Awaitable[None]:
        """Make the packer wait until the buffer has room for that many pages."""
        self._pack.append((self._reserves[cb, pages], self._enter()))
        return self._queued()

    def cb_push_back(self, cb: int, pages: int) -> None:
        """Hand pages to the consumer, once they are packed."""
        self._pack.append((self._pushes[cb, pages], self._enter()))

    def tile_regs_acquire(self) -> Awaitable[None]:
        """Make math wait for a zeroed half of Dst."""
        self._dst.acquire(site := self._enter())
        self._math.append((self._acquire, site))
        return self._queued()

    def tile_regs_commit(self) -> None:
        """Hand math's half of Dst to the packer."""
        self._dst.commit(site := self._enter())
        self._math.append((self._commit, site))

    def tile_regs_wait(self) -> Awaitable[None]:
        """Make the packer wait for a committed half of Dst."""
        self._dst.wait(site := self._enter())
        self._pack.append((self._take, site))
        return self._queued()

    def tile_regs_release(self) -> None:
        """Zero the packer's half of Dst and hand it back to math."""
        self._dst.release(site := self._enter())
        self._pack.append((self._release, site))

    def pack_tile(self, dst: int, cb: int, index: int | None = None) -> None:
        """Pack a Dst tile into the next reserved page or, given `index`, into that one."""
        site = self._enter()
        if not self._dst.taken:
            raise self._dst.not_taken(site, "pack_tile")
        self._pack.append((self._packs[dst, cb, 1, index, self._pack_accumulates], site))

    def pack_tile_block(self, dst: int, cb: int, tiles: int, index: int | None = None) -> None:
        """Pack that many Dst tiles, from `dst` on, into the next reserved pages or those from `index` on."""
        site, buffer = self._enter(), self._buffer(cb)
        if not self._dst.taken:
            raise self._dst.not_taken(site, "pack_tile_block")
        if tiles and buffer.page_bytes == buffer.format.tile_bytes:
            self._pack.append((self._packs[dst, cb, tiles, index, self._pack_accumulates], site))
            return
        for tile in range(self._pages(cb, tiles)):
            page = None if index is None else index + tile
            self._pack.append((self._packs[dst + tile, cb, 1, page, self._pack_accumulates], site))

    def pack_reconfig_l1_acc(self, enable: bool) -> None:
        """Make `pack_tile` add to what the page holds, or overwrite it again."""
        self._pack_accumulates = bool(enable)
        self._pack.append((SetAccumulation(self._pack_accumulates), self._enter()))

    def pack_relu_config(self, enable: bool, threshold: float = 0, ceiling: float = inf) -> None:
        """Make packs give zero for values up to `threshold`, and no more than `ceiling`; or stop that."""
        self._enter()
        self._filter_packs(threshold=float(threshold) if enable else None, ceiling=float(ceiling))

    def read_tile_value(self, cb: int, tile: int, offset: int) -> Awaitable[Any]:
        """The element at `offset`, in storage order, of a page that has been waited for."""
        site, buffer = self._enter(), self._buffer(cb)
        size = buffer.format.element_bytes
        if size is None:
            raise self._fault(
                "bad_argument", f"The values of {buffer.format.name} cannot be read one by one."
            )
        position = (
            self._whole(tile, "A tile index") * buffer.page_bytes + self._whole(offset, "An offset") * size
        )
        read = ReadValue(self._chip.spec.dataflow.load_cycles, buffer, position, size)
        self._unpack.append((read, site))

        def steps() -> Generator[Operation, None, Any]:
            yield read
            self._pipeline.perform(Meet(self._pipeline.unpack.processor.now, both_ways=False))
            return numerics.decode_elements(read.data, buffer.format).item()

        return self._awaitable(steps())

    def _packing(self, dst: int, cb: int, tiles: int, page: int | None, accumulate: bool) -> Pack:
        tiles, page = self._pages(cb, tiles), None if page is None else self._whole(page, "A page's index")
        first = self._dst_index(dst, tiles)
        return Pack(
            self._registers, first, self._buffer(cb), accumulate, self._pack_filter, tiles=tiles, page=page
        )

    def _filter_packs(self, **changes: Any) -> None:
        changed = (self._pack_filter or PackFilter())._replace(**changes)
        self._pack_filter = changed if changed.threshold is not None or changed.reduced else None
        self._packs.clear()

    def _queued(self) -> Awaitable[None]:
        self._countdown -= 1
        if not self._countdown:
            self._hold(ROOM)
        self._unawaited.append(NO_STEPS)
        return self._pending

    def _do_everywhere(self, operation: Operation) -> None:
        self._pipeline.perform(operation)  # on the card, all three run the kernel's scalar code
        self._countdown -= 1
        if not self._countdown:
            self._hold(ROOM)

    def _hold(self, hold: Operation) -> None:
        """Wait for the stages. The kernel runs in a greenlet, so that `k.now` can wait with no `await`."""
        self._countdown, self._last_unpack = _CALLS_PER_BATCH, None
        self._engine.switch(hold)

    def _hosting(self, steps: Generator[Operation, None, None]) -> Generator[Operation, None, None]:
        def drive() -> None:
            for hold in steps:
                self._hold(hold)

        kernel = greenlet(drive)
        kernel.gr_context = copy_context()
        try:
            while True:
                self._engine = kernel.parent = getcurrent()
                if not (hold := kernel.switch()):
                    return
                yield hold
                self._chip.check_deadline(self._job)
        finally:
            if kernel:
                kernel.throw()

    def _returned(self) -> None:
        self._dst.finish()

    def _fault_at(self, site: Site, code: str, problem: str, fix: str) -> Halt:
        self._caller.site = site
        return self._halt(self._pipeline.fault(code, problem, fix))

    def _dst_index(self, dst: int, tiles: int = 1) -> int:
        dst = self._whole(dst, "A Dst index")
        if not 0 <= dst <= self._dst_tiles - tiles:
            kind = "float32 accumulation" if self._arithmetic.wide else "16-bit values"
            raise self._fault(
                "dst_index",
                f"The call uses Dst tile {dst if dst < 0 else dst + tiles - 1}, "
                f"but with {kind} an acquire gives {self._dst_tiles} tiles, numbered from 0.",
                "Work on fewer tiles between acquire and commit.",
            )
        return dst
