"""Turns a sweep file into tasks, each named by a digest of all that decides its result."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

from tilesim.chip import DeviceSpec
from tilesim.chip.load import device_under
from tilesim.documents import Document
from tilesim.errors import InputError
from tilesim.workload.job import job_of, source_of
from tilesim.workload.loader import Workload, opened
from tilesim.workload.progress import show_progress
from tilesim.workload.release import code_digest
from tilesim.workload.sweep.axes import axes_of, points_of
from tilesim.workload.sweep.files import Shipment
from tilesim.workload.sweep.task import Task

# These spoil every point alike. A bad value may be bad only beside another, so it is a row.
_MISTAKES_IN_THE_FILE = ("unknown_key", "missing_key")


@dataclass(frozen=True)
class Point:
    """The values that a point takes, and either its task or the reason that it has none."""

    settings: dict[str, Any]
    task: Task | InputError


def plan(document: Document, shipment: Shipment, *, values: bool, checks: bool) -> list[Point]:
    source = source_of(document)
    with opened(source) as workload:
        points = list(_points(document, _Planner(workload, shipment, values, checks)))
    refusals = [point.task for point in points if isinstance(point.task, InputError)]
    if len(refusals) == len(points):
        raise refusals[0]
    return points


class _Planner:
    def __init__(self, workload: Workload, shipment: Shipment, values: bool, checks: bool) -> None:
        self.workload = workload
        self.shipment = shipment
        self.values = values
        self.checks = checks
        self.code = shipment.add_code(workload.source)
        self.devices: dict[str, DeviceSpec] = {}

    def task(self, document: Document) -> Task:
        job = job_of(document, self.workload, self._device(document))
        files = dict(self.code)
        for path in job.files.values():
            files |= self.shipment.add(path)
        return Task(
            source=self.workload.source,
            device=job.device,
            params=document.section("params").data,
            seed=job.seed,
            values=self.values,
            checks=self.checks,
            located=job.files,
            files=files,
            simulator=code_digest(),
        )

    def _device(self, document: Document) -> DeviceSpec:
        written = json.dumps(document.data.get("device"))
        if written not in self.devices:
            self.devices[written] = device_under("device", document)
        return self.devices[written]


def _points(document: Document, planner: _Planner) -> Iterator[Point]:
    axes = axes_of(document)
    total = prod(len(axis.values) for axis in axes)
    for done, (settings, point) in enumerate(points_of(document, axes)):
        show_progress("Checking points", done, total)
        try:
            yield Point(settings, planner.task(point))
        except InputError as error:
            if error.code in _MISTAKES_IN_THE_FILE:
                raise
            yield Point(settings, error.with_traceback(None))
