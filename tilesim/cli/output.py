"""What every command prints with: one JSON object, or a console for people."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from tilesim.workload.plain import plain

if TYPE_CHECKING:
    from rich.console import Console

SCHEMA = 1

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]

_json_stream: ContextVar[TextIO] = ContextVar("json_stream")


@contextmanager
def stdout_kept_for_json() -> Iterator[None]:
    """Send everything but `print_json`, a kernel's prints included, to standard error."""
    token = _json_stream.set(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _json_stream.reset(token)


def print_json(fields: Mapping[str, Any]) -> None:
    """Print a command's one object, with its `schema`."""
    print(json.dumps(plain({"schema": SCHEMA, **fields})), file=_json_stream.get(sys.stdout))


def console(*, stderr: bool = False) -> "Console":
    """A console that takes text literally: style it with `rich.text.Text`, as names may hold brackets."""
    from rich.console import Console

    class PipeAwareConsole(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # rich would exit without a word

    return PipeAwareConsole(stderr=stderr, markup=False, emoji=False, highlight=False)
