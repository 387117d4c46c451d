"""A finished placement and its exact cost."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tilesim.errors import InputError
from tilesim.sparse.placement.estimate import Estimate, estimate_memory
from tilesim.sparse.placement.homes import Homes, MatrixHomes, choose_homes
from tilesim.sparse.placement.placed_graph import Edges, PlacedGraph, placed_graph
from tilesim.sparse.placement.product import BlockProduct, Ints, Products


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Placement:
    """Which core does each block product, which keeps each block, and what that costs with all in L1.

    `products` are in placement order. Vertex v is `products[vertex_start[v]:vertex_start[v + 1]]`: they
    share one output block, and `vertex_core[v]` sums them into one partial. `a_home[n]` is the core that
    keeps block n of `product.a`, and likewise for B and C; the home of a C block also reduces it.

    The three byte arrays have an entry for each core: `resident_bytes` for its homed blocks and its
    partials, `copied_bytes` for the operands it reads from other homes, and `inbound_bytes` for the
    partials that other cores send it. Get one from `place` or `Placement.from_assignment`.
    """

    product: BlockProduct
    cores: int
    method: str
    estimate: Estimate
    products: Products
    vertex_start: Ints
    vertex_core: Ints
    _homes: Homes
    resident_bytes: Ints
    copied_bytes: Ints
    inbound_bytes: Ints

    @staticmethod
    def from_assignment(
        product: BlockProduct,
        cores: int,
        assignment: ArrayLike,
        *,
        order: ArrayLike | None = None,
        a_home: ArrayLike | None = None,
        b_home: ArrayLike | None = None,
        c_home: ArrayLike | None = None,
        method: str = "custom",
        split: str = "col",
        parts: int = 1,
    ) -> "Placement":
        """The placement in which entry n of `product.products` runs on core `assignment[n]`.

        `order` lists those entries in placement order; by default it is by core, then i, j and k. Neighbours
        with the same output and core form a vertex. Homes that are not given are chosen as block-group
        chooses them. `split` and `parts` only select the estimate.
        """
        estimate = estimate_memory(product, cores, split=split, parts=parts)
        count = product.product_count
        core = _indices("assignment", assignment, count, cores)
        ordered = np.argsort(core, kind="stable") if order is None else _indices("order", order, count, count)
        if not np.bincount(ordered, minlength=count).all():
            raise InputError("bad_assignment", "order must name each block product exactly once.")
        graph = placed_graph(product, cores, ordered, core[ordered])
        given = {
            name: given_homes(product, name, home, cores)
            for name, home in (("a", a_home), ("b", b_home), ("c", c_home))
            if home is not None
        }
        homes = Homes(**given) if len(given) == 3 else choose_homes(graph)._replace(**given)
        return cost_placement(graph, homes, method, estimate)

    @property
    def a_home(self) -> Ints:
        """The core that keeps each block of A."""
        return self._homes.a.every

    @property
    def b_home(self) -> Ints:
        """The core that keeps each block of B."""
        return self._homes.b.every

    @property
    def c_home(self) -> Ints:
        """The core that keeps each block of C, and adds up its partials."""
        return self._homes.c.every

    @property
    def split(self) -> str:
        """`col` or `row`, of the product with its sparse operand on the right."""
        return self.estimate.split

    @property
    def parts(self) -> int:
        """The number of slices of K."""
        return self.estimate.parts

    @property
    def estimated_bytes(self) -> float:
        """The closed-form estimate of `peak_bytes` for this split and these parts."""
        return self.estimate.peak_bytes

    @property
    def vertex_output(self) -> Ints:
        """The block of C that each vertex adds to."""
        return self.products.c_block[self.vertex_start[:-1]]

    @property
    def product_core(self) -> Ints:
        """The core of each entry of `products`."""
        return np.repeat(self.vertex_core, np.diff(self.vertex_start))

    @property
    def core_bytes(self) -> Ints:
        """Each core's peak. Copied operands are gone by the time that partials arrive."""
        return self.resident_bytes + np.maximum(self.copied_bytes, self.inbound_bytes)

    @property
    def peak_bytes(self) -> int:
        """The peak of the fullest core."""
        return int(self.core_bytes.max())

    @property
    def traffic_bytes(self) -> int:
        """All bytes that go from one core to another, each copy sent separately."""
        return int(self.copied_bytes.sum() + self.inbound_bytes.sum())

    def __repr__(self) -> str:
        shown = ("method", "cores", "split", "parts", "peak_bytes", "traffic_bytes")
        return f"Placement({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


def cost_placement(graph: PlacedGraph, homes: Homes, method: str, estimate: Estimate) -> Placement:
    product = graph.product

    def count(cores: Ints) -> Ints:
        return np.bincount(cores, minlength=graph.cores)

    def copies(edges: Edges, home: MatrixHomes) -> Ints:
        return count(edges.core[edges.core != home.of(edges.block)])

    owner = homes.c.of(graph.products.c_block[graph.vertex_start[:-1]])
    return Placement(
        product=product,
        cores=graph.cores,
        method=method,
        estimate=estimate,
        products=graph.products,
        vertex_start=graph.vertex_start,
        vertex_core=graph.vertex_core,
        _homes=homes,
        resident_bytes=homes.a.counts(graph.cores) * product.a_bytes
        + homes.b.counts(graph.cores) * product.b_bytes
        + homes.c.counts(graph.cores) * product.c_bytes
        + graph.core_vertices * product.partial_bytes,
        copied_bytes=copies(graph.a, homes.a) * product.a_bytes + copies(graph.b, homes.b) * product.b_bytes,
        inbound_bytes=count(owner[owner != graph.vertex_core]) * product.partial_bytes,
    )


def given_homes(product: BlockProduct, matrix: str, homes: ArrayLike, cores: int) -> MatrixHomes:
    blocks = getattr(product, matrix)
    return MatrixHomes(blocks, np.arange(len(blocks)), _indices(f"{matrix}_home", homes, len(blocks), cores))


def _indices(name: str, values: ArrayLike, length: int, bound: int) -> Ints:
    array = np.asarray(values)
    if array.shape != (length,):
        raise InputError("bad_assignment", f"{name} needs {length:,} entries, but has shape {array.shape}.")
    if length and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= bound):
        raise InputError("bad_assignment", f"{name} must hold whole numbers from 0 to {bound - 1:,}.")
    return array.astype(np.int64)
