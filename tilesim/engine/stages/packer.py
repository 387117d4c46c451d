"""The stage that reserves pages, writes tiles of Dst to them and pushes them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from tilesim.engine.circular import CircularBuffer
from tilesim.engine.dst import DstHalf, write_tiles
from tilesim.engine.memory import ALL_SKIPPED
from tilesim.engine.nodes import Core
from tilesim.engine.processor import DST
from tilesim.engine.stages.stage import Stage
from tilesim.numerics import TILE, Format

if TYPE_CHECKING:
    from tilesim.engine.machine import Machine
    from tilesim.engine.pipeline import Pipeline


class Packer(Stage):
    __slots__ = ("_accumulate", "_format", "_tile_cycles", "_unwritten", "half")
    half: DstHalf

    def __init__(self, machine: Machine, core: Core, pipeline: Pipeline) -> None:
        super().__init__(machine, core, "pack", pipeline)
        self._format: Format | None = None
        self._accumulate = False
        self._tile_cycles = 0
        # Dst tiles by address. They are encoded together, before anything could look at them.
        self._unwritten: dict[int, int] = {}
        self._put_off = self._unwritten

    def take_half(self) -> bool:
        if not self._handovers.full_halves:
            self._blocked_on = (DST,)
            return True
        time, self.half = self._handovers.full_halves.popleft()
        self.stall(time, DST)
        if self.observer:
            self.observer.dst_taken(self)
        return False

    def release(self) -> None:
        self._write()
        self.now += self._timing.pack_handover_cycles
        self._handovers.empty_halves.append(self.now)
        self._pipeline.math.runnable = True
        if self.observer:
            self.observer.dst_released(self)

    def pack(self, dst: int, buffer: CircularBuffer, page: int | None, accumulate: bool) -> None:
        if page is None:
            page = buffer.packed
            buffer.packed += 1
        address, size = buffer.back + page * buffer.page_bytes, buffer.format.tile_bytes
        if buffer.format is not self._format or accumulate != self._accumulate:
            self._reconfigure(buffer.format, accumulate)
        self.now += self._tile_cycles
        if self.observer:
            self.observer.packing(self, dst, buffer, (address,), size, accumulate)
        if not 0 <= address <= self.core.memory.size - size:
            self._check_inside_l1(address, size, buffer)
        if address in self._unwritten:
            self._write()
        self._unwritten[address] = dst

    def pack_block(self, first: int, buffer: CircularBuffer, tiles: int, accumulate: bool) -> None:
        size, address = buffer.format.tile_bytes, buffer.back + buffer.packed * buffer.page_bytes
        end = address + tiles * size
        if self.timer or size != buffer.page_bytes or end > self.core.memory.size or not tiles:
            for dst in range(first, first + tiles):
                self.pack(dst, buffer, None, accumulate)
            return
        if self._unwritten or buffer.format is not self._format or accumulate != self._accumulate:
            self._reconfigure(buffer.format, accumulate)
        self.now += tiles * self._tile_cycles
        dsts = range(first, first + tiles)
        if self.observer:
            self.observer.packing_block(self, dsts, buffer, address, accumulate)
        buffer.packed += tiles
        self._unwritten.update(zip(range(address, end, size), dsts, strict=True))

    def pack_rows(self, dst: int, buffer: CircularBuffer, column: int, block: int) -> None:
        """Pack a tile as one column of 32 row-major rows that are each `block` tiles wide."""
        width = buffer.format.tile_bytes // TILE
        addresses = [buffer.back + (row * block + column) * width for row in range(TILE)]
        self._reconfigure(buffer.format, accumulate=False)
        self.now += self._tile_cycles
        if self.observer:
            self.observer.packing(self, dst, buffer, addresses, width, False)
        self._check_inside_l1(addresses[-1], width, buffer)
        data = None if self.half.skipped >> dst & 1 else self.half.values.pack_rows(dst, buffer.format)
        for row, address in enumerate(addresses):
            self.core.memory.write(
                address, width, ALL_SKIPPED if data is None else data[row * width :][:width]
            )

    def _reconfigure(self, number_format: Format, accumulate: bool) -> None:
        self._write()
        timing = self._timing
        if self._format is not None and self._format is not number_format:
            self.now += timing.pack_reconfig_cycles
        self._format, self._accumulate = number_format, accumulate
        passes = timing.pack_accumulate_factor if accumulate else 1
        moving = math.ceil(passes * number_format.tile_bytes / timing.pack_bytes_per_cycle)
        self._tile_cycles = max(timing.pack_tile_cycles, moving)

    def _complete_changes(self, buffer: CircularBuffer) -> None:
        self._write()

    def _write(self) -> None:
        if self._unwritten and self._format:
            write_tiles(self.core.memory, self.half, self._unwritten, self._format, self._accumulate)
            self._unwritten.clear()
