"""Simulates one operation, and finds what limits it."""

import json
from typing import NamedTuple

import numpy as np

from tilesim.blocked import Rates
from tilesim.chip import DeviceSpec
from tilesim.documents import Document, validate
from tilesim.errors import InputError
from tilesim.host.result import Result
from tilesim.host.session import Session
from tilesim.predict.calls import Job, Settings
from tilesim.workload.loader import find_workload, opened

_BUSY = 0.55  # of the time, from which a resource is called the limit
_WAITS = {"reads": "read latency", "writes": "write latency", "port": "NoC"}


class Simulated(NamedTuple):
    """`params` are those that ran. With no `cycles`, there is a `reason`."""

    workload: str | None = None
    params: Settings | None = None
    cycles: int | None = None
    limit: str | None = None
    reason: str | None = None


def simulate(job: Job, device: DeviceSpec) -> Simulated:
    params = {name: value for name, value in job.params.items() if value is not None}
    try:
        with (
            opened(find_workload(job.workload)) as workload,
            Session(device, values=False, checks=False) as session,
        ):
            checked = validate(workload.params, Document(json.loads(json.dumps(params))))
            workload.run(session, checked, np.random.default_rng(0))
            result = session.summary()
    except InputError as error:
        if job.free and error.code in ("l1_overflow", "bad_blocks"):
            return simulate(
                Job(job.workload, {name: params[name] for name in params.keys() - job.free}), device
            )
        return Simulated(reason=error.message.splitlines()[0])
    longest = max(sum(parts.values()) for core in result.cores for parts in core.kernels.values())
    cycles = device.launch.start_cycles + longest
    return Simulated(job.workload, params, cycles, _limit(result, device, cycles))


def _limit(result: Result, device: DeviceSpec, cycles: int) -> str:
    def most(part: str, *kernels: str) -> int:
        return max(core.kernels.get(kernel, {}).get(part, 0) for core in result.cores for kernel in kernels)

    busy = {
        "DRAM": Rates(device).peak_memory_cycles(result.dram_bytes),
        "math": most("work", "math"),
        "unpacker": most("work", "unpack"),
        "packer": most("work", "pack"),
        "scalar work": most("work", "reader", "writer"),
    }
    if max(busy.values()) < _BUSY * cycles:
        busy |= {name: most(part, "reader", "writer") for part, name in _WAITS.items()}
        busy["start-up"] = device.launch.start_cycles
    return max(busy, key=busy.__getitem__)
