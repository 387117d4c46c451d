"""The host's way from values to bytes and back. It rounds differently from the card's packer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.errors import InputError
from tilesim.numerics import block_float, half_floats
from tilesim.numerics.formats import Format
from tilesim.numerics.layout import from_faces, to_faces

Bytes = bytes | bytearray | memoryview | NDArray[np.uint8]
_Conversion = Callable[[NDArray[Any]], NDArray[Any]]

_ENCODE: dict[str, _Conversion] = {
    "bfloat16": half_floats.encode_bfloat16,
    "float16": half_floats.encode_float16,
}
_DECODE: dict[str, _Conversion] = {
    "bfloat16": half_floats.decode_bfloat16,
    "float16": half_floats.decode_float16,
}
_BLOCK_BITS = {"bfloat8_b": 8, "bfloat4_b": 4}


@np.errstate(all="ignore")
def encode_tiles(tiles: NDArray[Any], format: Format) -> NDArray[np.uint8]:
    """The bytes that the host writes for these tiles, one tile to a row."""
    if format.dtype is None:
        return block_float.encode(to_faces(tiles.astype(np.float32, copy=False)), _BLOCK_BITS[format.name])
    return to_faces(_encoded(tiles, format)).view(np.uint8).reshape(-1, format.tile_bytes)


def decode_tiles(data: Bytes, format: Format) -> NDArray[Any]:
    """The tiles in `data` as a new (n, 32, 32) array: float32, or the format's own integers."""
    if format.dtype is None:
        tiles = np.frombuffer(data, np.uint8).reshape(-1, format.tile_bytes)
        return from_faces(block_float.decode(tiles, _BLOCK_BITS[format.name]))
    if widen := _DECODE.get(format.name):
        return widen(from_faces(np.frombuffer(data, np.uint16)))
    return from_faces(np.frombuffer(data, format.dtype))


def encode_elements(values: NDArray[Any], format: Format) -> NDArray[np.uint8]:
    """The bytes that the host writes for these values, in row-major order."""
    return _encoded(values.reshape(-1), format).copy().view(np.uint8)


def decode_elements(data: Bytes, format: Format) -> NDArray[Any]:
    """The values in `data` as a new flat array: float32, or the format's own integers."""
    if widen := _DECODE.get(format.name):
        return widen(np.frombuffer(data, np.uint16))
    return np.frombuffer(data, format.element_type).copy()


def _encoded(values: NDArray[Any], format: Format) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        if format.is_integer:
            return _exact_integers(values, format)
        if narrow := _ENCODE.get(format.name):
            return narrow(values.astype(np.float32, copy=False))
        return values.astype(format.element_type, copy=False)


def _exact_integers(values: NDArray[Any], format: Format) -> NDArray[Any]:
    integers = values.astype(format.dtype, copy=False)
    changed = integers != values
    if changed.any():
        limits = np.iinfo(format.name)
        raise InputError(
            "value_out_of_range",
            f"{format.name} holds whole numbers from {limits.min:,} to {limits.max:,}, "
            f"so it cannot hold {values[changed][0]}.",
        )
    return integers
