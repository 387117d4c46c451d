"""`tilesim plot`."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from tilesim.cli.output import JsonOption, print_json, print_report
from tilesim.cli.run import FileArgument, SetOption
from tilesim.errors import InputError


class Picture(StrEnum):
    ROOFLINE = auto()
    DENSITY = auto()


def plot(
    picture: Annotated[Picture, typer.Argument(help="The run under the roofline, or sparse against dense.")],
    file: FileArgument,
    settings: SetOption = None,
    densities: Annotated[
        str, typer.Option(metavar="SHARES", help="The shares of blocks that `density` tries.")
    ] = "0.02,0.05,0.1,0.2,0.35,0.5,0.75,1",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write a .png, .svg or .pdf.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Draw a run under its device's roofline, or the densities at which sparse beats dense."""
    from rich.console import Group

    from tilesim.cli.progress import progress_bar
    from tilesim.reports.chart import IMAGE_KINDS, new_figure
    from tilesim.reports.sections import table
    from tilesim.workload.job import read_workload_file
    from tilesim.workload.pictures import density_sweep, roofline
    from tilesim.workload.progress import watching
    from tilesim.workload.running import opened_job

    shares, output = _shares(densities), output and output.expanduser()
    if output:
        if output.suffix[1:].lower() not in IMAGE_KINDS:
            raise InputError("usage", f"--output takes a .png, .svg or .pdf file, not {output}.")
        new_figure()  # so that a missing extra is named before the runs
    document = read_workload_file(file, settings or ())
    with opened_job(document, output) as job, progress_bar() as show, watching(show):
        fields, chart, verdict = roofline(job) if picture == Picture.ROOFLINE else density_sweep(job, shares)
    if output:
        chart.save(output)
    if as_json:
        print_json(fields)
    else:
        print_report(chart)
        if "points" in fields:
            print_report(Group("", table(fields["points"])))
        print(f"\n{verdict}")


def _shares(typed: str) -> list[float]:
    try:
        words = typed.replace(",", " ").split()
        shares = [float(word[:-1]) / 100 if word.endswith("%") else float(word) for word in words]
    except ValueError:
        shares = []
    if not shares or not all(0 < share <= 1 for share in shares):
        raise InputError(
            "usage", f"--densities takes shares above 0 and up to 1, as in 0.1,0.5, not '{typed}'."
        )
    return shares
