"""The quick check of a product's tiles against NumPy's, which passes those that plainly lack no tile product.

Sizes are worked out as if the terms' signs were random, which costs a small part of the product.
"""

from typing import Any

import numpy as np

from tilesim.bounds.intervals import Array
from tilesim.bounds.replay import FEWEST_VALUES
from tilesim.numerics import TILE

_DEVIATIONS = 5


class Screen:
    """Of `left @ right`, in whole tiles. `sizes` is about how large each element's terms are together."""

    def __init__(self, left: Array, right: Array) -> None:
        self._left, self._right = left, right
        down, depth, across = len(left) // TILE, len(right) // TILE, right.shape[1] // TILE
        squares, tiled = np.square(left), right.reshape(len(right), across, TILE)
        right_rows, columns = (np.einsum(f"kjc,kjc->{kept}", tiled, tiled) for kept in ("kj", "jc"))
        shares = np.nan_to_num(columns / columns.sum(axis=1, keepdims=True))
        sizes = np.sqrt(squares @ right_rows)[:, :, None] * np.sqrt(shares)
        self.sizes: Array = sizes.reshape(len(left), -1)

        left_columns = squares.reshape(down, TILE, depth, TILE).sum(axis=1).swapaxes(0, 1)
        # The squared norm of each tile product, by its tile of K and its tile of the result.
        self._products = left_columns @ right_rows.reshape(depth, TILE, across)
        self._faintest = self._products.min(axis=0, where=self._products > 0, initial=np.inf)

    @property
    def has_products(self) -> Array:
        return np.asarray(self._faintest < np.inf)

    def passes(self, error: Array, allowed: Array) -> Array:
        """The tiles whose errors are all allowed, and too small or too unlike each product to hide one."""
        marks = allowed > 0, np.abs(error) > allowed
        counts, unusual = (_by_tile(each.view(np.uint8), np.uint16) for each in marks)
        is_usual, squares = (
            (unusual == 0) & (counts >= FEWEST_VALUES),
            _by_tile(np.square(error), error.dtype),
        )
        passes = is_usual & (4 * squares < self._faintest)
        could_pass = is_usual & ~passes & ((2 * _DEVIATIONS) ** 2 * squares / counts < self._faintest)
        for row in np.flatnonzero(could_pass.any(axis=1)).tolist():
            passes[row] |= could_pass[row] & self._is_uncorrelated(error, row)
        return np.asarray(passes)

    def _is_uncorrelated(self, error: Array, row: int) -> Array:
        """Whether each tile is nearer to the whole sum than to one that lacks or repeats any product."""
        rows, products = np.s_[row * TILE : (row + 1) * TILE], self._products[:, row]
        shape = len(products), TILE, -1, TILE
        spread = (self._left[rows].T @ error[rows]).reshape(shape)
        matches = np.einsum("kajc,kajc->kj", spread, self._right.reshape(shape))
        return np.asarray((2 * np.abs(matches) <= products).all(axis=0))


def _by_tile(values: Array, dtype: Any) -> Array:
    """The sum of each tile."""
    rows = values.reshape(-1, TILE, values.shape[1]).sum(axis=1, dtype=dtype)
    return np.asarray(rows.reshape(len(rows), -1, TILE).sum(axis=2, dtype=dtype))
