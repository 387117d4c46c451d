"""What every command prints with: one JSON object, or a console for people."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from tilesim.reports.plain import plain

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

SCHEMA = 1

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]

# Standard output while it is kept for JSON: a list that is emptied once its one object has been printed.
_kept: ContextVar[list[TextIO]] = ContextVar("kept")


@contextmanager
def stdout_kept_for_json() -> Iterator[None]:
    """Send all but the first `print_json` to standard error: a kernel's prints, above all."""
    token = _kept.set([sys.stdout])
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _kept.reset(token)


def print_json(fields: Mapping[str, Any]) -> None:
    """Print a command's one object, with its `schema`. An error raised after it adds no second one."""
    text = json.dumps(plain({"schema": SCHEMA, **fields}))
    if streams := _kept.get([sys.stdout]):
        print(text, file=streams.pop(), flush=True)


def print_report(report: "RenderableType") -> None:
    from tilesim.reports.sections import drawn

    print(drawn(report, console()))


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    from tilesim.reports.sections import LITERAL

    class PipeAwareConsole(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # rich would exit without a word

    return PipeAwareConsole(stderr=stderr, **LITERAL)
