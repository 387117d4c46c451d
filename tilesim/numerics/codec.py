"""Values to bytes and back. The host *encodes* and the packer *packs*, and they round differently."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.errors import InputError
from tilesim.numerics import block_float, rounding
from tilesim.numerics.formats import Format
from tilesim.numerics.layout import from_faces, to_faces
from tilesim.numerics.rounding import FLOAT32, UINT8, UINT16

Bytes = bytes | bytearray | memoryview | NDArray[np.uint8]
_Conversion = Callable[[NDArray[Any]], NDArray[Any]]

_ENCODE: dict[str, _Conversion] = {"bfloat16": rounding.encode_bfloat16, "float16": rounding.encode_float16}
_PACK: dict[str, _Conversion] = {"bfloat16": rounding.pack_bfloat16, "float16": rounding.pack_float16}
_DECODE: dict[str, _Conversion] = {"bfloat16": rounding.decode_bfloat16, "float16": rounding.decode_float16}
_BLOCK_BITS = {"bfloat8_b": 8, "bfloat4_b": 4}


def encode_tiles(tiles: NDArray[Any], format: Format) -> NDArray[np.uint8]:
    """The bytes that the host writes for these tiles, one tile to a row."""
    if format.dtype is None:
        return block_float.encode(to_faces(_as_float32(tiles)), _BLOCK_BITS[format.name])
    return to_faces(_encoded(tiles, format)).view(UINT8).reshape(-1, format.tile_bytes)


def pack_tiles(tiles: NDArray[Any], format: Format) -> NDArray[np.uint8]:
    """The bytes that the packer writes for these tiles, one tile to a row."""
    if format.dtype is None:
        return block_float.pack(to_faces(_as_float32(tiles)), _BLOCK_BITS[format.name])
    return to_faces(_packed(tiles, format)).view(UINT8).reshape(-1, format.tile_bytes)


def decode_tiles(data: Bytes, format: Format) -> NDArray[Any]:
    """The tiles in `data` as a new (n, 32, 32) array: float32, or the format's own integers."""
    if format.dtype is None:
        tiles = np.frombuffer(data, UINT8).reshape(-1, format.tile_bytes)
        return from_faces(block_float.decode(tiles, _BLOCK_BITS[format.name]))
    if widen := _DECODE.get(format.name):
        return widen(from_faces(np.frombuffer(data, UINT16)))
    return from_faces(np.frombuffer(data, format.dtype))


def encode_elements(values: NDArray[Any], format: Format) -> NDArray[np.uint8]:
    """The bytes that the host writes for these values, in row-major order."""
    _require_elements(format)
    return _encoded(values.reshape(-1), format).copy().view(UINT8)


def pack_elements(values: NDArray[Any], format: Format) -> NDArray[np.uint8]:
    """The bytes that the packer writes for these values, in row-major order."""
    _require_elements(format)
    return _packed(values.reshape(-1), format).copy().view(UINT8)


def decode_elements(data: Bytes, format: Format) -> NDArray[Any]:
    """The values in `data` as a new flat array: float32, or the format's own integers."""
    _require_elements(format)
    if widen := _DECODE.get(format.name):
        return widen(np.frombuffer(data, UINT16))
    return np.frombuffer(data, format.dtype).copy()


def _require_elements(format: Format) -> None:
    if format.dtype is None:
        raise InputError(
            "format_needs_tiles",
            f"{format.name} shares its exponents within a tile, so it has no row-major layout.",
        )


def _as_float32(values: NDArray[Any]) -> NDArray[np.float32]:
    if values.dtype is FLOAT32:
        return values
    with np.errstate(all="ignore"):
        return values.astype(FLOAT32)


def _encoded(values: NDArray[Any], format: Format) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        if format.is_integer:
            return _exact_integers(values, format)
        narrow = _ENCODE.get(format.name)
        return narrow(_as_float32(values)) if narrow else _as_float32(values)


def _packed(values: NDArray[Any], format: Format) -> NDArray[Any]:
    if narrow := _PACK.get(format.name):
        return narrow(_as_float32(values))
    if not format.is_integer:
        return _as_float32(values)
    if values.dtype.kind == "f":
        limits = np.iinfo(format.name)
        with np.errstate(all="ignore"):
            values = np.nan_to_num(values.astype(np.float64)).clip(limits.min, limits.max).round()
    return values.astype(format.dtype, copy=False)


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
