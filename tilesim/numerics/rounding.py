"""Rounding by bit pattern: what the host, the unpacker, Dst and the packer do to a float32.

These run for every tile that moves, so a conversion with special cases is one look-up in a table.
"""

from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# NumPy takes dtype objects and 0-d arrays faster than it takes types and Python integers.
FLOAT32, UINT32, UINT16, UINT8 = (np.dtype(name) for name in ("float32", "uint32", "uint16", "uint8"))
_KEEP_MANTISSA = [np.array(0xFFFFFFFF << (23 - bits) & 0xFFFFFFFF, UINT32) for bits in range(24)]
_HALF_BFLOAT16_STEP, _FIFTEEN, _SIXTEEN = (np.array(value, UINT32) for value in (0x8000, 15, 16))

_INFINITY = 0x7F800000
_SMALLEST_NORMAL = 0x00800000

# On the card float16's top exponent is an ordinary one, and only the very last code is infinite.
_FLOAT16_INFINITY = 0x7FFF
_FLOAT16_INFINITY_AS_FLOAT32 = _FLOAT16_INFINITY + (112 << 10) << 13
_FLOAT16_REBIAS = np.float32(2.0**-112)


def truncate(values: NDArray[Any], mantissa_bits: int) -> Floats:
    """The values as new float32s, with only the top `mantissa_bits` of each mantissa."""
    kept: NDArray[np.uint32] = np.asarray(values, FLOAT32).view(UINT32) & _KEEP_MANTISSA[mantissa_bits]
    return kept.view(FLOAT32)


def cut_to_tf32(values: NDArray[Any]) -> Floats:
    """What is left of float32 values in the matrix unit's 19-bit source registers."""
    return truncate(values, 10)


def round_to_bfloat16(values: Floats) -> None:
    """Round float32 values in place as a 16-bit Dst does: to nearest, ties away from zero."""
    bits = values.view(UINT32)
    bits += _HALF_BFLOAT16_STEP
    bits &= _KEEP_MANTISSA[7]


def packer_rounding(mantissa_bits: int) -> NDArray[np.uint16]:
    """The packer's result as a bfloat16 code, for every float32 cut off after its rounding bit."""
    half_step = 1 << (22 - mantissa_bits)
    bits = np.arange(2**32 // half_step, dtype=UINT32) * half_step
    magnitude = np.minimum(bits & 0x7FFFFFFF, _INFINITY)
    magnitude[magnitude < _SMALLEST_NORMAL] = 0
    rounded = (magnitude + half_step) & _KEEP_MANTISSA[mantissa_bits]
    codes: NDArray[np.uint16] = ((bits & 0x80000000 | rounded) >> 16).astype(UINT16)
    return codes


@cache
def _packed_bfloat16() -> NDArray[np.uint16]:
    return packer_rounding(7)


def encode_bfloat16(values: Floats) -> NDArray[Any]:
    return values.astype(ml_dtypes.bfloat16)


def pack_bfloat16(values: Floats) -> NDArray[Any]:
    through_rounding_bit: NDArray[np.uint32] = values.view(UINT32) >> _FIFTEEN
    return _packed_bfloat16().take(through_rounding_bit)


def decode_bfloat16(codes: NDArray[np.uint16]) -> Floats:
    bits = codes.astype(UINT32)
    bits <<= _SIXTEEN
    return bits.view(FLOAT32)


def encode_float16(values: Floats) -> NDArray[Any]:
    rounded = values.astype(np.float16)
    codes = rounded.view(UINT16)
    codes[~np.isfinite(rounded)] |= _FLOAT16_INFINITY
    return codes


def pack_float16(values: Floats) -> NDArray[Any]:
    bits = values.view(UINT32)
    magnitude = np.minimum(bits & 0x7FFFE000, _FLOAT16_INFINITY_AS_FLOAT32).view(FLOAT32)
    rebiased = (magnitude * _FLOAT16_REBIAS).view(UINT32)
    codes: NDArray[np.uint16] = (rebiased >> 13 | bits >> 16 & 0x8000).astype(UINT16)
    return codes


@cache
def _float16_values() -> Floats:
    magnitudes = (np.arange(0x8000, dtype=UINT32) << 13).view(FLOAT32) / _FLOAT16_REBIAS
    magnitudes[_FLOAT16_INFINITY] = np.inf
    return np.concatenate([magnitudes, -magnitudes])


def decode_float16(codes: NDArray[np.uint16]) -> Floats:
    return _float16_values().take(codes)
