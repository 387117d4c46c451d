"""Which core takes which tiles. A strip is one row of tiles or, if the axis is 0, one column."""

from dataclasses import dataclass
from itertools import compress
from operator import not_
from typing import NamedTuple

from tilesim.expr.chain import Position
from tilesim.expr.graph import Node, Sides
from tilesim.expr.ir import tiles_in
from tilesim.expr.target import Target
from tilesim.expr.tilewise.exchange import MOST_PEERS, SEMAPHORES
from tilesim.program import program

_LONGEST_CHUNK = 8
_CHUNKS_PER_CORE = 4  # or more, where tiles allow, so that reading, computing and writing overlap
_EXCHANGE_CYCLES = 900  # two more turns of Dst, and a trip across the NoC


class Span(NamedTuple):
    """A run of tiles along a strip."""

    rows: range
    columns: range

    @property
    def positions(self) -> list[Position]:
        return [(row, column) for row in self.rows for column in self.columns]


class Unit(NamedTuple):
    """The part of a strip that a core takes through every pass before it starts on the next."""

    strip: int
    tiles: range


@dataclass(frozen=True)
class Division:
    """Units are `length` tiles long, and are worked on a `chunk` at a time.

    With `peers` above 1, that many neighbouring ranks share each strip and exchange what they reduce.
    """

    sides: Sides
    axis: int
    length: int
    chunk: int
    peers: int
    most_cores: int

    @property
    def strips(self) -> int:
        return tiles_in(self.sides[1 - self.axis])

    @property
    def parts(self) -> int:
        return -(-tiles_in(self.sides[self.axis]) // self.length)

    @property
    def cores(self) -> int:
        return min(self.most_cores // self.peers * self.peers, self.strips * self.parts)

    @property
    def chunks(self) -> int:
        return -(-self.length // self.chunk)

    @property
    def rounds(self) -> int:
        return -(-self.strips * self.parts // self.cores)

    def units(self, rank: int) -> list[Unit]:
        strip = range(tiles_in(self.sides[self.axis]))
        places = (divmod(unit, self.parts) for unit in range(rank, self.strips * self.parts, self.cores))
        return [Unit(number, strip[part * self.length : (part + 1) * self.length]) for number, part in places]

    def spans(self, unit: Unit, per_strip: bool) -> list[Span]:
        """A unit's chunks, or the one tile that stands for its whole strip."""
        across, tiles = range(unit.strip, unit.strip + 1), range(1) if per_strip else unit.tiles
        runs = [tiles[start : start + self.chunk] for start in range(0, len(tiles), self.chunk)]
        return [Span(across, run) if self.axis else Span(run, across) for run in runs]

    def reach(self, rank: int) -> Position:
        """The last row and the last column of tiles that a core works on."""
        units = self.units(rank)
        across, along = units[-1].strip, max(unit.tiles[-1] for unit in units)
        return (across, along) if self.axis else (along, across)


def divisions(nodes: list[Node], outputs: list[Node], sides: Sides, target: Target) -> list[Division]:
    """The ways to divide the work, the most promising first."""
    cores = target.device.core_count
    reductions = [node for node in nodes if node.is_reduction]
    if not reductions:
        axis = _free_axis(nodes, sides)
        share = tiles_in(sides[0]) * tiles_in(sides[1]) // cores
        moves_lines = any(node.op in ("tilize", "untilize") for node in nodes)  # a transfer for each line
        length = _even(tiles_in(sides[axis]), share if moves_lines else share // _CHUNKS_PER_CORE)
        return [Division(sides, axis, length, length, 1, cores)]

    axis, inside = reductions[0].axis, set(nodes)
    tiles, is_whole = tiles_in(sides[axis]), [node.sides == sides or node.is_reduction for node in nodes]
    per_tile = target.tile_cycles(compress(nodes, is_whole))
    per_strip = target.tile_cycles(compress(nodes, map(not_, is_whole)))
    tensors = {use.node for node in nodes for use in node.uses if use.node not in inside}.union(outputs)
    moving = target.dram_cycles(sum(node.tile_count for node in tensors))
    passes_again = any(node.broadcasts(use) for node in nodes for use in node.uses if use.node in inside)

    def cycles(division: Division) -> float:
        """A strip that is swept again cannot overlap its own reads and writes, only those of the next."""
        exchange = _EXCHANGE_CYCLES + 4 * division.peers * target.device.dataflow.write_cycles
        unit = division.length * per_tile + per_strip + len(reductions) * exchange * (division.peers > 1)
        if not passes_again:
            return max(division.rounds * unit, moving)
        return max(division.rounds * unit + moving / division.rounds, moving + unit)

    most_peers = min(cores, MOST_PEERS) if SEMAPHORES * len(reductions) <= program.SEMAPHORES else 1
    lengths = dict.fromkeys(-(-tiles // peers) for peers in range(1, most_peers + 1))
    return sorted((Division(sides, axis, n, _even(n, n), -(-tiles // n), cores) for n in lengths), key=cycles)


def _even(tiles: int, most: int) -> int:
    """The length that cuts the tiles evenly into as few runs as a chunk allows."""
    runs = -(-tiles // max(1, min(most, _LONGEST_CHUNK)))
    return -(-tiles // runs)


def _free_axis(nodes: list[Node], sides: Sides) -> int:
    """Go along the lines of flat data, and otherwise so that one tile of a broadcast serves a chunk."""
    votes = [0, 0]
    for node in nodes:
        for use in node.uses:
            if node.op in ("tilize", "untilize"):
                votes[0 if node.op == "tilize" and use.transposed else 1] += 4
            for axis in (0, 1):
                votes[axis] += use.sides[axis] != sides[axis]
    return max((1, 0), key=lambda axis: (tiles_in(sides[axis]) > 1, votes[axis]))
