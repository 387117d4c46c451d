"""`tilesim diff`."""

from pathlib import Path
from typing import Annotated

import typer

from tilesim.cli.output import JsonOption, print_json, print_report


def diff(
    a: Annotated[Path, typer.Argument(help="The trace from before a change.", show_default=False)],
    b: Annotated[Path, typer.Argument(help="The trace from after it.", show_default=False)],
    as_json: JsonOption = False,
) -> None:
    """Compare two recorded runs side by side."""
    from tilesim.cli.diff_report import report
    from tilesim.trace.comparison import compare
    from tilesim.trace.reading import open_trace

    fields = compare(open_trace(a), open_trace(b))
    print_json(fields) if as_json else print_report(report(fields))
