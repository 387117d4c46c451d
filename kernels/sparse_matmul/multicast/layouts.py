"""The ways to lay a product out on the grid, ranked by their estimated time.

There are thousands, so they are the rows of a table, and each formula here works on all of them at once.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.blocked import Rates

from ..params import BLOCK_FLOATS, TILE
from ..problem import Problem, tile_bytes
from .protocol import DST_TILES, FACE, MOST_BLOCKS, subblock
from .strips import Bands, Strips

Column = NDArray[Any]

_LENGTHS = 1, 2, 3, 4, 6, 8, 12, 16, 32  # of a block along the dense dimension, in tiles
_WINDOWS = 2, 4, 8, 16, 32, 64, 128  # of dense blocks, where not all fit at once
_PIECES = 16, 8, 4, 2, 1
_WORTH_PACKING = 0.8  # the most tiles that packing may leave, of those that cover the pattern
_LEFT_WINDOW_BYTES = 2**17
_CHUNK_BYTES = 2**12, 2**16
_CROWDING = 1.25  # of a stream's time, for the replies and results that share its links
_GATHERING_COST = 1.1  # as a core that gathers is late to pass on and to store
_HANDSHAKE_CYCLES = 700  # from asking for a window until its first bytes come
_STEP_CYCLES = 120  # for a core to notice a chunk and pass it on


class Layout(NamedTuple):
    """The grid is tiled with teams of `across` x `down` cores, which share nothing with one another.

    A team's rows share blocks of the left operand, and its columns blocks of the right one. If `is_turned`,
    its rows run down the grid. The strips are cut into `bands` and the result's columns into `slabs`, and
    the teams take the pieces in turn.
    """

    cycles: float
    core_bytes: float
    strips: Strips
    is_turned: bool
    across: int
    down: int
    length: int
    slabs: int
    bands: int
    window: int

    @property
    def chunk_bytes(self) -> int:
        """Small chunks start a short run sooner, and large ones take a long run fewer handshakes."""
        return int(np.clip(self.cycles / 16, *_CHUNK_BYTES))

    @property
    def team_shape(self) -> tuple[int, int]:
        """A team's width and height on the grid."""
        return (self.down, self.across) if self.is_turned else (self.across, self.down)


class Layouts:
    """Every layout that is worth a look."""

    def __init__(self, problem: Problem) -> None:
        self._tables = [_Table.of(problem, strips) for strips in _cuts(problem)]
        judge = _Table.sampled if problem.mode == "sampled" else _Table.sparse_x_dense
        self._figures = [judge(table) for table in self._tables]

    def fastest_within(self, room: int) -> Layout | None:
        """Of those that seem to fit in that many bytes of L1."""
        best = []
        for table, (cycles, sizes) in zip(self._tables, self._figures, strict=True):
            row = np.where(sizes <= room, cycles, np.inf).argmin()
            if sizes[row] <= room:
                chosen = (getattr(table, name)[row].item() for name in Layout._fields[3:])
                best.append(Layout(float(cycles[row]), float(sizes[row]), table.strips, *chosen))
        return min(best, key=lambda layout: layout.cycles, default=None)


def sum_format(problem: Problem) -> str:
    """The format of sums that wait in L1. The packer cannot add to a block float."""
    format = problem.params.partial_format
    return "bfloat16" if format in BLOCK_FLOATS else format


def usual_left_window(problem: Problem, block_bytes: Any) -> Any:
    """The sparse blocks in a window, unless one strip needs more."""
    return np.maximum(1, min(_LEFT_WINDOW_BYTES, problem.device.l1_free_bytes // 16) // block_bytes)


def _cuts(problem: Problem) -> Iterator[Strips]:
    """The sizes of block that suit the matrix itself, whatever size the user gave."""

    def tiles(height: int, width: int) -> int:
        return len(problem.pattern(height * TILE, width * TILE).rows) * height * width

    def cut(height: int, width: int) -> Strips:
        return Strips(problem.pattern(height * TILE, width * TILE), height, width)

    yield cut(1, 1)
    larger = [(1, 2), (1, 4), (2, 2)] if problem.mode == "sampled" else [(1, 4), (2, 1), (2, 2), (2, 4)]
    larger = [(1, 4)] if problem.needs_roles_kept else larger
    yield from (cut(*sides) for sides in larger if tiles(*sides) <= 1.1 * tiles(1, 1))
    can_pack = not (
        problem.params.format in BLOCK_FLOATS or problem.mode == "sampled" or problem.needs_roles_kept
    )
    fewest = tiles(1, 1)
    for piece in _PIECES if can_pack else ():
        if problem.order.matrix.nnz > _WORTH_PACKING * fewest * TILE**2:
            return
        pattern = problem.pattern(TILE, piece)
        if len(pattern.rows) * piece <= _WORTH_PACKING * fewest * TILE:
            strips = Strips(pattern, 1, 1, piece)
            fewest = strips.blocks
            yield strips


@dataclass(frozen=True)
class _Table:
    problem: Problem
    strips: Strips
    is_turned: Column
    across: Column
    down: Column
    teams: Column
    length: Column
    slabs: Column
    bands: Column
    window: Column

    @staticmethod
    def of(problem: Problem, strips: Strips) -> "_Table":
        grid, free, is_sampled = problem.device.grid, problem.dense_tiles, problem.mode == "sampled"
        shapes = np.array(
            [
                (is_turned, across, down, (width // across) * (height // down))
                for is_turned, (width, height) in enumerate(
                    [grid] if grid[0] == grid[1] else [grid, grid[::-1]]
                )
                for across in _sides(width)
                for down in _sides(height)
                if down <= len(strips)
            ]
        )
        ones = np.ones(len(shapes), np.int64)
        is_turned, across, down, teams = shapes.T
        table = _Table(problem, strips, is_turned, across, down, teams, ones, ones, ones, ones)
        table = table._crossed("length", {-(-free // -(-free // length)) for length in _LENGTHS})
        table = table._crossed("slabs", _doublings(len(strips.lines) if is_sampled else free))
        columns = len(strips.lines) if is_sampled else -(-free // table.length)
        table = table._where((table.across * table.slabs < 2 * columns) & (table.across <= columns))
        table = table._crossed("bands", _doublings(len(strips)))
        bands = table.bands * np.maximum(1, table.teams // table.slabs)
        is_new = (table.bands == 1) | (bands * table.down < 2 * len(strips))
        table = replace(table, bands=np.minimum(bands, len(strips)))._where(is_new)
        if is_sampled:
            return table
        table = table._crossed("window", (*_WINDOWS, MOST_BLOCKS))
        lines = table._band.most_lines
        is_new = (table.window < lines) | (table.window == MOST_BLOCKS)
        return replace(table, window=-(-lines // -(-lines // table.window)))._where(is_new)

    def sparse_x_dense(self) -> tuple[Column, Column]:
        """Each layout's cycles, and the bytes on its fullest core."""
        problem, strips, band, rates = self.problem, self.strips, self._band, Rates(self.problem.device)
        m, k, n, tile = strips.height, strips.width, self.length, tile_bytes(problem.params.format)
        rounds = -(-problem.dense_tiles // (n * self.across * self.slabs))
        repeats, lines, longest = rounds * self._passes, band.lines / self.bands, int(strips.lengths.max())
        windows, is_packed = -(-band.most_lines // self.window), strips.piece < TILE

        # What the busiest row of cores has in one round of one pass.
        outputs = -(-band.most_strips // self.down)
        mean = strips.blocks / len(strips)
        vertices = outputs * np.minimum(windows, mean)
        blocks = strips.blocks / self.bands / self.down + mean / 2 * (self.down > 1)
        blocks = np.maximum(blocks, np.maximum(longest, band.most_blocks / self.down) / self._passes)
        blocks += is_packed * (vertices - outputs) / 2
        holes = np.maximum(0, 1 - mean / lines)
        blocks += (windows > 1) * (self.down > 1) * np.sqrt(holes * blocks * windows) / 2  # rows keep in step

        is_whole = (m * n > DST_TILES) | (strips.piece < FACE)  # a vertex cannot span two left windows
        left_window = np.minimum(usual_left_window(problem, m * k * tile), np.ceil(blocks))
        left_window = np.maximum(left_window, is_whole * np.minimum(longest, self.window))
        computing = self._compute_cycles(m, k, n, blocks, vertices, outputs * (windows > 1))
        left = rates.link_cycles(m * k * tile) * blocks + _HANDSHAKE_CYCLES * blocks / left_window
        right = rates.link_cycles(k * tile) * n * lines + _HANDSHAKE_CYCLES * windows
        if is_packed:
            calls = strips.per_block * (1 if strips.piece < FACE else n)
            left += blocks * np.maximum(rates.link_cycles(tile) * n, rates.link_cycles(0, 1) * 0.7 * calls)
            computing += blocks * n * (strips.piece < FACE) * rates.tilize_cycles(problem.params.format)

        columns = rounds * self.slabs * self.across * n
        reads = strips.blocks * m * k * tile * rounds * self.slabs, band.lines * k * tile * columns
        written = len(strips) * m * columns * tile_bytes(problem.params.result_format)
        # Nothing starts until much of the first window has come, and results leave only in the last.
        filling = np.maximum(right, rates.peak_memory_cycles(1) * reads[1] / repeats) / windows
        filling *= 1 if is_packed else np.minimum(1, mean / lines) ** 0.25 / 2
        filling += self._relaying(m * k * tile, k * n * tile)
        cycles = self._cycles(repeats, windows, computing, (left, right), reads, written, filling)
        cycles *= _GATHERING_COST if is_packed else 1 + 0.005 / k  # of two that tie, take the shorter lists

        copies = np.where(repeats * windows > 1, 2, 1)
        size = (copies * self.window * n + 2 * left_window * m) * k * tile
        size += is_packed * (2 + (strips.piece < FACE)) * left_window * n * tile
        size += (windows > 1) * outputs * m * n * tile_bytes(sum_format(problem))
        size += 2 * m * n * tile_bytes(problem.params.result_format)
        size += 8 * (vertices + blocks / 2 + is_packed * blocks * strips.per_block / 4) + 4 * band.most_lines
        return cycles, np.where(np.maximum(outputs, left_window) <= MOST_BLOCKS, size, np.inf)

    def sampled(self) -> tuple[Column, Column]:
        """The same for a sampled product, whose windows are steps of K."""
        problem, strips, band, rates = self.problem, self.strips, self._band, Rates(self.problem.device)
        m, k, n, tile = strips.height, self.length, strips.width, tile_bytes(problem.params.format)
        steps, mean = -(-problem.dense_tiles // k), strips.blocks / len(strips)
        in_slab = np.maximum(1 - (1 - 1 / self.slabs) ** mean, 1 / self.slabs)  # the share of strips
        rows, columns = len(strips) / self.bands * in_slab, band.lines / self.bands / self.slabs
        windows = (
            np.ceil(band.most_strips * in_slab / self.down),
            -(-band.most_lines // (self.slabs * self.across)),
        )
        density = np.minimum(1, strips.blocks / (self.bands * self.slabs * rows * columns))
        outputs = np.ceil(rows / self.down) * np.ceil(columns / self.across) * density
        outputs = np.ceil(outputs + np.sqrt(outputs * (1 - density)) * (self.across * self.down > 1))

        computing = self._compute_cycles(m, k, n, outputs * steps, outputs * steps, outputs * (steps > 1))
        left, right = (
            steps * (rates.link_cycles(tile) * side * k * np.ceil(count / hands) + _HANDSHAKE_CYCLES)
            for side, count, hands in ((m, rows, self.down), (n, columns, self.across))
        )
        reads = rows * self.bands * self.slabs * m * k * steps * tile, band.lines * n * k * steps * tile
        written = strips.blocks * m * n * tile_bytes(problem.params.result_format)
        filling = np.maximum(left, right) / steps / 2 + self._relaying(m * k * tile, k * n * tile)
        cycles = self._cycles(self._passes, steps, computing, (left, right), reads, written, filling)

        size = np.where(self._passes * steps > 1, 2, 1) * (windows[0] * m + windows[1] * n) * k * tile
        size += (steps > 1) * outputs * m * n * tile_bytes(sum_format(problem))
        size += 2 * m * n * tile_bytes(problem.params.result_format) + 8 * outputs
        return cycles, np.where(np.maximum(outputs, np.maximum(*windows)) <= MOST_BLOCKS, size, np.inf)

    def _compute_cycles(
        self, m: int, k: Any, n: Any, products: Column, vertices: Column, reloads: Column
    ) -> Any:
        params, timing, rates = self.problem.params, self.problem.device.compute, Rates(self.problem.device)

        def step(n: int) -> tuple[float, int]:
            """The cycles of one tile of K, and the turns with Dst that it takes."""
            height, width = subblock(m, n)
            widths = [min(width, n - column) for column in range(0, n, width)] * (m // height)
            return sum(
                rates.matmul_cycles(params.format, params.math_fidelity, height, w) for w in widths
            ), len(widths)

        lengths, which = np.unique(n, return_inverse=True)
        cycles, turns = np.array([step(length) for length in lengths.tolist()])[which].T
        math = products * k * cycles + vertices * (turns + 1) * timing.math_handover_cycles
        math += reloads * m * n * timing.unpack_to_dest_cycles
        packing = (reloads > 0) * vertices * m * n * rates.pack_cycles(sum_format(self.problem), adding=True)
        return np.maximum(math, packing)

    def _relaying(self, left_bytes: Any, right_bytes: Any) -> Any:
        """The time for the first chunks, of at least a block, to get from core to core."""
        per_byte = Rates(self.problem.device).link_cycles(1)
        left, right = (
            per_byte * np.maximum(size, _CHUNK_BYTES[0]) + _STEP_CYCLES for size in (left_bytes, right_bytes)
        )
        return np.maximum((self.across - 1) * left, (self.down - 1) * right) / 2

    def _cycles(
        self,
        repeats: Column,
        windows: Column,
        computing: Column,
        streams: tuple[Column, Column],
        reads: tuple[Column, Column],
        written: Any,
        filling: Column,
    ) -> Column:
        """A team does the same `repeats` times. `reads` and `written` are bytes, of all teams together."""
        rates, read = Rates(self.problem.device), reads[0] + reads[1]
        # Unless a team is as tall as the grid, one of its cores reads both operands, and so uses NoC 1.
        is_short = 2 * np.where(self.is_turned, self.across, self.down) <= self.problem.device.grid[1]
        reads_both = (is_short | (np.minimum(self.across, self.down) == 1)) & (not self.problem.is_in_l1)
        on_noc1 = reads_both * rates.noc1_read_cycles(
            np.minimum(reads[0] / self.down, reads[1] / self.across)
        )

        def stretch(share: Column, written: Any) -> Any:
            """That share of the windows."""
            memory = np.maximum(
                rates.memory_cycles(share * read, written), share * on_noc1 + rates.memory_cycles(0, written)
            )
            return rates.overlapped(
                share * repeats * computing, share * repeats * _CROWDING * np.maximum(*streams), memory
            )

        steady = stretch(1 - 1 / windows, 0) + stretch(1 / windows, written)  # results leave in the last
        starting = rates.launch_cycles(0) + self.problem.device.launch.core_cycles * self._cores
        return np.asarray(starting + 2 * _HANDSHAKE_CYCLES + filling + steady)

    @property
    def _passes(self) -> Column:
        """Of the busiest team."""
        return np.asarray(-(-self.bands * self.slabs // self.teams))

    @property
    def _cores(self) -> Column:
        return np.asarray(np.minimum(self.teams, self.bands * self.slabs) * self.across * self.down)

    @cached_property
    def _band(self) -> Any:
        counts, which = np.unique(self.bands, return_inverse=True)
        return Bands(*np.array([self.strips.cut(count) for count in counts.tolist()])[which].T)

    def _crossed(self, name: str, values: Iterable[int]) -> "_Table":
        """Each row once for each value of that column."""
        listed, rows = np.array(sorted(values)), np.arange(len(self.across))
        changed: dict[str, Any] = {name: np.tile(listed, len(rows))}
        return replace(self._where(rows.repeat(len(listed))), **changed)

    def _where(self, rows: Column) -> "_Table":
        return replace(self, **{each.name: getattr(self, each.name)[rows] for each in fields(self)[2:]})


def _sides(length: int) -> set[int]:
    """The sides of a team that are worth trying, along a side of the grid."""
    return {side for power in _doublings(length) for side in (power, length // power)}


def _doublings(most: int) -> list[int]:
    return [2**power for power in range(most.bit_length())]
