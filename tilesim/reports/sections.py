"""The layout that reports share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.segment import Segment, Segments
from rich.table import Column, Table
from rich.text import Text

from tilesim.reports.wording import label, shown
from tilesim.text import printable

# A console with these takes text literally, as names may hold brackets. Style it with `rich.text.Text`.
LITERAL: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False}
_MOST_ZONES = 16


def harmless(report: RenderableType, console: Console) -> Segments:
    """A report laid out for a console, with any control codes in its users' text spelt out."""
    return Segments(Segment(printable(text), style) for text, style, _ in console.render(report))


def drawn(report: RenderableType, console: Console) -> str:
    """A report as text, without the blanks that pad a table's lines and would wrap when pasted."""
    with console.capture() as captured:
        console.print(harmless(report, console), crop=False)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def sections(titled: Iterable[tuple[str, RenderableType]]) -> RenderableType:
    parts: list[RenderableType] = []
    for title, body in titled:
        parts += [Text(), Text(title.replace("\n", " "), "bold"), Padding(body, (0, 0, 0, 2), expand=False)]
    return Group(*parts[1:])


def pairs(named: Iterable[tuple[str, RenderableType]]) -> Table:
    grid = Table.grid(Column(style="cyan", overflow="fold"), Column(overflow="fold"), padding=(0, 2))
    for name, value in named:
        grid.add_row(name, value)
    return grid


def table(rows: Sequence[Mapping[str, Any]]) -> Table:
    """Plain values under their names, with numbers on the right."""
    laid_out = Table(box=None, pad_edge=False)
    names = list(dict.fromkeys(name for row in rows for name in row))
    for name in names:
        numeric = any(type(row.get(name)) in (int, float) for row in rows)
        laid_out.add_column(label(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        laid_out.add_row(*(shown(row.get(name)) for name in names))
    return laid_out


def zone_section(zones: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, RenderableType]]:
    if zones:
        some = f", the {_MOST_ZONES} costliest of {len(zones):,}" if len(zones) > _MOST_ZONES else ""
        yield f"Zones, summed over the cores{some}", table(zones[:_MOST_ZONES])


def columns(layout: str, rows: Iterable[tuple[RenderableType, ...]]) -> Table:
    """A letter a column: aligned left or right, wrapped, or code that is cut to fit."""
    grid = Table.grid(
        *(
            Column(justify="right" if how == "r" else "left", no_wrap=how in "lr", overflow="fold")
            for how in layout
        ),
        padding=(0, 2),
    )
    for row in rows:
        grid.add_row(
            *(
                Text(cell, no_wrap=True, overflow="ellipsis")
                if how == "c" and isinstance(cell, str)
                else cell
                for how, cell in zip(layout, row, strict=True)
            )
        )
    return grid
