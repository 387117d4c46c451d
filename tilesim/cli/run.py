"""`tilesim run`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from tilesim.cli.output import JsonOption, print_json, print_report
from tilesim.errors import InputError, TilesimError
from tilesim.outputs import check_writable, protect
from tilesim.workload.failures import error_json

FileArgument = Annotated[Path, typer.Argument(help="A workload's YAML file.", show_default=False)]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the file, such as params.dense=512."),
]
TimingOnlyOption = Annotated[
    bool, typer.Option("--timing-only", help="Skip the arithmetic: the same cycles, sooner, unverified.")
]
NoChecksOption = Annotated[bool, typer.Option("--no-checks", help="Do not look for races and misuse.")]


def run(
    file: FileArgument,
    settings: SetOption = None,
    as_json: JsonOption = False,
    save: Annotated[
        Path | None, typer.Option(metavar="OUT.npz", help="Store the output as the array `result`.")
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Record the run for view, explain, diff and export.")
    ] = None,
    trace_values: Annotated[
        bool, typer.Option("--trace-values", help="Keep the values of tiles in the trace too.")
    ] = False,
    timing_only: TimingOnlyOption = False,
    no_checks: NoChecksOption = False,
) -> None:
    """Simulate a workload, verify its result, and report."""
    from tilesim.cli.progress import progress_bar
    from tilesim.workload.job import job_of, read_workload_file, source_of
    from tilesim.workload.loader import opened
    from tilesim.workload.progress import watching
    from tilesim.workload.reads import watching_reads
    from tilesim.workload.report import report
    from tilesim.workload.running import run_job

    if save and timing_only:
        raise InputError("usage", "--timing-only computes no result for --save to store.")
    if trace_values and (timing_only or not trace):
        raise InputError("usage", "--trace-values needs --trace, and cannot go with --timing-only.")
    save, trace = (path and path.expanduser() for path in (save, trace))
    document = read_workload_file(file, settings or ())
    source = source_of(document)
    check_writable(save, trace)
    # A user's code may read any file, and an output that exists already could be one of them.
    at_risk = not source.in_library and any(path and path.exists() for path in (save, trace))
    guard = watching_reads(protect) if at_risk else nullcontext()
    with guard, opened(source) as workload, progress_bar() as show, watching(show):
        job = job_of(document, workload)
        protect(*job.files.values())
        check_writable(save, trace)
        finished = run_job(
            job, values=not timing_only, checks=not no_checks, trace=trace, trace_values=trace_values
        )
        fields = finished.as_json()

    try:
        if save:
            finished.save(save)
    except InputError as error:
        # The figures may have taken minutes, so they are shown all the same.
        fields.setdefault("error", error_json(error))
        raise
    finally:
        print_json(fields) if as_json else print_report(report(fields))
    if "error" in fields:
        raise TilesimError(**fields["error"])
