"""Traces recorded on a Wormhole, from Tenstorrent's tt-npe (Apache 2.0), through `tilesim replay`."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target
from benchmarks.accuracy.datasets._noc import L1, ROUTERS
from tilesim.host.replay import replay_trace

TRACES = Target(10, "NoC traces", 2.5, 10, (*ROUTERS, *L1, "dram.queue_cycles", "dram.pending_reads"))


def cases(folder: Path) -> Iterator[Case]:
    for path in sorted((folder / "noc_traces").glob("*.json")):
        times = [event["timestamp"] for event in json.loads(path.read_bytes())]
        series = "traces of DRAM reads" if path.stem.startswith("DRAM") else "traces of L1 reads"
        cycles = max(times) - min(times)
        yield Case(TRACES, series, path.stem, "wormhole", cycles, partial(_replayed, path), tuned_on=True)


def _replayed(path: Path, device: ts.DeviceSpec) -> float:
    return replay_trace(path, device).cycles
