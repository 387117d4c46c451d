"""`tilesim sweep`."""

from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tilesim.cli.output import JsonOption, print_json, print_report
from tilesim.cli.run import FileArgument, NoChecksOption, SetOption, TimingOnlyOption
from tilesim.errors import InputError, TilesimError
from tilesim.outputs import check_writable

if TYPE_CHECKING:
    from tilesim.workload.sweep.workers import Workers


class Figure(StrEnum):
    MICROSECONDS = auto()
    CYCLES = auto()
    L1_PEAK_BYTES = auto()
    DRAM_BYTES = auto()
    NOC_BYTES = auto()


def sweep(
    file: FileArgument,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUES", help="Add to the file's `sweep`, such as params.dense=64,128."),
    ] = None,
    settings: SetOption = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="How many local processes to use.  [default: one per CPU]"),
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use this Dask cluster.")] = None,
    results: Annotated[
        Path | None, typer.Option(help="Where results are kept.  [default: FILE as .results.jsonl]")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write every row to this .csv or .jsonl file.")
    ] = None,
    sort: Annotated[
        Figure, typer.Option(help="The figure by which points are ranked.")
    ] = Figure.MICROSECONDS,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="How many rows to show, or 0 for all.")] = 20,
    as_json: JsonOption = False,
    timing_only: TimingOnlyOption = False,
    no_checks: NoChecksOption = False,
) -> None:
    """Run a workload over many parameters, here or on a cluster.

    Results are stored as they arrive, so the same command resumes a sweep that was cut short.
    """
    from tilesim.cli.progress import progress_bar
    from tilesim.workload.job import read_workload_file
    from tilesim.workload.progress import watching
    from tilesim.workload.sweep.axes import with_varied
    from tilesim.workload.sweep.dispatch import Sweep
    from tilesim.workload.sweep.export import check_exportable, export
    from tilesim.workload.sweep.files import Shipment
    from tilesim.workload.sweep.planning import plan
    from tilesim.workload.sweep.ranking import ranked
    from tilesim.workload.sweep.report import report
    from tilesim.workload.sweep.store import Store

    if workers and scheduler is not None:
        raise InputError("usage", "--workers counts local processes, so it cannot go with --scheduler.")
    document = with_varied(read_workload_file(file, settings or ()), vary or ())
    results = (results or file.with_suffix(".results.jsonl")).expanduser()
    outputs = [results]
    if output:
        outputs.append(output := output.expanduser())
        check_exportable(output)
    with progress_bar() as show, watching(show):
        shipment = Shipment(ignored=[file, *outputs])
        points = plan(document, shipment, values=not timing_only, checks=not no_checks)
        check_writable(*outputs)
        work = Sweep(points, shipment, Store(results))
        try:
            rows = ranked(work.run(lambda: _hired(workers, scheduler)), sort)
        except KeyboardInterrupt:
            kept = f"{work.stored():,} of {len(points):,} points are in {results}"
            raise KeyboardInterrupt(f"{kept}; run the same command to resume.") from None

    if output:
        export(rows, output)
    best = None if "error" in rows[0] else rows[0]
    failure = {"code": "every_point_failed", "message": "Every point of the sweep failed."}
    if as_json:
        fields = {"results": results, "reused": work.reused, "best": best, "rows": rows}
        print_json(fields if best else fields | {"error": failure})
    else:
        print_report(report(rows, figure=sort, top=top, reused=work.reused))
    if not best:
        raise TilesimError(**failure)


def _hired(count: int | None, scheduler: str | None) -> "Workers":
    from tilesim.workload.sweep.cluster import ClusterWorkers
    from tilesim.workload.sweep.workers import LocalWorkers

    return LocalWorkers(count) if scheduler is None else ClusterWorkers(scheduler)
