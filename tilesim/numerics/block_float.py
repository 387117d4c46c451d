"""Block floats: the 16 values of a face row share an exponent, and each keeps a sign and a magnitude.

A tile is its 64 exponents, then its 1,024 codes of `bits` bits. Values here are in face order.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.numerics.layout import FACE, TILE
from tilesim.numerics.rounding import FLOAT32, UINT8, UINT32, Floats, packer_rounding

_ROWS = TILE * TILE // FACE


def encode(values: Floats, bits: int) -> NDArray[np.uint8]:
    """The host's conversion: align, dropping bits, then round to nearest even and clamp."""
    words = values.view(UINT32).reshape(-1, _ROWS, FACE)
    exponents = words >> 23 & 0xFF
    shared = exponents.max(axis=2, keepdims=True)
    aligned = (words & 0x7FFFFF | 0x800000) >> (shared - exponents)
    aligned[exponents == 0] = 0
    dropped = 25 - bits
    rounded = (aligned + ((1 << dropped - 1) - 1) + (aligned >> dropped & 1)) >> dropped
    magnitudes = np.minimum(rounded, (1 << bits - 1) - 1)
    signs = (words >> 31) * (magnitudes != 0)
    return _assemble(shared.astype(UINT8), (signs << bits - 1 | magnitudes).astype(UINT8), bits)


def pack(values: Floats, bits: int) -> NDArray[np.uint8]:
    """The packer's conversion: round to 7 significant bits, and again to the shared exponent."""
    tops = (values.view(UINT32).reshape(-1, _ROWS, FACE) >> 16).astype(np.intp)
    exponent_of, significand_of, sign_of = _first_rounding(bits)
    exponents = exponent_of.take(tops)
    shared = exponents.max(axis=2, keepdims=True)
    magnitudes = ((significand_of.take(tops) >> (shared - exponents)) + 1) >> (9 - bits)
    return _assemble(shared, magnitudes | sign_of.take(tops) * (magnitudes != 0), bits)


def decode(data: NDArray[np.uint8], bits: int) -> Floats:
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
def _first_rounding(bits: int) -> tuple[NDArray[np.uint8], ...]:
    """By a float32's top half: its rounded exponent, its significand with a spare low bit, its sign bit."""
    rounded = packer_rounding(6)
    exponents = rounded >> 7 & 0xFF
    significands = np.where(exponents == 0, 0, rounded & 0x7F | 0x80)
    return tuple(table.astype(UINT8) for table in (exponents, significands, rounded >> 15 << bits - 1))


@cache
def _decoding(bits: int) -> tuple[Floats, Floats]:
    """The signed magnitudes in each possible byte, and the scale of each exponent."""
    magnitudes = np.arange(1 << bits - 1, dtype=FLOAT32)
    signed = np.concatenate([magnitudes, -magnitudes])
    signed[len(magnitudes)] = -np.inf  # how the card reads a negative zero
    byte = np.arange(256)
    codes = byte[:, None] if bits == 8 else np.stack([byte & 0xF, byte >> 4], axis=1)
    return signed[codes], np.ldexp(1.0, byte - 125 - bits).astype(FLOAT32)
