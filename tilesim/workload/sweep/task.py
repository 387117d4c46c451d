"""One point of a sweep, as any worker runs it: a process here, or a member of a cluster."""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from tilesim.chip import DeviceSpec
from tilesim.documents import Document, validate
from tilesim.errors import InputError
from tilesim.workload.failures import as_error, error_json
from tilesim.workload.job import Job, runs_own_code
from tilesim.workload.loader import Source, fresh_imports, opened
from tilesim.workload.reads import watching_reads
from tilesim.workload.release import code_digest, installation_digest
from tilesim.workload.running import run_job
from tilesim.workload.sweep.files import Digests, digest_of, mirrored, unpack

Figures = dict[str, Any]

FIGURES = (
    *("cycles", "microseconds", "l1_peak_bytes", "dram_bytes", "noc_bytes"),
    *("verified", "max_error", "relative_error", "pcc"),
)
_KEPT_BYTES = 2**28
# These may be the machine's fault and not the point's, so the next sweep tries again.
_PASSING = {
    *("cannot_read", "cannot_write", "missing_extra", "out_of_memory"),
    *("internal_error", "kernel_exception", "workload_error"),
}

# A worker keeps recent files by digest, so that a matrix is not sent again for every point.
_kept: dict[str, bytes] = {}
# Importing a user's workload changes the whole process, and threads would not run Python any faster.
_one_at_a_time = threading.Lock()


class Answer(NamedTuple):
    """A point's figures or its error, which are stored if they are `lasting`."""

    figures: Figures
    read: Mapping[str, str | None] = {}  # the digest of each file that it read and that its key leaves out
    lasting: bool = False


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

    @property
    def runs_own_code(self) -> bool:
        return runs_own_code(self.source, self.params)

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
        params = sorted(self.params.items())  # but not those inside: their order can decide random draws
        inputs = [self.source.name, self.source.in_library, params, contents, self.device.model_dump()]
        conditions = [self.seed, self.values, self.checks, self.simulator, installation_digest()]
        return hashlib.sha256(json.dumps([inputs, conditions]).encode()).hexdigest()


def run_task(task: Task, contents: Mapping[str, bytes]) -> Answer | None:
    """The point's answer, or None if the worker must first be sent the task's files."""
    with _one_at_a_time:
        _kept.update(contents)
        # A user's code runs where it lies if it can, so that it finds whatever else it opens.
        if task.runs_own_code and all(digest_of(file) == task.files[file] for file in task.files):
            return _answer(task, None)
        if any(digest not in _kept for digest in task.files.values()):
            return None
        try:
            with tempfile.TemporaryDirectory(prefix="tilesim-") as root:
                unpack(task.files, _kept, Path(root))
                return _answer(task, Path(root))
        except OSError as exception:
            return Answer({"error": error_json(as_error(exception))})
        finally:
            _forget_old_files(set(task.files.values()))


def _answer(task: Task, root: Path | None) -> Answer:
    read: dict[str, str | None] = {}

    def record(path: str) -> None:
        is_a_copy = root and Path(path).is_relative_to(root)
        if not is_a_copy and (digest := digest_of(path)) != task.files.get(Path(path), ""):
            read[path] = digest

    with ExitStack() as stack:
        if task.runs_own_code:
            stack.enter_context(watching_reads(record))
            stack.enter_context(fresh_imports(task.source.path.parent))
        try:
            figures, lasting = _figures(task, root), True
        except Exception as exception:
            error = as_error(exception)
            figures = {"error": error_json(error)}
            lasting = error.code not in _PASSING and not _is_the_machines(exception)
    if root:  # messages should name the user's files, and not the worker's copies
        figures = json.loads(json.dumps(figures).replace(json.dumps(os.fspath(root))[1:-1], ""))
    return Answer(figures, read, lasting)


def _figures(task: Task, root: Path | None) -> Figures:
    if task.simulator != code_digest():
        raise InputError("worker_differs", "A worker runs different tilesim code. Install the same on all.")
    source, located = task.source, task.located
    if root:
        source = source if source.in_library else replace(source, path=mirrored(source.path, root))
        located = {name: mirrored(path, root) for name, path in located.items()}
    with opened(source) as workload:
        params = validate(workload.params, Document(task.params, prefix=("params",)), located.__getitem__)
        job = Job(workload, task.device, params, task.seed, task.located)
        report, _ = run_job(job, values=task.values, checks=task.checks)
    figures = {name: report[name] for name in (*FIGURES, "facts", "error") if name in report}
    return figures | ({"warnings": report["warnings"]} if report["warnings"] else {})


def _is_the_machines(error: BaseException | None) -> bool:
    """Whether an error was raised in answer to a lack of memory, a file or a package."""
    lacking = isinstance(error, MemoryError | OSError | ImportError)
    return lacking or (error is not None and _is_the_machines(error.__context__))


def _forget_old_files(in_use: set[str]) -> None:
    for digest in list(_kept):
        if digest not in in_use and sum(map(len, _kept.values())) > _KEPT_BYTES:
            del _kept[digest]
