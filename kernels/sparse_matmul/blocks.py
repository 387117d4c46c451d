"""Matrices as the stacks of blocks that the device holds, and back, a band at a time."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

import tilesim as ts

from .problem import Blocking, Ints, Matrix, Problem

Blocks = NDArray[Any]
ReadBlocks = Callable[[slice], Blocks]  # gives a stretch of a stack


def operand_blocks(blocking: Blocking, left: Matrix, right: Matrix) -> list[ts.Banded]:
    """The present blocks of each operand, stacked in row-major order."""
    a, b, shapes = blocking.product.a, blocking.product.b, blocking.block_shapes
    return [_stacked(left, a.rows, a.columns, shapes[0]), _stacked(right, b.rows, b.columns, shapes[1])]


def result_matrix(blocking: Blocking, result: ts.Tensor) -> Callable[[], Matrix]:
    """The tensor of C's blocks as the user's matrix."""
    problem = blocking.problem
    if problem.params.mode == "sampled":
        return lambda: sampled_entries(blocking, result.read())
    is_scattered = problem.params.mode == "sparse_x_dense" and problem.order.method != "none"
    whole = cache(result.read)

    def read(numbers: slice) -> Blocks:
        # Reordering scatters each band of the user's rows all over the tensor.
        return whole()[numbers] if is_scattered else result.read(numbers)

    return in_users_order(problem, lambda rows: result_rows(blocking, read, rows))


def result_rows(blocking: Blocking, read: ReadBlocks, rows: Ints) -> NDArray[Any]:
    """Rows of a dense result, in the device's order."""
    (height, width), across = blocking.block_shapes[2], blocking.product.c.shape[1]
    lines, within = np.divmod(rows, height)
    first, last = int(lines.min()), int(lines.max())
    blocks = read(slice(first * across, (last + 1) * across)).reshape(-1, across, height, width)
    return blocks[lines - first, :, within].reshape(len(rows), -1)[:, : blocking.problem.shape[2]]


def in_users_order(problem: Problem, device_rows: Callable[[Ints], NDArray[Any]]) -> ts.Banded:
    """A dense result, from a function that gives any of its rows as the device orders them."""
    (rows, _, columns), order = problem.shape, problem.order
    if problem.params.mode == "sparse_x_dense":
        row_at = np.argsort(order.rows)
        return ts.Banded((rows, columns), lambda band: device_rows(row_at[band]))
    column_at = np.argsort(order.columns)
    return ts.Banded(
        (rows, columns), lambda band: device_rows(np.arange(band.start, band.stop)).take(column_at, axis=1)
    )


def sampled_entries(blocking: Blocking, blocks: Blocks) -> csr_array:
    """The wanted entries of a sampled result, in the user's order."""
    order, present, (height, width) = blocking.problem.order, blocking.product.c, blocking.block_shapes[2]
    (i, j), across = order.matrix.tocoo().coords, present.shape[1]
    keys = (i // height).astype(np.int64) * across + j // width
    found = np.searchsorted(present.rows * across + present.columns, keys)
    entries = blocks[found, i % height, j % width]
    return csr_array((entries, (order.rows[i], order.columns[j])), shape=order.matrix.shape)


def _stacked(matrix: Matrix, lines: Ints, columns: Ints, shape: tuple[int, int]) -> ts.Banded:
    """The blocks at those places of the matrix's grid of blocks, padded with zeros."""
    fill = _fill_dense if isinstance(matrix, np.ndarray) else _fill_sparse

    def band(numbers: slice) -> Blocks:
        blocks = np.zeros((numbers.stop - numbers.start, *shape), np.float32)
        edges = [*np.unique(lines[numbers], return_index=True)[1], len(blocks)]
        for first, stop in pairwise(edges):
            top, own = lines[numbers][first] * shape[0], columns[numbers][first:stop]
            strip = matrix[top : top + shape[0], own[0] * shape[1] : (own[-1] + 1) * shape[1]]
            fill(blocks[first:stop], strip, own - own[0])
        return blocks

    return ts.Banded((len(lines), *shape), band)


def _fill_dense(blocks: Blocks, strip: NDArray[Any], columns: Ints) -> None:
    width = blocks.shape[2]
    for block, left in zip(blocks, (columns * width).tolist(), strict=True):
        values = strip[:, left : left + width]
        block[: len(values), : values.shape[1]] = values


def _fill_sparse(blocks: Blocks, strip: csr_array, columns: Ints) -> None:
    entries = strip.tocoo()
    column, within = np.divmod(entries.col, blocks.shape[2])
    blocks[np.searchsorted(columns, column), entries.row, within] = entries.data
