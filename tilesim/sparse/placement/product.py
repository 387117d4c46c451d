"""What is to be placed: the blocks of C = A · B, their sizes, and the block products that exist."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim import limits
from tilesim.arguments import check_choice, whole_number
from tilesim.errors import InputError
from tilesim.sparse.formats import Blocks

Ints = NDArray[np.int64]

MODES = ("sparse_x_dense", "dense_x_sparse", "sampled")
MOST_BLOCK_BYTES = 2**30  # keeps every sum of bytes inside int64


class BlockPositions:
    """The blocks of one matrix that are present. Block n is at (rows[n], columns[n]), in row-major order."""

    shape: tuple[int, int]

    def __init__(self, shape: tuple[int, int], places: Ints | None = None) -> None:
        self.shape = shape
        self._places = places  # row * width + column, or None for a dense matrix, which may be vast

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1] if self._places is None else len(self._places)

    @property
    def rows(self) -> Ints:
        """The row of each block."""
        return self._every[0]

    @property
    def columns(self) -> Ints:
        """The column of each block."""
        return self._every[1]

    @cached_property
    def _every(self) -> tuple[Ints, Ints]:
        return self._at(np.arange(len(self)))

    def _at(self, blocks: Ints) -> tuple[Ints, Ints]:
        return np.divmod(blocks if self._places is None else self._places[blocks], max(self.shape[1], 1))

    def _turns(self, blocks: Ints, by_column: bool) -> Ints:
        """Where those blocks come in a walk over the whole grid, along its rows or down its columns."""
        rows, columns = self._at(blocks)
        return columns * self.shape[0] + rows if by_column else rows * self.shape[1] + columns


class Products(NamedTuple):
    """Block products C[i, j] += A[i, k] · B[k, j], with the numbers of their three blocks."""

    i: Ints
    j: Ints
    k: Ints
    a_block: Ints
    b_block: Ints
    c_block: Ints


@dataclass(frozen=True, eq=False)
class BlockProduct:
    """C (M x N) = A (M x K) · B (K x N), counted in blocks, where one of the three has a pattern.

    `pattern` is what `to_blocks` returns, or a 2-D NumPy or SciPy array with one non-zero for each block
    that is present. `free` is the one dimension that it leaves open:

        mode            pattern     free
        sparse_x_dense  A, M x K    N
        dense_x_sparse  B, K x N    M
        sampled         C, M x N    K

    The sizes default to bfloat16 32x32 blocks with float32 partial sums. The two overheads are bytes of
    code and state for each multiply and each reduce vertex; they enter the estimate only.
    """

    pattern: Any
    free: int
    _: KW_ONLY
    mode: str = "sparse_x_dense"
    a_bytes: int = 2048
    b_bytes: int = 2048
    c_bytes: int = 2048
    partial_bytes: int = 4096
    multiply_overhead: int = 0
    reduce_overhead: int = 0

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, MODES)
        whole_number(self.free, "free")
        sizes = ("a_bytes", "b_bytes", "c_bytes", "partial_bytes")
        for name in (*sizes, "multiply_overhead", "reduce_overhead"):
            whole_number(getattr(self, name), name, least=int(name in sizes))
            if getattr(self, name) > MOST_BLOCK_BYTES:
                raise InputError("bad_value", f"{name} is {getattr(self, name):,}, which is more than 1 GiB.")
        limits.BLOCK_PRODUCTS.check(self.product_count, "The number of block products")
        limits.BLOCK_PRODUCTS.check(max(self.present.shape) * self.free, "The block count of a dense matrix")

    @cached_property
    def present(self) -> BlockPositions:
        """The blocks of the matrix that has the pattern."""
        if isinstance(self.pattern, Blocks):
            rows, columns, (height, width) = self.pattern.rows, self.pattern.columns, self.pattern.grid
        else:
            pattern = self.pattern if hasattr(self.pattern, "tocsr") else np.asarray(self.pattern)
            if pattern.ndim != 2:
                raise InputError("bad_matrix", f"A block pattern has two dimensions, not {pattern.ndim}.")
            (rows, columns), (height, width) = pattern.nonzero(), map(int, pattern.shape)
        return BlockPositions((height, width), np.unique(rows.astype(np.int64) * width + columns))

    @property
    def shape(self) -> tuple[int, int, int]:
        """M, K and N."""
        height, width = self.present.shape
        if self.mode == "sparse_x_dense":
            return height, width, self.free
        return (self.free, height, width) if self.mode == "dense_x_sparse" else (height, self.free, width)

    @property
    def product_count(self) -> int:
        """How many block products there are."""
        return len(self.present) * int(self.free)

    @cached_property
    def a(self) -> BlockPositions:
        """The blocks of A."""
        m, k, _ = self.shape
        return self.present if self.mode == "sparse_x_dense" else BlockPositions((m, k))

    @cached_property
    def b(self) -> BlockPositions:
        """The blocks of B."""
        _, k, n = self.shape
        return self.present if self.mode == "dense_x_sparse" else BlockPositions((k, n))

    @cached_property
    def c(self) -> BlockPositions:
        """The blocks of C. One that no product adds to is zero."""
        m, _, n = self.shape
        return self.present if self.mode == "sampled" else BlockPositions((m, n))

    @cached_property
    def products(self) -> Products:
        """Every block product, in order of i, then j, then k."""
        _, depth, width = self.shape
        block, free = np.divmod(np.arange(self.product_count), self.free)
        row, column = self.present.rows[block], self.present.columns[block]
        if self.mode == "sparse_x_dense":
            found = Products(row, free, column, block, column * width + free, row * width + free)
        elif self.mode == "dense_x_sparse":
            found = Products(free, column, row, free * depth + row, block, free * width + column)
        else:
            found = Products(row, column, free, row * depth + free, free * width + column, block)
        return reordered(found, np.argsort(found.c_block, kind="stable"))


def reordered(products: Products, order: Ints) -> Products:
    return Products(*(column[order] for column in products))


def is_transposed(product: BlockProduct) -> bool:
    """Block-group is defined for a sparse right operand, so it sees a sparse left one as Cᵀ = Bᵀ · Aᵀ."""
    return product.mode == "sparse_x_dense"
