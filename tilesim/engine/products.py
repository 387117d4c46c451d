"""The values of a run of matmul calls into the same tiles of Dst."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilesim import numerics
from tilesim.engine.operations import Operand, Operation
from tilesim.numerics import TILE
from tilesim.numerics.rounding import Floats

_TILES_AT_ONCE = 32  # products that are made together, and stay in the host's cache until they are added
_KEPT_BYTES = 24 << 20
_SMALLEST_KEPT = 8 << 10
_SAMPLE = 64


class Multiplier:
    """Remembers the operands that it decoded last, since a blocked product uses each many times."""

    def __init__(self) -> None:
        self._kept: dict[tuple[Any, ...], tuple[bytes, Floats]] = {}  # the least recently used comes first
        self._kept_bytes = 0

    def accumulate(
        self,
        total: Floats,
        operation: Operation,
        lefts: bytes,
        rights: bytes,
        rounding: Callable[[Floats], None],
    ) -> None:
        """Add each call's product to `total`, the block of Dst as one matrix, and round after each."""
        assert operation.second
        left = self._decoded(_lefts, lefts, operation.first, operation.calls)
        right = self._decoded(_rights, rights, operation.second, operation.transpose)
        formats = operation.first.buffer.format, operation.second.buffer.format
        together = max(1, _TILES_AT_ONCE // operation.dst_tiles)
        for first in range(0, len(left), together):
            calls = slice(first, first + together)
            for product in numerics.matmul(left[calls], right[calls], operation.phases, *formats):
                total += product
                rounding(total)

    def _decoded(self, arrange: Callable[..., Floats], data: bytes, operand: Operand, detail: int) -> Floats:
        number_format = operand.buffer.format
        if len(data) < _SMALLEST_KEPT:
            return arrange(numerics.decode_tiles(data, number_format), operand.tiles, detail)
        # Hashing all the bytes would take as long as decoding them. Comparing them does not.
        key = arrange, number_format.name, operand.tiles, detail, data[:: len(data) // _SAMPLE + 1]
        known, values = self._forget(key) if key in self._kept else (b"", None)
        if values is None or known != data:
            known, values = data, arrange(numerics.decode_tiles(data, number_format), operand.tiles, detail)
        self._kept[key] = known, values
        self._kept_bytes += len(known) + values.nbytes
        while self._kept_bytes > _KEPT_BYTES:
            self._forget(next(iter(self._kept)))
        return values

    def _forget(self, key: tuple[Any, ...]) -> tuple[bytes, Floats]:
        data, values = self._kept.pop(key)
        self._kept_bytes -= len(data) + values.nbytes
        return data, values


def _lefts(tiles: Floats, rows: int, calls: int) -> Floats:
    """For each call, its column of tiles as one matrix. A streak's come row by row."""
    by_call = tiles.reshape(-1, rows, calls, TILE, TILE).swapaxes(1, 2)
    return by_call.reshape(-1, rows * TILE, TILE).astype(np.float32, copy=False)


def _rights(tiles: Floats, columns: int, transpose: bool) -> Floats:
    """For each call, its row of tiles as one matrix."""
    by_call = tiles.reshape(-1, columns, TILE, TILE).transpose((0, 3, 1, 2) if transpose else (0, 2, 1, 3))
    return by_call.reshape(-1, TILE, columns * TILE).astype(np.float32, copy=False)
