"""Matrix products that are put off, so that one compiled call makes many."""

import ctypes
from collections.abc import Callable

import numpy as np

from tilesim.numerics import compiled
from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.blocks import Block
from tilesim.numerics.formats import ENCODINGS, Format
from tilesim.numerics.words import Words

_TILE_BYTES = 4096


class Products:
    """Those that are still to be made, in order. `count` is how many tile products they come to."""

    __slots__ = ("_blocks", "_pages", "_spoilt", "_targets", "arithmetic", "count")

    def __init__(self, arithmetic: Arithmetic, spoilt: list[int]) -> None:
        """`spoilt` is told how many sums Wormhole's adder spoils. Threads can share a list."""
        self.arithmetic, self._spoilt = arithmetic, spoilt
        self._clear()

    def add(
        self,
        tiles: Words,
        index: int,
        left: bytes,
        left_format: Format,
        right: bytes,
        right_format: Format,
        rows: int,
        columns: int,
        steps: int,
        transpose: bool,
    ) -> None:
        if id(tiles) not in self._targets:
            self._targets[id(tiles)] = tiles, ctypes.addressof(ctypes.c_char.from_buffer(tiles.data))
        self._blocks += self._targets[id(tiles)][1] + index * _TILE_BYTES, rows, columns, steps, transpose
        self._blocks += ENCODINGS[left_format.name], left_format.tile_bytes
        self._blocks += ENCODINGS[right_format.name], right_format.tile_bytes
        self._pages += left, right
        self.count += rows * columns * steps

    def take(self, later: "Products") -> None:
        self._blocks += later._blocks
        self._pages += later._pages
        self._targets |= later._targets
        self.count += later.count
        later._clear()

    def prepared(self) -> Callable[[], None]:
        """A call that makes them all, on any thread. They are then no longer here."""
        blocks = np.array(self._blocks, np.int64).reshape(-1, len(Block._fields))
        addresses = memoryview((ctypes.c_char_p * len(self._pages))(*self._pages))  # which keeps the pages
        pages, targets = np.frombuffer(addresses, np.uintp).reshape(-1, 2), self._targets
        multiply_blocks = compiled.multiply_blocks
        self._clear()

        def make() -> None:
            if count := multiply_blocks(blocks, pages, self.arithmetic):
                self._spoilt.append(count)
            targets.clear()  # only now may their memory be freed

        return make

    def _clear(self) -> None:
        self._blocks: list[int] = []  # the fields of each Block in turn
        self._pages: list[bytes] = []  # and its two operands
        self._targets: dict[int, tuple[Words, int]] = {}  # each Dst, with its address
        self.count = 0
