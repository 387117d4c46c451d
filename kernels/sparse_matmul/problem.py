"""The matrices of a product, in the order in which the device sees them, and their cut into blocks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim import sparse

from .params import TILE, Params

Ints = NDArray[np.int64]
Matrix = Any  # a NumPy array or a SciPy sparse matrix


@dataclass(frozen=True, eq=False)
class Problem:
    """`left @ right`, where `order.matrix` is one of the two or marks the entries that are wanted."""

    params: Params
    order: sparse.Reordering
    left: Matrix
    right: Matrix

    @cached_property
    def pattern(self) -> sparse.Blocks:
        return sparse.to_blocks(self.order.matrix, self.params.block, values=False)

    @property
    def shape(self) -> tuple[int, int, int]:
        """M, K and N, in elements."""
        return self.left.shape[0], self.left.shape[1], self.right.shape[1]

    @property
    def dense_axis(self) -> int:
        """Which of M, K and N the pattern leaves open."""
        return {"dense_x_sparse": 0, "sampled": 1, "sparse_x_dense": 2}[self.params.mode]

    @property
    def dense_tiles(self) -> int:
        return -(-self.shape[self.dense_axis] // TILE)

    def blocked(self, dense_tiles: int) -> "Blocking":
        """The product in blocks that are `dense_tiles` tiles long in the open dimension."""
        params = self.params
        sides = [side // TILE for side in params.block]
        sides.insert(self.dense_axis, dense_tiles)
        m, k, n = sides
        product = sparse.BlockProduct(
            self.pattern,
            -(-self.dense_tiles // dense_tiles),
            mode=params.mode,
            a_bytes=m * k * tile_bytes(params.format),
            b_bytes=k * n * tile_bytes(params.format),
            c_bytes=m * n * tile_bytes(params.result_format),
            partial_bytes=m * n * tile_bytes(params.partial_format),
        )
        return Blocking(self, product, (m, k, n))


@dataclass(frozen=True, eq=False)
class Blocking:
    """A problem cut into blocks of `tiles` tiles along M, K and N. On the device, a block is a page."""

    problem: Problem
    product: sparse.BlockProduct
    tiles: tuple[int, int, int]

    @property
    def params(self) -> Params:
        return self.problem.params

    @property
    def block_shapes(self) -> list[tuple[int, int]]:
        """The elements in a block of A, of B and of C."""
        m, k, n = (side * TILE for side in self.tiles)
        return [(m, k), (k, n), (m, n)]


def load_problem(params: Params, rng: np.random.Generator) -> Problem:
    sampled, format = params.mode == "sampled", params.format
    matrix = params.sparse.load(rng, block=params.block, format=None if sampled else format)
    rows, columns = matrix.shape
    if not (rows and columns):
        raise ts.InputError("shape_mismatch", f"The matrix is {rows} x {columns}, so it has no product.")
    # A sampled product takes only the pattern, whose values may be beyond float32.
    matrix = with_values(
        matrix, np.ones(matrix.nnz, np.float32) if sampled else matrix.data.astype(np.float32)
    )
    order = sparse.reorder_matrix(matrix, params.reorder, block=params.block)

    def dense(operand: ts.DenseOperand, *shape: int | None) -> NDArray[Any]:
        return operand.load(rng, shape, format=format, dtype=np.float32)

    if params.mode == "sparse_x_dense":
        return Problem(params, order, order.matrix, dense(params.dense, columns, None)[order.columns])
    if params.mode == "dense_x_sparse":
        return Problem(params, order, dense(params.dense, None, rows)[:, order.rows], order.matrix)
    left = dense(params.dense, rows, None)
    right = dense(params.dense_right or ts.DenseOperand(size=columns), left.shape[1], columns)
    return Problem(params, order, left[order.rows], right[:, order.columns])


def with_values(matrix: Matrix, values: NDArray[Any]) -> Matrix:
    """A sparse matrix with other values, which shares this one's indices."""
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def tile_bytes(format: str) -> int:
    return ts.Buffer(0, 1, format).page_bytes
