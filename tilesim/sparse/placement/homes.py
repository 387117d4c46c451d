"""Block-group's greedy choice of the core that keeps each block. Ties go to the lowest core."""

import heapq
from typing import NamedTuple

import numpy as np

from tilesim.sparse.placement.hypergraph import Edges, Hypergraph
from tilesim.sparse.placement.product import BlockPositions, Ints, is_transposed


class Homes(NamedTuple):
    a: Ints
    b: Ints
    c: Ints


def choose_homes(graph: Hypergraph) -> Homes:
    product = graph.product
    transposed = is_transposed(product)
    # A shared block counts once for each product that reads it, which steers blocks to busy cores.
    pending: list[int] = (
        graph.core_products * (product.a_bytes + product.b_bytes)
        + graph.core_vertices * product.partial_bytes
    ).tolist()
    load = sorted((amount, core) for core, amount in enumerate(pending))

    operands = {"a": (graph.a, product.a, product.a_bytes), "b": (graph.b, product.b, product.b_bytes)}
    homes = {}
    for name in "ab" if transposed else "ba":
        edges, blocks, size = operands[name]
        homes[name] = _operand_homes(edges, _visiting_order(blocks, transposed), size, pending, load)
    return Homes(**homes, c=_output_homes(graph, _visiting_order(product.c, transposed)))


def _visiting_order(blocks: BlockPositions, transposed: bool) -> Ints:
    return np.argsort(blocks.columns, kind="stable") if transposed else np.arange(len(blocks))


def _operand_homes(
    edges: Edges, order: Ints, size: int, pending: list[int], load: list[tuple[int, int]]
) -> Ints:
    """A block goes to its reader with the most pending or, unread, to the top of the heap `load`."""
    readers = edges.core.tolist()
    homes = [0] * len(order)
    for block, start, end in edges.spans(order):
        if start < end:
            home = max(readers[start:end], key=pending.__getitem__)
            pending[home] -= size
        else:
            amount, home = load[0]
            heapq.heapreplace(load, (amount + size, home))
        homes[block] = home
    return np.array(homes, np.int64)


def _output_homes(graph: Hypergraph, order: Ints) -> Ints:
    """An output goes to the core whose reduce phase is smallest, not counting the output's own partials."""
    partial, output = graph.product.partial_bytes, graph.product.c_bytes
    held: list[int] = (graph.core_vertices * partial).tolist()
    lightest = sorted((amount, core) for core, amount in enumerate(held))
    makers, made = graph.c.core.tolist(), (graph.c.pins * partial).tolist()
    homes = [0] * len(order)
    for block, start, end in graph.c.spans(order):
        while lightest[0][0] != held[core := lightest[0][1]]:
            heapq.heapreplace(lightest, (held[core], core))
        others, home = min(
            [lightest[0], *((held[makers[n]] - made[n], makers[n]) for n in range(start, end))]
        )
        held[home] = others + output + sum(made[start:end])
        homes[block] = home
    return np.array(homes, np.int64)
