"""NumPy's product of the stored operands, and how far from it each element of a right result can be."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import tilesim as ts

Matrix = NDArray[np.floating[Any]]

# Half the gap between Dst's values, as a share of the value, at most.
_DST_ROUNDING = {"float32": 2.0**-23, "float16": 2.0**-11}
_BFLOAT16_ROUNDING = 2.0**-8
_DEVIATIONS = 5.5  # with the margin, chance fails fewer than one value in 1e11
_MARGIN = 1.25
_PATCH = 256  # rows and columns that are worked on at once, to bound the memory
_HELD_AS = {"float32": np.float32, "float16": np.float16}  # bfloat16 holds the other formats exactly
_SHARING_AN_EXPONENT = 16
# Products of standard normal bfloat4_b values lie on so coarse a grid that Dst often rounds a tie, always
# away from zero. That adds at most half the grid's spacing each time.
_BFLOAT4_TIE_BIAS = 1 / 16


def expect(a: ts.Tensor, b: ts.Tensor, fidelity: str, steps: Sequence[range]) -> tuple[Matrix, Matrix]:
    """The product and its tolerance. `steps` cuts K's tiles into the runs that are summed in Dst."""
    left, right = (tensor.read().astype(_HELD_AS.get(a.format, ml_dtypes.bfloat16)) for tensor in (a, b))
    shape = len(left), right.shape[1]
    exact, bound = np.empty(shape, np.float32), np.empty(shape, np.float16)
    for column in range(0, shape[1], _PATCH):
        columns = right[:, column : column + _PATCH].astype(np.float32)
        for row in range(0, shape[0], _PATCH):
            rows, patch = (
                left[row : row + _PATCH].astype(np.float32),
                np.s_[row : row + _PATCH, column : column + _PATCH],
            )
            exact[patch] = rows @ columns
            bound[patch] = _tolerance(
                _multiplied_parts(rows, columns, fidelity), exact[patch], a.format, steps
            )
    return exact, bound


def _tolerance(
    terms: list[tuple[Matrix, Matrix]], exact: Matrix, format: str, steps: Sequence[range]
) -> Matrix:
    """The bits that the fidelity drops, plus the rounding of each partial sum, plus the output's own."""
    total, noise = _sum_along_k(terms, format, steps)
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


def _sum_along_k(
    terms: list[tuple[Matrix, Matrix]], format: str, steps: Sequence[range]
) -> tuple[Matrix, Matrix]:
    """The sum, and a bound on the error from rounding every partial sum on the way to it."""
    shape = len(terms[0][0]), terms[0][1].shape[1]
    total, squares, drift, signs = (np.zeros(shape, np.float32) for _ in range(4))
    for step in steps:
        reloaded = step is steps[-1]
        held = total if reloaded else np.zeros(shape, np.float32)
        for tile in step:
            inner = slice(32 * tile, 32 * tile + 32)
            for left, right in terms:
                held += left[:, inner] @ right[inner]
            squares += held * held
            if format == "bfloat4_b":
                signs += np.sign(held) * (np.abs(held) > 16)  # smaller sums are exact
        if not reloaded:
            total += held
            squares += total * total
            # The packer sends bfloat16's ties away from zero and truncates float16, so its errors add up.
            drift += 2 * np.abs(total) if format == "float16" else np.abs(held)
    rounding = _DST_ROUNDING.get(format, _BFLOAT16_ROUNDING)
    within_tiles = 2.0**-17 * np.sqrt(len(terms[0][1]))  # summed in float32, in any order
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
