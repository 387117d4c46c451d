"""An array as the bytes of a tensor's pages, and back."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim import numerics
from tilesim.arguments import whole_number
from tilesim.errors import InputError, suggest
from tilesim.numerics import TILE, Format

LAYOUTS = ("tile", "row_major")

_TILES_AT_ONCE = 1024  # bounds the temporary arrays of a conversion


class Layout:
    """The last two axes are a matrix, and any before them stack matrices."""

    def __init__(
        self, shape: tuple[int, ...], number_format: Format, name: str, page_bytes: int | None
    ) -> None:
        if name not in LAYOUTS:
            raise InputError("bad_tensor", f"There is no layout {name!r}. {suggest(name, LAYOUTS)}")
        self.shape, self.format, self.name = shape, number_format, name
        *batch, self._rows, self._columns = (1, 1, *shape)
        self._matrices = math.prod(batch)
        if name == "tile":
            unit = natural = number_format.tile_bytes
            self._tiles_across = -(-self._columns // TILE)
            self.size = self._matrices * -(-self._rows // TILE) * self._tiles_across * unit
        elif number_format.element_bytes:
            unit = number_format.element_bytes
            natural = max(1, self._columns) * unit
            self.size = math.prod(shape) * unit
        else:
            raise InputError("bad_tensor", f"{number_format.name} exists only in the tile layout.")
        self.page_bytes = natural if page_bytes is None else whole_number(page_bytes, "A tensor's page size")
        if self.page_bytes % unit:
            what = "tile" if name == "tile" else "element"
            raise InputError("bad_tensor", f"A page of {page_bytes} bytes would cut a {unit}-byte {what}.")
        self.pages = -(-self.size // self.page_bytes)

    def encode(self, array: NDArray[Any]) -> NDArray[np.uint8]:
        """One row for each page, padded with zeros."""
        data = np.zeros(self.pages * self.page_bytes, np.uint8)
        if self.name == "row_major":
            data[: self.size] = numerics.encode_elements(array, self.format)
        else:
            matrices = array.reshape(self._matrices, self._rows, self._columns)
            for matrix, rows, span in self._bands():
                data[span] = numerics.encode_tiles(
                    numerics.to_tiles(matrices[matrix, rows]), self.format
                ).ravel()
        return data.reshape(self.pages, self.page_bytes)

    def decode(self, pages: NDArray[np.uint8]) -> NDArray[Any]:
        data = pages.reshape(-1)
        if self.name == "row_major":
            return numerics.decode_elements(data[: self.size].data, self.format).reshape(self.shape)
        dtype = self.format.dtype if self.format.is_integer else np.float32
        matrices = np.empty((self._matrices, self._rows, self._columns), dtype)
        for matrix, rows, span in self._bands():
            band = matrices[matrix, rows]
            band[...] = numerics.from_tiles(numerics.decode_tiles(data[span].data, self.format), band.shape)
        return matrices.reshape(self.shape)

    def _bands(self) -> list[tuple[int, slice, slice]]:
        """Runs of whole tile rows: the matrix, its rows, and their bytes."""
        if not self.size:
            return []
        height = max(1, _TILES_AT_ONCE // self._tiles_across) * TILE
        bands, start = [], 0
        for matrix in range(self._matrices):
            for row in range(0, self._rows, height):
                tiles = -(-min(height, self._rows - row) // TILE) * self._tiles_across
                end = start + tiles * self.format.tile_bytes
                bands.append((matrix, slice(row, row + height), slice(start, end)))
                start = end
        return bands
