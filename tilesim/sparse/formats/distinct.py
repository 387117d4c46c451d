"""Sets of integers, in time and memory that follow their number and not their range."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]

# Marking a table beats sorting while the table is at most this many times the keys.
_TABLE_PER_KEY = 8


class Distinct:
    """The sorted distinct `values` of some keys."""

    def __init__(self, keys: Integers) -> None:
        self._lowest = int(keys.min()) if keys.size else 0
        self._span = int(keys.max()) - self._lowest + 1 if keys.size else 0
        self._sorting: Integers | None = None
        if self._span <= _TABLE_PER_KEY * keys.size:
            self._keys = keys - self._lowest
            marks = np.zeros(self._span, bool)
            marks[self._keys] = True
            self.values: Integers = marks.nonzero()[0] + self._lowest
        else:
            # The stable sort merges the ascending runs that rows leave in the keys.
            self._sorting = keys.argsort(kind="stable")
            ordered = keys.take(self._sorting)
            edges = np.ones(keys.size + 1, bool)
            np.not_equal(ordered[1:], ordered[:-1], out=edges[1:-1])
            self._edges = edges.nonzero()[0]
            self.values = ordered.take(self._edges[:-1])

    def spread(self, numbers: Integers) -> Integers:
        """For each of the original keys, the one of `numbers` that stands where its value does."""
        if self._sorting is None:
            table = np.empty(self._span, np.intp)
            table[self.values - self._lowest] = numbers
            return table.take(self._keys)
        spread = np.empty(self._sorting.size, np.intp)
        spread[self._sorting] = numbers.repeat(self._edges[1:] - self._edges[:-1])
        return spread


class Union:
    """A set that is collected part by part, so that each part is sorted while it is in the cache."""

    def __init__(self, parts: list[Distinct]) -> None:
        self.parts = parts
        self._whole = Distinct(np.concatenate([part.values for part in parts])) if len(parts) > 1 else None
        self.values = (self._whole or parts[0]).values

    def ranks(self) -> list[Integers]:
        """For each part, where its values stand among those of the whole set."""
        ranks = np.arange(self.values.size)
        if self._whole is None:
            return [ranks]
        return np.split(self._whole.spread(ranks), np.cumsum([part.values.size for part in self.parts[:-1]]))
