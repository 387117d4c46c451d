"""Look-ups among a trace's events that take logarithmic time, however long it is."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilesim.trace.container import Column
from tilesim.trace.schema import NONE

_STRIDE = 2**32  # more than any event's number


class Index:
    """Some events, grouped by a key such as their lane. Every look-up takes arrays as well as numbers."""

    def __init__(self, events: NDArray[np.integer], keys: NDArray[np.integer]) -> None:
        small = len(keys) and keys.min() >= 0 and keys.max() < 2**16  # NumPy then sorts in linear time
        order = np.argsort(keys.astype(np.uint16) if small else keys, kind="stable")
        keys = keys[order]
        self.events: Column = events[order].astype(np.int64, copy=False)  # by key, and then in order
        self.is_first = np.ones(len(keys), bool)
        self.is_first[1:] = keys[1:] != keys[:-1]
        self.keys: Column = keys[self.is_first].astype(np.int64)
        self.groups: Column = np.cumsum(self.is_first) - 1
        self._codes = self.groups * _STRIDE + self.events
        self._edges = np.append(np.flatnonzero(self.is_first), len(keys))
        self._padded = np.append(self.events, NONE)

    def bounds(self, key: ArrayLike, event: ArrayLike) -> tuple[Any, Any, Any]:
        """Places in `events`: the key's first, its first after `event`, and the one past its last."""
        group = np.searchsorted(self.keys, key, "left")
        first, last = self._edges[group], self._edges[np.searchsorted(self.keys, key, "right")]
        after = np.searchsorted(self._codes, group * _STRIDE + np.asarray(event), "right")
        return first, np.clip(after, first, last), last

    def latest(self, key: ArrayLike, event: ArrayLike) -> Any:
        """The key's last event up to and including `event`, or NONE."""
        first, after, _ = self.bounds(key, event)
        return self._padded[np.where(after > first, after - 1, NONE)]

    def following(self, key: ArrayLike, event: ArrayLike) -> Any:
        """The key's first event after `event`, or NONE."""
        _, after, last = self.bounds(key, event)
        return self._padded[np.where(after < last, after, NONE)]

    def count(self, key: int, event: int) -> int:
        first, after, _ = self.bounds(key, event)
        return int(after - first)

    def of(self, key: int) -> Column:
        first, _, last = self.bounds(key, 0)
        return self.events[first:last]


class Totals(Index):
    """An index that also sums an amount over each key's events."""

    def __init__(self, events: Column, keys: Column, amounts: Column) -> None:
        super().__init__(events, keys)
        self.running = np.append(0, np.cumsum(amounts[self.events]))

    def total(self, key: int, event: int) -> int:
        first, after, _ = self.bounds(key, event)
        return int(self.running[after] - self.running[first])


class Spans(Index):
    """An index of events that each open something, which the event `closes[event]` finds closed."""

    def __init__(self, events: Column, keys: Column, closes: Column) -> None:
        super().__init__(events, keys)
        self._closes = closes[self.events]
        self._reach = np.maximum.accumulate(self.groups * _STRIDE + self._closes)

    def open_at(self, key: int, event: int) -> Column:
        first, after, _ = self.bounds(key, event)
        if after == first:
            return self.events[:0]
        oldest = int(np.searchsorted(self._reach, self.groups[first] * _STRIDE + event, "right"))
        return self.events[oldest:after][self._closes[oldest:after] > event]
