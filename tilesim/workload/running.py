"""Runs a job on a fresh device, and gathers what there is to say about it."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tilesim.bounds.expectation import is_sparse
from tilesim.errors import InputError
from tilesim.host.result import Result
from tilesim.host.session import Session, with_likely_causes
from tilesim.limits import TENSOR_BYTES
from tilesim.outputs import whole_file
from tilesim.workload.job import Job
from tilesim.workload.outcome import Outcome, judge
from tilesim.workload.plain import plain
from tilesim.workload.progress import show_progress
from tilesim.workload.verification import Verdict, as_numbers

_MEASURES = "max_error", "relative_error", "pcc", "tolerance_used", "infinities"


@dataclass(frozen=True)
class Finished:
    """A run that reached its end. A timing-only run has no `result` or `verdict`."""

    job: Job
    summary: Result
    outcome: Outcome
    result: Any
    verdict: Verdict | None

    def as_json(self) -> dict[str, Any]:
        job, summary, verdict = self.job, self.summary, self.verdict
        cores = [
            {name: getattr(core, name) for name in ("x", "y", "l1_peak_bytes", "l1_contents", "kernels")}
            for core in summary.cores
        ]
        fields = {
            "workload": job.workload.source.name,
            "device": job.device.model_dump(include={"name", "grid", "clock_ghz"})
            | {"l1_free_bytes": job.device.l1_free_bytes},
            "seed": job.seed,
            "params": job.params.model_dump(mode="json", by_alias=True, fallback=str),
            "cycles": summary.cycles,
            "microseconds": summary.microseconds,
            "verified": verdict and not verdict.problem,
            **{name: verdict and getattr(verdict, name) for name in _MEASURES},
            "dram_bytes": summary.dram_bytes,
            "noc_bytes": summary.noc_bytes,
            "l1_peak_bytes": max((core.l1_peak_bytes for core in summary.cores), default=0),
            "facts": self.outcome.facts,
            "tables": self.outcome.tables,
            "advice": self.outcome.advice,
            "cores": cores,
        }
        if verdict and verdict.problem:
            fields["error"] = {"code": verdict.code, "message": verdict.problem}
        return dict(plain(fields))

    def save(self, path: Path) -> None:
        TENSOR_BYTES.check(
            4 * math.prod(self.result.shape), "The size in bytes of the result as a dense array"
        )
        result = as_numbers(self.result, "result")
        result = result.toarray() if is_sparse(result) else result
        with np.errstate(all="ignore"):
            narrow = result.astype(np.float32, copy=False)
            back = narrow.astype(result.dtype, copy=False)  # since NumPy compares int64 only as float64
        is_exact = all(np.array_equal(each, result, equal_nan=True) for each in (narrow, back))
        with whole_file(path) as file:
            np.savez(file, result=narrow if is_exact else result)


def run_job(
    job: Job,
    *,
    values: bool = True,
    checks: bool = True,
    trace: Path | None = None,
    trace_values: bool = False,
) -> Finished:
    result, verdict = None, None
    with Session(
        job.device, values=values, checks=checks, trace=trace, trace_values=trace_values, progress=_simulating
    ) as session:
        outcome = job.workload.run(session, job.params, np.random.default_rng(job.seed))
        if not isinstance(outcome, Outcome):
            message = f"run() must return a tilesim.Outcome, not {type(outcome).__name__}."
            raise InputError("bad_workload", f"{job.workload.source.path}: {message}")
        summary = session.summary()
        if values:
            result, verdict = judge(outcome)
            if verdict.problem:
                verdict = replace(verdict, problem=with_likely_causes(session, verdict.problem))
    return Finished(job, summary, outcome, result, verdict)


def _simulating(cycle: int, kernels_finished: int, kernels_submitted: int) -> None:
    show_progress(f"Cycle {cycle:,}, kernels finished", kernels_finished, kernels_submitted)
