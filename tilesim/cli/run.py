"""`tilesim run`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from tilesim.cli.output import JsonOption, print_json, print_report
from tilesim.errors import InputError, TilesimError
from tilesim.workload.failures import error_json

FileArgument = Annotated[Path, typer.Argument(help="A workload's YAML file.", show_default=False)]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the file, such as params.dense=512."),
]
TimingOnlyOption = Annotated[
    bool, typer.Option("--timing-only", help="Skip the arithmetic and verification. The cycles are the same.")
]
NoChecksOption = Annotated[bool, typer.Option("--no-checks", help="Do not look for races and misuse.")]


def run(
    file: Annotated[
        Path, typer.Argument(help="A workload's YAML file, or a captured program's JSON.", show_default=False)
    ],
    settings: SetOption = None,
    as_json: JsonOption = False,
    save: Annotated[
        Path | None,
        typer.Option(metavar="OUT.npz", help="Store the output as `result`, or a program's tensors by name."),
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
    from tilesim.workload.job import is_captured, read_workload_file
    from tilesim.workload.progress import watching
    from tilesim.workload.running import opened_job, run_job, save_result

    if save and timing_only:
        raise InputError("usage", "--timing-only computes no result for --save to store.")
    if trace_values and (timing_only or not trace):
        raise InputError("usage", "--trace-values needs --trace, and cannot go with --timing-only.")
    save, trace = (path and path.expanduser() for path in (save, trace))
    options = {
        "values": not timing_only,
        "checks": not no_checks,
        "trace": trace,
        "trace_values": trace_values,
    }
    if is_captured(file):
        from tilesim.metalium.captured.running import run_program, save_tensors

        with progress_bar() as show, watching(show):
            report, result = run_program(file, seed=_seed(settings or []), outputs=[save], **options)
        store: Callable[[Any, Path], None] = save_tensors
    else:
        document = read_workload_file(file, settings or ())
        with opened_job(document, save, trace) as job, progress_bar() as show, watching(show):
            report, result = run_job(job, **options)
        store = save_result
    try:
        if save:
            store(result, save)
    except InputError as error:
        # The figures may have taken minutes, so they are shown all the same.
        report.setdefault("error", error_json(error))
        raise
    finally:
        (print_json if as_json else print_report)(report)
    if "error" in report:
        raise TilesimError(**report["error"])


def _seed(settings: list[str]) -> int:
    if not all(re.fullmatch(r"seed *= *[0-9]{1,30}", setting) for setting in settings):
        raise InputError("usage", "--set can change only the seed of a captured program, as in --set seed=1.")
    return int(settings[-1].partition("=")[2]) if settings else 0
