"""The commands that read a trace: `view`, `explain`, `diff` and `export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tilesim.cli.output import JsonOption, print_json, print_report
from tilesim.errors import InputError
from tilesim.outputs import protect, whole_file
from tilesim.text import printable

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


def explain(trace: TraceArgument, as_json: JsonOption = False) -> None:
    """Say what limits a recorded run, and what to try."""
    from tilesim.reports import explanation

    (print_json if as_json else print_report)(explanation.explain(trace))


def diff(
    a: Annotated[Path, typer.Argument(help="The trace from before a change.", show_default=False)],
    b: Annotated[Path, typer.Argument(help="The trace from after it.", show_default=False)],
    as_json: JsonOption = False,
) -> None:
    """Compare two recorded runs side by side."""
    from tilesim.reports import comparison

    (print_json if as_json else print_report)(comparison.diff(a, b))


def export(
    trace: TraceArgument,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT.json",
            help="The file to write. By default, the trace's name plus .json.",
        ),
    ] = None,
) -> None:
    """Write a recorded run as Chrome trace-event JSON, for Perfetto."""
    from tilesim.trace.chrome import write_chrome_trace
    from tilesim.trace.reading import open_trace

    opened = open_trace(trace)
    output = (output or Path(f"{trace}.json")).expanduser()
    protect(trace := trace.expanduser())
    with whole_file(output, made_from=trace) as file:
        write_chrome_trace(opened, file)
    print(printable(f"Wrote {output}. Open it in Perfetto."), file=sys.stderr)
