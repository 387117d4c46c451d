"""Seats the teams on the grid, and links the cores that share an operand.

DRAM is read several times faster on NoC 0, which is the reader's. Its replies come down the column of the
core that asked, so the cores that read lie on diagonals. A row's operand then travels on NoC 0, and a
column's on NoC 1.

A multicast must first win its whole path, against results on their way out and against other teams. So it
pays only along a whole row, with large chunks or many cores. Otherwise each core passes a chunk to the next.
"""

from .division import Division
from .layouts import Layout
from .protocol import LEFT, RIGHT, Core, Link, Work

_LARGE_CHUNK, _LONGEST_CHAIN = 2**14, 16


def seat_teams(layout: Layout, division: Division, grid: Core) -> dict[Core, Work]:
    (width, height), pieces = layout.team_shape, division.pieces
    tops, lefts = range(0, grid[1] - height + 1, height), range(0, grid[0] - width + 1, width)
    corners = [(left, top) for top in tops for left in lefts]
    of_rows = RIGHT if layout.is_turned else LEFT
    # A core that reads both operands takes the lesser load on NoC 1.
    sizes = [len(division.places[n].rows) * division.block_bytes[n] for n in (of_rows, 1 - of_rows)]
    is_row_heavier = sizes[0] / height > sizes[1] / width
    multicasts = len(lefts) == 1 < width and (layout.chunk_bytes >= _LARGE_CHUNK or width > _LONGEST_CHAIN)
    is_stacked = len(tops) > 1  # so that a step round the torus would cross another team
    work = {}
    for team, (left, top) in enumerate(corners[: len(pieces)]):
        for seat in pieces[0]:
            across, down = seat[::-1] if layout.is_turned else seat
            here = x, y = left + across, top + down
            # A column's first step is the reader's, and goes down. The rest go up, on the writers' NoC.
            reading = max(0, height - 2) if is_stacked else (across + 1) % height
            downwards = [(x, top + (reading + n) % height) for n in range(height)]
            column = _chain(downwards[:2] + downwards[:1:-1], here)
            # Where a whole row reads for its columns, the row's own operand is left to the writers too.
            step = -1 if (is_stacked or height == 1) and down == reading else 1
            along = [(left + (y + step * n) % width, y) for n in range(width)]
            row = (_multicast if multicasts else _chain)(along, here)
            reads_column = not column.source and bool(row.source or not is_row_heavier)
            work[here] = Work(
                (column, row) if layout.is_turned else (row, column),
                1 - of_rows if reads_column else of_rows,
                [piece[seat] for piece in pieces[team :: len(corners)]],
            )
    return work


def _multicast(cores: list[Core], here: Core) -> Link:
    return Link(None, len(cores) - 1, min(cores), max(cores)) if here == cores[0] else Link(cores[0])


def _chain(cores: list[Core], here: Core) -> Link:
    place = cores.index(here)
    source = cores[place - 1] if place else None
    return Link(source, 1, cores[place + 1], cores[place + 1]) if here != cores[-1] else Link(source)
