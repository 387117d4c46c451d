"""How the vector unit reads Dst, and how its results are rounded on their way back."""

import numpy as np
from numpy.typing import NDArray

from tilesim.numerics.arithmetic import Arithmetic, Rounding
from tilesim.numerics.compiled.floats import (
    FLOAT16_LARGEST,
    FLOAT16_SMALLEST,
    limited,
    nearest_away,
    nearest_even,
    to_words,
)
from tilesim.numerics.compiled.jit import entry_point
from tilesim.numerics.compiled.lanes import as_bits, as_floats, convert, rows_at, where
from tilesim.numerics.layout import TILE
from tilesim.numerics.words import INFINITY, MAGNITUDE, NAN, SMALLEST, Words


@entry_point
def load_values(values: NDArray[np.float64], tile: Words) -> None:
    """Unlike the matrix unit, this one has infinity and NaN. It too reads a denormal as zero."""
    for row in range(TILE):
        words = rows_at(tile, np.int32)[row]
        rows_at(values, np.float64)[row] = convert(as_floats(limited(words, SMALLEST, MAGNITUDE)), np.float64)


@entry_point
def store_values(tile: Words, values: NDArray[np.float64], rounding: int, arithmetic: Arithmetic) -> None:
    """Round to float32, then to bfloat16 if the function does that for a 16-bit Dst, and cut off the rest."""
    for row in range(TILE):
        exact = rows_at(values, np.float64)[row]
        words = to_words(as_floats(nearest_even(as_bits(exact), 52 - 23)))
        if not arithmetic.wide and rounding == Rounding.EVEN:
            words = nearest_even(words, 16)
        elif not arithmetic.wide and rounding == Rounding.AWAY:
            words = nearest_away(words, 16)
        words = where(exact == exact, limited(words, SMALLEST, INFINITY), NAN)
        if not arithmetic.wide:
            words = (
                limited(words & -(1 << 13), FLOAT16_SMALLEST, FLOAT16_LARGEST)
                if arithmetic.float16
                else words & -(1 << 16)
            )
        rows_at(tile, np.int32)[row] = words
