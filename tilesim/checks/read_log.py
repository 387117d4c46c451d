"""The NoC reads of a tensor that nothing has written.

Most tensors stay so, and their reads are never looked at again. Keeping them as packed numbers and not as
objects takes a sixth of the memory, and spares the processor's cache.
"""

from collections.abc import Iterator
from struct import Struct
from typing import Any

import numpy as np

from tilesim.checks.clocks import FETCH, Access
from tilesim.checks.polling import FLAG_BYTES

_NUMBERS, _OBJECTS = 8, 3  # for each read; its first four numbers say which earlier ones it stands for
_ROW = Struct(f"{_NUMBERS}q")
_FIRST_SWEEP = 1024 * _OBJECTS


class ReadLog:
    __slots__ = ("_numbers", "_objects", "_sweep_at", "in_flight")

    def __init__(self) -> None:
        self.in_flight: dict[Access, tuple[int, int]] = {}
        self._numbers = bytearray()
        self._objects: list[Any] = []
        self._sweep_at = _FIRST_SWEEP

    def finish(self, read: Access) -> None:
        """The read has passed its barrier."""
        start, end = self.in_flight.pop(read)
        actor, (code, offset) = read.actor, read.site
        self._numbers += _ROW.pack(
            start, end, actor.index, read.lane, read.began, read.tick, read.cycle, offset
        )
        self._objects += actor, read.job, code
        if len(self._objects) > self._sweep_at:
            self._drop_repeats()

    def __iter__(self) -> Iterator[tuple[Access, int, int]]:
        """Each read, with the start and end of its bytes."""
        for position, (start, end, _, lane, *times, offset) in enumerate(_ROW.iter_unpack(self._numbers)):
            actor, job, code = self._objects[position * _OBJECTS : (position + 1) * _OBJECTS]
            read = Access(actor, FETCH, lane)
            read.began, read.tick, read.cycle = times
            read.job, read.site, read.small = job, (code, offset), end - start <= FLAG_BYTES
            yield read, start, end
        for read, (start, end) in self.in_flight.items():
            yield read, start, end

    def _drop_repeats(self) -> None:
        rows = np.frombuffer(self._numbers, np.int64).reshape(-1, _NUMBERS)
        order = np.lexsort(rows[:, :4].T)
        is_last = np.append((rows[order[1:], :4] != rows[order[:-1], :4]).any(axis=1), True)
        kept, objects = np.sort(order[is_last]), self._objects
        if len(kept) < len(rows):
            self._numbers = bytearray(rows[kept].tobytes())
            self._objects = [objects[i] for i in np.add.outer(kept * _OBJECTS, range(_OBJECTS)).flat]
        self._sweep_at = _FIRST_SWEEP + 2 * len(self._objects)
