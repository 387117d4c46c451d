"""Runs a job on a fresh device, and gathers what there is to say about it."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from tilesim.bounds.expectation import is_sparse
from tilesim.documents import Document, Origin
from tilesim.errors import InputError, KernelWarning
from tilesim.host.session import Session, with_likely_causes
from tilesim.limits import TENSOR_BYTES
from tilesim.outputs import check_writable, protect, whole_file
from tilesim.reports.plain import plain
from tilesim.reports.report import Report
from tilesim.trace.zones import zone_totals
from tilesim.workload.failures import error_json
from tilesim.workload.job import Job, job_of, read_workload_file, runs_own_code, source_of, with_typed
from tilesim.workload.loader import opened
from tilesim.workload.outcome import Outcome, judge
from tilesim.workload.progress import show_progress
from tilesim.workload.reads import watching_reads
from tilesim.workload.report import draw
from tilesim.workload.verification import as_numbers

_MEASURES = "max_error", "relative_error", "pcc", "tolerance_used", "infinities", "adder_faults"
_OF_A_CORE = "x", "y", "l1_peak_bytes", "l1_contents", "kernels"


def run_workload(
    file: str | os.PathLike[str],
    settings: Mapping[str, Any] | None = None,
    *,
    values: bool = True,
    checks: bool = True,
    trace: str | os.PathLike[str] | None = None,
    trace_values: bool = False,
) -> Report:
    """Simulate a workload file, verify its result and report, as `tilesim run` does.

    `settings` changes keys of the file, as in `{"params.dense": 512}`. The other options are a session's.
    """
    document = read_workload_file(Path(file).expanduser())
    for key, value in (settings or {}).items():
        document = with_typed(document, key, plain(value), Origin(f"the setting {key}"))
    with opened_job(document, Path(trace).expanduser() if trace else None) as job:
        return run_job(job, values=values, checks=checks, trace=trace, trace_values=trace_values)[0]


def report(session: Session, outcome: Outcome | None = None, *, name: str = "session") -> Report:
    """The report that `tilesim run` gives, on all that a session has run, with a verdict on `outcome`."""
    return finished(session, findings(session, outcome, {"workload": name, "seed": None, "params": {}})[0])


@contextmanager
def opened_job(document: Document, *outputs: Path | None) -> Iterator[Job]:
    """The job that a file describes, with its workload imported and the outputs known to be safe to write."""
    source = source_of(document)
    check_writable(*outputs)
    # A user's code may read any file, and an output that exists already could be one of them.
    at_risk = any(path and path.exists() for path in outputs) and runs_own_code(source, document.data)
    with watching_reads(protect) if at_risk else nullcontext(), opened(source) as workload:
        job = job_of(document, workload)
        protect(*job.files.values())
        check_writable(*outputs)
        yield job


def run_job(job: Job, **options: Any) -> tuple[Report, Any]:
    """The report, and the result unless the run is timing only. The options are a session's."""
    shown_in_report = warnings.catch_warnings(action="ignore", category=KernelWarning)
    with shown_in_report, Session(job.device, progress=simulating, **options) as session:
        outcome = job.workload.run(session, job.params, np.random.default_rng(job.seed))
        if not isinstance(outcome, Outcome):
            message = f"run() must return a tilesim.Outcome, not {type(outcome).__name__}."
            raise InputError("bad_workload", f"{job.workload.source.path}: {message}")
        params = job.params.model_dump(mode="json", by_alias=True, fallback=str)
        about = {"workload": job.workload.source.name, "seed": job.seed, "params": params}
        fields, result = findings(session, outcome, about)
    return finished(session, fields), result


def finished(session: Session, fields: dict[str, Any]) -> Report:
    """Some warnings come only when the session closes."""
    return Report(fields | {"warnings": list(map(error_json, session.warnings))}, draw)


def findings(session: Session, outcome: Outcome | None, about: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    device, summary = session.device, session.summary()
    result, verdict = (
        judge(outcome, session._chip.workers.spoilt) if outcome and session.values else (None, None)
    )
    fields = about | {
        "device": {name: getattr(device, name) for name in ("name", "grid", "clock_ghz", "l1_free_bytes")},
        "timing_only": not session.values,
        **{name: getattr(summary, name) for name in ("cycles", "microseconds", "dram_bytes", "noc_bytes")},
        "verified": verdict and not verdict.problem,
        **{name: verdict and getattr(verdict, name) for name in _MEASURES},
        "l1_peak_bytes": max((core.l1_peak_bytes for core in summary.cores), default=0),
        **{name: getattr(outcome or Outcome(0, 0), name) for name in ("facts", "tables", "advice")},
        "zones": zone_totals(core.zones for core in summary.cores),
        "cores": [{name: getattr(core, name) for name in _OF_A_CORE} for core in summary.cores],
    }
    if verdict and verdict.problem:
        fields["error"] = {"code": verdict.code, "message": with_likely_causes(session, verdict.problem)}
    return fields, result


def save_result(result: Any, path: Path) -> None:
    """Store a result as a dense array: of float32, unless that would change a value."""
    TENSOR_BYTES.check(4 * math.prod(result.shape), "The size in bytes of the result as a dense array")
    result = as_numbers(result, "result")
    result = result.toarray() if is_sparse(result) else result
    with np.errstate(all="ignore"):
        narrow = result.astype(np.float32, copy=False)
        back = narrow.astype(result.dtype, copy=False)  # since NumPy compares int64 only as float64
    is_exact = all(np.array_equal(each, result, equal_nan=True) for each in (narrow, back))
    with whole_file(path) as file:
        np.savez(file, result=narrow if is_exact else result)


def simulating(cycle: int, kernels_finished: int, kernels_submitted: int) -> None:
    show_progress(f"Cycle {cycle:,}, kernels finished", kernels_finished, kernels_submitted)
