"""Reserve and wait only block. Push and pop only move counters."""

from dataclasses import dataclass

from tilesim.engine.buffers.circular import CircularBuffer
from tilesim.engine.time import INPUT, SPACE, Operation, Processor


@dataclass(slots=True)
class BufferOperation(Operation):
    buffer: CircularBuffer
    pages: int
    cycles: int


class ReserveBack(BufferOperation):
    __slots__ = ()
    waits_for = SPACE

    def run(self, processor: Processor) -> bool:
        buffer = self.buffer
        last = buffer.pushed + self.pages
        if last - buffer.popped > buffer.pages:
            return _block(processor, buffer)
        freed = buffer.freed_at[(last - 1) % buffer.pages]
        if freed > processor.now and self.pages:
            processor.stall(freed, SPACE)
        processor.now += self.cycles
        return False

    def is_stuck(self) -> bool:
        return self.buffer.pushed + self.pages - self.buffer.popped > self.buffer.pages


class WaitFront(BufferOperation):
    __slots__ = ()
    waits_for = INPUT

    def run(self, processor: Processor) -> bool:
        buffer = self.buffer
        last = buffer.popped + self.pages
        if last > buffer.pushed:
            return _block(processor, buffer)
        filled = buffer.filled_at[(last - 1) % buffer.pages]
        if filled > processor.now and self.pages:
            processor.stall(filled, INPUT)
        processor.now += self.cycles
        return False

    def is_stuck(self) -> bool:
        return self.buffer.popped + self.pages > self.buffer.pushed


class PushBack(BufferOperation):
    __slots__ = ()

    def run(self, processor: Processor) -> None:
        buffer = self.buffer
        processor.now = time = processor.now + self.cycles
        if self.pages == 1:
            buffer.filled_at[buffer.pushed % buffer.pages] = time
        else:
            _stamp(buffer.filled_at, buffer.pushed, self.pages, time)
        buffer.pushed = pushed = buffer.pushed + self.pages
        buffer.back = buffer.address + pushed % buffer.pages * buffer.page_bytes
        buffer.packed = 0
        if buffer.waiting:
            _wake(buffer, time)


class PopFront(BufferOperation):
    __slots__ = ()

    def run(self, processor: Processor) -> None:
        buffer = self.buffer
        processor.now = time = processor.now + self.cycles
        if self.pages == 1:
            buffer.freed_at[buffer.popped % buffer.pages] = time
        else:
            _stamp(buffer.freed_at, buffer.popped, self.pages, time)
        buffer.popped = popped = buffer.popped + self.pages
        buffer.front = buffer.address + popped % buffer.pages * buffer.page_bytes
        if buffer.waiting:
            _wake(buffer, time)


def _block(processor: Processor, buffer: CircularBuffer) -> bool:
    if processor not in buffer.waiting:
        buffer.waiting = processor, *buffer.waiting
    return True


def _wake(buffer: CircularBuffer, time: int) -> None:
    for processor in buffer.waiting:
        processor.wake(time)
    buffer.waiting = ()


def _stamp(times: list[int], count: int, pages: int, time: int) -> None:
    """Stamp the slots of `pages` pages, which follow `count` others round the ring."""
    first = count % len(times)
    if (wrapped := first + pages - len(times)) > 0:
        times[:wrapped] = [time] * wrapped
        pages -= wrapped
    times[first : first + pages] = [time] * pages
