"""The things that NoC transfers reach: DRAM banks, and cores with their L1.

A processor may run ahead of the simulation, so every access carries its cycle. A store is made at once,
for its own kernel and that kernel's consumers to find, and is undone for whoever looks at an earlier cycle.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import itemgetter

from tilesim.chip import Coordinates
from tilesim.engine.memory.allocator import Allocator
from tilesim.engine.memory.contents import Contents, Payload, Promise

Change = tuple[int, int, int, Promise]  # its cycle, address and size, and the bytes that it replaced
Watcher = Callable[
    [int, int, int, bool], None
]  # given a change's cycle, address and size, and if it is ahead
_CYCLE = itemgetter(0)


class Node:
    __slots__ = ("_ahead", "contents", "index", "is_bank", "latest_store", "name", "watchers")

    def __init__(self, index: int, name: str, size: int) -> None:
        self.index = index
        self.name = name
        self.is_bank = not isinstance(self, Core)
        self.contents = Contents(size)  # with every store made so far
        self.watchers: list[Watcher] = []
        self._ahead: list[Change] = []  # stores that the simulation may not have reached, in order of time
        self.latest_store = 0  # the cycle of the last of them

    def read(self, address: int, size: int, time: int) -> Payload:
        if self.latest_store > time and self.changes_after(time, address, size):
            with self.as_of(time, address, size) as contents:
                return contents.read(address, size)
        return self.contents.read(address, size)

    def promise(self, address: int, size: int, time: int) -> Promise:
        """As `read`, for a caller that only passes the bytes on."""
        if self.latest_store > time and self.changes_after(time, address, size):
            return self.read(address, size, time)
        return self.contents.promise(address, size)

    def write(self, address: int, size: int, payload: Promise, time: int, ahead: bool = False) -> None:
        if self.latest_store > time and self.changes_after(time, address, size):
            self._write_beneath(address, size, payload, time)
        else:
            self.contents.write(address, size, payload)
        if self.watchers:
            self._tell_watchers(time, address, size, ahead)

    def store(self, address: int, size: int, payload: Promise, time: int, now: int) -> None:
        """Write at a cycle that the simulation, which is at `now`, has yet to reach."""
        replaced = self.promise(address, size, time)
        if replaced is not payload:
            self.write(address, size, payload, time, ahead=True)
            self._remember((time, address, size, replaced), now)

    @contextmanager
    def storing(self, address: int, size: int, time: int, now: int) -> Iterator[Contents]:
        """As `store`, for a change that the caller makes to parts of those bytes."""
        replaced = self.contents.read(address, size)
        yield self.contents
        self._remember((time, address, size, replaced), now)
        self._tell_watchers(time, address, size, ahead=True)

    @contextmanager
    def as_of(self, time: int, address: int, size: int) -> Iterator[Contents]:
        """The contents, in which those bytes are as they were at that cycle."""
        contents, undone = self.contents, []
        for _, start, length, replaced in reversed(self.changes_after(time, address, size)):
            undone.append((start, length, contents.read(start, length)))
            contents.write(start, length, replaced)
        yield contents
        for change in reversed(undone):
            contents.write(*change)

    def changes_after(self, time: int, address: int, size: int) -> list[Change]:
        later = self._ahead[bisect_right(self._ahead, time, key=_CYCLE) :]
        return [change for change in later if -change[2] < change[1] - address < size]

    def _write_beneath(self, address: int, size: int, payload: Promise, time: int) -> None:
        """Undo every later store, write, and make them again."""
        contents, first = self.contents, bisect_right(self._ahead, time, key=_CYCLE)
        undone = []
        while len(self._ahead) > first:
            cycle, start, length, replaced = self._ahead.pop()
            undone.append((cycle, start, length, contents.read(start, length)))
            contents.write(start, length, replaced)
        contents.write(address, size, payload)
        for cycle, start, length, stored in reversed(undone):
            self._ahead.append((cycle, start, length, contents.read(start, length)))
            contents.write(start, length, stored)

    def _remember(self, change: Change, now: int) -> None:
        ahead, time = self._ahead, change[0]
        if ahead and ahead[0][0] <= now:
            del ahead[: bisect_right(ahead, now, key=_CYCLE)]
        if time >= self.latest_store:
            self.latest_store = time
            ahead.append(change)
        else:
            ahead.insert(bisect_right(ahead, time, key=_CYCLE), change)

    def _tell_watchers(self, time: int, address: int, size: int, ahead: bool) -> None:
        for watcher in tuple(self.watchers):
            watcher(time, address, size, ahead)


class Core(Node):
    __slots__ = ("allocator", "coordinates")

    def __init__(self, index: int, coordinates: Coordinates, l1_bytes: int, reserved_bytes: int) -> None:
        super().__init__(index, f"core {coordinates}", l1_bytes)
        self.coordinates = coordinates
        self.allocator = Allocator(reserved_bytes, l1_bytes)
