"""`tilesim export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tilesim.cli.view import TraceArgument
from tilesim.outputs import protect, whole_file
from tilesim.text import printable


def export(
    trace: TraceArgument,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT.json", help="By default, the trace's name plus .json."),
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
