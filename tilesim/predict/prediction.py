"""A whole profile's prediction."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, delayed

from tilesim.arguments import whole_number
from tilesim.chip import DeviceLike, DeviceSpec, load_device
from tilesim.errors import InputError
from tilesim.numerics import fidelity_named, format_named
from tilesim.predict.calls import Call, Changes, Job
from tilesim.predict.operations import job_for
from tilesim.predict.profile import Row, read_profile
from tilesim.predict.report import report_of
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
    rows = read_profile(Path(file).expanduser())
    if device is None and not (device := next((row.card for row in rows if row.card), None)):
        raise InputError("usage", f"{file} does not say which card recorded it. Name a device.")
    spec = load_device(device, **overrides or {})

    jobs: dict[str, tuple[Job, DeviceSpec]] = {}
    outcomes: dict[str, Simulated] = {}
    keys = dict.fromkeys((repr(row.cells) for row in rows), "")  # of the job for each kind of row
    for row in rows:
        if not keys[kind := repr(row.cells)]:
            try:
                offered = as_offered(spec, row)
                job = job_for(Call(row, offered, changes))
                jobs[key := repr((job, offered.grid))] = job, offered
            except InputError as error:
                outcomes[key := error.message] = Simulated(reason=error.message)
            keys[kind] = key
    outcomes |= _simulate_all(jobs, workers, progress or (lambda *_: None))
    predictions = [outcomes[keys[repr(row.cells)]] for row in rows]
    return report_of(rows, predictions, spec, changes, len(jobs), overrides or {})


def as_offered(device: DeviceSpec, row: Row) -> DeviceSpec:
    """A card may keep rows or columns of cores back. Any chip but the row's own offers them all."""
    offered, card, (width, height) = row.count("AVAILABLE WORKER CORE COUNT"), row.card, device.grid
    if not (card and offered and offered < device.core_count and device.grid == load_device(card).grid):
        return device
    if offered % width == 0:
        return load_device(device, grid=(width, offered // width))
    return device if offered % height else load_device(device, grid=(offered // height, height))


def _simulate_all(
    jobs: Mapping[str, tuple[Job, DeviceSpec]], workers: int, progress: Watcher
) -> Iterator[tuple[str, Simulated]]:
    progress("Simulating operations", 0, len(jobs))
    parallel = Parallel(max(1, min(workers, len(jobs) // 4)), return_as="generator_unordered", batch_size=1)
    for done, answer in enumerate(parallel(delayed(_answer)(key, *job) for key, job in jobs.items()), 1):
        progress("Simulating operations", done, len(jobs))
        yield answer


def _answer(key: str, job: Job, device: DeviceSpec) -> tuple[str, Simulated]:
    return key, simulate(job, device)


def _floating(name: str | None) -> str | None:
    if name and (format_named(name).is_integer or format_named(name).name == "float16"):
        raise InputError(
            "bad_value", f"A model can be float32, bfloat16, bfloat8_b or bfloat4_b, but not {name}."
        )
    return name and format_named(name).name
