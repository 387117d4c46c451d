"""A picture of one number for each core, which reads the same without colour."""

import math
from collections.abc import Mapping

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

_SHADES, _ASCII_SHADES = "░▒▓█", ":+*#"
_COLOURS = ("blue", "cyan", "yellow", "red")
_MARGIN = 6
_NUMBERED_CELL = 5
_MOST_ROWS = 32


class HeatMap:
    """Bytes by core: with their KiB where those fit, and otherwise as shades alone."""

    def __init__(self, grid: tuple[int, int], amounts: Mapping[tuple[int, int], int]) -> None:
        self.grid = grid
        self.amounts = amounts
        self.most = max(amounts.values(), default=0)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, height = self.grid
        room = max(options.max_width - _MARGIN, 2)
        shades = _ASCII_SHADES if options.ascii_only else _SHADES
        numbered = width * _NUMBERED_CELL <= room and height <= _MOST_ROWS and self.most <= 9999 * 1024
        across, down = math.ceil(width / (room // 2)), math.ceil(height / _MOST_ROWS)
        cells: dict[tuple[int, int], int] = {}
        for (x, y), amount in self.amounts.items():
            cell = x - x % across, y - y % down
            cells[cell] = max(amount, cells.get(cell, 0))

        if numbered:
            columns = "".join(f"{x:>{_NUMBERED_CELL}}" for x in range(width))
            yield Text("y\\x".rjust(_MARGIN - 1) + " " + columns, "dim")
        for y in range(0, height, down):
            line = Text.assemble((f"{y:>{_MARGIN - 1}} ", "dim"))
            for x in range(0, width, across):
                line.append(*self._cell(cells.get((x, y), 0), shades, numbered))
            yield line
        steps = "  ".join(
            f"{shade} to {self.most * (level + 1) / 4096:,.1f}" for level, shade in enumerate(shades)
        )
        pooled = f"; a cell is the fullest of {across}x{down}" if across * down > 1 else ""
        yield Text(f"{'':{_MARGIN}}{steps} KiB{pooled}", "dim")

    def _cell(self, amount: int, shades: str, numbered: bool) -> tuple[str, str]:
        if not amount:
            return ".".rjust(_NUMBERED_CELL if numbered else 2), "dim"
        level = math.ceil(len(shades) * amount / self.most) - 1
        text = (
            f"{shades[level]}{math.ceil(amount / 1024)}".rjust(_NUMBERED_CELL)
            if numbered
            else shades[level] * 2
        )
        return text, _COLOURS[level]
