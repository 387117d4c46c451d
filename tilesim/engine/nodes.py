"""The things that NoC transfers reach: cores and DRAM banks."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from tilesim.chip import Coordinates
from tilesim.engine.allocator import Allocator
from tilesim.engine.memory import Memory

if TYPE_CHECKING:
    from tilesim.engine.dataflow import DataflowProcessor

_ARRAYS_REMEMBERED = 8


class Node:
    def __init__(self, index: int, name: str, memory: Memory) -> None:
        self.index = index
        self.name = name
        self.memory = memory


class Core(Node):
    def __init__(self, index: int, coordinates: Coordinates, memory: Memory, allocator: Allocator) -> None:
        super().__init__(index, f"core {coordinates}", memory)
        self.coordinates = coordinates
        self.allocator = allocator
        self.pollers: list[DataflowProcessor] = []  # those waiting on a word of this L1
        self.sets_until = 0  # when the last semaphore set made so far takes effect
        # Stores change memory at once, though their kernel may be ahead of the one that polls for them.
        self._word_stores: dict[int, int] = {}
        self._array_stores: deque[tuple[int, int, int]] = deque(maxlen=_ARRAYS_REMEMBERED)

    def note_store(self, address: int, size: int, time: int) -> None:
        if size <= 4:
            self._word_stores[address] = time
        else:
            self._array_stores.append((address, address + size, time))

    def stored_at(self, address: int) -> int:
        """The cycle before which nobody can have seen what a kernel last stored there."""
        latest = self._word_stores.get(address, 0)
        for start, end, time in self._array_stores:
            if time > latest and start <= address < end:
                latest = time
        return latest

    def changed(self, time: int) -> None:
        """Wake the pollers whose word now has the value they wait for."""
        for poller in tuple(self.pollers):
            poller.poll(time)
