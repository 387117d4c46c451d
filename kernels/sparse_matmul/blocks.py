"""Matrices as the stacks of blocks that the device holds, and back, a band at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

import tilesim as ts

from .params import TILE
from .problem import Ints, Matrix, Problem

Values = NDArray[Any]
Sides = tuple[int, int]

_MOST_DENSE_ROWS = 2**17  # in a result that is mostly rows of zeros


def stacked(
    matrix: Callable[[], Matrix], rows: Ints, columns: Ints, sides: Sides, is_flipped: bool = False
) -> ts.Banded:
    """The blocks at those places of a matrix's grid of blocks, with zeros beyond its edges.

    `columns` may have several for each block, which then lie side by side as one. Column -1 is blank.
    """
    pieces = columns.reshape(len(rows), math.prod(columns.shape[1:]))
    (height, width), together = sides, pieces.shape[1]

    def band(numbers: slice) -> Values:
        down, across = rows[numbers].repeat(together), pieces[numbers].ravel()
        blocks = np.zeros((len(down), height, width), np.float32)
        fill = _fill_dense if isinstance(matrix(), np.ndarray) else _fill_sparse
        fill(blocks, matrix(), down, across)
        blocks = (
            blocks.reshape(-1, together, height, width).swapaxes(1, 2).reshape(-1, height, together * width)
        )
        return flipped(blocks) if is_flipped else blocks

    return ts.Banded((len(rows), height, together * width), band)


def shards(device: ts.DeviceSpec, homes: Ints | None) -> dict[tuple[int, int], Ints] | None:
    """The pages that each core holds, given each page's home. A tensor without homes lives in DRAM."""
    if homes is None or not len(homes):
        return None
    ends = np.bincount(homes, minlength=device.core_count).cumsum()
    return dict(zip(device.cores, np.split(np.argsort(homes, kind="stable"), ends[:-1]), strict=True))


def flipped(values: Values) -> Values:
    """With each tile transposed where it lies. Kernels that swap their operands then undo a transposition."""
    return values.reshape(-1, TILE, values.shape[-1] // TILE, TILE).swapaxes(1, 3).reshape(values.shape)


def _fill_dense(blocks: Values, matrix: Values, rows: Ints, columns: Ints) -> None:
    height, width = blocks.shape[1:]
    for block, top, left in zip(blocks, (rows * height).tolist(), (columns * width).tolist(), strict=True):
        values = matrix[top : top + height, left : left + width]
        block[: len(values), : values.shape[1]] = values


def _fill_sparse(blocks: Values, matrix: csr_array, rows: Ints, columns: Ints) -> None:
    """A run of blocks along one row at a time. Such a run leaves out none that lies between its ends."""
    height, width = blocks.shape[1:]
    real = np.flatnonzero(columns >= 0)
    starts = np.flatnonzero(
        (np.diff(rows[real], prepend=-1) != 0) | (np.diff(columns[real], prepend=-1) <= 0)
    )
    for first, stop in pairwise([*starts, len(real)]):
        run = real[first:stop]
        top, own = rows[run[0]] * height, columns[run] - columns[run[0]]
        entries = matrix[top : top + height, columns[run[0]] * width : (columns[run[-1]] + 1) * width].tocoo()
        column, within = np.divmod(entries.col, width)
        blocks[run[np.searchsorted(own, column)], entries.row, within] = entries.data


@dataclass(frozen=True, eq=False)
class Stack:
    """A result on the device. Block n lies at (`rows[n]`, `columns[n]`), and any that is absent is zero.

    The blocks of one row of a dense result are all there, one after another.
    """

    tensor: ts.Tensor
    rows: Ints
    columns: Ints
    is_flipped: bool = False

    def as_users(self, problem: Problem) -> Callable[[], Matrix]:
        """The result in the user's own order."""
        order, (length, _, width) = problem.order, problem.shape
        if problem.mode == "sampled":
            return lambda: self._sampled(problem)
        rows, columns = (order.rows, None) if problem.mode == "sparse_x_dense" else (None, order.columns)
        if rows is not None and length > max(
            _MOST_DENSE_ROWS, 4 * len(self._strips[0]) * self.tensor.shape[1]
        ):
            return lambda: self._few_rows(problem).T if problem.is_transposed else self._few_rows(problem)
        is_scattered = problem.is_transposed or (order.method != "none" and rows is not None)
        row_at, column_at = (
            np.arange(side) if each is None or order.method == "none" else np.argsort(each)
            for each, side in ((rows, length), (columns, width))
        )
        if problem.is_transposed:
            return ts.Banded((width, length), lambda band: self._part(row_at, column_at[band], True).T)
        return ts.Banded((length, width), lambda band: self._part(row_at[band], column_at, is_scattered))

    @cached_property
    def _whole(self) -> Values:
        return self._read(slice(None))

    def _read(self, blocks: slice) -> Values:
        return flipped(self.tensor.read(blocks)) if self.is_flipped else self.tensor.read(blocks)

    @cached_property
    def _strips(self) -> tuple[Ints, Ints]:
        """The rows of blocks that are stored, and the first block of each."""
        return np.unique(self.rows, return_index=True)

    def _part(self, rows: Ints, columns: Ints, is_scattered: bool) -> Values:
        """Those rows and columns of a dense result, in the device's order."""
        (strips, firsts), (_, height, width) = self._strips, self.tensor.shape
        across, part = len(self.rows) // max(1, len(strips)), np.zeros((len(rows), len(columns)), np.float32)
        stored = np.flatnonzero(np.isin(rows // height, strips))
        first, (block, within) = (
            firsts[np.searchsorted(strips, rows[stored] // height)],
            np.divmod(columns, width),
        )
        if is_scattered:
            part[stored] = self._whole[first[:, None] + block, rows[stored, None] % height, within]
            return part
        for start in np.unique(first).tolist():
            here, blocks = stored[first == start], self._read(slice(start, start + across))
            part[here] = blocks.swapaxes(0, 1).reshape(height, -1)[rows[here] % height].take(columns, axis=1)
        return part

    def _few_rows(self, problem: Problem) -> csr_array:
        """A vast result with few rows that are not zero, as a sparse matrix."""
        (length, _, width), height = problem.shape, self.tensor.shape[1]
        rows = (self._strips[0][:, None] * height + np.arange(height)).ravel()
        rows = rows[rows < length]
        entries = csr_array(self._part(rows, np.arange(width), False)).tocoo()
        places = problem.order.rows[rows[entries.row]], entries.col
        return csr_array((entries.data, places), shape=(length, width))

    def _sampled(self, problem: Problem) -> csr_array:
        order, (_, height, width) = problem.order, self.tensor.shape
        (i, j), across = order.matrix.tocoo().coords, order.matrix.shape[1]
        places = self.rows * across + self.columns
        by_place = np.argsort(places)
        found = by_place[
            np.searchsorted(places[by_place], (i // height).astype(np.int64) * across + j // width)
        ]
        entries = self.tensor.read()[found, i % height, j % width]
        return csr_array((entries, (order.rows[i], order.columns[j])), shape=order.matrix.shape)
