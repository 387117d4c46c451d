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
