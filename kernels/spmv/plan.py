"""Sharing a stored matrix among cores, in as many passes as their L1 needs."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.sparse import StoredMatrix

from .memory import run_starts
from .sums import Action, plan_sums

# DRAM reads start on 64 bytes, and writes on 16: so many elements of the narrowest format, and of y.
READ_ALIGNMENT, ROW_ALIGNMENT = 32, 4

# Fetching one element of x by itself costs about as much as streaming this many bytes of it.
_BYTES_WORTH_A_READ = 100

# Rough cycles, only for deciding where to cut: for an element of x, a vector of A fetched, a sum kept,
# a row passed over, a round of a reduce, and the launch and first reads of one more core.
_ELEMENT, _VECTOR, _SUM, _SKIP, _ROUND, _CORE = 20, 25, 13, 6, 1800, 60

_BATCH_SLOTS = 1 << 20


class Share(NamedTuple):
    """What one core does in one pass, and the parts of y, x and the index arrays that it holds meanwhile."""

    vectors: range
    rows: range
    columns: range  # empty if x is too wide to be worth holding
    row_arrays: dict[str, range]
    column_arrays: dict[str, range]


class Pass(NamedTuple):
    shares: list[Share]
    sums: list[list[Action]]
    inbox_rows: int


class _Reach(NamedTuple):
    """Along one axis, the least and greatest subscript among each vector's entries."""

    least: NDArray[Any]
    greatest: NDArray[Any]

    def trim(self, vectors: range, panel: range) -> range:
        """`vectors`, without those at either end that have no entry in the panel."""
        part = slice(vectors.start, vectors.stop)
        (inside,) = ((self.least[part] < panel.stop) & (self.greatest[part] >= panel.start)).nonzero()
        return vectors[inside[0] : inside[-1] + 1] if inside.size else range(0)

    def window(self, vectors: range, panel: range, alignment: int) -> range:
        part = slice(vectors.start, vectors.stop)
        start = max(panel.start, int(self.least[part].min()))
        stop = min(panel.stop, int(self.greatest[part].max()) + 1)
        return aligned(start, stop, alignment) if start < stop else range(0)


def aligned(start: int, stop: int, alignment: int = READ_ALIGNMENT) -> range:
    return range(start - start % alignment, stop + -stop % alignment)


class Planner:
    """`room` is the bytes of L1 that may go to each of x, y with its inbox, and the index arrays."""

    def __init__(self, stored: StoredMatrix, cores: int, form: str, value_bytes: int, room: int) -> None:
        self.stored, self.cores, self.form = stored, cores, form
        self.value_bytes, self.room = value_bytes, room
        self.values = stored.arrays["A"].reshape(-1, stored.lanes)
        count = len(self.values)
        self.rows, self.columns = (_Reach(np.empty(count, np.int32), np.empty(count, np.int32)) for _ in "yx")
        self.first_rows = np.empty(count, np.int64)
        step, self.staged = _BATCH_SLOTS // stored.lanes, 1
        for start in range(0, count, step):
            self.staged = self._survey(np.arange(start, min(start + step, count)))

        advance = np.diff(self.first_rows, prepend=self.first_rows[:1] - stored.lanes)
        work = _ELEMENT * self.staged + _VECTOR * (stored.lanes > 1) + _SUM * stored.lanes * (advance != 0)
        if (advance >= 0).all():
            work += _SKIP * np.maximum(advance - stored.lanes, 0)
        self.work = np.append(0, work.cumsum())
        # Only a cut at one of these leaves two cores with no row of y in common.
        self.row_starts = np.append(run_starts(self.first_rows // ROW_ALIGNMENT), count)

    def _survey(self, vectors: NDArray[Any]) -> int:
        """Note where these vectors' entries lie, and return how many elements of x each vector needs."""
        stored, held = self.stored, self.values[vectors] != 0
        rows, columns = (axis.on_host(vectors, stored.arrays)[0] for axis in (stored.row, stored.column))
        for reach, found in ((self.rows, rows), (self.columns, columns)):
            reach.least[vectors] = np.where(held, found, np.iinfo(np.int32).max).min(axis=1)
            reach.greatest[vectors] = np.where(held, found, -1).max(axis=1)
        self.first_rows[vectors] = rows[:, 0]
        return int(columns.shape[1])

    def passes(self) -> list[Pass]:
        return self._fit(range(len(self.values)), aligned(0, self.stored.shape[0]))

    def _fit(self, vectors: range, rows: range) -> list[Pass]:
        """The product of these vectors within these rows, halved until it fits."""
        shares = [self._share(part, rows) for part in self._balance(vectors)]
        if not shares:
            return []
        sums, inbox_rows = plan_sums([share.rows for share in shares], self.form)
        y_bytes = 4 * (max(len(share.rows) for share in shares) + inbox_rows)
        index_bytes = max(2 * bytes_of(share.row_arrays) + bytes_of(share.column_arrays) for share in shares)

        if index_bytes > self.room and len(vectors) > 1:
            parts = [(half, rows) for half in _halves(vectors, 1)]
        elif y_bytes > self.room and len(rows) > READ_ALIGNMENT:
            parts = [(vectors, half) for half in _halves(rows, READ_ALIGNMENT)]
        else:
            return [Pass(shares, sums, inbox_rows)]
        return [each for some, within in parts for each in self._fit(self.rows.trim(some, within), within)]

    def _balance(self, vectors: range) -> list[range]:
        """Cut where the work is even. Rows are split, and cores added, only where that seems to pay."""
        before, after = self.work[vectors.start], self.work[vectors.stop]
        row_starts = self.row_starts[(self.row_starts > vectors.start) & (self.row_starts < vectors.stop)]
        between_rows = np.concatenate([[vectors.start], row_starts, [vectors.stop]])
        choices = []
        counts = {math.ceil(self.cores / 2 ** (n / 2)) for n in range(2 * self.cores.bit_length())}
        for cores in sorted(counts):
            even = np.linspace(before, after, cores + 1).round().astype(np.int64)
            choices.append(np.unique(between_rows[self.work[between_rows].searchsorted(even)]))
            choices.append(np.unique(self.work.searchsorted(even)))
        cuts = min(choices, key=self._rough_cycles)
        return list(map(range, cuts[:-1], cuts[1:]))

    def _rough_cycles(self, cuts: NDArray[Any]) -> int:
        row = self.row_starts.searchsorted(cuts[1:-1], side="right") - 1
        _, splits = np.unique(row[self.row_starts[row] != cuts[1:-1]], return_counts=True)
        rounds = int(splits.max(initial=0)).bit_length()
        return int(np.diff(self.work[cuts]).max(initial=0)) + _ROUND * rounds + _CORE * len(cuts)

    def _share(self, vectors: range, rows: range) -> Share:
        stored, numbers = self.stored, np.arange(vectors.start, vectors.stop)
        row_arrays, column_arrays = (
            {name: aligned(*span) for name, span in axis.on_host(numbers, stored.arrays)[1].items()}
            for axis in (stored.row, stored.column)
        )
        y = self.rows.window(vectors, rows, max(ROW_ALIGNMENT, stored.lanes))
        x = self.columns.window(vectors, range(stored.shape[1]), READ_ALIGNMENT) or range(READ_ALIGNMENT)
        if self.value_bytes * len(x) > min(self.room, _BYTES_WORTH_A_READ * self.staged * len(vectors)):
            x = range(0)
        return Share(vectors, y, x, row_arrays, column_arrays)


def bytes_of(arrays: dict[str, range]) -> int:
    return 4 * sum(map(len, arrays.values()))


def _halves(span: range, alignment: int) -> tuple[range, range]:
    middle = len(span) // alignment // 2 * alignment
    return span[:middle], span[middle:]
