"""What a sweep asks of its workers, and the workers that are processes on this machine."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple, Protocol

from tilesim.workload.sweep.task import Answer, Task, run_task

_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Reply(NamedTuple):
    key: str
    answer: Answer | None = None  # what `run_task` returned
    died: bool = False


class Workers(Protocol):
    def capacity(self) -> int:
        """How many tasks to have under way at once."""

    def start(self, key: str, task: Task, contents: Mapping[str, bytes]) -> None:
        """Have some worker call `run_task`."""

    def replies(self, timeout: float) -> list[Reply]:
        """The tasks that have ended, waiting up to `timeout` seconds for the first."""

    def close(self) -> None:
        """Abandon whatever is under way."""


class LocalWorkers:
    """Processes with one task each. A pool from the standard library fails every task when one dies."""

    def __init__(self, count: int | None = None) -> None:
        self._count = count or _usable_processors()
        self._processes: dict[Connection, BaseProcess] = {}
        self._busy: dict[Connection, str] = {}

    def capacity(self) -> int:
        return self._count

    def start(self, key: str, task: Task, contents: Mapping[str, bytes]) -> None:
        pipe = next((pipe for pipe in self._processes if pipe not in self._busy), None) or self._spawn()
        self._busy[pipe] = key
        with contextlib.suppress(OSError):  # `replies` will find it dead
            pipe.send((task, contents))

    def replies(self, timeout: float) -> list[Reply]:
        ready = wait(list(self._busy), timeout)
        return [self._reply(pipe) for pipe in list(self._busy) if pipe in ready]

    def close(self) -> None:
        for process in self._processes.values():
            process.terminate()
        for pipe in list(self._processes):
            self._retire(pipe)

    def _reply(self, pipe: Connection) -> Reply:
        key = self._busy.pop(pipe)
        try:
            return Reply(key, pipe.recv())
        except (EOFError, OSError):
            self._retire(pipe)
            return Reply(key, died=True)

    def _spawn(self) -> Connection:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        with _inherited_by_workers():
            process.start()
        theirs.close()
        self._processes[ours] = process
        return ours

    def _retire(self, pipe: Connection) -> None:
        process = self._processes.pop(pipe)
        process.join(timeout=1)
        process.kill()
        process.join()
        pipe.close()


def _usable_processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def _inherited_by_workers() -> Iterator[None]:
    """From its first instruction a worker leaves Ctrl-C to the sweep, and other cores to other workers."""
    added = {name: value for name, value in _ONE_THREAD.items() if name not in os.environ}
    os.environ.update(added)
    may_set_handler = threading.current_thread() is threading.main_thread()
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN) if may_set_handler else None
    try:
        yield
    finally:
        if handler is not None:
            signal.signal(signal.SIGINT, handler)
        for name in added:
            del os.environ[name]


class _Dismissed(BaseException):
    """Unwinds a worker, so that it removes its temporary files."""


def _dismiss(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise _Dismissed


def _serve(pipe: Connection) -> None:
    os.dup2(2, 1)  # what kernels print must not land among the sweep's results
    with contextlib.suppress(_Dismissed, EOFError, OSError):
        signal.signal(signal.SIGTERM, _dismiss)
        threading.Thread(target=_end_with_parent, daemon=True).start()
        while True:
            pipe.send(run_task(*pipe.recv()))
    os._exit(0)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
