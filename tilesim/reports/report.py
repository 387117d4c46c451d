"""A command's answer as an object, which draws itself in a terminal or a notebook."""

from collections.abc import Callable, Mapping
from io import StringIO
from typing import Any

from rich.console import Console, RenderableType

from tilesim.reports.plain import plain
from tilesim.reports.sections import LITERAL, drawn, harmless

_PAGE = '<pre style="font-family: monospace; line-height: 1.25">{code}</pre>'


class Report(dict[str, Any]):
    """What a command prints with `--json`, as a dictionary whose keys are attributes too.

    Printing it gives the command's report for people, and a notebook draws that in colour.
    """

    def __init__(self, fields: Mapping[str, Any], draw: Callable[["Report"], RenderableType]) -> None:
        super().__init__(plain(fields))
        self._draw = draw

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"A report has no '{name}'. This one has {', '.join(self)}.")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __rich__(self) -> RenderableType:
        return self._draw(self)

    def __repr__(self) -> str:
        return drawn(self, _console())

    def _repr_html_(self) -> str:
        console = _console()
        console.print(harmless(self, console), crop=False)
        return console.export_html(inline_styles=True, code_format=_PAGE)


def _console() -> Console:
    return Console(file=StringIO(), width=100, color_system=None, record=True, force_jupyter=False, **LITERAL)
