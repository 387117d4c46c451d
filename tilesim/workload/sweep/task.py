"""One point of a sweep, as any worker runs it: a process here, or a member of a cluster."""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tilesim.chip import DeviceSpec
from tilesim.documents import Document, validate
from tilesim.errors import InputError
from tilesim.workload.failures import as_error, error_json
from tilesim.workload.job import Job
from tilesim.workload.loader import Source, opened
from tilesim.workload.release import code_digest
from tilesim.workload.running import run_job
from tilesim.workload.sweep.files import Digests, mirrored, unpack

Figures = dict[str, Any]

FIGURES = ("cycles", "microseconds", "l1_peak_bytes", "dram_bytes", "noc_bytes", "verified", "max_error")
_KEPT_BYTES = 2**28

# A worker keeps recent files by digest, so that a matrix is not sent again for every point.
_kept: dict[str, bytes] = {}
# Importing a user's workload changes the whole process, and threads would not run Python any faster.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Task:
    source: Source
    device: DeviceSpec
    params: Mapping[str, Any]  # as written, since only the workload's own code can hold them validated
    seed: int
    values: bool
    checks: bool
    located: Mapping[str, Path]  # the file that each path in `params` means
    files: Digests
    simulator: str

    def key(self) -> str:
        """A digest of all that decides the result. Moving the whole folder does not change it."""
        contents = {
            name: {
                str(file.relative_to(root)): self.files[file]
                for file in self.files
                if file.is_relative_to(root)
            }
            for name, root in [*self.located.items(), ("", self.source.path.parent)]
        }
        inputs = [self.source.name, self.source.in_library, self.params, contents, self.device.model_dump()]
        conditions = [self.seed, self.values, self.checks, self.simulator, np.__version__]
        return hashlib.sha256(json.dumps([inputs, conditions], sort_keys=True).encode()).hexdigest()


def run_task(task: Task, contents: Mapping[str, bytes]) -> Figures | None:
    """The point's figures or its error, or None if the worker must first be sent the task's files."""
    with _one_at_a_time:
        _kept.update(contents)
        if any(digest not in _kept for digest in task.files.values()):
            return None
        try:
            with tempfile.TemporaryDirectory(prefix="tilesim-") as root:
                return _figures(task, Path(root))
        except OSError as exception:
            return {"error": error_json(as_error(exception))}
        finally:
            _forget_old_files(set(task.files.values()))


def _figures(task: Task, root: Path) -> Figures:
    try:
        if task.simulator != code_digest():
            raise InputError(
                "worker_differs", "A worker runs different tilesim code. Install the same on all."
            )
        unpack(task.files, _kept, root)
        source = task.source
        with opened(
            source if source.in_library else replace(source, path=mirrored(source.path, root))
        ) as workload:
            written = Document(task.params, prefix=("params",))
            params = validate(workload.params, written, lambda name: mirrored(task.located[name], root))
            job = Job(workload, task.device, params, task.seed, task.located)
            report = run_job(job, values=task.values, checks=task.checks).as_json()
        figures = {name: report[name] for name in (*FIGURES, "facts", "error") if name in report}
    except Exception as exception:
        figures = {"error": error_json(as_error(exception))}
    # Messages should name the user's files, and not the worker's copies.
    text = json.dumps(figures).replace(json.dumps(os.fspath(root))[1:-1], "")
    return dict(json.loads(text))


def _forget_old_files(in_use: set[str]) -> None:
    for digest in list(_kept):
        if digest not in in_use and sum(map(len, _kept.values())) > _KEPT_BYTES:
            del _kept[digest]
