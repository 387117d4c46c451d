"""What the device does to numbers: the operands that it multiplies, and how far packing moves a sum."""

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import tilesim as ts

from .params import TILE
from .problem import Matrix, with_values

FACE = 16  # neighbours in a row that share a block float's exponent
SMALLEST = 2.0**-126  # anything below may be flushed to zero
# The mantissa bits of the left and of the right operand that the matrix unit multiplies.
MULTIPLIED_BITS = {"LoFi": (6, 4), "HiFi2": (6, 9), "HiFi3": (10, 9), "HiFi4": (10, 9)}

_VALUES_AT_ONCE = 2**18
_HELD_AS = {"float32": np.float32, "float16": np.float16}  # bfloat16 holds the other formats exactly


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


def as_multiplied(matrix: Matrix, format: str, bits: int, device: ts.DeviceSpec) -> Matrix:
    """A float32 matrix as a tensor of that format stores it, cut to the mantissa bits that are multiplied.

    A dense one is given in the narrowest type that holds it.
    """
    with ts.Session(device, checks=False) as scratch:

        def stored(values: NDArray[np.float32], dtype: Any) -> NDArray[Any]:
            found, step = (
                np.empty(values.shape, dtype),
                TILE * max(1, _VALUES_AT_ONCE // (TILE * values.shape[1])),
            )
            for start in range(0, len(values), step):
                tensor = scratch.tensor(values[start : start + step], format)
                found[start : start + step] = truncated(tensor.read(), bits)
                tensor.free()
            return found

        if isinstance(matrix, np.ndarray):
            return stored(matrix, _HELD_AS.get(format, ml_dtypes.bfloat16))
        places: Any = slice(matrix.nnz)
        count = matrix.nnz
        if PACKINGS[format].shares_exponents:  # so each entry must keep its neighbours
            rows, columns = matrix.tocoo().coords
            _, faces = np.unique(
                rows.astype(np.int64) * matrix.shape[1] + columns // FACE, return_inverse=True
            )
            places = faces * FACE + columns % FACE
            count = places.max(initial=0)
        entries = np.zeros((count // TILE + 1, TILE), np.float32)
        entries.reshape(-1)[places] = matrix.data
        return with_values(matrix, stored(entries, np.float32).ravel()[places])


def truncated(matrix: Matrix, bits: int) -> Matrix:
    """Float32 values without all but their first mantissa bits."""
    if not isinstance(matrix, np.ndarray):
        return with_values(matrix, truncated(matrix.data, bits))
    return (matrix.view(np.uint32) & np.uint32(2**32 - 2 ** (23 - bits))).view(np.float32)


def nearest_bfloat16(values: NDArray[np.float64]) -> NDArray[np.float64]:
    mantissas, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.round(mantissas * 256) / 256, exponents))
