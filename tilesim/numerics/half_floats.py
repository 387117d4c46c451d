"""The host's conversions to and from the two 16-bit formats."""

from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

# On the card float16's top exponent is an ordinary one, and only the very last code is infinite.
_FLOAT16_INFINITY = 0x7FFF


def encode_bfloat16(values: NDArray[np.float32]) -> NDArray[Any]:
    return values.astype(ml_dtypes.bfloat16)


def decode_bfloat16(codes: NDArray[np.uint16]) -> NDArray[np.float32]:
    bits = codes.astype(np.uint32)
    bits <<= 16
    return bits.view(np.float32)


def encode_float16(values: NDArray[np.float32]) -> NDArray[Any]:
    codes = values.astype(np.float16).view(np.uint16)
    codes[codes & 0x7C00 == 0x7C00] |= _FLOAT16_INFINITY
    return codes


def decode_float16(codes: NDArray[np.uint16]) -> NDArray[np.float32]:
    return _float16_values().take(codes)


@cache
def _float16_values() -> NDArray[np.float32]:
    magnitudes = (np.arange(0x8000, dtype=np.uint32) << 13).view(np.float32) * np.float32(2.0**112)
    magnitudes[_FLOAT16_INFINITY] = np.inf
    return np.concatenate([magnitudes, -magnitudes])
