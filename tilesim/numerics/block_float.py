"""The host's block floats: the 16 values of a face row share an exponent, and each has a sign and a size.

A tile is its 64 exponents, then its 1,024 codes of `bits` bits. Values here are in face order.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.numerics.layout import FACE, TILE

_ROWS = TILE * TILE // FACE


def encode(values: NDArray[np.float32], bits: int) -> NDArray[np.uint8]:
    """Align, dropping bits, then round to nearest even and clamp."""
    words = values.view(np.uint32).reshape(-1, _ROWS, FACE)
    exponents = words >> 23 & 0xFF
    shared = exponents.max(axis=2, keepdims=True)
    aligned = (words & 0x7FFFFF | 0x800000) >> (shared - exponents)
    aligned[exponents == 0] = 0
    dropped = 25 - bits
    rounded = (aligned + ((1 << dropped - 1) - 1) + (aligned >> dropped & 1)) >> dropped
    magnitudes = np.minimum(rounded, (1 << bits - 1) - 1)
    signs = (words >> 31) * (magnitudes != 0)
    return _assemble(shared.astype(np.uint8), (signs << bits - 1 | magnitudes).astype(np.uint8), bits)


def decode(data: NDArray[np.uint8], bits: int) -> NDArray[np.float32]:
    """The values of tiles whose bytes are the rows of `data`."""
    magnitudes_of, scale_of = _decoding(bits)
    values = magnitudes_of.take(data[:, _ROWS:], 0).reshape(-1, _ROWS, FACE)
    with np.errstate(over="ignore"):  # the top exponent stands for infinity
        values *= scale_of.take(data[:, :_ROWS, None])
    return values


def _assemble(shared: NDArray[Any], codes: NDArray[Any], bits: int) -> NDArray[np.uint8]:
    codes = codes.reshape(-1, TILE * TILE)
    if bits == 4:
        codes = codes[:, ::2] | codes[:, 1::2] << 4
    return np.concatenate([shared.reshape(-1, _ROWS), codes], axis=1)


@cache
def _decoding(bits: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The signed magnitudes in each possible byte, and the scale of each exponent."""
    magnitudes = np.arange(1 << bits - 1, dtype=np.float32)
    signed = np.concatenate([magnitudes, -magnitudes])
    signed[len(magnitudes)] = -np.inf  # how the card reads a negative zero
    byte = np.arange(256)
    codes = byte[:, None] if bits == 8 else np.stack([byte & 0xF, byte >> 4], axis=1)
    return signed[codes], np.ldexp(1.0, byte - 125 - bits).astype(np.float32)
