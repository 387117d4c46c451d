"""The operations that read L1 for the compute pipeline."""

from dataclasses import dataclass, field
from functools import partial

from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.compute.matrix_functions import Matmul, MatrixFunction
from tilesim.engine.compute.operands import require_inside_l1
from tilesim.engine.compute.registers import Registers
from tilesim.engine.compute.stage import Handover
from tilesim.engine.memory import ALL_SKIPPED
from tilesim.engine.movers import known_bytes
from tilesim.engine.time import PIPELINE, Operation, Processor


@dataclass(slots=True, eq=False)
class Unpack(Handover):
    """Fills the source registers for a function of the matrix unit, from tiles `first` and `second`.

    With more `steps` it stands for a streak of matmul calls along K. That only saves the host's time: the
    cycles and values are exactly those of the calls made one by one.
    """

    registers: Registers
    function: MatrixFunction
    first: int
    second: int
    dst: int
    steps: int = 1
    stride: int = 0  # by which `second` rises at each step
    change_cycles: int = 0  # that math will take to set itself up
    last_ready: tuple[int, int] = field(init=False)  # when a streak's last two steps are unpacked

    def run(self, processor: Processor) -> bool:
        registers, function = self.registers, self.function
        empty = registers.empty_sources
        # From its third step on, a streak's times depend on math's.
        if not empty or (
            self.steps > 1 and not (len(empty) == 2 and (self.steps == 2 or registers.math_is_starved))
        ):
            return True
        if (time := empty.popleft()) > processor.now:
            processor.stall(time, PIPELINE)
        if function is not registers.function:
            self._set_up(processor)
        processor.now = ready = processor.now + function.unpack_cycles
        if self.steps > 1:
            function = self._finish_streak(processor)
        if registers.values or not function.is_floating:
            second = function.second.read(processor, self.second) if function.second else b""
            registers.full_sources.append((ready, self, function.first.read(processor, self.first), second))
        else:
            registers.full_sources.append((ready, self, ALL_SKIPPED, ALL_SKIPPED))
        registers.math_is_starved = False
        registers.math.runnable = True
        return False

    def _set_up(self, processor: Processor) -> None:
        """Charge for the card's init and reconfig calls. Both wait for the unpacker to be idle, but once."""
        registers, function, timing = self.registers, self.function, self.registers.timing
        formats, held, reconfiguring = function.formats, registers.source_formats, 0
        if held[: len(formats)] != formats:
            if any(old is not new for old, new in zip(held, formats, strict=False)):
                reconfiguring = timing.unpack_reconfig_cycles
            registers.source_formats = formats + held[len(formats) :]
        if registers.function and registers.function.mode != function.mode:
            self.change_cycles = timing.operation_change_cycles
        processor.now += max(reconfiguring, self.change_cycles)
        registers.function = function

    def _finish_streak(self, processor: Processor) -> MatrixFunction:
        """Each later step waits for the one before it, and for math to be done with the one before that."""
        function, first = self.function, processor.now
        assert isinstance(function, Matmul)
        unpacking, multiplying = function.unpack_cycles, function.math_cycles
        second = max(first, self.registers.empty_sources.popleft()) + unpacking
        began = max(first, self.registers.math.processor.now) + self.change_cycles

        def ready(step: int) -> int:
            if step < 2:
                return second if step else first
            at_own_pace = max(second, began + multiplying) + (step - 1) * unpacking
            return max(at_own_pace, began + (step - 1) * multiplying + unpacking)

        self.last_ready = ready(self.steps - 2), ready(self.steps - 1)
        work = (self.steps - 1) * unpacking
        processor.stall(self.last_ready[1] - work, PIPELINE)
        processor.now += work
        self.function = function.streak(self.steps, self.stride)
        return self.function


@dataclass(slots=True)
class ReadValue(Operation):
    """Reads into `data` the `size` bytes that lie `offset` bytes from the front of a buffer."""

    cycles: int
    buffer: CircularBuffer
    offset: int
    size: int
    start: int = field(init=False)
    data: bytes = field(init=False)

    def run(self, processor: Processor) -> bool:
        if processor.now > processor.timeline.now:
            processor.timeline.call_at(processor.now, partial(processor.wake, processor.now))
            return True
        self.start = self.buffer.front + self.offset
        require_inside_l1(processor, self.buffer, self.start, self.size)
        self.data = bytes(known_bytes(processor, self.start, self.size))
        processor.now += self.cycles
        return False
