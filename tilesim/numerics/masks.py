"""Choices among bytes, or among the lanes of a tile, as integers with one bit for each.

Kernels make the same few choices again and again, and integers are quick to combine and to look up.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tilesim.numerics.layout import TILE, Dim

Mask = int
Lanes = Mask  # of a tile, row by row


def first(count: int) -> Mask:
    return (1 << count) - 1


def part(mask: Mask, start: int, end: int) -> Mask:
    return (mask >> start) & first(end - start)


def from_array(chosen: NDArray[np.bool_] | np.bool_) -> Mask:
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


def to_array(mask: Mask, size: int) -> NDArray[np.bool_]:
    packed = np.frombuffer((mask & first(size)).to_bytes(-(-size // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").view(np.bool_)


@lru_cache(256)
def to_tile(lanes: Lanes) -> NDArray[np.bool_]:
    tile = to_array(lanes, TILE * TILE).reshape(TILE, TILE)
    tile.flags.writeable = False
    return tile


def lanes_at(rows: slice, columns: slice) -> Lanes:
    tile = np.zeros((TILE, TILE), np.bool_)
    tile[rows, columns] = True
    return from_array(tile)


ALL_LANES = first(TILE * TILE)
FIRST_ROW = first(TILE)
FIRST_COLUMN = ALL_LANES // FIRST_ROW

# Where a reduce puts its result, which is also the part of a tile that the opposite broadcast repeats.
REDUCED_INTO = {"row": FIRST_COLUMN, "col": FIRST_ROW, "scalar": 1}


def outer(column: Lanes, row: Lanes) -> Lanes:
    """The lanes that are beside a chosen lane of the first column, and below one of the first row."""
    return column * row


def corner(rows: int, columns: int) -> Lanes:
    return outer(FIRST_COLUMN & first(rows * TILE), first(columns))


@lru_cache(256)
def transposed(lanes: Lanes) -> Lanes:
    return from_array(to_tile(lanes).T)


@lru_cache(256)
def reduced(lanes: Lanes, dim: Dim) -> Lanes:
    """The lanes of a reduce's result that take in any of these."""
    if dim == "scalar":
        return int(lanes != 0)
    return (
        from_array(to_tile(lanes).any(axis=0))
        if dim == "col"
        else transposed(reduced(transposed(lanes), "col"))
    )


def wholly_reduced(lanes: Lanes, dim: Dim) -> Lanes:
    """Those that take in nothing else."""
    return REDUCED_INTO[dim] & ~reduced(ALL_LANES ^ lanes, dim)


@lru_cache(256)
def repeated(lanes: Lanes, dim: Dim | None, row: int = 0) -> Lanes:
    """Where a broadcast takes these lanes."""
    if dim == "row":
        return outer(FIRST_COLUMN, part(lanes, row * TILE, (row + 1) * TILE))
    if dim == "col":
        return outer(lanes & FIRST_COLUMN, FIRST_ROW)
    return ALL_LANES * (lanes & 1) if dim else lanes
