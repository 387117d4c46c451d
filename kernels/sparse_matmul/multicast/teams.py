"""Seats the teams on the grid, and says how each line of cores gets its operand.

DRAM is read several times faster on NoC 0, which is the reader's. Its replies come down the column of the
core that asked, so the cores that read lie in different columns. Multicasts that cross on one NoC must take
turns, so rows use NoC 0 and columns NoC 1: the top core of a column reads, and the one below it sends.
"""

from .division import Division
from .layouts import Layout
from .protocol import LEFT, RIGHT, Core, Line, Work


def seat_teams(layout: Layout, division: Division, grid: Core) -> dict[Core, Work]:
    (width, height), pieces = layout.team_shape, division.pieces
    operand_bytes = [len(division.places[n].rows) * division.block_bytes[n] for n in (LEFT, RIGHT)]
    corners = [
        (x, y) for y in range(0, grid[1] - height + 1, height) for x in range(0, grid[0] - width + 1, width)
    ]
    of_rows = RIGHT if layout.is_turned else LEFT
    # One core of a team reads for both its row and its column, and takes the lesser load on NoC 1.
    is_row_heavier = operand_bytes[of_rows] / height > operand_bytes[1 - of_rows] / width
    work = {}
    for team, (left, top) in enumerate(corners[: len(pieces)]):
        for seat in pieces[0]:
            across, down = seat[::-1] if layout.is_turned else seat
            here = x, y = left + across, top + down
            diagonal, second = (left + y % width, y), (x, top + min(1, height - 1))
            row = Line(diagonal, diagonal, (left, y), (left + width - 1, y))
            column = Line((x, top), second, second, (x, top + height - 1))
            reads_column = y == top and not (here == diagonal and is_row_heavier)
            work[here] = Work(
                (column, row) if layout.is_turned else (row, column),
                1 - of_rows if reads_column else of_rows,
                [piece[seat] for piece in pieces[team :: len(corners)]],
            )
    return work
