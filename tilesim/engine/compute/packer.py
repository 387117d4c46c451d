"""The operations of the stage that writes tiles of Dst to L1."""

import math
from dataclasses import dataclass, field

from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.compute.operands import require_inside_l1
from tilesim.engine.compute.registers import Registers
from tilesim.engine.compute.stage import Handover
from tilesim.engine.memory import ALL_SKIPPED, Promise, Skipped
from tilesim.engine.time import DST, Operation, Processor
from tilesim.numerics import TILE, PackFilter


@dataclass(slots=True)
class TakeDst(Handover):
    waits_for = DST

    registers: Registers

    def run(self, processor: Processor) -> bool:
        registers = self.registers
        if not registers.full_halves:
            return True
        time, registers.pack_half = registers.full_halves.popleft()
        processor.stall(time, DST)
        return False


@dataclass(slots=True)
class ReleaseDst(Operation):
    registers: Registers
    halves: int = 1

    def run(self, processor: Processor) -> None:
        registers = self.registers
        processor.now += registers.timing.pack_handover_cycles
        registers.empty_halves += (processor.now,) * self.halves
        registers.math.runnable = True


@dataclass(slots=True)
class SetAccumulation(Operation):
    """Makes later packs add to L1, or overwrite it again. Each pack carries that, so it is for observers."""

    enable: bool

    def run(self, processor: Processor) -> None:
        pass


@dataclass(slots=True)
class Packing(Operation):
    """Writes tile `dst` to the buffer, from `address` on once it has run."""

    registers: Registers
    dst: int
    buffer: CircularBuffer
    accumulate: bool = False  # it adds to what is there
    filter: PackFilter | None = None
    tile_cycles: int = field(init=False)
    address: int = field(init=False)

    def __post_init__(self) -> None:
        timing = self.registers.timing
        passes = timing.pack_accumulate_factor if self.accumulate else 1
        moving = math.ceil(passes * self.buffer.format.tile_bytes / timing.pack_bytes_per_cycle)
        self.tile_cycles = max(timing.pack_tile_cycles, moving)

    def _set_up(self, processor: Processor) -> None:
        if self.registers.pack_format:
            processor.now += self.registers.timing.pack_reconfig_cycles
        self.registers.pack_format = self.buffer.format


@dataclass(slots=True, kw_only=True)
class Pack(Packing):
    """Into the next reserved pages or, given `page`, into that one. Further `tiles` follow end to end."""

    tiles: int = 1
    page: int | None = None

    def run(self, processor: Processor) -> None:
        buffer, half, page = self.buffer, self.registers.pack_half, self.page
        if buffer.format is not self.registers.pack_format:
            self._set_up(processor)
        processor.now = time = processor.now + self.tiles * self.tile_cycles
        if page is None:
            page = buffer.packed
            buffer.packed += self.tiles
        self.address = address = buffer.back + page * buffer.page_bytes
        size = self.tiles * buffer.format.tile_bytes
        require_inside_l1(processor, buffer, address, size)

        payload: Promise = ALL_SKIPPED
        if not half.skipped >> self.dst & (1 << self.tiles) - 1:
            held = processor.core.promise(address, size, time) if self.accumulate else None
            if not isinstance(held, Skipped):
                workers = self.registers.workers
                payload = half.values.pack_later(
                    workers, self.dst, buffer.format, self.tiles, onto=held, filter=self.filter
                )
        processor.core.store(address, size, payload, time, processor.timeline.now)


@dataclass(slots=True, kw_only=True)
class PackRows(Packing):
    """As one `column` of 32 row-major rows that are each `block` tiles wide, from `page` on."""

    column: int
    block: int
    page: int = 0

    @property
    def width(self) -> int:
        return self.buffer.format.tile_bytes // TILE

    @property
    def rows(self) -> range:
        """The address of each."""
        return range(self.address, self.address + TILE * self.block * self.width, self.block * self.width)

    def run(self, processor: Processor) -> None:
        buffer, half, width = self.buffer, self.registers.pack_half, self.width
        if buffer.format is not self.registers.pack_format:
            self._set_up(processor)
        processor.now += self.tile_cycles
        self.address = buffer.back + self.page * buffer.page_bytes + self.column * width
        extent = self.rows[-1] + width - self.address
        require_inside_l1(processor, buffer, self.address, extent)
        data = (
            None
            if half.skipped >> self.dst & 1
            else half.values.pack_rows(self.dst, buffer.format, filter=self.filter)
        )
        with processor.core.storing(self.address, extent, processor.now, processor.timeline.now) as contents:
            for row, address in enumerate(self.rows):
                contents.write(address, width, data[row * width : (row + 1) * width] if data else ALL_SKIPPED)
