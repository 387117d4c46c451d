"""Conversions and roundings of a row of words, which all the units share."""

import numpy as np

from tilesim.numerics.compiled.jit import inlined
from tilesim.numerics.compiled.lanes import (
    Lanes,
    as_bits,
    as_floats,
    convert,
    copysign,
    magnitude,
    mantissa_bits,
    minimum,
    shuffler,
    where,
)
from tilesim.numerics.layout import FACE, TILE
from tilesim.numerics.words import INFINITY, MAGNITUDE, SIGN, SMALLEST

FLOAT16_REBIAS = 127 - 15 << 23
FLOAT16_SMALLEST = FLOAT16_REBIAS + SMALLEST
FLOAT16_LARGEST = FLOAT16_REBIAS + (0x7FFF << 13)

Width = type[np.int32] | type[np.int64]
"""Chooses between float32 and float64, for code that serves both, by naming the type of their bits."""

# 32 values of a page are two rows of a face. These trade them for two rows of the tile, and back.
first_halves = shuffler([*range(FACE), *range(TILE, TILE + FACE)])
second_halves = shuffler([*range(FACE, TILE), *range(TILE + FACE, 2 * TILE)])


@inlined
def limited(words: Lanes, smallest: int, largest: int) -> Lanes:
    """Smaller magnitudes become plus zero, and larger ones saturate."""
    size = words & MAGNITUDE
    return where(size < smallest, 0, words & SIGN | minimum(size, largest))


@inlined
def flushed(words: Lanes) -> Lanes:
    """Denormals become zero, and keep their sign."""
    return where(words & INFINITY == 0, words & SIGN, words)


@inlined
def to_floats(words: Lanes, width: Width) -> Lanes:
    """The words must have no denormals. Only 64 bits have room for the top exponent."""
    size = convert(words & MAGNITUDE, width)
    size = where(size == 0, 0, (size << mantissa_bits(size) - 23) + _rebias(size))
    return copysign(as_floats(size), as_floats(convert(words, width)))


@inlined
def to_words(values: Lanes) -> Lanes:
    """Cut to 24 bits. Values that are too large become infinity, and those too small a signed zero."""
    size = as_bits(magnitude(values)) - _rebias(values) >> mantissa_bits(values) - 23
    words = convert(where(size < SMALLEST, 0, minimum(size, INFINITY)), np.int32)
    return where(as_bits(values) < 0, words | SIGN, words)


@inlined
def _rebias(like: Lanes) -> int:
    return 0 if mantissa_bits(like) == 23 else 1023 - 127 << 52


@inlined
def nearest_even(bits: Lanes, dropped: int) -> Lanes:
    """The bits of floats, rounded to nearest with ties to even, so that the last `dropped` are zero."""
    return bits + ((1 << dropped - 1) - 1) + (bits >> dropped & 1) & -(1 << dropped)


@inlined
def nearest_away(bits: Lanes, dropped: int) -> Lanes:
    """The same, with ties away from zero."""
    return bits + (1 << dropped - 1) & -(1 << dropped)
