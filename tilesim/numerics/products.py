"""Matrix products that are put off, so that one compiled call makes many."""

import ctypes
from typing import NamedTuple

import numpy as np

from tilesim.numerics import compiled
from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.formats import ENCODINGS, Format
from tilesim.numerics.words import Words

MOST_TILES = 16
"""Of Dst, which has this many when it is not used by halves."""


class Block(NamedTuple):
    """`rows` x `steps` tiles times `steps` x `columns` tiles, to be added to Dst at an address."""

    dst: int
    rows: int
    columns: int
    steps: int
    transpose: int
    left_encoding: int
    left_bytes: int  # of a tile
    right_encoding: int
    right_bytes: int


class Products:
    """Those that are still to be added to some tiles. `count` is how many tile products they come to."""

    __slots__ = ("_address", "_blocks", "_pages", "_tiles", "count")

    def __init__(self, tiles: Words) -> None:
        self._tiles = tiles
        self._address = 0
        self._blocks: list[int] = []  # the fields of each Block in turn
        self._pages: list[bytes] = []  # and its two operands
        self.count = 0

    def add(
        self,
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
        self._address = self._address or self._tiles.ctypes.data
        self._blocks += self._address + index * 4096, rows, columns, steps, transpose
        self._blocks += ENCODINGS[left_format.name], left_format.tile_bytes
        self._blocks += ENCODINGS[right_format.name], right_format.tile_bytes
        self._pages += left, right
        self.count += rows * columns * steps

    def make(self, arithmetic: Arithmetic) -> None:
        addresses = memoryview((ctypes.c_char_p * len(self._pages))(*self._pages))
        blocks = np.array(self._blocks, np.int64).reshape(-1, len(Block._fields))
        compiled.multiply_blocks(blocks, np.frombuffer(addresses, np.uintp).reshape(-1, 2), arithmetic)
        self._blocks, self._pages, self.count = [], [], 0
