"""The inspector: a walk of the dependence graph in vectorised NumPy.

Each stored array is a chain of set, count, order, invert, allocate and map nodes. Nodes that chains have in
common are computed once, and those that the executor does not need, or that CSR already holds, are dropped.
A pass takes the entries a batch at a time through every node fused into it, so the values that those nodes
share are computed once and stay in the cache.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tilesim.errors import InputError
from tilesim.sparse.formats.distinct import Distinct, Integers, Union
from tilesim.sparse.formats.graph import Graph
from tilesim.sparse.formats.orderings import ORDERINGS
from tilesim.sparse.formats.terms import ARITHMETIC, ENTRY_I, ENTRY_J, Term

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BATCH_ENTRIES = 1 << 15


class _Order(NamedTuple):
    members: Union
    ranges: list[tuple[int, int]]  # each key's lower bound and extent
    ranks: list[Integers]  # filled when an entry first asks for its rank


def run_inspector(graph: Graph, matrix: "csr_array", permit: Callable[[int], None]) -> dict[str | Term, Any]:
    """The graph's outputs. `permit` sees each array's length before it is allocated, and may raise."""
    walk = _Walk(matrix, permit)
    for stage in graph.stages:
        for node in stage.before:
            walk.known[node] = walk.compute(node)
        if stage.visitors:
            walk.visit(stage.visitors)
    return {name: walk.known[node] for name, node in graph.outputs.items()}


class _Walk:
    def __init__(self, matrix: "csr_array", permit: Callable[[int], None]) -> None:
        self.matrix = matrix
        self.permit = permit
        self.known: dict[Term, Any] = {}
        rows, columns = map(int, matrix.shape)
        entries = int(matrix.indptr[-1])
        self.inputs = {
            "N": rows,
            "M": columns,
            "NNZ": entries,
            "index": matrix.indptr,
            "col": matrix.indices[:entries],
            "A": matrix.data[:entries],
        }
        cuts = [0, rows]
        if entries > 2 * BATCH_ENTRIES:
            starts = np.arange(BATCH_ENTRIES, entries, BATCH_ENTRIES, dtype=matrix.indptr.dtype)
            cuts = sorted({*cuts, *matrix.indptr.searchsorted(starts).tolist()})
        self.batches = [_Batch(self, number, *span) for number, span in enumerate(pairwise(cuts))]

    def compute(self, node: Term) -> Any:
        """The value of a node that needs no pass."""
        args = [self.known[arg] for arg in node.args]
        match node.op:
            case "number":
                return node.label
            case "input":
                return self.inputs[node.label]
            case "count":
                return args[0].values.size
            case "order":
                return _Order(args[0], self.ranges(node.args[0]), [])
            case "pick":
                return args[0][node.label].astype(np.int32)
            case "invert":
                return _invert_permutation(args[0]) if node.label is None else _component(args[0], node.label)
            case "allocate":
                self.permit(args[0])
                return np.zeros(args[0], self.matrix.dtype if node.label == "A" else np.int32)
            case "starts":
                starts, owners = args
                np.cumsum(np.bincount(owners, minlength=starts.size - 1), out=starts[1:])
                return starts
        return ARITHMETIC[node.op](*args)

    def ranges(self, points: Term) -> list[tuple[int, int]]:
        return [(self.known[key.args[1]], self.known[key.args[2]]) for key in points.args]

    def visit(self, nodes: tuple[Term, ...]) -> None:
        parts: dict[Term, list[Distinct]] = {node: [] for node in nodes if node.op == "set"}
        maps = [node for node in nodes if node.op == "map"]
        for batch in self.batches:
            for node, found in parts.items():
                found.append(Distinct(batch.packed_keys(node)))
            for node in maps:
                array, position, value = node.args
                self.known[array][batch.place(position)] = batch.value(value)
            if len(self.batches) > 1:
                batch.known.clear()
        for node in nodes:
            if node.op == "ordering":
                self.known[node] = ORDERINGS[node.label](self.matrix)
            else:
                self.known[node] = Union(parts[node]) if node.op == "set" else self.known[node.args[0]]


class _Batch:
    """The entries of some whole rows."""

    def __init__(self, walk: _Walk, number: int, first_row: int, end_row: int) -> None:
        self.shared = walk.known
        self.number = number
        self.rows = first_row, end_row
        self.starts = walk.matrix.indptr[first_row : end_row + 1]
        self.entries = slice(int(self.starts[0]), int(self.starts[-1]))
        self.known: dict[Term, Any] = {}

    def value(self, term: Term) -> Any:
        """A term's value at each entry, or its one value if it is the same for all."""
        value = self.shared.get(term)
        if value is None and (value := self.known.get(term)) is None:
            value = self.known[term] = self._compute(term)
        return value

    def place(self, index: Term) -> Any:
        return self.entries if index == ENTRY_J else self.value(index)

    def packed_keys(self, points: Term) -> Integers:
        """Each entry's tuple of keys as one integer that sorts the same way."""
        if math.prod(self.shared[key.args[2]] for key in points.args) >= 1 << 62:
            raise InputError("padding_explodes", "The transformed space has more than 2^62 points.")
        packed: Any = None
        for key in points.args:
            value, lower, extent = map(self.value, key.args)
            digit = value - lower if lower else value
            packed = digit if packed is None else packed * extent + digit
        return packed  # type: ignore[no-any-return]

    def _compute(self, term: Term) -> Any:
        if term.op in ARITHMETIC:
            return ARITHMETIC[term.op](self.value(term.args[0]), self.value(term.args[1]))
        if term.op == "read":
            array = self.shared[term.args[0]]
            values = array[self.place(term.args[1])]
            return values if term.args[0].label == "A" else values.astype(np.intp)
        if term.op == "rank":
            members, _, ranks = self.shared[term.args[0]]
            if not ranks:
                ranks += members.ranks()
            return members.parts[self.number].spread(ranks[self.number])
        if term == ENTRY_I:
            return np.arange(*self.rows).repeat(self.starts[1:] - self.starts[:-1])
        return np.arange(self.entries.start, self.entries.stop)


def _component(order: _Order, component: int) -> Integers:
    """One key of each member of a set, in order."""
    lower, extent = order.ranges[component]
    digits = order.members.values
    if component + 1 < len(order.ranges):
        digits = digits // max(1, math.prod(extent for _, extent in order.ranges[component + 1 :]))
    if component > 0:
        digits = digits - digits // max(1, extent) * extent
    return (digits + lower).astype(np.int32 if abs(lower) + extent < 1 << 31 else np.int64)


def _invert_permutation(order: Integers) -> Integers:
    inverse = np.empty(order.size, np.intp)
    inverse[order] = np.arange(order.size)
    return inverse
