"""The workers of a Dask cluster that someone else runs."""

import logging
import time
import warnings
from collections.abc import Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from tilesim.errors import InputError
from tilesim.workload.sweep.task import Task, run_task
from tilesim.workload.sweep.workers import Reply

_CONNECT_SECONDS = 10
_SECONDS_BETWEEN_COUNTS = 2.0


class ClusterWorkers:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            message = "--scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
            raise InputError("missing_extra", message) from None
        for logger in ("distributed", "distributed.client"):  # they log tracebacks for what we report
            logging.getLogger(logger).setLevel(logging.CRITICAL)
        self._dask: Any = distributed
        self._address = address
        if not address.strip():  # or Dask would start a cluster of its own
            raise InputError("usage", "--scheduler needs an address, such as tcp://host:8786.")
        try:
            self._client = self._dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError("no_scheduler", f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._futures: dict[Any, str] = {}
        self._ended: SimpleQueue[Any] = SimpleQueue()
        self._threads = 0
        self._next_count = 0.0

    def capacity(self) -> int:
        if time.monotonic() >= self._next_count:
            try:
                self._threads = sum(self._client.nthreads().values())
            except Exception:
                raise self._lost() from None
            self._next_count = time.monotonic() + _SECONDS_BETWEEN_COUNTS
        return 2 * self._threads  # one running and one on its way

    def start(self, key: str, task: Task, contents: Mapping[str, bytes]) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # files go to each worker only once
            try:
                future = self._client.submit(run_task, task, contents, pure=False)
            except Exception:
                raise self._lost() from None
        self._futures[future] = key
        future.add_done_callback(self._ended.put)

    def replies(self, timeout: float) -> list[Reply]:
        try:
            future = self._ended.get(timeout=timeout)
        except Empty:
            return []
        key = self._futures.pop(future)
        try:
            return [Reply(key, future.result())]
        except self._dask.KilledWorker:
            return [Reply(key, died=True)]
        except (CancelledError, OSError):
            raise self._lost() from None
        except Exception as error:  # `run_task` returns its errors, so it never started
            message = f"The cluster could not run a point ({error}). Install the same tilesim all over it."
            raise InputError("worker_differs", message) from None

    def close(self) -> None:
        with suppress(OSError):  # a scheduler that has gone cannot take its leave
            self._client.close(timeout=_CONNECT_SECONDS)

    def _lost(self) -> InputError:
        message = f"Lost the Dask scheduler at {self._address}. Run the same command to resume."
        return InputError("no_scheduler", message)
