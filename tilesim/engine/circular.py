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
        self.filled_at = [0] * pages  # for each slot
        self.freed_at = [0] * pages

    def push(self, pages: int, time: int) -> None:
        pushed = self.pushed
        if pages == 1:
            self.filled_at[pushed % self.pages] = time
        else:
            _stamp(self.filled_at, pushed, pages, time)
        self.pushed = pushed = pushed + pages
        self.back = self.address + pushed % self.pages * self.page_bytes
        self.packed = 0
        while self.waiters:
            self.waiters.pop().notify(time)

    def pop(self, pages: int, time: int) -> None:
        popped = self.popped
        if pages == 1:
            self.freed_at[popped % self.pages] = time
        else:
            _stamp(self.freed_at, popped, pages, time)
        self.popped = popped = popped + pages
        self.front = self.address + popped % self.pages * self.page_bytes
        while self.waiters:
            self.waiters.pop().notify(time)


def _stamp(times: list[int], count: int, pages: int, time: int) -> None:
    """Stamp the slots of `pages` pages, which follow `count` others round the ring."""
    first = count % len(times)
    unwrapped = min(pages, len(times) - first)
    times[first : first + unwrapped] = [time] * unwrapped
    times[: pages - unwrapped] = [time] * (pages - unwrapped)
