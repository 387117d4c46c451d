"""Hands a sweep's unfinished points to workers, and stores each result as it arrives."""

from collections import Counter, deque
from collections.abc import Callable
from contextlib import closing
from typing import Any

from tilesim.errors import InputError
from tilesim.outputs import protect
from tilesim.workload.failures import error_json
from tilesim.workload.progress import show_progress
from tilesim.workload.sweep.files import Shipment
from tilesim.workload.sweep.planning import Point
from tilesim.workload.sweep.store import Store
from tilesim.workload.sweep.task import Answer, Figures, Task
from tilesim.workload.sweep.workers import Reply, Workers

Row = dict[str, Any]

_MOST_DEATHS = 2
_DIED = {"code": "worker_died", "message": "Workers kept dying on this point. Did they run out of memory?"}


class Sweep:
    def __init__(self, points: list[Point], shipment: Shipment, store: Store) -> None:
        self._points = points
        self._shipment = shipment
        self._store = store
        self._keys = [point.task.key() if isinstance(point.task, Task) else "" for point in points]
        self._unstored: dict[str, Figures] = {}
        self._deaths: Counter[str] = Counter()
        self._unfinished = {
            key: (point.settings, point.task)
            for key, point in zip(self._keys, points, strict=True)
            if isinstance(point.task, Task) and key not in store.figures
        }
        self.reused = self.stored()

    def stored(self) -> int:
        """How many of the points have their result in the results file."""
        return sum(key in self._store.figures for key in self._keys)

    def run(self, hire: Callable[[], Workers]) -> list[Row]:
        """A row for each point, in order. Workers are hired only if some point has no stored result."""
        if self._unfinished:
            with closing(hire()) as workers:
                self._finish(workers)
        return [self._row(point, key) for point, key in zip(self._points, self._keys, strict=True)]

    def _finish(self, workers: Workers) -> None:
        waiting = deque((key, False) for key in self._unfinished)  # and whether to send the files too
        under_way = 0
        while self._unfinished:
            capacity = workers.capacity()
            done = len(self._points) - len(self._unfinished)
            show_progress("Points" if capacity else "Waiting for workers", done, len(self._points))
            while waiting and under_way < max(capacity, 1):
                key, with_files = waiting.popleft()
                _, task = self._unfinished[key]
                digests = task.files.values() if with_files else ()
                workers.start(key, task, {digest: self._shipment.contents[digest] for digest in digests})
                under_way += 1
            for reply in workers.replies(timeout=0.5):
                under_way -= 1
                if not self._settled_by(reply):
                    waiting.appendleft((reply.key, True))

    def _settled_by(self, reply: Reply) -> bool:
        self._deaths[reply.key] += reply.died
        answer = Answer({"error": _DIED}) if self._deaths[reply.key] >= _MOST_DEATHS else reply.answer
        if answer is None:
            return False
        settings, _ = self._unfinished.pop(reply.key)
        if (error := answer.figures.get("error", {})).get("code") == "worker_differs":
            raise InputError(**error)
        protect(*answer.read)
        if answer.lasting:
            self._store.add(reply.key, settings, answer)
        else:
            self._unstored[reply.key] = answer.figures
        return True

    def _row(self, point: Point, key: str) -> Row:
        if isinstance(point.task, InputError):
            return {"point": point.settings, "error": error_json(point.task)}
        return {"point": point.settings, **(self._unstored.get(key) or self._store.figures[key])}
