"""NumPy's product of the stored operands, and how far from it each element of a right result can be."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import tilesim as ts

Matrix = NDArray[Any]

TILE = 32

# Half the gap between Dst's values, as a share of the value, at most.
_DST_ROUNDING = {"float32": 2.0**-23, "float16": 2.0**-11}
_BFLOAT16_ROUNDING = 2.0**-8
_DEVIATIONS = 5.5  # with the margin, chance fails fewer than one value in 1e11
_MARGIN = 1.25
_PATCH = 256  # the product is worked out this many rows, columns and terms at a time, to bound the memory
_HELD_AS = {"float32": np.float32, "float16": np.float16}  # bfloat16 holds the other formats exactly
_SHARING_AN_EXPONENT = 16
# Products of standard normal bfloat4_b values lie on so coarse a grid that Dst often rounds a tie, always
# away from zero. That adds at most half the grid's spacing each time.
_BFLOAT4_TIE_BIAS = 1 / 16


class Expectation:
    """Bands of the `reference` and its `tolerance`. `steps` cuts K's tiles into the runs summed in Dst."""

    def __init__(self, a: ts.Tensor, b: ts.Tensor, fidelity: str, steps: Sequence[range]) -> None:
        self._a, self._b, self._fidelity, self._steps = a, b, fidelity, steps
        self._latest: tuple[slice, Matrix] | None = None

    def reference(self, rows: slice) -> Matrix:
        return np.asarray(self._both(rows)[0])

    def tolerance(self, rows: slice) -> Matrix:
        return np.asarray(self._both(rows)[1])

    @cached_property
    def _right(self) -> Matrix:
        return _read_narrow(self._b, 0, self._b.shape[0])

    def _both(self, rows: slice) -> Matrix:
        if self._latest and self._latest[0] == rows:
            return self._latest[1]
        both = np.empty((2, rows.stop - rows.start, self._b.shape[1]), np.float32)
        for top in range(rows.start, rows.stop, _PATCH):
            left = _read_narrow(self._a, top, min(top + _PATCH, rows.stop))
            width = _PATCH // len(left) * _PATCH
            for column in range(0, both.shape[2], width):
                right = self._right[:, column : column + width]
                exact, bound = both[:, top - rows.start :, column:][:, :_PATCH, :width]
                exact[...] = sum(a @ b for a, b in _widened(left, right))
                total, noise = _sum_along_k(left, right, self._a.format, self._fidelity, self._steps)
                bound[...] = _tolerance(exact, total, noise, self._a.format)
        self._latest = rows, both
        return both


def _read_narrow(tensor: ts.Tensor, top: int, bottom: int) -> Matrix:
    """Those rows, in the narrowest type that holds them exactly."""
    rows = np.empty((bottom - top, tensor.shape[1]), _HELD_AS.get(tensor.format, ml_dtypes.bfloat16))
    step = TILE * max(1, _PATCH**2 // (TILE * tensor.shape[1]))
    for start in range(top, bottom, step):
        rows[start - top : start - top + step] = tensor.read(slice(start, min(start + step, bottom)))
    return rows


def _widened(left: Matrix, right: Matrix) -> Iterator[tuple[Matrix, Matrix]]:
    """The operands in float32, a stretch of K at a time."""
    for start in range(0, len(right), _PATCH):
        inner = slice(start, start + _PATCH)
        yield left[:, inner].astype(np.float32), right[inner].astype(np.float32)


def _tolerance(exact: Matrix, total: Matrix, noise: Matrix, format: str) -> Matrix:
    """The bits that the fidelity drops, plus the rounding of each partial sum, plus the output's own."""
    low, high = _stored_between(np.abs(total) - noise, np.abs(total) + noise, format)
    target = np.where(total < 0, -exact, exact)
    bound: Matrix = _MARGIN * np.maximum(high - target, target - low)
    return bound


def _multiplied_parts(a: Matrix, b: Matrix, fidelity: str) -> list[tuple[Matrix, Matrix]]:
    """Pairs of matrices whose products add up to what the matrix unit computes."""
    if fidelity == "HiFi3":
        return [(_cut(a, 6), _cut(b, 9)), (_cut(a, 10) - _cut(a, 6), _cut(b, 4))]
    left_bits, right_bits = {"LoFi": (6, 4), "HiFi2": (6, 9), "HiFi4": (10, 9)}[fidelity]
    return [(_cut(a, left_bits), _cut(b, right_bits))]


def _cut(values: Matrix, mantissa_bits: int) -> Matrix:
    return (values.view(np.int32) & -(1 << 23 - mantissa_bits)).view(np.float32)


def _tile_products(left: Matrix, right: Matrix, fidelity: str) -> Iterator[Matrix]:
    """What the matrix unit adds to the sum for each tile of K."""
    for a, b in _widened(left, right):
        parts = _multiplied_parts(a, b, fidelity)
        for start in range(0, len(b), TILE):
            inner = slice(start, start + TILE)
            first, *others = (a_part[:, inner] @ b_part[inner] for a_part, b_part in parts)
            yield sum(others, first)


def _sum_along_k(
    left: Matrix, right: Matrix, format: str, fidelity: str, steps: Sequence[range]
) -> tuple[Matrix, Matrix]:
    """The sum, and a bound on the error from rounding every partial sum on the way to it."""
    shape, products = (len(left), right.shape[1]), _tile_products(left, right, fidelity)
    total, squares, drift, signs = (np.zeros(shape, np.float32) for _ in range(4))
    for step in steps:
        reloaded = step is steps[-1]
        held = total if reloaded else np.zeros(shape, np.float32)
        for product in islice(products, len(step)):
            held += product
            squares += held * held
            if format == "bfloat4_b":
                signs += np.sign(held) * (np.abs(held) > 16)  # smaller sums are exact
        if not reloaded:
            total += held
            squares += total * total
            # The packer sends bfloat16's ties away from zero and truncates float16, so its errors add up.
            drift += 2 * np.abs(total) if format == "float16" else np.abs(held)
    rounding = _DST_ROUNDING.get(format, _BFLOAT16_ROUNDING)
    within_tiles = 2.0**-17 * len(right) ** 0.5  # summed in float32, in any order
    ties = _BFLOAT4_TIE_BIAS * np.abs(signs)
    return total, rounding * (_DEVIATIONS * np.sqrt(squares / 3) + drift) + ties + within_tiles


def _stored_between(low: Matrix, high: Matrix, format: str) -> tuple[Matrix, Matrix]:
    """Widen bounds on a value, taken as positive, by what packing it into a block float can do."""
    if not format.endswith("_b"):
        return low, high
    starts = np.arange(0, high.shape[1], _SHARING_AN_EXPONENT)
    largest = np.maximum.reduceat(high, starts, axis=1).repeat(_SHARING_AN_EXPONENT, axis=1)
    gap = 2.0 ** (np.floor(np.log2(largest[:, : high.shape[1]] * (1 + 2.0**-6))) - 6)
    low, high = low - gap, high + gap
    if format == "bfloat4_b":  # then truncated to three bits
        low = np.where(low > 0, low // (16 * gap) * (16 * gap), low)
    return low, high
