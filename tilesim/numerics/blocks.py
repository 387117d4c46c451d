"""How compiled code is told of a product of blocks of tiles."""

from typing import NamedTuple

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
