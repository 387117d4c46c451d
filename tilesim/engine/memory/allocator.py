"""Who holds which addresses of an L1 or of the DRAM banks."""

from bisect import insort
from collections.abc import Iterable
from typing import NamedTuple


class Block(NamedTuple):
    address: int
    size: int
    label: str


class Allocator:
    def __init__(self, start: int, end: int) -> None:
        self.start = start
        self.end = end
        self.blocks: list[Block] = []  # by address
        self.used = 0
        self.peak = 0
        self.blocks_at_peak: list[Block] = []

    def take(self, block: Block) -> None:
        insort(self.blocks, block)
        self.used += block.size

    def note_peak(self) -> None:
        """Kept apart from `take`, so that an allocation which is rolled back leaves no mark."""
        if self.used > self.peak:
            self.peak = self.used
            self.blocks_at_peak = list(self.blocks)

    def release(self, block: Block) -> None:
        self.blocks.remove(block)
        self.used -= block.size


def find_room(
    allocators: Iterable[Allocator], size: int, alignment: int, *, from_top: bool, at: int | None = None
) -> int | None:
    """The lowest (or highest) aligned address, or else `at`, where `size` bytes are free in them all."""
    allocators = list(allocators)
    taken = sorted({(block.address, block.address + block.size) for a in allocators for block in a.blocks})
    floor, ceiling = allocators[0].start, allocators[0].end
    found = None
    for start, end in [*taken, (ceiling, ceiling)]:
        lowest = -(-floor // alignment) * alignment
        if at is not None and floor <= at <= start - size:
            return at
        if at is None and lowest + size <= start:
            if not from_top:
                return lowest
            found = (start - size) // alignment * alignment
        floor = max(floor, end)
    return found
