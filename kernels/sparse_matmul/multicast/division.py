"""Divides a product among the cores of a layout, and writes their lists."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ..lists import Lists
from ..params import TILE
from ..problem import Ints, Problem, tile_bytes
from .layouts import Layout, usual_left_window
from .protocol import DST_TILES, FACE, GROUP, LEFT, LOAD, OUTPUT, PIECES, RIGHT, RUN, VERTEX, Pass, Sizes
from .strips import deal, even_edges

Seat = tuple[int, int]  # a core's column and row in its team
Piece = dict[Seat, Pass]  # what a team does at a time


class Places(NamedTuple):
    """Where each block of a tensor lies in its matrix."""

    rows: Ints
    columns: Ints


class Division(NamedTuple):
    sizes: Sizes
    pieces: list[Piece]
    lists: Lists
    places: tuple[Places, Places, Places]  # of the left operand, the right one and the result
    block_bytes: tuple[int, int, int]  # likewise
    tile_products: int
    most_windows: int  # that one sum passes through


def divide(problem: Problem, layout: Layout) -> Division:
    return (_divide_sampled if problem.mode == "sampled" else _divide_sparse_x_dense)(problem, layout)


def _block_bytes(problem: Problem, sizes: Sizes) -> tuple[int, int, int]:
    operand, result = tile_bytes(problem.params.format), tile_bytes(problem.params.result_format)
    return sizes.tiles(LEFT) * operand, sizes.tiles(RIGHT) * operand, sizes.m * sizes.n * result


def _divide_sampled(problem: Problem, layout: Layout) -> Division:
    strips, lists, steps = layout.strips, Lists(), range(-(-problem.dense_tiles // layout.length))
    pieces, stored, count = [], [], 0
    for first, stop in pairwise(strips.starts[strips.edges(layout.bands)]):
        line = np.unique(strips.line[first:stop], return_inverse=True)[1]
        slab = np.searchsorted(even_edges(np.bincount(line), layout.slabs), line, "right")
        for entries in (first + np.flatnonzero(slab == each) for each in np.unique(slab)):
            rows, row = np.unique(strips.strip[entries], return_inverse=True)
            columns, column = np.unique(strips.line[entries], return_inverse=True)
            y = deal(row, 0 * row, layout.down, -(-len(rows) // layout.down))
            x = deal(column, y[row], layout.across, -(-len(columns) // layout.across))
            y = deal(row, x[column], layout.down, -(-len(rows) // layout.down))
            lefts = [lists.add(rows[y == each].tolist()) for each in range(layout.down)]
            rights = [lists.add(columns[x == each].tolist()) for each in range(layout.across)]
            left_slot, right_slot, piece = _ranks(y)[row], _ranks(x)[column], {}
            for seat in product(range(layout.across), range(layout.down)):
                own = np.flatnonzero((x[column] == seat[0]) & (y[row] == seat[1]))
                arrival = np.maximum(left_slot[own], right_slot[own])
                own = own[np.argsort(arrival, kind="stable")]
                words = list(map(OUTPUT.pack, left_slot[own].tolist(), right_slot[own].tolist()))
                piece[seat] = Pass(
                    (lefts[seat[1]], rights[seat[0]], lists.add(words)),
                    steps,
                    range(0),
                    range(count, count + len(own)),
                )
                stored.append(entries[own])
                count += len(own)
            pieces.append(piece)

    passes = [each for piece in pieces for each in piece.values()]
    left, right, sums = (max(each.lists[n].length for each in passes) for n in range(3))
    strides = len(strips), len(strips.lines), 0
    sizes = Sizes(
        strips.height,
        layout.length,
        strips.width,
        (left, right),
        sums,
        TILE,
        layout.chunk_bytes,
        strides,
        True,
    )
    order = np.concatenate(stored)
    places = (
        Places(*_grid(np.array(steps), strips.rows)[::-1]),
        Places(*_grid(np.array(steps), strips.lines)),
        Places(strips.rows[strips.strip[order]], strips.columns[order]),
    )
    products = count * len(steps) * sizes.m * sizes.k * sizes.n
    return Division(sizes, pieces, lists, places, _block_bytes(problem, sizes), products, len(steps))


class _Vertex(NamedTuple):
    """A strip's products in one window of the dense operand."""

    slot: int
    resumes: bool
    row: int
    columns: list[int]  # of its entries, in the matrix
    rights: list[int]  # and in the window


def _divide_sparse_x_dense(problem: Problem, layout: Layout) -> Division:
    strips, lists = layout.strips, Lists()
    m, k, n = strips.height, strips.width, layout.length
    rounds = -(-problem.dense_tiles // (n * layout.across * layout.slabs))
    slab, columns = rounds * layout.across, rounds * layout.across * layout.slabs
    bands = [_deal_band(layout, first, stop) for first, stop in pairwise(strips.edges(layout.bands).tolist())]

    rows = [row for _, dealt in bands for row in dealt]
    lengths = [
        [-(-len(vertex.rights) // strips.per_block) for vertex in window] for row in rows for window in row
    ]
    left_window = min(
        int(usual_left_window(problem, m * k * tile_bytes(problem.params.format))), max(map(sum, lengths))
    )
    is_whole = m * n > DST_TILES or strips.piece < FACE
    if is_whole:
        left_window = max(left_window, *(max(window, default=0) for window in lengths))

    author, pieces, stored = _Author(left_window, strips.per_block, is_whole), [], list[int]()
    for lines, dealt in bands:
        right, seats = lists.add(lines), []
        for windows in dealt:
            page, (loads, words) = len(author.rows), author.write(windows)
            outputs = range(len(stored) * columns, (len(stored) + len(windows[-1])) * columns, columns)
            seats.append(
                Pass(
                    (lists.add(loads), right, lists.add(words)),
                    range(0),
                    range(page, len(author.rows)),
                    outputs,
                )
            )
            stored += [vertex.row for vertex in windows[-1]]
        pieces += [
            {
                (x, y): each._replace(steps=range(start + x, start + slab, layout.across))
                for x, (y, each) in product(range(layout.across), enumerate(seats))
            }
            for start in range(0, columns, slab)
        ]

    sums, strides = max(len(row[-1]) for row in rows), (0, len(strips.lines), 1)
    sizes = Sizes(
        m,
        k,
        n,
        (left_window, layout.window),
        sums,
        strips.piece,
        layout.chunk_bytes,
        strides,
        False,
        problem.needs_roles_kept,
    )
    places = (
        Places(np.array(author.rows), np.array(author.columns).reshape(-1, strips.per_block)),
        Places(*_grid(np.arange(columns), strips.lines)[::-1]),
        Places(*_grid(np.array(stored), np.arange(columns))),
    )
    return Division(
        sizes,
        pieces,
        lists,
        places,
        _block_bytes(problem, sizes),
        len(author.rows) * columns * m * k * n,
        max(map(len, rows)),
    )


def _deal_band(layout: Layout, first: int, stop: int) -> tuple[list[int], list[list[list[_Vertex]]]]:
    """The dense rows that a band needs, and for each row of cores, its vertices in each window of those."""
    strips, entries = layout.strips, slice(*layout.strips.starts[[first, stop]])
    lines, line = np.unique(strips.line[entries], return_inverse=True)
    strip, (window, within) = strips.strip[entries] - first, np.divmod(line, layout.window)
    count, ends = int(window.max()) + 1, strips.starts[first + 1 : stop + 1] - entries.start
    hands = deal(
        strip, window, layout.down, -(-(stop - first) // layout.down) if count > 1 else None
    ).tolist()
    edges = np.searchsorted(strip * count + window, np.arange((stop - first) * count + 1)).tolist()
    columns = strips.columns[entries].tolist()
    rights = (within * strips.per_block + strips.columns[entries] % strips.per_block).tolist()

    dealt: list[list[list[_Vertex]]] = [[[] for _ in range(count)] for _ in range(layout.down)]
    for each in np.argsort(line[ends - 1], kind="stable").tolist():  # first those whose dense rows come first
        windows, own, row = (
            dealt[hands[each]],
            edges[each * count :][: count + 1],
            int(strips.rows[first + each]),
        )
        slot = len(windows[-1])
        for vertices, (start, end) in zip(windows, pairwise(own), strict=True):
            if start < end or vertices is windows[-1]:  # the last window makes every result
                vertices.append(_Vertex(slot, start > own[0], row, columns[start:end], rights[start:end]))
    return lines.tolist(), dealt


class _Author:
    """Writes the lists of each row of cores, and stacks the sparse blocks in the order of their use."""

    def __init__(self, left_window: int, per_block: int, keeps_vertices_whole: bool) -> None:
        self._room, self._per_block, self._is_whole = left_window * per_block, per_block, keeps_vertices_whole
        self.rows: list[int] = []
        self.columns: list[int] = []

    def write(self, windows: list[list[_Vertex]]) -> tuple[list[int], list[int]]:
        """The left operand's list and compute's."""
        loads, words, per_block = [], [], self._per_block
        for vertices in windows:
            groups = list(self._groups(map(self._padded, vertices)))
            for group in groups:
                rights = [right for vertex, _ in group for right in vertex.rights]
                blocks, ends_window = len(rights) // per_block, group is groups[-1]
                outputs = sum(not continues for _, continues in group) if vertices is windows[-1] else 0
                loads.append(LOAD.pack(blocks, outputs, ends_window))
                loads += map(PIECES.pack, rights[::2], rights[1::2]) if per_block > 1 else ()
                words.append(GROUP.pack(blocks, len(group), ends_window))
                before = len(self.rows)
                for vertex, continues in group:
                    start = len(self.rows) - before
                    self.rows += [vertex.row] * (len(vertex.columns) // per_block)
                    self.columns += vertex.columns
                    runs = _runs(
                        vertex.rights if per_block == 1 else list(range(start, len(self.rows) - before))
                    )
                    words += [VERTEX.pack(len(runs), vertex.slot, vertex.resumes, continues), *runs]
        return loads, words

    def _padded(self, vertex: _Vertex) -> _Vertex:
        """In whole tiles. A blank piece multiplies real data, as stale bytes of L1 might be NaN."""
        blanks = -len(vertex.rights) % self._per_block
        return vertex._replace(
            columns=vertex.columns + [-1] * blanks, rights=vertex.rights + vertex.rights[-1:] * blanks
        )

    def _groups(self, vertices: Iterator[_Vertex]) -> Iterator[list[tuple[_Vertex, bool]]]:
        """The vertices of each window of sparse blocks, each with whether it continues into the next."""
        group: list[tuple[_Vertex, bool]] = []
        room = self._room
        for vertex in vertices:
            while len(vertex.rights) > room:
                if room and not self._is_whole:
                    group.append(
                        (vertex._replace(columns=vertex.columns[:room], rights=vertex.rights[:room]), True)
                    )
                    vertex = vertex._replace(columns=vertex.columns[room:], rights=vertex.rights[room:])
                yield group
                group, room = [], self._room
            group.append((vertex, False))
            room -= len(vertex.rights)
        yield group


def _runs(slots: list[int]) -> list[int]:
    runs: list[list[int]] = []
    for slot in slots:
        if runs and (bit := 1 << (slot - runs[-1][0] - 1)) < RUN.limits["mask"]:
            runs[-1][1] |= bit
        else:
            runs.append([slot, 0])
    return [RUN.pack(*run) for run in runs]


def _ranks(hands: Ints) -> Ints:
    """Each item's place among those of its hand."""
    order = np.argsort(hands, kind="stable")
    return np.asarray(
        (np.arange(len(hands)) - np.searchsorted(hands[order], hands[order]))[np.argsort(order)]
    )


def _grid(outer: Ints, inner: Ints) -> tuple[Ints, Ints]:
    return outer.repeat(len(inner)), np.tile(inner, len(outer))
