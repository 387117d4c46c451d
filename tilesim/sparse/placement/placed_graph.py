"""The hypergraph of a placed product.

A vertex is a run of products that one core sums into one partial block. Each block of A, B and C has
a hyperedge, which joins it to the vertices that read it or add to it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tilesim.sparse.placement.product import BlockProduct, Ints, Products, reordered


class Edges(NamedTuple):
    """One matrix's hyperedges, seen by core: `pins[n]` pins of `block[n]` are on `core[n]`, sorted so."""

    block: Ints
    core: Ints
    pins: Ints

    def spans(self, blocks: Ints) -> Iterator[tuple[int, int]]:
        """The start and end of the entries of each of `blocks`."""
        starts, ends = (np.searchsorted(self.block, blocks, side).tolist() for side in ("left", "right"))
        return zip(starts, ends, strict=True)


@dataclass(frozen=True, eq=False)
class PlacedGraph:
    product: BlockProduct
    cores: int
    products: Products
    vertex_start: Ints
    vertex_core: Ints
    core_products: Ints
    core_vertices: Ints
    a: Edges
    b: Edges
    c: Edges


def placed_graph(
    product: BlockProduct, cores: int, order: Ints, core: Ints, slices: Ints | None = None
) -> PlacedGraph:
    """The hypergraph when product `order[n]` runs on `core[n]`. No vertex spans two `slices` of K."""
    products = reordered(product.products, order)
    first = np.flatnonzero(run_starts(products.c_block, core, *([] if slices is None else [slices])))
    vertex_core = core[first]
    return PlacedGraph(
        product,
        cores,
        products,
        vertex_start=np.append(first, len(order)),
        vertex_core=vertex_core,
        core_products=np.bincount(core, minlength=cores),
        core_vertices=np.bincount(vertex_core, minlength=cores),
        a=_edges(products.a_block, core, cores),
        b=_edges(products.b_block, core, cores),
        c=_edges(products.c_block[first], vertex_core, cores),
    )


def run_starts(*keys: Ints) -> np.typing.NDArray[np.bool_]:
    """True wherever any of the keys differs from the one before it."""
    starts = np.ones(len(keys[0]), bool)
    starts[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return starts


def _edges(block: Ints, core: Ints, cores: int) -> Edges:
    pairs, pins = np.unique(block * cores + core, return_counts=True)
    return Edges(pairs // cores, pairs % cores, pins)
