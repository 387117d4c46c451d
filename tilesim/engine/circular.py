"""A circular buffer on one core.

Each slot remembers the cycle at which it was last filled and freed. A kernel that finds its pages
already there only moves its own clock up to that cycle, so most hand-overs cost no SimPy event.
"""

from typing import Protocol

from tilesim.numerics import format_named
from tilesim.program import Buffer


class Waiter(Protocol):
    def notify(self, time: int) -> None: ...


class CircularBuffer:
    def __init__(self, description: Buffer, address: int, pages: int) -> None:
        self.description = description
        self.index = description.index
        self.format = format_named(description.format)
        self.page_bytes = description.page_bytes
        self.address = address
        self.pages = pages
        self.pushed = 0  # pages, since the program was loaded
        self.popped = 0
        self.back = address  # where the producer writes
        self.front = address  # where the consumer reads
        self.packed = 0  # tiles packed in order since the last push
        self.waiters: list[Waiter] = []
        self._filled_at = [0] * pages
        self._freed_at = [0] * pages

    def filled_at(self, pages: int) -> int | None:
        """When that many pages were at the front, or None if they are not yet."""
        last = self.popped + pages
        if last > self.pushed:
            return None
        return self._filled_at[(last - 1) % self.pages] if pages else 0

    def freed_at(self, pages: int) -> int | None:
        """When there was room for that many pages at the back, or None if there is not yet."""
        last = self.pushed + pages
        if last - self.popped > self.pages:
            return None
        return self._freed_at[(last - 1) % self.pages] if pages else 0

    def push(self, pages: int, time: int) -> None:
        if pages == 1:
            self._filled_at[self.pushed % self.pages] = time
        else:
            _stamp(self._filled_at, self.pushed, pages, time)
        self.pushed += pages
        self.back = self.address + self.pushed % self.pages * self.page_bytes
        self.packed = 0
        while self.waiters:
            self.waiters.pop().notify(time)

    def pop(self, pages: int, time: int) -> None:
        if pages == 1:
            self._freed_at[self.popped % self.pages] = time
        else:
            _stamp(self._freed_at, self.popped, pages, time)
        self.popped += pages
        self.front = self.address + self.popped % self.pages * self.page_bytes
        while self.waiters:
            self.waiters.pop().notify(time)


def _stamp(times: list[int], count: int, pages: int, time: int) -> None:
    """Stamp the slots of `pages` pages, which follow `count` others round the ring."""
    first = count % len(times)
    unwrapped = min(pages, len(times) - first)
    times[first : first + unwrapped] = [time] * unwrapped
    times[: pages - unwrapped] = [time] * (pages - unwrapped)
