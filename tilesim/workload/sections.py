"""The layout that the reports of `run`, `explain` and `diff` share."""

from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text


def sections(titled: Iterable[tuple[str, RenderableType]]) -> RenderableType:
    parts: list[RenderableType] = []
    for title, body in titled:
        parts += [Text(), Text(title.replace("\n", " "), "bold"), Padding(body, (0, 0, 0, 2), expand=False)]
    return Group(*parts[1:])


def pairs(named: Iterable[tuple[str, RenderableType]]) -> Table:
    table = Table.grid(Column(style="cyan", overflow="fold"), Column(overflow="fold"), padding=(0, 2))
    for name, value in named:
        table.add_row(name, value)
    return table


def columns(layout: str, rows: Iterable[tuple[RenderableType, ...]]) -> Table:
    """A letter a column: aligned left or right, wrapped, or code that is cut to fit."""
    table = Table.grid(
        *(Column(justify="right" if how == "r" else "left", no_wrap=how in "lr") for how in layout),
        padding=(0, 2),
    )
    for row in rows:
        table.add_row(
            *(
                Text(cell, no_wrap=True, overflow="ellipsis")
                if how == "c" and isinstance(cell, str)
                else cell
                for how, cell in zip(layout, row, strict=True)
            )
        )
    return table
