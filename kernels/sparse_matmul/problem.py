"""The matrices of a product, in the order in which the device sees them, and their blocks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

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
    def block_shapes(self) -> list[tuple[int, int]]:
        """The elements in a block of A, of B and of C."""
        m, k, n = (side * TILE for side in self.tiles)
        return [(m, k), (k, n), (m, n)]

    def operand_blocks(self, left: Matrix, right: Matrix) -> list[NDArray[Any]]:
        """The present blocks of each operand, stacked in row-major order."""
        return [self._blocks(*pair) for pair in zip((left, right), self.block_shapes[:2], strict=True)]

    def assemble(self, blocks: NDArray[Any]) -> Matrix:
        """The blocks of C as a matrix, with its rows and columns back in the user's order."""
        problem, order = self.problem, self.problem.order
        (rows, _, columns), (height, width) = problem.shape, self.block_shapes[2]
        if problem.params.mode == "sampled":
            i, j = order.matrix.tocoo().coords
            across, present = self.product.c.shape[1], self.product.c
            keys = (i // height).astype(np.int64) * across + j // width
            found = np.searchsorted(present.rows * across + present.columns, keys)
            entries = blocks[found, i % height, j % width]
            return csr_array((entries, (order.rows[i], order.columns[j])), shape=(rows, columns))
        matrix, across = np.empty((rows, columns), blocks.dtype), self.product.c.shape[1]
        for number, top in enumerate(range(0, rows, height)):
            band = blocks[number * across : (number + 1) * across].swapaxes(0, 1).reshape(height, -1)
            if problem.params.mode == "sparse_x_dense":
                matrix[order.rows[top : top + height]] = band[: rows - top, :columns]
            else:
                matrix[top : top + height, order.columns] = band[: rows - top, :columns]
        return matrix

    def _blocks(self, matrix: Matrix, shape: tuple[int, int]) -> NDArray[Any]:
        if isinstance(matrix, np.ndarray):
            return dense_blocks(matrix, shape)
        blocks = sparse.to_blocks(matrix, shape).values
        assert blocks is not None
        return blocks


def load_problem(params: Params, rng: np.random.Generator) -> Problem:
    sampled, format = params.mode == "sampled", params.format
    matrix = params.sparse.load(rng, block=params.block, format=None if sampled else format)
    rows, columns = matrix.shape
    if not (rows and columns):
        raise ts.InputError("shape_mismatch", f"The matrix is {rows} x {columns}, so it has no product.")
    order = sparse.reorder_matrix(matrix, params.reorder, block=params.block)
    reordered = order.matrix.astype(np.float32)

    def dense(operand: ts.DenseOperand, *shape: int | None) -> NDArray[np.float32]:
        return operand.load(rng, shape, format=format).astype(np.float32)

    if params.mode == "sparse_x_dense":
        return Problem(params, order, reordered, dense(params.dense, columns, None)[order.columns])
    if params.mode == "dense_x_sparse":
        return Problem(params, order, dense(params.dense, None, rows)[:, order.rows], reordered)
    left = dense(params.dense, rows, None)
    right = dense(params.dense_right or ts.DenseOperand(size=columns), left.shape[1], columns)
    return Problem(params, order, left[order.rows], right[:, order.columns])


def dense_blocks(matrix: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    """Every block of a matrix, padded with zeros and stacked in row-major order."""
    height, width = shape
    (rows, columns), across = matrix.shape, -(-matrix.shape[1] // width)
    blocks = np.empty((-(-rows // height), across, height, width), matrix.dtype)
    for band, top in zip(blocks, range(0, rows, height), strict=True):
        padded = np.zeros((height, across * width), matrix.dtype)
        padded[: rows - top, :columns] = matrix[top : top + height]
        band[...] = padded.reshape(height, across, width).swapaxes(0, 1)
    return blocks.reshape(-1, height, width)


def tile_bytes(format: str) -> int:
    return ts.Buffer(0, 1, format).page_bytes
