"""How a matrix is cut into tiles, and a tile into faces."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

TILE = 32
FACE = 16

Dim = Literal["row", "col", "scalar"]


def to_tiles(array: NDArray[Any]) -> NDArray[Any]:
    """A matrix as a new (n, 32, 32) array of tiles in row-major order, its edges padded with zeros."""
    rows, columns = array.shape
    down, across = -(-rows // TILE), -(-columns // TILE)
    if rows % TILE or columns % TILE:
        padded = np.zeros((down * TILE, across * TILE), array.dtype)
        padded[:rows, :columns] = array
        array = padded
    return array.reshape(down, TILE, across, TILE).swapaxes(1, 2).copy().reshape(-1, TILE, TILE)


def from_tiles(tiles: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    """The matrix of this shape that `to_tiles` cut up."""
    rows, columns = shape
    down, across = -(-rows // TILE), -(-columns // TILE)
    padded = tiles.reshape(down, across, TILE, TILE).swapaxes(1, 2).reshape(down * TILE, across * TILE)
    return np.ascontiguousarray(padded[:rows, :columns])


# Each half of a tile is 32 runs of 16 values: these orders take the runs from rows to faces and back.
_RUNS_BY_FACE = np.arange(TILE).reshape(FACE, 2).T.ravel()
_RUNS_BY_ROW = np.argsort(_RUNS_BY_FACE)


def to_faces(tiles: NDArray[Any]) -> NDArray[Any]:
    """A copy of the tiles in face order, with one face row along the last axis."""
    return tiles.reshape(-1, TILE, FACE).take(_RUNS_BY_FACE, 1)


def from_faces(values: NDArray[Any]) -> NDArray[Any]:
    """A new (n, 32, 32) array of the tiles whose values are given in face order."""
    return values.reshape(-1, TILE, FACE).take(_RUNS_BY_ROW, 1).reshape(-1, TILE, TILE)
