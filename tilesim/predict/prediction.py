"""A whole profile's prediction."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, delayed

from tilesim.arguments import whole_number
from tilesim.chip import DeviceLike, DeviceSpec, load_device
from tilesim.errors import InputError
from tilesim.numerics import fidelity_named, format_named
from tilesim.predict.calls import Call, Changes, Job, Scenario
from tilesim.predict.operations import job_for
from tilesim.predict.profile import Row, read_profile
from tilesim.predict.report import Baseline, report_of
from tilesim.predict.shards import with_input_shards
from tilesim.predict.simulation import Simulated, simulate
from tilesim.reports.report import Report
from tilesim.workload.progress import Watcher


def predict_profile(
    file: str | os.PathLike[str],
    device: DeviceLike | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    format: str | None = None,
    weight_format: str | None = None,
    math_fidelity: str | None = None,
    context: int | None = None,
    workers: int | None = None,
    progress: Watcher | None = None,
) -> Report:
    """Simulate each operation in a report of TT-Metalium's profiler, as `tilesim predict` does.

    `device` is the card that recorded it by default, and `overrides` changes its keys. `format` replaces
    every floating-point format, `weight_format` that of each product's weights, and `math_fidelity` every
    fidelity. `context` is how many tokens a decoder attends to, if the profile does not say.
    `workers` processes share the work, and `progress(label, done, total)` is told how it goes.
    """
    changes = Changes(
        _floating(format),
        _floating(weight_format),
        math_fidelity and fidelity_named(math_fidelity),
        None if context is None else whole_number(context, "context"),
    )
    workers = cpu_count() if workers is None else whole_number(workers, "workers")
    rows = list(with_input_shards(read_profile(Path(file).expanduser())))
    card = next((row.card for row in rows if row.card), None)
    if not (device := device or card):
        raise InputError("usage", f"{file} does not say which card recorded it. Name a device.")
    asked = Scenario(load_device(device, **overrides or {}), changes)
    recorded = Scenario(load_device(card or device), Changes(context=changes.context))

    simulations = _Simulations()
    keys = simulations.add(rows, asked, wants_limit=True)
    baseline_keys = simulations.add(rows, recorded, wants_limit=False) if asked != recorded else []
    outcomes = simulations.run(workers, progress or (lambda *_: None))
    return report_of(
        rows,
        [outcomes[key] for key in keys],
        asked,
        Baseline(recorded.device, [outcomes[key] for key in baseline_keys]) if baseline_keys else None,
        len(simulations.jobs),
        overrides or {},
    )


class _Simulations:
    """The different jobs that some rows need, each under a key."""

    def __init__(self) -> None:
        self.jobs: dict[str, tuple[Job, DeviceSpec, bool]] = {}
        self._outcomes: dict[str, Simulated] = {}

    def add(self, rows: Sequence[Row], scenario: Scenario, wants_limit: bool) -> list[str]:
        """The key of each row's outcome."""
        kinds = {row.kind: row for row in rows}
        keys = {kind: self._key(row, scenario, wants_limit) for kind, row in kinds.items()}
        return [keys[row.kind] for row in rows]

    def _key(self, row: Row, scenario: Scenario, wants_limit: bool) -> str:
        try:
            offered = as_offered(scenario.device, row)
            job = job_for(Call(row, offered, scenario.changes))
            self.jobs.setdefault(key := repr((job, offered)), (job, offered, wants_limit))
        except InputError as error:
            self._outcomes[key := error.message] = Simulated(reason=error.message)
        return key

    def run(self, workers: int, progress: Watcher) -> dict[str, Simulated]:
        count = len(self.jobs)
        progress("Simulating operations", 0, count)
        parallel = Parallel(max(1, min(workers, count // 4)), return_as="generator_unordered", batch_size=1)
        answers = parallel(delayed(_answer)(key, *job) for key, job in self.jobs.items())
        for done, (key, outcome) in enumerate(answers, 1):
            self._outcomes[key] = outcome
            progress("Simulating operations", done, count)
        return self._outcomes


def _answer(key: str, job: Job, device: DeviceSpec, wants_limit: bool) -> tuple[str, Simulated]:
    return key, simulate(job, device, wants_limit)


def as_offered(device: DeviceSpec, row: Row) -> DeviceSpec:
    """A card may keep rows or columns of cores back. Any chip but the row's own offers them all."""
    offered, card, (width, height) = row.count("AVAILABLE WORKER CORE COUNT"), row.card, device.grid
    if not (card and offered and offered < device.core_count and device.grid == load_device(card).grid):
        return device
    if offered % width == 0:
        return load_device(device, grid=(width, offered // width))
    return device if offered % height else load_device(device, grid=(offered // height, height))


def _floating(name: str | None) -> str | None:
    if name and (format_named(name).is_integer or format_named(name).name == "float16"):
        raise InputError(
            "bad_value", f"A model can be float32, bfloat16, bfloat8_b or bfloat4_b, but not {name}."
        )
    return name and format_named(name).name
