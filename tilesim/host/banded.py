"""Arrays that are handled a band at a time, so that the host never holds them whole."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilesim.arguments import whole_number
from tilesim.errors import InputError
from tilesim.numerics import TILE

_VALUES_IN_A_BAND = 2**20


class Banded:
    """An array of this `shape` that is made on demand: `band(rows)` gives the slice `rows` of its first axis.

    `Session.tensor` and an `Outcome`'s verification ask for each band once, in order, and a timing-only
    session for none of floating-point values. Calling it gives the whole array.
    """

    shape: tuple[int, ...]

    def __init__(self, shape: Sequence[int], band: Callable[[slice], ArrayLike]) -> None:
        self.shape = checked_shape(shape)
        if not self.shape or not callable(band):
            raise InputError("bad_value", "Banded takes a shape of one axis or more, and then a function.")
        self._band = band

    def __call__(self) -> NDArray[Any]:
        return band_of(self, slice(0, self.shape[0]))


def checked_shape(shape: Sequence[int]) -> tuple[int, ...]:
    if not isinstance(shape, Iterable):
        raise InputError("bad_value", f"A shape lists sizes, as in (64, 32), and {shape!r} does not.")
    return tuple(whole_number(size, "A tensor's size", least=0) for size in shape)


def bands(shape: tuple[int, ...], values: int = _VALUES_IN_A_BAND) -> list[slice]:
    """Slices of the first axis with about that many values each, which cut no tile."""
    height = max(1, values // max(math.prod(shape[1:]), TILE))
    if len(shape) <= 2:
        height = max(1, height // TILE) * TILE
    return [slice(top, min(top + height, shape[0])) for top in range(0, shape[0], height)]


def band_of(array: NDArray[Any] | Banded, rows: slice) -> NDArray[Any]:
    if not isinstance(array, Banded):
        return array[rows]
    band, shape = np.asarray(array._band(rows)), (rows.stop - rows.start, *array.shape[1:])
    if band.shape != shape:
        raise InputError(
            "shape_mismatch",
            f"Band {rows.start}:{rows.stop} of a {array.shape} array has shape {band.shape}, not {shape}.",
        )
    return band
