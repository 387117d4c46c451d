"""The stage that waits for tiles, reads them into the source registers and pops them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tilesim.engine.circular import CircularBuffer
from tilesim.engine.dataflow import known_bytes
from tilesim.engine.memory import ALL_SKIPPED, Payload
from tilesim.engine.nodes import Core
from tilesim.engine.operations import Operand, Operation
from tilesim.engine.processor import PIPELINE
from tilesim.engine.stages.stage import Stage
from tilesim.engine.streaks import Streak, widened
from tilesim.numerics import Format

if TYPE_CHECKING:
    from tilesim.engine.machine import Machine
    from tilesim.engine.pipeline import Pipeline

_SETTLED = 4  # calls of a streak, after which both stages go at the pace of the slower


class Unpacker(Stage):
    __slots__ = ("_formats", "_last")

    def __init__(self, machine: Machine, core: Core, pipeline: Pipeline) -> None:
        super().__init__(machine, core, "unpack", pipeline)
        self._last: Operation | None = None
        self._formats: list[Format | None] = [None, None]

    def unpack(self, operation: Operation, first_tile: int, second_tile: int) -> bool:
        handovers = self._handovers
        if not handovers.empty_sources:
            self._blocked_on = (PIPELINE,)
            return True
        time = handovers.empty_sources.popleft()
        if time > self.now:
            self.stall(time, PIPELINE)
        if operation is not self._last:
            self._reconfigure(operation)
        self.now += operation.unpack_cycles
        self._fill_sources(operation, first_tile, second_tile, self.now)
        return False

    def unpack_streak(self, streak: Streak) -> bool:
        """Once math has reached the streak too, work out the times of both stages through it."""
        operation, math_unit, empty = streak.operation, self._pipeline.math, self._handovers.empty_sources
        if not (math_unit.queue[0][2] and math_unit.queue[0][2][0] is streak):
            self._blocked_on = (PIPELINE,)
            return True
        self.stall(empty[0], PIPELINE)
        if operation is not self._last:
            self._reconfigure(operation)
        unpacking, multiplying = operation.unpack_cycles, operation.math_cycles
        first_ready = unpacked = self.now + unpacking
        began = max(first_ready, math_unit.now) + math_unit.change_cycles(operation)
        emptied, multiplied = empty[1], began + multiplying
        for _ in range(min(streak.calls, _SETTLED) - 1):
            unpacked = (unpacked if unpacked > emptied else emptied) + unpacking
            emptied = multiplied
            multiplied = (multiplied if multiplied > unpacked else unpacked) + multiplying
        if streak.calls > _SETTLED:
            rest = (streak.calls - _SETTLED) * max(unpacking, multiplying)
            unpacked, emptied, multiplied = unpacked + rest, emptied + rest, multiplied + rest
        self.stall(unpacked - streak.calls * unpacking, PIPELINE)
        self.now = unpacked
        streak.math_waits = multiplied - began - streak.calls * multiplying
        empty.clear()
        empty.append(emptied)
        self._fill_sources(widened(streak), streak.first_tile, streak.second_tile, first_ready)
        return False

    def _fill_sources(self, operation: Operation, first_tile: int, second_tile: int, time: int) -> None:
        handovers = self._handovers
        first, second = operation.first, operation.second
        first_address = first.buffer.front + first_tile * first.step
        second_address = second.buffer.front + second_tile * second.step if second else 0
        if self.observer:
            self.observer.unpacking(self, operation, first_address, second_address)
        if not self.machine.values and operation.is_floating:
            handovers.full_sources.append((time, ALL_SKIPPED, ALL_SKIPPED))
        else:
            second_data = self._read(second, second_address) if second else b""
            handovers.full_sources.append((time, self._read(first, first_address), second_data))
        self._pipeline.math.runnable = True

    def read_value(self, buffer: CircularBuffer, address: int, size: int, found: list[bytes]) -> None:
        self.now += self.machine.spec.dataflow.load_cycles
        self._check_inside_l1(address + buffer.front, size, buffer)
        if self.observer:
            self.observer.value_read(self, buffer, buffer.front + address, size)
        found.append(bytes(known_bytes(self, buffer.front + address, size)))
        self.machine.watchdog.saw(self, buffer.front + address, found[0])

    def _reconfigure(self, operation: Operation) -> None:
        """Charge for the card's init and reconfig calls. The first set-up is part of launch."""
        changed = False
        for side, operand in enumerate((operation.first, operation.second)):
            if operand:
                changed |= self._formats[side] not in (None, operand.buffer.format)
                self._formats[side] = operand.buffer.format
        if changed:
            self.now += self._timing.unpack_reconfig_cycles
        if self._last and self._last.mode != operation.mode:
            self.now += self._timing.operation_change_cycles
        self._last = operation

    def _read(self, operand: Operand, address: int) -> Payload:
        memory = self.core.memory
        if operand.count == 1:
            if not 0 <= address <= memory.size - operand.size:
                self._check_inside_l1(address, operand.size, operand.buffer)
            return memory.read(address, operand.size)
        self._check_inside_l1(address, operand.extent, operand.buffer)
        return memory.read_runs(address, operand.size, operand.count, operand.stride)
