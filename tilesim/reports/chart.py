"""A chart with two logarithmic axes, drawn in the terminal or as an image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from tilesim.errors import InputError
from tilesim.outputs import whole_file

IMAGE_KINDS = "png", "svg", "pdf"

_ROWS, _MOST_COLUMNS = 16, 72
_COLOURS = "blue", "red", "green", "magenta"
_LINES = "-=~-"


class Series(NamedTuple):
    """Points that each get a `mark`, if there is one, and that a line may join."""

    name: str
    points: Sequence[tuple[float, float]]
    mark: str = ""
    is_joined: bool = True


@dataclass(frozen=True)
class Chart:
    title: str
    x_name: str
    y_name: str
    series: Sequence[Series]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        xs, ys = zip(*(point for each in self.series for point in each.points), strict=True)
        up = _Axis(ys, _ROWS)
        margin = max(map(len, up.ticks.values()))
        along = _Axis(xs, max(10, min(_MOST_COLUMNS, options.max_width - margin - 2)))
        cells: dict[tuple[int, int], tuple[str, str]] = {}
        styled = list(zip(self.series, _COLOURS, _LINES, strict=False))
        for each, colour, line in styled:
            columns, rows = along.places([x for x, _ in each.points]), up.places([y for _, y in each.points])
            for column in range(round(columns[0]), round(columns[-1]) + 1) if each.is_joined else ():
                cells[column, round(np.interp(column, columns, rows))] = "." if each.mark else line, colour
            for x, y in zip(columns, rows, strict=True) if each.mark else ():
                cells[round(x), round(y)] = each.mark, f"bold {colour}"

        yield Text(self.title, "bold")
        yield Text(self.y_name)
        for row in reversed(range(_ROWS)):
            marks = (cells.get((column, row), " ") for column in range(along.steps))
            yield Text.assemble(f"{up.ticks.get(row, ''):>{margin}} |", *marks)
        yield Text(f"{'':{margin}} +{''.join('+' if n in along.ticks else '-' for n in range(along.steps))}")
        labels = ""
        for column, label in along.ticks.items():
            start = min(column - len(label) // 2, along.steps - len(label)) + margin + 2
            labels = labels.ljust(start) + label if start > len(labels) else labels
        yield Text(labels)
        yield Text(self.x_name.rjust(margin + 2 + along.steps))
        for each, colour, line in styled:
            yield Text.assemble((f"{each.mark or line:>{margin}}", colour), f"  {each.name}")

    def save(self, path: Path) -> None:
        figure = new_figure()
        axes = figure.subplots()
        for each, colour in zip(
            self.series, ("tab:blue", "tab:red", "tab:green", "tab:purple"), strict=False
        ):
            style = each.mark + "-" * each.is_joined
            axes.loglog(*zip(*each.points, strict=True), style, color=colour, label=each.name)
        axes.set_title(self.title, parse_math=False)
        axes.set(xlabel=self.x_name, ylabel=self.y_name)
        axes.grid(True, "both", alpha=0.25)
        axes.legend()
        with whole_file(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)


def new_figure() -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        message = (
            "An image needs Matplotlib. Install it with: pip install matplotlib (tilesim's 'plot' extra)."
        )
        raise InputError("missing_extra", message) from None
    return Figure(figsize=(7, 4.5), layout="constrained")


class _Axis:
    """Spreads values over `steps` places, with ticks at round numbers."""

    def __init__(self, values: Sequence[float], steps: int) -> None:
        self._low, self._high, self.steps = min(values) / 1.05, max(values) * 1.05, steps
        decades = range(math.floor(math.log10(self._low)), math.ceil(math.log10(self._high)))
        for leads in ((1,), (1, 2, 5), np.arange(1, 10, 0.5)):
            rounds = [lead * 10.0**power for power in decades for lead in leads]
            if len(rounds := [each for each in rounds if self._low <= each <= self._high]) >= 3:
                break
        rounds = rounds or [values[0]]
        self.ticks = {
            round(place): f"{each:,.10g}" for place, each in zip(self.places(rounds), rounds, strict=True)
        }

    def places(self, values: Sequence[float]) -> list[float]:
        return [math.log(each / self._low, self._high / self._low) * (self.steps - 1) for each in values]
