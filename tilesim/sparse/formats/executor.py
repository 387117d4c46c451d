"""The derived executor: where each stored value finds its row and column, wherever the arrays are kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from tilesim.sparse.formats.compositions import Composition, compose
from tilesim.sparse.formats.distinct import Integers
from tilesim.sparse.formats.layout import SLOT, Level
from tilesim.sparse.formats.terms import ARITHMETIC, ROWS, Term, in_order, variable


class IndexMemory(Protocol):
    """Wherever a stored matrix's index arrays are."""

    async def read(self, array: str, indices: Integers) -> Integers:
        """The array's elements at `indices`, in the same shape."""

    async def search(self, array: str, points: Integers) -> Integers:
        """For each point, the last index at which the ascending array holds no more than it."""


@dataclass(frozen=True, eq=False, repr=False)
class Subscript:
    """The row or the column in the executor's `y[row] += A[slot] * x[column]`. It holds no array itself.

    Slots are taken `lanes` at a time, as numbered vectors. Results have a row for each vector, and a column
    for each lane, or just one column if all lanes agree. Padding may give subscripts outside the matrix.
    """

    _term: Term
    _levels: tuple[Level, ...]
    _lanes: int
    _sizes: Mapping[Any, int]  # of the layout's size terms, and of its arrays by name

    async def evaluate(self, vectors: Integers, memory: IndexMemory) -> Integers:
        """The subscript for these vectors, reading only the index arrays that it needs from `memory`.

        `await memory.read(name, indices)` gives an array's elements, and `await memory.search(name, points)`
        the last index at which an ascending array holds no more than each point.
        """
        values = await self._value(self._term, await self._iterators(vectors[:, None], memory), memory)
        return np.broadcast_to(values, (vectors.size, values.shape[1]))

    def on_host(
        self, vectors: Integers, arrays: Mapping[str, Any]
    ) -> tuple[Integers, dict[str, tuple[int, int]]]:
        """The same from the host's `arrays`, with the start and stop of the part read from each."""
        memory = _HostMemory(arrays)
        try:
            self.evaluate(vectors, memory).send(None)
        except StopIteration as finished:
            return finished.value, memory.spans
        raise AssertionError("host memory never waits")

    async def _iterators(self, points: Integers, memory: IndexMemory) -> dict[Term, Integers]:
        """Find the points in the loops from the inside out, as far as the subscript depends on them."""
        wanted = {term for term in in_order([self._term]) if term.op == "variable"}
        levels, lanes = list(self._levels), np.arange(self._lanes)[None, :]
        found: dict[Term, Integers] = {}
        if SLOT in wanted:
            found[SLOT] = points * self._lanes + lanes
        if self._lanes > 1:
            level = levels.pop()
            found[variable(level.name)] = lanes + self._sizes[level.lower]
        for level in reversed(levels):
            if wanted <= found.keys():
                break
            if level.pointer is None:
                points, offset = np.divmod(points, max(1, self._sizes[level.extent]))
                found[variable(level.name)] = offset + self._sizes[level.lower]
                continue
            found[variable(level.name)] = points
            if not wanted <= found.keys():
                points = await memory.search(level.pointer, points)
        return found

    async def _value(self, term: Term, iterators: dict[Term, Integers], memory: IndexMemory) -> Any:
        if term.op in ARITHMETIC:
            return ARITHMETIC[term.op](*[await self._value(arg, iterators, memory) for arg in term.args])
        if term.op == "read":
            array, indices = term.args[0].label, await self._value(term.args[1], iterators, memory)
            # A tile or skew of a compacted loop may run past the ends of the loop's array, into padding.
            return (await memory.read(array, indices.clip(0, self._sizes[array] - 1))).astype(np.intp)
        if term.op == "variable":
            return iterators[term]
        return term.label if term.op == "number" else self._sizes[term]


class _HostMemory:
    def __init__(self, arrays: Mapping[str, Integers]) -> None:
        self.arrays = arrays
        self.spans: dict[str, tuple[int, int]] = {}

    async def read(self, array: str, indices: Integers) -> Integers:
        if indices.size == 0:
            return indices
        self._note(array, indices)
        return self.arrays[array][indices]

    async def search(self, array: str, points: Integers) -> Integers:
        indices = self.arrays[array].searchsorted(points.astype(self.arrays[array].dtype), side="right") - 1
        if indices.size:
            self._note(array, indices)
        return indices

    def _note(self, array: str, indices: Integers) -> None:
        start, stop = int(indices.min()), int(indices.max()) + 1
        before = self.spans.get(array, (start, stop))
        self.spans[array] = min(start, before[0]), max(stop, before[1])


def vectorise(composition: Composition, lanes: int, rows: int) -> Composition | None:
    """Add the steps that make the innermost loop run over `lanes` consecutive rows, if a dense loop can."""
    space = composition.space
    for loop in reversed(space.loops):
        if loop.ragged:
            break
        (key,) = loop.keys
        extent = rows if key.extent == ROWS else key.extent.label if key.extent.op == "number" else 0
        if 2 * extent < lanes or _stride(space.row, loop.iterator) != 1:
            continue
        steps = [str(step) for step in composition.steps]
        if key.extent == ROWS or extent != lanes:
            steps.append(f"tile({loop.name}, {lanes})")
        names = compose(steps).space.names
        if names[-1] != loop.name:
            steps.append(f"permute({', '.join(name for name in names if name != loop.name)}, {loop.name})")
        return compose(steps)
    return None


def _stride(term: Term, iterator: Term) -> float:
    """How far `term` moves when the iterator moves by one, or NaN if that depends on an index array."""
    if iterator not in in_order([term]):
        return 0
    if term.op in ("+", "-"):
        return float(ARITHMETIC[term.op](*(_stride(arg, iterator) for arg in term.args)))
    if term.op == "*":
        return float(_stride(term.args[0], iterator) * term.args[1].label)
    return 1 if term == iterator else np.nan
