"""Block-group's greedy choice of the core that keeps each block. Ties go to the lowest core."""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tilesim.sparse.placement.placed_graph import Edges, PlacedGraph
from tilesim.sparse.placement.product import BlockPositions, Ints, is_transposed

_FEW_IDLE = 100  # outputs for each one that has work; so few are quicker to place one by one


class Deal(NamedTuple):
    """Blocks of one `size`, each given in turn to the core that has least, from these `loads` on."""

    loads: Ints
    size: int
    shares: Ints  # how many each core gets

    @staticmethod
    def of(count: int, size: int, loads: Sequence[int]) -> "Deal":
        """Fill the cores up to one level, which costs the same however many blocks there are."""
        start = np.array(loads, np.int64)

        def below(level: int) -> Ints:
            return np.maximum(-((start - level) // size), 0)

        levels = range(int(start.min()), int(start.min()) + count * size + 1)
        level = levels[bisect_left(levels, count, key=lambda level: int(below(level + 1).sum()))]
        shares = below(level)
        tied = np.flatnonzero(below(level + 1) - shares)
        shares[tied[: count - shares.sum()]] += 1
        return Deal(start, size, shares)

    def cores(self) -> Ints:
        """The core of each block, in turn."""
        core = np.arange(len(self.shares)).repeat(self.shares)
        turn = np.arange(len(core)) - (self.shares.cumsum() - self.shares)[core]
        return core[np.argsort(self.loads[core] + turn * self.size, kind="stable")]


@dataclass(frozen=True, eq=False)
class MatrixHomes:
    """The homes of one matrix's blocks: block `listed[n]` is on `cores[n]`, and `deals` place the rest.

    A very sparse matrix leaves most dense blocks idle. Those are only counted, until `every` is asked for.
    """

    blocks: BlockPositions
    listed: Ints  # rising
    cores: Ints
    deals: Sequence[Deal] = ()
    by_column: bool = False  # the order in which they were dealt
    is_usual: bool = False  # chosen as block-group chooses

    def of(self, blocks: Ints) -> Ints:
        return self.cores[np.searchsorted(self.listed, blocks)]

    def counts(self, cores: int) -> Ints:
        return sum((deal.shares for deal in self.deals), np.bincount(self.cores, minlength=cores))

    @cached_property
    def every(self) -> Ints:
        homes = np.full(len(self.blocks), -1)
        homes[self.listed] = self.cores
        if self.deals:
            order = np.argsort(self.blocks._turns(np.arange(len(homes)), self.by_column))
            homes[order[homes[order] < 0]] = np.concatenate([deal.cores() for deal in self.deals])
        return homes


class Homes(NamedTuple):
    a: MatrixHomes
    b: MatrixHomes
    c: MatrixHomes


def choose_homes(graph: PlacedGraph) -> Homes:
    product = graph.product
    by_column = is_transposed(product)
    # A shared block counts once for each product that reads it, which steers blocks to busy cores.
    load = graph.core_products * (product.a_bytes + product.b_bytes)
    load += graph.core_vertices * product.partial_bytes
    pending: list[int] = load.tolist()

    operands = {"a": (graph.a, product.a, product.a_bytes), "b": (graph.b, product.b, product.b_bytes)}
    homes = {}
    for name in "ab" if by_column else "ba":
        edges, blocks, size = operands[name]
        read = np.unique(edges.block)
        order = np.argsort(blocks._turns(read, by_column))
        cores = np.empty_like(read)
        cores[order] = _operand_homes(edges, read[order], size, pending)
        unread = Deal.of(len(blocks) - len(read), size, load.tolist())
        load += unread.shares * size
        homes[name] = MatrixHomes(blocks, read, cores, [unread], by_column, is_usual=True)
    return Homes(**homes, c=_output_homes(graph, by_column))


def _operand_homes(edges: Edges, blocks: Ints, size: int, pending: list[int]) -> list[int]:
    """A block goes to its reader with the most pending."""
    readers, homes = edges.core.tolist(), []
    for start, end in edges.spans(blocks):
        homes.append(max(readers[start:end], key=pending.__getitem__))
        pending[homes[-1]] -= size
    return homes


def _output_homes(graph: PlacedGraph, by_column: bool) -> MatrixHomes:
    """An output goes to the core whose reduce phase is smallest, not counting the output's own partials."""
    blocks, partial, size = graph.product.c, graph.product.partial_bytes, graph.product.c_bytes
    listed = np.unique(graph.c.block)
    if len(blocks) - len(listed) <= _FEW_IDLE * len(listed):
        listed = np.arange(len(blocks))
    turns = blocks._turns(listed, by_column)
    order = np.argsort(turns)
    idle_before = np.diff(turns[order], prepend=-1) - 1 if len(listed) < len(blocks) else 0 * listed

    held: list[int] = (graph.core_vertices * partial).tolist()
    lightest, deals, homes = _lightest_of(held), [], []

    def deal(count: int) -> None:
        deals.append(Deal.of(count, size, held))
        held[:] = (deals[-1].loads + deals[-1].shares * size).tolist()

    makers, made = graph.c.core.tolist(), (graph.c.pins * partial).tolist()
    for (start, end), idle in zip(graph.c.spans(listed[order]), idle_before.tolist(), strict=True):
        if idle:
            deal(idle)
        others, home = min([lightest(), *((held[makers[n]] - made[n], makers[n]) for n in range(start, end))])
        held[home] = others + size + sum(made[start:end])
        homes.append(home)
    deal(len(blocks) - len(listed) - int(idle_before.sum()))
    cores = np.array(homes, np.int64)[np.argsort(order)]
    return MatrixHomes(blocks, listed, cores, deals, by_column, is_usual=True)


def _lightest_of(loads: list[int]) -> Callable[[], tuple[int, int]]:
    """A function that gives the least of some loads, which only ever rise, and its core."""
    heap = sorted((load, core) for core, load in enumerate(loads))

    def lightest() -> tuple[int, int]:
        while heap[0][0] != loads[core := heap[0][1]]:
            heapq.heapreplace(heap, (loads[core], core))
        return heap[0]

    return lightest
