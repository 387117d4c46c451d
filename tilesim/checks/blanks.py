"""Where the lanes without meaning lie: a tensor's padding, and the blank part of a reduce's result."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from tilesim.checks.clocks import Access
from tilesim.engine.compute import Operand
from tilesim.numerics.masks import Lanes


class Blank(NamedTuple):
    """Such lanes in one tile. They hold zeros until some call has `changed` them."""

    lanes: Lanes
    source: str
    reduce: Access | None = None  # that left them blank
    changed: Access | None = None
    is_broadcast: bool = False  # that call repeated them over lanes that do have a meaning

    @property
    def parties(self) -> list[tuple[str, Access | None]]:
        return [("The reduce", self.reduce), ("They were changed at", self.changed)]


def joined(blanks: Sequence[Blank | None], lanes: Lanes) -> Blank | None:
    """Those lanes, with the history that a message should speak of."""
    if not lanes:
        return None
    origin = max(filter(None, blanks), key=_gravity)
    return origin if origin.lanes == lanes else origin._replace(lanes=lanes)


def _gravity(blank: Blank) -> tuple[bool, bool]:
    return blank.is_broadcast, blank.changed is not None


def summed(first: Blank | None, second: Blank | None) -> Blank | None:
    """Those of a sum of two tiles. Adding a zero of padding to a lane does not take away its meaning."""
    lanes = lanes_of(first) & lanes_of(second)
    for blank, other in ((first, second), (second, first)):
        if blank and (blank.changed or (blank.reduce and not (other and other.reduce))):
            lanes |= blank.lanes
    return joined((first, second), lanes)


def lanes_of(blank: Blank | None) -> Lanes:
    return blank.lanes if blank else 0


class Blanks:
    """The tiles in one node's memory that have any. A change to part of one gives it all a meaning."""

    __slots__ = ("_starts", "tiles")

    def __init__(self) -> None:
        self.tiles: dict[int, tuple[int, Blank]] = {}  # by address, with their sizes
        self._starts: list[int] = []

    def within(self, start: int, size: int) -> list[tuple[int, int, Blank]]:
        """The offset, size and blank of each whole tile among those bytes."""
        starts = self._starts[bisect_left(self._starts, start) : bisect_left(self._starts, start + size)]
        found = ((address - start, *self.tiles[address]) for address in starts)
        return [tile for tile in found if tile[0] + tile[1] <= size]

    def in_operand(self, operand: Operand, index: int) -> list[Blank | None]:
        start, size = operand.buffer.front + index * operand.step, operand.buffer.format.tile_bytes
        if operand.size < size:  # rows, and not tiles
            return [None]
        blanks = []
        for offset in operand.tile_offsets:
            length, blank = self.tiles.get(start + offset, (0, None))
            blanks.append(blank if length == size else None)
        return blanks

    def replace(self, start: int, size: int, tiles: list[tuple[int, int, Blank]]) -> None:
        starts = self._starts
        first, last = bisect_left(starts, start), bisect_left(starts, start + size)
        if first and starts[first - 1] + self.tiles[starts[first - 1]][0] > start:
            first -= 1
        if first == last and not tiles:
            return
        for address in starts[first:last]:
            del self.tiles[address]
        starts[first:last] = [start + offset for offset, _, _ in tiles]
        for offset, length, blank in tiles:
            self.tiles[start + offset] = length, blank
