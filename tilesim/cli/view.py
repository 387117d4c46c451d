"""`tilesim view`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tilesim.errors import InputError

TraceArgument = Annotated[Path, typer.Argument(help="A file from `run --trace`.", show_default=False)]


def view(trace: TraceArgument) -> None:
    """Step through a recorded run, forwards and backwards."""
    from tilesim.trace.reading import open_trace

    opened = open_trace(trace)
    if not opened.count:
        raise InputError("empty_trace", f"{trace} holds no events: its session ran nothing.")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("no_terminal", "The viewer needs a terminal. `tilesim explain` works without one.")
    from tilesim.tui.app import Viewer

    viewer = Viewer(opened)
    viewer.run()
    raise typer.Exit(viewer.return_code or 0)
