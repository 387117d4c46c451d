"""A pattern as strips: its rows of blocks that are not empty."""

from typing import NamedTuple

import numpy as np

from tilesim import sparse

from ..params import TILE
from ..problem import Ints


class Bands(NamedTuple):
    """What a cut of the strips into bands gives: the most in any band, and the `lines` of all together."""

    most_strips: int
    most_blocks: int
    most_lines: int
    lines: int


class Strips:
    """Strip s is row `rows[s]` of the blocks, and has the entries from `starts[s]` to `starts[s + 1]`.

    A block is `height` x `width` tiles. An entry is a block or, if they are packed, a `piece` of so many
    columns. Entry e lies in column `columns[e]` of those, and in column `lines[line[e]]` of the blocks.
    """

    def __init__(self, pattern: sparse.Blocks, height: int, width: int, piece: int = TILE) -> None:
        self.height, self.width, self.piece, self.per_block = height, width, piece, TILE // piece
        self.rows, starts, self.strip = np.unique(pattern.rows, return_index=True, return_inverse=True)
        self.starts, self.columns = np.append(starts, len(pattern.rows)), pattern.columns
        self.lines, self.line = np.unique(pattern.columns // self.per_block, return_inverse=True)
        self.lengths = -(-np.diff(self.starts) // self.per_block)  # in blocks
        self.blocks = int(self.lengths.sum())

        # The last strip before each entry's own to use its line, so that a band's lines are quick to count.
        order = np.argsort(self.line, kind="stable")
        self._last_user = np.full(len(order), -1)
        self._last_user[order[1:]] = np.where(np.diff(self.line[order]), -1, self.strip[order[:-1]])

    def __len__(self) -> int:
        return len(self.rows)

    def edges(self, bands: int) -> Ints:
        """Where to cut the strips into at most that many bands of about equal work, with both ends."""
        return even_edges(self.lengths + 1, bands)  # storing a strip's result is work too

    def cut(self, bands: int) -> Bands:
        edges = self.edges(bands)
        firsts = self.starts[edges]
        lines = np.add.reduceat(self._last_user < edges[:-1].repeat(np.diff(firsts)), firsts[:-1])
        blocks = np.add.reduceat(self.lengths, edges[:-1])
        return Bands(int(np.diff(edges).max()), int(blocks.max()), int(lines.max()), int(lines.sum()))


def even_edges(weights: Ints, pieces: int) -> Ints:
    """Where to cut a row of items into at most that many pieces of about equal weight, with both ends."""
    middles = (weights.cumsum() - weights / 2) / weights.sum()
    return np.unique([0, *np.searchsorted(middles, np.arange(1, pieces) / pieces), len(weights)])


def deal(items: Ints, lanes: Ints, hands: int, most: int | None = None) -> Ints:
    """The hand that gets each item, of which `items[n]` has a unit of work in `lanes[n]`.

    Every lane is to be level. So the heaviest item goes first, to the hand where it adds least to the sum
    of squared loads, among those with fewer than `most` items.
    """
    weights = np.zeros((int(items.max()) + 1, int(lanes.max()) + 1))
    np.add.at(weights, (items, lanes), 1)
    loads, counts = np.zeros((hands, weights.shape[1])), np.zeros(hands)
    chosen = np.zeros(len(weights), np.int64)
    for item in np.argsort(-weights.sum(axis=1), kind="stable") if hands > 1 else ():
        costs = np.where(counts < (most or len(weights)), loads @ weights[item] + counts, np.inf)
        chosen[item] = hand = costs.argmin()
        loads[hand] += weights[item]
        counts[hand] += 1
    return chosen
