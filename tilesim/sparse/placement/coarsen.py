"""Smaller hypergraphs that stand for a product.

The products form a box: the pattern's rows and columns by the free dimension. A coarse node is a square
patch of the pattern by a range of the free dimension. Like a single product it touches three hyperedges:
its patch, its row of one dense matrix, and its column of the other.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tilesim.sparse.placement.product import BlockProduct, Ints

Floats = NDArray[np.float64]

# Which of A, B and C a node touches by its patch, by its row and by its column.
_ROLES = {"sparse_x_dense": "acb", "dense_x_sparse": "bac", "sampled": "cab"}


@dataclass(frozen=True, eq=False)
class Patches:
    """The patches that hold a present block. `row` and `column` count only the lines that have one."""

    of_block: Ints
    row: Ints
    column: Ints
    blocks: Ints
    row_height: Ints
    column_width: Ints

    def __len__(self) -> int:
        return len(self.row)


@dataclass(frozen=True, eq=False)
class Level:
    """Node n touches `edges[:, n]`. A core with any pin of an edge holds the edge's `edge_bytes`."""

    edges: Ints
    work: Ints
    edge_bytes: Floats
    output_bytes: Floats  # finished blocks of C, which just one of the edge's cores keeps

    def pin_bytes(self, pins_here: Ints) -> Floats:
        """What each pin's edge costs its core, if the cores of an output share its home evenly."""
        cores_of_edge = np.bincount(self.edges.ravel(), 1 / pins_here.ravel())
        return (self.edge_bytes + self.output_bytes / cores_of_edge)[self.edges]

    def core_bytes(self, core: Ints, cores: int) -> Floats:
        """Each core's memory in the multiply phase, with node n on `core[n]`."""
        _, pair, pins = np.unique(
            (self.edges * cores + core).ravel(), return_inverse=True, return_counts=True
        )
        pins_here = pins[pair].reshape(self.edges.shape)
        return totals(core, (self.pin_bytes(pins_here) / pins_here).sum(axis=0), cores)


def totals(index: Ints, amounts: Floats | Ints, length: int) -> Floats:
    return np.bincount(index, amounts, length).astype(np.float64, copy=False)


def find_patches(product: BlockProduct, most: int) -> Patches:
    """The smallest patches of which there are at most `most`. Larger patches hold whole smaller ones."""
    rows, row = np.unique(product.present.rows, return_inverse=True)
    columns, column = np.unique(product.present.columns, return_inverse=True)
    height = width = 1
    while True:
        keys, of_block = np.unique(row // height * len(columns) + column // width, return_inverse=True)
        if len(keys) <= most:
            break
        height, width = (height, 2 * width) if width <= height else (2 * height, width)
    return Patches(
        of_block,
        keys // len(columns),
        keys % len(columns),
        blocks=np.bincount(of_block),
        row_height=np.bincount(np.arange(len(rows)) // height),
        column_width=np.bincount(np.arange(len(columns)) // width),
    )


def touched_bytes(product: BlockProduct) -> tuple[int, ...]:
    """The bytes that a core holds for a block of the pattern, of a row and of a column."""
    sizes = {"a": product.a_bytes, "b": product.b_bytes, "c": product.partial_bytes}
    return tuple(sizes[matrix] for matrix in _ROLES[product.mode])


def build_level(product: BlockProduct, patches: Patches, widths: Ints) -> Level:
    """Node `group * len(patches) + patch` is that patch by `widths[group]` of the free dimension."""
    group, patch = np.divmod(np.arange(len(widths) * len(patches)), len(patches))
    by_row, by_column = (
        np.outer(widths, line).ravel() for line in (patches.row_height, patches.column_width)
    )
    blocks = (patches.blocks, by_row, by_column)
    edges = [
        patch,
        len(patches) + group * len(patches.row_height) + patches.row[patch],
        len(patches) + len(by_row) + group * len(patches.column_width) + patches.column[patch],
    ]

    def weighed(sizes: tuple[int, ...]) -> Floats:
        return np.concatenate([count * float(size) for count, size in zip(blocks, sizes, strict=True)])

    outputs = tuple(product.c_bytes * (matrix == "c") for matrix in _ROLES[product.mode])
    work = widths[group] * patches.blocks[patch]
    return Level(np.array(edges), work, weighed(touched_bytes(product)), weighed(outputs))


def box_positions(product: BlockProduct) -> tuple[Ints, Ints]:
    """The pattern block and the free index of each product."""
    products = product.products
    return {
        "sparse_x_dense": (products.a_block, products.j),
        "dense_x_sparse": (products.b_block, products.i),
        "sampled": (products.c_block, products.k),
    }[product.mode]
