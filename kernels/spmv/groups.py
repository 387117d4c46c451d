"""How the matrix unit both multiplies and sums, whatever the format.

A is kept in tiles of 32x32 slots, in stored order. Opposite a tile, the reader lays out a tile of x in
which each sum has a line to itself and the rest is zero. One matrix product then gives up to 32 sums.

With lanes, a column of A belongs to one row of the matrix, and x goes on the left with a row for each lane.
Lanes that share their x need only the top row. The sums run on from tile to tile until the rows change.

Without lanes, a sum is a run of slots in one row of the tile and one row of the matrix, and x goes on the
right with a column for each run.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .memory import run_starts

LANES = 32
TILE_SLOTS = LANES * LANES

# Where each element of a tile lies in memory: four faces of 16x16.
_OFFSET = np.arange(TILE_SLOTS).reshape(2, 2, 16, 16).transpose(0, 2, 1, 3).reshape(LANES, LANES)


class Group(NamedTuple):
    """Vectors that give one tile of results: where their x goes, and the row and place of each sum."""

    vectors: range
    x_at: NDArray[Any]
    rows: NDArray[Any]
    sums_at: NDArray[Any]


def groups_of(vectors: range, rows: NDArray[Any], lanes_share_x: bool) -> Iterator[Group]:
    """Divide a core's vectors, given the `rows` of their lanes."""
    return _by_lanes(vectors, rows, lanes_share_x) if rows.shape[1] > 1 else _by_runs(vectors, rows[:, 0])


def _by_lanes(vectors: range, rows: NDArray[Any], lanes_share_x: bool) -> Iterator[Group]:
    lines, sums_at = (_OFFSET[:1], _OFFSET[0]) if lanes_share_x else (_OFFSET, _OFFSET.diagonal())
    for start, stop in pairwise([*run_starts(rows[:, 0]), len(rows)]):
        x_at = lines[:, np.arange(vectors.start + start, vectors.start + stop) % LANES].T
        yield Group(vectors[start:stop], x_at, rows[start], sums_at)


def _by_runs(vectors: range, rows: NDArray[Any]) -> Iterator[Group]:
    for tile in cut(vectors, TILE_SLOTS):
        tile_rows = rows[tile.start - vectors.start : tile.stop - vectors.start]
        line, place = np.divmod(np.arange(tile.start, tile.stop) % TILE_SLOTS, LANES)
        edges = np.append(run_starts(tile_rows * LANES + line), len(tile))
        for first in range(0, len(edges) - 1, LANES):
            own = edges[first : first + LANES + 1]
            starts, runs = own[:-1], np.arange(len(own) - 1)
            x_at = _OFFSET[place[own[0] : own[-1]], runs.repeat(own[1:] - starts)]
            yield Group(tile[own[0] : own[-1]], x_at[:, None], tile_rows[starts], _OFFSET[line[starts], runs])


def cut(span: range, every: int) -> list[range]:
    """`span`, cut at the multiples of `every`."""
    cuts = [span.start, *range(span.start - span.start % every + every, span.stop, every), span.stop]
    return [range(start, stop) for start, stop in pairwise(cuts)]
