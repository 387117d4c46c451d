"""What the device does to numbers: the operands that it multiplies, and how far packing moves a sum."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tilesim as ts

from .params import TILE
from .problem import Ints, Matrix, with_values

FACE = 16  # neighbours in a row that share a block float's exponent
SMALLEST = 2.0**-126  # anything below may be flushed to zero
# The mantissa bits of the left and of the right operand that the matrix unit multiplies.
MULTIPLIED_BITS = {"LoFi": (6, 4), "HiFi2": (6, 9), "HiFi3": (10, 9), "HiFi4": (10, 9)}

_VALUES_AT_ONCE = 2**18


class Packing(NamedTuple):
    """The packer moves a value x by at most `relative` * `scale(x)` + `absolute`, up to `largest`."""

    relative: float
    absolute: float
    largest: float
    shares_exponents: bool = False

    def scale(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each value's size or, in a block float, that of the largest among its neighbours."""
        if not self.shares_exponents:
            return np.asarray(abs(values))
        width = values.shape[-1]
        largest = np.maximum.reduceat(abs(values), np.arange(0, width, FACE), axis=-1)
        return np.asarray(largest.repeat(FACE, axis=-1)[..., :width])


PACKINGS = {
    "float32": Packing(0, 0, 3.4e38),
    "bfloat16": Packing(2.0**-8, SMALLEST, 3.38e38),
    "float16": Packing(2.0**-10, 2.0**-24, 65504),
    "bfloat8_b": Packing(2.0**-6, 16 * SMALLEST, 3.3e38, True),
    "bfloat4_b": Packing(2.0**-2 + 2.0**-6, 16 * SMALLEST, 2.9e38, True),
}


def round_as_multiplied(matrix: Matrix, format: str, bits: int, device: ts.DeviceSpec) -> None:
    """Round a float32 matrix in place as that format stores it, and cut it to the bits multiplied."""
    with ts.Session(device, checks=False) as scratch:

        def rounded(values: NDArray[Any]) -> NDArray[Any]:
            tensor = scratch.tensor(values, format)
            stored = tensor.read()
            tensor.free()
            return np.asarray(truncated(stored, bits))

        if isinstance(matrix, np.ndarray):
            step = TILE * max(1, _VALUES_AT_ONCE // (TILE * matrix.shape[1]))
            for band in np.split(matrix, range(step, len(matrix), step)):
                band[...] = rounded(band)
            return
        tops = np.searchsorted(matrix.indptr, range(0, matrix.nnz, _VALUES_AT_ONCE)).tolist()
        for top, bottom in pairwise([*tops, matrix.shape[0]]):
            data, places = (
                matrix.data[matrix.indptr[top] : matrix.indptr[bottom]],
                _places(matrix[top:bottom], format),
            )
            entries = np.zeros((places.max(initial=0) // TILE + 1, TILE), np.float32)
            entries.ravel()[places] = data
            data[...] = rounded(entries).ravel()[places]


def _places(matrix: Matrix, format: str) -> Ints:
    """Where to put a sparse matrix's entries in a small tensor that rounds them as the whole would."""
    if not PACKINGS[format].shares_exponents:
        return np.arange(matrix.nnz)
    rows, columns = matrix.tocoo().coords  # each entry must keep its neighbours
    _, faces = np.unique(rows.astype(np.int64) * matrix.shape[1] + columns // FACE, return_inverse=True)
    return np.asarray(faces * FACE + columns % FACE)


def truncated(matrix: Matrix, bits: int) -> Matrix:
    """Float32 values without all but their first mantissa bits."""
    if not isinstance(matrix, np.ndarray):
        return with_values(matrix, truncated(matrix.data, bits))
    return (matrix.view(np.uint32) & np.uint32(2**32 - 2 ** (23 - bits))).view(np.float32)


def nearest_bfloat16(values: NDArray[np.float64]) -> NDArray[np.float64]:
    mantissas, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.round(mantissas * 256) / 256, exponents))
