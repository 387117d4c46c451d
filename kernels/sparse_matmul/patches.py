"""The product on the host, cut into patches so small that float64 copies of them cost nothing."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .problem import Blocking, Ints, Matrix

_SIDE = 256  # a whole number of the rows of a face, which share a block float's exponent


class Patch(NamedTuple):
    """Some `rows` and `columns` of the result, in the device's order, which are `left @ right`."""

    rows: Ints
    columns: Ints
    blocks: Ints  # the number of each element's block
    left: Matrix
    right: Matrix

    @property
    def terms(self) -> Ints:
        """How many terms each element's sum has."""
        if not isinstance(self.left, np.ndarray):
            return np.diff(np.asarray(self.left.indptr))[:, None]
        if not isinstance(self.right, np.ndarray):
            return np.diff(np.asarray(self.right.indptr))
        return np.array(len(self.right))


class Patches:
    """Of `left @ right`. Each has its operands without the part of K that the pattern skips."""

    def __init__(self, blocking: Blocking, left: Matrix, right: Matrix) -> None:
        self._blocking, self._left = blocking, left
        self._right = right if isinstance(right, np.ndarray) else right.tocsc()

    def of_rows(self, rows: Ints) -> Iterator[tuple[tuple[slice, slice], Patch]]:
        """The patches of those rows of a dense result, each with its place among them."""
        (height, width), across = self._blocking.block_shapes[2], self._blocking.product.c.shape[1]
        columns = np.arange(self._right.shape[1])
        step = _SIDE * max(1, _SIDE // len(columns))
        for down in (slice(top, top + step) for top in range(0, len(rows), step)):
            left, left_inner = _used(self._left[rows[down]])
            for along in (slice(start, start + _SIDE) for start in range(0, len(columns), _SIDE)):
                right, right_inner = _used(self._right[:, along].T)
                blocks = rows[down, None] // height * across + columns[along] // width
                operands = _within(left, np.s_[:, right_inner]), _within(right.T, left_inner)
                yield (down, along), Patch(rows[down], columns[along], blocks, *operands)

    def of_blocks(self) -> Iterator[tuple[tuple[int, slice, slice], Patch]]:
        """A patch for each block of a sampled result, with its place in the stack of blocks."""
        present, (height, width) = self._blocking.product.c, self._blocking.block_shapes[2]
        for number, (i, j) in enumerate(zip(present.rows * height, present.columns * width, strict=True)):
            left, right = self._left[i : i + height], self._right[:, j : j + width]
            rows, columns = np.arange(i, i + len(left)), np.arange(j, j + right.shape[1])
            place = number, slice(len(rows)), slice(len(columns))
            yield place, Patch(rows, columns, np.array(number), left, right)


def float64_product(left: Matrix, right: Matrix) -> NDArray[np.float64]:
    return np.asarray(left.astype(np.float64) @ right.astype(np.float64))


def _used(matrix: Matrix) -> tuple[Matrix, Any]:
    """A matrix without the columns in which it stores nothing, and the index of the others."""
    if isinstance(matrix, np.ndarray):
        return matrix, slice(None)
    used, indices = np.unique(matrix.indices, return_inverse=True)
    return type(matrix)((matrix.data, indices, matrix.indptr), shape=(matrix.shape[0], len(used))), used


def _within(matrix: Matrix, used: Any) -> Matrix:
    """The part of a dense operand that the sparse one uses."""
    return matrix[used] if isinstance(matrix, np.ndarray) else matrix
