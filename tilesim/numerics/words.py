"""Tiles as the card's registers hold them, and the ways in which a move between registers loses bits."""

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.int32]
"""The bits of float32 values, or else integers. To the card the top exponent is an ordinary one."""

SIGN, MAGNITUDE = -(1 << 31), (1 << 31) - 1
SMALLEST = 1 << 23
INFINITY = 255 << 23
NAN = INFINITY | 1 << 22


def cut(words: Words, bits: int) -> Words:
    """Only so many significant bits, counting the leading one."""
    return words & -(1 << 24 - bits)


def without_nan(words: Words) -> Words:
    """Whatever lies beyond infinity becomes infinity."""
    sizes: Words = np.minimum(words & MAGNITUDE, INFINITY)
    return words & SIGN | sizes
