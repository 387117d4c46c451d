"""The NoC reads of a tensor that nothing has written. Most stay so, and nobody looks at them again."""

from collections.abc import Iterator

import numpy as np

from tilesim.checks.clocks import Access

_FIRST_PRUNING = 4096


class ReadLog:
    __slots__ = ("_numbers", "_prune_at", "_reads")

    def __init__(self) -> None:
        self._reads: list[Access] = []
        self._numbers: list[int] = []  # for each, the start and end of its bytes, and its actor and lane
        self._prune_at = _FIRST_PRUNING

    def add(self, read: Access, start: int, end: int, reader: int) -> None:
        self._numbers += start, end, reader
        self._reads.append(read)
        if len(self._reads) > self._prune_at:
            self._drop_repeats()

    def __iter__(self) -> Iterator[tuple[Access, int, int, int]]:
        numbers = self._numbers
        return zip(self._reads, numbers[::3], numbers[1::3], numbers[2::3], strict=True)

    def _drop_repeats(self) -> None:
        rows = np.array(self._numbers).reshape(-1, 3)
        order = np.lexsort(rows.T)
        kept = np.sort(order[np.append((rows[order[1:]] != rows[order[:-1]]).any(axis=1), True)])
        if len(kept) < len(rows):
            self._reads, self._numbers = [self._reads[i] for i in kept.tolist()], rows[kept].ravel().tolist()
        self._prune_at = _FIRST_PRUNING + 2 * len(kept)
