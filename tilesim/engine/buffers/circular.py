"""A circular buffer on one core: a bounded store of pages between a producer and a consumer.

Unlike `simpy.Store`, it remembers the cycle at which each slot was last filled and freed. A processor that
finds its pages already there only moves its own clock up to that cycle, so most hand-overs need no event.
"""

from tilesim.engine.time import Processor
from tilesim.numerics import format_named
from tilesim.program import Buffer


class CircularBuffer:
    __slots__ = (
        "address",
        "back",
        "description",
        "end",
        "filled_at",
        "format",
        "freed_at",
        "front",
        "index",
        "packed",
        "page_bytes",
        "pages",
        "popped",
        "pushed",
        "waiting",
    )

    def __init__(self, description: Buffer, address: int, pages: int) -> None:
        self.description = description
        self.index = description.index
        self.format = format_named(description.format)
        self.page_bytes = description.page_bytes
        self.address = address
        self.end = address + pages * self.page_bytes
        self.pages = pages
        self.pushed = 0  # pages, since the program was loaded
        self.popped = 0
        self.back = address  # where the producer writes
        self.front = address  # where the consumer reads
        self.packed = 0  # tiles packed in order since the last push
        self.filled_at = [0] * pages  # for each slot
        self.freed_at = [0] * pages
        self.waiting: tuple[Processor, ...] = ()  # until the next push or pop
