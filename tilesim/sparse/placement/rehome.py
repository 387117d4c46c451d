"""Homes chosen on exact bytes: beside a core that uses the block, unless moving it away lowers the peak."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilesim.sparse.placement.homes import Deal, Homes, MatrixHomes
from tilesim.sparse.placement.placed_graph import PlacedGraph
from tilesim.sparse.placement.product import Ints

SETTLING_PASSES = 3
CEILINGS = (0.99, 0.98, 0.96, 0.94, 0.91, 0.87, 0.8, 0.7, 0.5)  # shares of the settled peak


class _Block(NamedTuple):
    users: list[int]  # the cores that read the block or add to it
    at_user: tuple[int, int]  # bytes that its home gains in the multiply phase and in the reduce phase
    elsewhere: tuple[int, int]


def balanced_homes(graph: PlacedGraph) -> Iterator[Homes]:
    """Homes with the least traffic, then others that pay ever more traffic for a lower peak.

    A core must have at most one vertex for each output.
    """
    ledger = _Ledger(graph)
    yield ledger.homes()
    settled = peak = ledger.peak()
    for share in CEILINGS:
        if peak <= share * settled:
            continue
        ledger.shed(int(share * settled))
        if ledger.peak() >= peak:
            return
        peak = ledger.peak()
        yield ledger.homes()


class _Ledger:
    """Each core's bytes in both phases, kept up to date as blocks change home."""

    def __init__(self, graph: PlacedGraph) -> None:
        product = graph.product
        partials = graph.core_vertices * product.partial_bytes
        read = sum(
            np.bincount(edges.core, minlength=graph.cores) * size
            for edges, size in ((graph.a, product.a_bytes), (graph.b, product.b_bytes))
        )
        self.multiply: list[int] = (partials + read).tolist()
        self.reduce: list[int] = partials.tolist()
        self.product = product
        self.used = [np.unique(edges.block) for edges in (graph.a, graph.b, graph.c)]
        self.blocks = list(_blocks(graph, self.used))
        self.home = [0] * len(self.blocks)

        fixed = [n for n, block in enumerate(self.blocks) if len(block.users) == 1]
        shared = [n for n, block in enumerate(self.blocks) if len(block.users) > 1]
        shared.sort(key=lambda n: (-self.blocks[n].at_user[1], len(self.blocks[n].users)))
        for number in fixed + shared:
            self._put(number, self._best(number, self.blocks[number].users))
        for number in shared * SETTLING_PASSES:
            self._book(number, -1)
            self._put(number, self._best(number, self.blocks[number].users))

    def peak(self) -> int:
        return max(*self.multiply, *self.reduce)

    def homes(self) -> Homes:
        """Blocks that no core uses go to the emptiest."""
        product, loads, found = self.product, np.maximum(self.multiply, self.reduce), []
        homes = np.split(np.array(self.home, np.int64), np.cumsum([len(used) for used in self.used[:2]]))
        matrices = (product.a, product.a_bytes), (product.b, product.b_bytes), (product.c, product.c_bytes)
        for (blocks, size), used, cores in zip(matrices, self.used, homes, strict=True):
            idle = Deal.of(len(blocks) - len(used), size, loads.tolist())
            loads += idle.shares * size
            found.append(MatrixHomes(blocks, used, cores, [idle]))
        return Homes(*found)

    def shed(self, ceiling: int) -> None:
        """Move blocks off the cores above `ceiling`: first to their other users, then to the emptiest."""
        emptiest = self._by_bytes()
        for anywhere in (False, True):
            for number, home in enumerate(self.home):
                if (before := max(self.multiply[home], self.reduce[home])) <= ceiling:
                    continue
                self._book(number, -1)
                others = [core for core in self.blocks[number].users if core != home]
                if anywhere:
                    others.append(self._emptiest(emptiest))
                if others and self._bytes(home) < before:
                    other = min(others, key=lambda core: self._bytes_with(number, core))
                    home = other if self._bytes_with(number, other) <= ceiling else home
                self._put(number, home)

    def _best(self, number: int, users: list[int]) -> int:
        multiply, reduce = self.blocks[number].at_user
        if not multiply:  # an operand that its readers hold anyway while they multiply
            return min(users, key=self.reduce.__getitem__)
        return min(users, key=lambda core: max(self.multiply[core] + multiply, self.reduce[core] + reduce))

    def _by_bytes(self) -> list[tuple[int, int]]:
        return sorted((self._bytes(core), core) for core in range(len(self.reduce)))

    def _emptiest(self, heap: list[tuple[int, int]]) -> int:
        while heap[0][0] != self._bytes(core := heap[0][1]):
            heapq.heapreplace(heap, (self._bytes(core), core))
        return core

    def _bytes(self, core: int) -> int:
        return max(self.multiply[core], self.reduce[core])

    def _bytes_with(self, number: int, core: int) -> int:
        multiply, reduce = self._cost(number, core)
        return max(self.multiply[core] + multiply, self.reduce[core] + reduce)

    def _cost(self, number: int, core: int) -> tuple[int, int]:
        block = self.blocks[number]
        return block.at_user if core in block.users else block.elsewhere

    def _put(self, number: int, core: int) -> None:
        self.home[number] = core
        self._book(number, 1)

    def _book(self, number: int, sign: int) -> None:
        core = self.home[number]
        multiply, reduce = self._cost(number, core)
        self.multiply[core] += sign * multiply
        self.reduce[core] += sign * reduce


def _blocks(graph: PlacedGraph, used: list[Ints]) -> Iterator[_Block]:
    """The `used` blocks of A, then B, then C."""
    product = graph.product
    for edges, blocks, size in ((graph.a, used[0], product.a_bytes), (graph.b, used[1], product.b_bytes)):
        readers = edges.core.tolist()
        for start, end in edges.spans(blocks):
            yield _Block(readers[start:end], (0, size), (size, size))
    makers, size = graph.c.core.tolist(), product.c_bytes
    for start, end in graph.c.spans(used[2]):
        inbox = size + (end - start) * product.partial_bytes
        yield _Block(makers[start:end], (size, inbox - product.partial_bytes), (size, inbox))
