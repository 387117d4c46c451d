"""The three stages of a compute kernel: unpack, math and pack.

On the card each is a processor that runs the whole kernel but acts only on its own calls, so a wait
blocks one stage and not the others. Here the kernel runs once, and queues each call for its stage.
A step returns True if it is blocked, and is tried again when something changes.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tilesim import numerics
from tilesim.engine.circular import CircularBuffer
from tilesim.engine.dataflow import known_bytes
from tilesim.engine.dst import DstHalf, Tile, write_tiles
from tilesim.engine.memory import ALL_SKIPPED, Payload, Skipped
from tilesim.engine.nodes import Core
from tilesim.engine.operations import Operand, Operation
from tilesim.engine.processor import DST, INPUT, PIPELINE, SPACE, Processor, Wait
from tilesim.engine.sites import Site
from tilesim.numerics import TILE, Format

if TYPE_CHECKING:
    from tilesim.engine.machine import Machine
    from tilesim.engine.pipeline import Pipeline

Step = tuple[Callable[..., bool | None], Site, tuple[Any, ...]]


class Handovers:
    """What the stages pass to one another, each with the cycle at which it was passed."""

    def __init__(self) -> None:
        self.empty_sources = deque([0, 0])  # the source registers are double-buffered, as Dst is
        self.full_sources: deque[tuple[int, Payload, Payload]] = deque()
        self.empty_halves = deque([0, 0])
        self.full_halves: deque[tuple[int, DstHalf]] = deque()


class Stage(Processor):
    def __init__(self, machine: Machine, core: Core, role: str, pipeline: Pipeline) -> None:
        super().__init__(machine, core, role)
        self.queue: deque[Step] = deque()
        self.runnable = False  # something has changed since it last blocked
        self._pipeline = pipeline
        self._handovers = pipeline.handovers
        self._timing = machine.spec.compute
        self._buffer_cycles = self._timing.buffer_cycles
        self._blocked_on: tuple[Any, ...] = (PIPELINE,)

    @property
    def wait(self) -> Wait:
        return Wait(*self._blocked_on) if self.queue else Wait(PIPELINE)

    def notify(self, time: int) -> None:
        self.runnable = True
        pipeline = self._pipeline
        if not pipeline.awake:
            pipeline.awake = True
            self.machine.awake.append(pipeline)

    def _block_on_buffer(self, reason: str, pages: int, buffer: CircularBuffer) -> bool:
        self._blocked_on = reason, pages, buffer
        if self not in buffer.waiters:
            buffer.waiters.append(self)
        return True

    def _check_inside_l1(self, address: int, size: int, buffer: CircularBuffer) -> None:
        if address < buffer.address or address + size > self.core.memory.size:
            raise self.fault(
                "tile_index",
                f"The tile index leads outside {buffer.description}, which has {buffer.pages} pages.",
            )


class Unpacker(Stage):
    def __init__(self, machine: Machine, core: Core, pipeline: Pipeline) -> None:
        super().__init__(machine, core, "unpack", pipeline)
        self._last: Operation | None = None
        self._formats: list[Format | None] = [None, None]

    def wait_front(self, buffer: CircularBuffer, pages: int) -> bool:
        time = buffer.filled_at(pages)
        if time is None:
            return self._block_on_buffer(INPUT, pages, buffer)
        if time > self.now:
            self.stall(time, INPUT)
        self.now += self._buffer_cycles
        if self.observer:
            self.observer.waited(self, buffer, pages)
        return False

    def pop_front(self, buffer: CircularBuffer, pages: int) -> None:
        self.now += self._buffer_cycles
        if self.observer:
            self.observer.popping(self, buffer, pages)
        buffer.pop(pages, self.now)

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
        first, second = operation.first, operation.second
        first_address = first.buffer.front + first_tile * first.step
        second_address = second.buffer.front + second_tile * second.step if second else 0
        if self.observer:
            self.observer.unpacking(self, operation, first_address, second_address)
        if not self.machine.values and operation.is_floating:
            handovers.full_sources.append((self.now, ALL_SKIPPED, ALL_SKIPPED))
        else:
            second_data = self._read(second, second_address) if second else b""
            handovers.full_sources.append((self.now, self._read(first, first_address), second_data))
        self._pipeline.math.runnable = True
        return False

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
        runs = []
        for run in range(operand.count):
            data = memory.read(address + run * operand.stride, operand.size)
            if isinstance(data, Skipped):
                return ALL_SKIPPED
            runs.append(data)
        return b"".join(runs)


class MathUnit(Stage):
    half: DstHalf

    def __init__(self, machine: Machine, core: Core, pipeline: Pipeline) -> None:
        super().__init__(machine, core, "math", pipeline)
        self._mode = ""

    def acquire(self, wide: bool) -> bool:
        if not self._handovers.empty_halves:
            self._blocked_on = (DST,)
            return True
        self.stall(self._handovers.empty_halves.popleft(), DST)
        self.half = DstHalf(wide)
        if self.observer:
            self.observer.dst_acquired(self)
        return False

    def compute(self, operation: Operation, dst: int) -> bool:
        handovers = self._handovers
        if not handovers.full_sources:
            self._blocked_on = (PIPELINE,)
            return True
        time, first, second = handovers.full_sources.popleft()
        if time > self.now:
            self.stall(time, PIPELINE)
        if operation.mode != self._mode:
            self.now += self._timing.operation_change_cycles if self._mode else 0
            self._mode = operation.mode
        self.now += operation.math_cycles
        if not handovers.empty_sources:
            self._pipeline.unpack.runnable = True
        handovers.empty_sources.append(self.now)
        self.half.apply(operation, dst, first, second)
        if self.observer:
            self.observer.computed(self, operation, dst)
        return False

    def apply_function(
        self, name: str, cycles: int, function: Callable[..., Tile], inputs: tuple[int, ...], output: int
    ) -> None:
        self.now += cycles
        self.half.apply_function(function, inputs, output)
        if self.observer:
            self.observer.function_applied(self, name, inputs, output)

    def commit(self) -> None:
        self.now += self._timing.math_handover_cycles
        self._handovers.full_halves.append((self.now, self.half))
        self._pipeline.pack.runnable = True
        if self.observer:
            self.observer.dst_committed(self)


class Packer(Stage):
    half: DstHalf

    def __init__(self, machine: Machine, core: Core, pipeline: Pipeline) -> None:
        super().__init__(machine, core, "pack", pipeline)
        self._format: Format | None = None
        self._accumulate = False
        self._tile_cycles = 0
        # Dst tiles by address. They are encoded together, before anything could look at them.
        self._unwritten: dict[int, int] = {}

    def reserve_back(self, buffer: CircularBuffer, pages: int) -> bool:
        time = buffer.freed_at(pages)
        if time is None:
            return self._block_on_buffer(SPACE, pages, buffer)
        self.stall(time, SPACE)
        self.now += self._buffer_cycles
        if self.observer:
            self.observer.reserved(self, buffer, pages)
        return False

    def push_back(self, buffer: CircularBuffer, pages: int) -> None:
        self._write()
        self.now += self._buffer_cycles
        if self.observer:
            self.observer.pushing(self, buffer, pages)
        buffer.push(pages, self.now)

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

    def pack_rows(self, dst: int, buffer: CircularBuffer, column: int, block: int) -> None:
        """Pack a tile as one column of 32 row-major rows that are each `block` tiles wide."""
        width = buffer.format.tile_bytes // TILE
        addresses = [buffer.back + (row * block + column) * width for row in range(TILE)]
        self._reconfigure(buffer.format, accumulate=False)
        self.now += self._tile_cycles
        if self.observer:
            self.observer.packing(self, dst, buffer, addresses, width, False)
        self._check_inside_l1(addresses[-1], width, buffer)
        tile = self.half.tile(dst)
        data = None if tile is None else numerics.pack_elements(tile, buffer.format).reshape(TILE, width)
        for row, address in enumerate(addresses):
            self.core.memory.write(address, width, ALL_SKIPPED if data is None else data[row].tobytes())

    def _reconfigure(self, number_format: Format, accumulate: bool) -> None:
        self._write()
        timing = self._timing
        if self._format is not None and self._format is not number_format:
            self.now += timing.pack_reconfig_cycles
        self._format, self._accumulate = number_format, accumulate
        passes = timing.pack_accumulate_factor if accumulate else 1
        moving = math.ceil(passes * number_format.tile_bytes / timing.pack_bytes_per_cycle)
        self._tile_cycles = max(timing.pack_tile_cycles, moving)

    def _write(self) -> None:
        if self._unwritten and self._format:
            write_tiles(self.core.memory, self.half, self._unwritten, self._format, self._accumulate)
            self._unwritten.clear()
