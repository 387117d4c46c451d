"""How the matrix unit reduces a tile. Sums are products with the scaler, so they round as products do."""

from typing import Any, NamedTuple

import numpy as np

from tilesim.numerics import compiled
from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.formats import Format
from tilesim.numerics.layout import FACE, TILE, Dim
from tilesim.numerics.words import INFINITY, MAGNITUDE, SIGN, SMALLEST, Words, cut, without_nan

RESULT: dict[Dim, Any] = {"row": np.s_[:, 0], "col": np.s_[0, :], "scalar": np.s_[0, :1]}

_ONE = 127 << 23
_LOWEST = -1  # a set sign and the largest magnitude
_TOP, _BOTTOM = _LEFT, _RIGHT = _HALVES = slice(0, FACE), slice(FACE, TILE)


class Reduction(NamedTuple):
    """`held` is always what Dst has so far in the result's place, as a vector."""

    tile: Words
    scaler: Words
    format: Format
    scaler_format: Format
    arithmetic: Arithmetic

    def summed(self, dim: Dim, held: Words) -> Words:
        tile, scaler = self.tile, self.scaler
        if dim == "row":
            return self._dot(held, scaler[0, :, None], tile.T)
        if dim == "col":
            for rows in _HALVES:
                held = self._dot(held, tile[rows], self._weights(rows))
            return held
        sums = np.zeros(FACE, np.int32)
        for rows in _HALVES:
            for columns in _HALVES:
                sums = self._dot(sums, tile[rows, columns], scaler[rows.start, columns, None])
        return self._dot(held, cut(sums, self._moved_bits)[:, None], scaler[FACE, _RIGHT, None])

    def largest(self, dim: Dim, held: Words | None) -> Words:
        """Only the exponent of the scaler's first value counts."""
        tile = self._scaled(self.tile.T if dim == "row" else self.tile)
        if dim == "scalar":
            tile = self._scaled(cut(_maxima(tile, None), self._moved_bits))[:, None].repeat(TILE, 1)
        best = _maxima(tile, None if held is None else cut(held, 11))
        if dim == "row":
            return without_nan(
                cut(best, min(map(self.arithmetic.source_bits, (self.format, self.scaler_format))))
            )
        return best[:1] if dim == "scalar" else best

    @property
    def _moved_bits(self) -> int:
        """What is left of a partial result that goes from Dst back to a source register."""
        bits = self.arithmetic.source_bits(self.format)
        return (
            bits if self.arithmetic.wormhole else min(bits, self.arithmetic.source_bits(self.scaler_format))
        )

    def _weights(self, rows: slice) -> Words:
        """Each row of a face is weighted by one value of the first row of the scaler's same face."""
        return self.scaler[rows.start, :].reshape(2, FACE).T.repeat(FACE, 1)

    def _dot(self, held: Words, a: Words, b: Words) -> Words:
        """`held` plus the sum of a * b down each column."""
        lanes = len(held)
        work = np.zeros((1 + 2 * len(a), TILE), np.int32)
        total, a_rows, b_rows = work[:1], work[1 : 1 + len(a)], work[1 + len(a) :]
        total[:, :lanes], a_rows[:, :lanes], b_rows[:, :lanes] = held, a, b
        compiled.multiply_tiles(total, a_rows, b_rows, self.arithmetic)
        return total[0, :lanes]

    def _scaled(self, words: Words) -> Words:
        shift = (self.scaler.item(0) & INFINITY) - _ONE
        if not shift:
            return words
        sizes = (words & MAGNITUDE).astype(np.int64) + shift
        zero = (words == 0) | (sizes < SMALLEST) | (shift == -_ONE)
        return np.where(zero, 0, words & SIGN | np.minimum(sizes, INFINITY)).astype(np.int32)


def _maxima(tile: Words, held: Words | None) -> Words:
    """Of each column, and of what is held for it."""
    best = np.empty(TILE, np.int32)
    best[:] = _LOWEST if held is None else held
    compiled.raise_to_maxima(best, np.ascontiguousarray(tile))
    return best
