"""Simulates one operation, and finds what limits it."""

import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from tilesim.blocked import Rates
from tilesim.chip import DeviceSpec
from tilesim.documents import Document, validate
from tilesim.errors import InputError
from tilesim.host.result import Result
from tilesim.host.session import Session
from tilesim.predict.calls import Job, Settings
from tilesim.trace.evidence import Evidence
from tilesim.trace.reading import open_trace
from tilesim.workload.loader import find_workload, opened

_BUSY = 0.55  # of the time, from which a resource is called the limit
_LIMITS = {
    "dram": "DRAM",
    "link": "NoC links",
    "latency": "latency",
    "issue": "scalar work",
    "scalar": "scalar work",
    "unpack": "unpacker",
    "math": "math",
    "pack": "packer",
    "synchronisation": "synchronisation",
    "launch": "start-up",
}


class Simulated(NamedTuple):
    """`params` are those that ran. With no `cycles`, there is a `reason`."""

    workload: str | None = None
    params: Settings | None = None
    cycles: int | None = None
    limit: str | None = None
    reason: str | None = None


def simulate(job: Job, device: DeviceSpec, wants_limit: bool) -> Simulated:
    params = {name: value for name, value in job.params.items() if value is not None}
    try:
        result = _run(job.workload, params, device)
    except InputError as error:
        if job.free and error.code in ("l1_overflow", "bad_blocks"):
            freed = Job(job.workload, {name: params[name] for name in params.keys() - job.free})
            return simulate(freed, device, wants_limit)
        return Simulated(reason=error.message.splitlines()[0])
    longest = max(sum(parts.values()) for core in result.cores for parts in core.kernels.values())
    cycles, busy = device.launch.start_cycles + longest, _busy_cycles(result, device)
    limit = max(busy, key=busy.__getitem__)
    # Only the critical path tells what idle units wait for. It takes a trace, which is slow to record.
    if wants_limit and busy[limit] < _BUSY * cycles:
        with TemporaryDirectory() as folder, suppress(InputError):  # the trace may be too long to open
            _run(job.workload, params, device, trace := Path(folder, "operation.trace"))
            limit = Evidence(open_trace(trace)).largest_limit
    return Simulated(job.workload, params, cycles, _LIMITS[limit])


def _run(name: str, params: Settings, device: DeviceSpec, trace: Path | None = None) -> Result:
    with (
        opened(find_workload(name)) as workload,
        Session(device, values=False, checks=False, trace=trace) as session,
    ):
        checked = validate(workload.params, Document(json.loads(json.dumps(params))))
        workload.run(session, checked, np.random.default_rng(0))
        return session.summary()


def _busy_cycles(result: Result, device: DeviceSpec) -> dict[str, float]:
    def most(*kernels: str) -> int:
        return max(core.kernels.get(kernel, {}).get("work", 0) for core in result.cores for kernel in kernels)

    return {
        "dram": Rates(device).peak_memory_cycles(result.dram_bytes),
        **{stage: most(stage) for stage in ("math", "unpack", "pack")},
        "scalar": most("reader", "writer"),
        "launch": device.launch.start_cycles,
    }
