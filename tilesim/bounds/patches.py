"""A product cut into dense patches, each without the tiles that a sparse matrix lets it skip."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tilesim.bounds.expectation import dense_band, is_sparse
from tilesim.bounds.intervals import Array
from tilesim.numerics import TILE

_VALUES_IN_A_BAND = 2**20
_MOST_COLUMNS = 4096


class Patch(NamedTuple):
    """Some `columns` of a band of the result, which are `left @ right` wherever they are `wanted`."""

    columns: Array
    left: Array
    right: Array
    wanted: Array | None = None


def row_bands(left: Any, right: Any, sampled: Any, in_use: Array | None = None) -> list[slice]:
    length, widest = left.shape[0], max(*right.shape, TILE)
    is_ragged = is_sparse(left) or sampled is not None
    height = TILE if is_ragged else TILE * max(1, _VALUES_IN_A_BAND // (TILE * widest))
    tops = range(0, length, height) if in_use is None else (np.unique(in_use // height) * height).tolist()
    return [slice(top, min(top + height, length)) for top in tops]


def patches(left: Any, right: Any, sampled: Any, rows: slice, also: Array | None) -> Iterator[Patch]:
    """Of one band. A sparse `left` or `sampled` is CSR, and a sparse `right` is CSC.

    `also` lists the columns in which a sparse result holds anything. They are covered even if nothing there
    is wanted, and other columns that must be zero are then left out.
    """
    width = right.shape[1]
    band, inner = _gathered(left[rows]) if is_sparse(left) else (dense_band(left, rows), slice(None))
    if sampled is not None:
        wanted, columns = _gathered(sampled[rows], () if also is None else also, marks=True)
        if len(columns):
            yield Patch(columns, band, right[inner][:, columns], wanted)
    elif is_sparse(right):
        filled = np.arange(width) if also is None else np.append(np.flatnonzero(np.diff(right.indptr)), also)
        for start in (np.unique(filled // TILE) * TILE).tolist():
            strip, used = _gathered(right[:, start : start + TILE].T)
            yield Patch(np.arange(start, start + len(strip)), band[:, used], strip.T)
    else:
        for start in range(0, width, _MOST_COLUMNS):
            stop = min(start + _MOST_COLUMNS, width)
            yield Patch(np.arange(start, stop), band, right[inner, start:stop])


def _gathered(strip: Any, also: Any = (), marks: bool = False) -> tuple[Array, Any]:
    """The tiles of a CSR strip that hold an entry, side by side, and the columns that they came from."""
    tiles = np.union1d(strip.indices // TILE, np.asarray(also, int) // TILE)
    place = np.searchsorted(tiles, strip.indices // TILE)
    columns = (tiles[:, None] * TILE + np.arange(TILE)).ravel()
    columns = columns[columns < strip.shape[1]]
    values = np.ones(strip.nnz, bool) if marks else strip.data
    dense = np.zeros((strip.shape[0], len(columns)), values.dtype)
    dense[np.arange(len(dense)).repeat(np.diff(strip.indptr)), place * TILE + strip.indices % TILE] = values
    return dense, columns
