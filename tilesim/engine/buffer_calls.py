"""The four calls on a circular buffer, which are the same for every processor that makes them."""

from collections.abc import Sized

from tilesim.engine.circular import CircularBuffer
from tilesim.engine.processor import INPUT, SPACE, Processor
from tilesim.engine.specialise import own_copies


class BufferUser(Processor):
    """A call that blocks returns True. The processor is notified when the buffer changes, and calls again."""

    __slots__ = ("_buffer_cycles", "_put_off")
    _buffer_cycles: int
    _put_off: Sized  # its changes to L1 that have yet to be made

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own_copies(cls, "reserve_back", "wait_front", "push_back", "pop_front")

    def reserve_back(self, buffer: CircularBuffer, pages: int) -> bool:
        last = buffer.pushed + pages
        if last - buffer.popped > buffer.pages:
            return self._block_on(SPACE, pages, buffer)
        time = buffer.freed_at[(last - 1) % buffer.pages]
        if time > self.now and pages:
            self.stall(time, SPACE)
        self.now += self._buffer_cycles
        if self.observer:
            self.observer.reserved(self, buffer, pages)
        return False

    def wait_front(self, buffer: CircularBuffer, pages: int) -> bool:
        last = buffer.popped + pages
        if last > buffer.pushed:
            return self._block_on(INPUT, pages, buffer)
        time = buffer.filled_at[(last - 1) % buffer.pages]
        if time > self.now and pages:
            self.stall(time, INPUT)
        self.now += self._buffer_cycles
        if self.observer:
            self.observer.waited(self, buffer, pages)
        return False

    def push_back(self, buffer: CircularBuffer, pages: int) -> None:
        if self._put_off:
            self._complete_changes(buffer)
        self.now = time = self.now + self._buffer_cycles
        if self.observer:
            self.observer.pushing(self, buffer, pages)
        if pages == 1:
            buffer.filled_at[buffer.pushed % buffer.pages] = time
        else:
            _stamp(buffer.filled_at, buffer.pushed, pages, time)
        buffer.pushed = pushed = buffer.pushed + pages
        buffer.back = buffer.address + pushed % buffer.pages * buffer.page_bytes
        buffer.packed = 0
        while buffer.waiters:
            buffer.waiters.pop().notify(time)

    def pop_front(self, buffer: CircularBuffer, pages: int) -> None:
        if self._put_off:
            self._complete_changes(buffer)
        self.now = time = self.now + self._buffer_cycles
        if self.observer:
            self.observer.popping(self, buffer, pages)
        if pages == 1:
            buffer.freed_at[buffer.popped % buffer.pages] = time
        else:
            _stamp(buffer.freed_at, buffer.popped, pages, time)
        buffer.popped = popped = buffer.popped + pages
        buffer.front = buffer.address + popped % buffer.pages * buffer.page_bytes
        while buffer.waiters:
            buffer.waiters.pop().notify(time)

    def _block_on(self, reason: str, pages: int, buffer: CircularBuffer) -> bool:
        raise NotImplementedError

    def _complete_changes(self, buffer: CircularBuffer) -> None:
        """Make those that it has put off, before it hands over pages of this buffer."""
        raise NotImplementedError


def _stamp(times: list[int], count: int, pages: int, time: int) -> None:
    """Stamp the slots of `pages` pages, which follow `count` others round the ring."""
    first = count % len(times)
    unwrapped = min(pages, len(times) - first)
    times[first : first + unwrapped] = [time] * unwrapped
    times[: pages - unwrapped] = [time] * (pages - unwrapped)
