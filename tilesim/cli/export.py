"""`tilesim export`."""

from pathlib import Path
from typing import Annotated

import typer

from tilesim.cli.output import console
from tilesim.cli.view import TraceArgument
from tilesim.outputs import check_distinct, check_writable, whole_file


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
    check_distinct([output], [trace.expanduser()])
    check_writable(output)
    with whole_file(output) as file:
        write_chrome_trace(opened, file)
    console(stderr=True).print(f"Wrote {output}. Open it in Perfetto.", soft_wrap=True)
