"""The card's fast forms of some functions. Their constants are those of TT-Metalium 0.81's kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

_SIX_PIECES = 0.5, 1, 1.5, 2, 3


def exp(x: Values, scale: float) -> Any:
    """Schraudolph's method: a line in x, read as a float's exponent and top eight mantissa bits."""
    line = np.maximum(x * scale, -88.5) * 256 / np.log(2) + 32500.818
    codes = np.floor(np.minimum(line, 255 * 256) + 0.5)
    bits = (codes + (1023 - 127) * 256).astype(np.int64) << (52 - 8)  # with float64's bias and mantissa
    return np.where(np.isnan(codes), np.nan, bits.view(np.float64))


def rsqrt(x: Values) -> Any:
    """A first guess from the float's bits, and one step of Newton's method."""
    guess = (0x5F0B3892 - (np.abs(x).astype(np.float32).view(np.int32) >> 1)).view(np.float32)
    return np.where((x > 0) & (x < np.inf), guess * (1.89099014875 - guess * x * guess), 1 / np.sqrt(x))


def sqrt(x: Values) -> Any:
    return np.where((x > 0) & (x < np.inf), x * rsqrt(x), np.sqrt(x))


def gelu(x: Values) -> Any:
    slopes = 0.1928, 0.4939, 0.6188, 0.6099, 0.5402, 0.5
    return x / 2 + _lines(x, _SIX_PIECES, slopes, (-0.00010443, -0.1604, -0.2796, -0.2635, -0.1194, 0))


def tanh(x: Values) -> Any:
    slopes = 0.9619, 0.5762, 0.2871, 0.09644, 0.03906, 0
    return np.copysign(_lines(x, _SIX_PIECES, slopes, (0, 0.19287, 0.4819, 0.7681, 0.8828, 1)), x)


def sigmoid(x: Values) -> Any:
    return 0.5 + np.copysign(_lines(x, (1, 2), (0.22656, 0.26562, 0), (0, -0.04687, 0.5)), x)


def _lines(x: Values, ends: tuple[float, ...], slopes: tuple[float, ...], offsets: tuple[float, ...]) -> Any:
    """The unit's look-up instruction: one of a few lines in |x|, whose constants are 16-bit floats."""
    size = np.minimum(np.abs(x), np.finfo(np.float32).max)
    slope, offset = np.array([slopes, offsets], np.float16)[:, np.searchsorted(ends, size, "right")]
    return slope * size + offset
