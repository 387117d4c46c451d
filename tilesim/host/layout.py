"""An array as the bytes of a tensor's pages, and back, a piece at a time."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim import numerics
from tilesim.arguments import whole_number
from tilesim.errors import InputError, suggest
from tilesim.host.banded import Banded, band_of, bands
from tilesim.numerics import TILE, Format

LAYOUTS = ("tile", "row_major")

_VALUES_IN_A_PIECE = 2**16  # so that a conversion's temporary arrays stay in the processor's cache


class Layout:
    """The last two axes are a matrix, and any before them stack matrices."""

    def __init__(
        self, shape: tuple[int, ...], number_format: Format, name: str, page_bytes: int | None
    ) -> None:
        if name not in LAYOUTS:
            raise InputError("bad_tensor", f"There is no layout {name!r}. {suggest(name, LAYOUTS)}")
        self.shape, self.format, self.name = shape, number_format, name
        side, (rows, columns) = TILE if name == "tile" else 1, (1, 1, *shape)[-2:]
        self.padded = rows + -rows % side, columns + -columns % side  # each matrix, as it is stored
        if name == "tile":
            self._unit_bytes = natural = number_format.tile_bytes
        elif number_format.element_bytes:
            self._unit_bytes = number_format.element_bytes
            natural = max((1, *shape[-1:])) * self._unit_bytes
        else:
            raise InputError("bad_tensor", f"{number_format.name} exists only in the tile layout.")
        self.page_bytes = natural if page_bytes is None else whole_number(page_bytes, "A tensor's page size")
        if self.page_bytes % self._unit_bytes:
            unit = f"{self._unit_bytes}-byte {'tile' if name == 'tile' else 'element'}"
            raise InputError("bad_tensor", f"A page of {page_bytes} bytes would cut a {unit}.")
        self.pages = -(-self._bytes_of(shape) // self.page_bytes)

    def encode(self, array: NDArray[Any] | Banded) -> Iterator[bytearray]:
        """The array's bytes, in order."""
        for piece in _pieces(array):
            require_real(piece)
            _require_in_range(piece, self.format)
            if self.name == "tile":
                yield bytearray(numerics.encode_tiles(_to_tiles(piece), self.format).data)
            else:
                yield bytearray(numerics.encode_elements(piece, self.format).data)

    def decode(self, read: Callable[[int, int], bytes], rows: range) -> NDArray[Any]:
        """Those rows of the first axis, from the bytes that `read(start, size)` gives. A number has one."""
        length, *others = self.shape or (1,)
        together = TILE if self.name == "tile" and len(others) < 2 else 1
        top, bottom = rows.start // together * together, min(-(-rows.stop // together) * together, length)
        array = np.empty((bottom - top, *others), self.format.dtype if self.format.is_integer else np.float32)
        start = self._bytes_of((top, *others))
        for piece in _pieces(array):
            data = read(start, self._bytes_of(piece.shape))
            start += len(data)
            if self.name == "tile":
                piece[...] = _from_tiles(numerics.decode_tiles(data, self.format), piece.shape)
            else:
                piece[...] = numerics.decode_elements(data, self.format).reshape(piece.shape)
        return array[rows.start - top : rows.stop - top]

    def _bytes_of(self, shape: tuple[int, ...]) -> int:
        if self.name == "tile":
            matrices, rows, columns = _as_stack(shape)
            shape = matrices, -(-rows // TILE), -(-columns // TILE)
        return math.prod(shape) * self._unit_bytes


def require_real(array: NDArray[Any]) -> None:
    if array.dtype.kind in "cOSUMm":
        raise InputError(
            "bad_tensor", f"A tensor is made from a dense array of real numbers, not {array.dtype}."
        )


def _require_in_range(array: NDArray[Any], format: Format) -> None:
    """A format rounds a value, but must not turn it into infinity. Encoding checks integers itself."""
    limit = np.float64(format.largest * (1 + format.epsilon / 4))  # less rounds to the largest
    with np.errstate(invalid="ignore"):
        if format.is_integer or (-limit < float(array.min()) and float(array.max()) < limit):
            return
        beyond = array[np.isfinite(array) & (abs(array.astype(np.float64)) >= limit)]
    if beyond.size:
        message = f"{format.name} holds values up to {format.largest:.5g}, so it cannot hold {beyond[0]}."
        raise InputError("value_out_of_range", message)


def _pieces(array: NDArray[Any] | Banded) -> Iterator[NDArray[Any]]:
    """Views of the array whose bytes follow one another on the device."""
    if not isinstance(array, Banded):
        array = np.atleast_1d(array)
    for rows in bands(array.shape, _VALUES_IN_A_PIECE) if all(array.shape) else ():
        band = band_of(array, rows)
        yield from _pieces(band[0]) if band.ndim > 2 and len(band) == 1 else [band]


def _as_stack(shape: tuple[int, ...]) -> tuple[int, int, int]:
    *batch, rows, columns = (1, 1, *shape)
    return math.prod(batch), rows, columns


def _to_tiles(array: NDArray[Any]) -> NDArray[Any]:
    matrices, rows, columns = _as_stack(array.shape)
    stack = array.reshape(matrices, rows, columns)
    if matrices > 1 and rows % TILE:  # each is padded by itself
        stack = np.pad(stack, [(0, 0), (0, -rows % TILE), (0, 0)])
    return numerics.to_tiles(stack.reshape(-1, columns))


def _from_tiles(tiles: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    matrices, rows, columns = _as_stack(shape)
    padded = numerics.from_tiles(tiles, (matrices * (rows + -rows % TILE), columns))
    return padded.reshape(matrices, -1, columns)[:, :rows].reshape(shape)
