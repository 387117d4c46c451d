"""Totals for each `k.zone`, as the card's profiler gives them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tilesim.engine.time import ZoneTotals
from tilesim.trace.model import Trace
from tilesim.trace.schema import LANES, ROLES, Kind

Zones = Mapping[str, Mapping[str, ZoneTotals]]  # of one core, by name and then by processor


def zones_by_core(trace: Trace) -> Iterable[Zones]:
    """A zone's cycles include those of the zones inside it. One that was never left does not count."""
    cores: defaultdict[int, dict[str, dict[str, ZoneTotals]]] = defaultdict(lambda: defaultdict(dict))
    entered: defaultdict[tuple[int, str], list[tuple[int, int]]] = defaultdict(list)
    marks, by_lane = trace.where(Kind.ENTER_ZONE, Kind.LEAVE_ZONE), trace.lanes.events
    waited = np.empty(trace.count, np.int64)  # a running total along each lane
    waited[by_lane] = np.where(trace.kind == Kind.STALL, trace.duration, 0)[by_lane].cumsum()
    columns = (column[marks].tolist() for column in (trace.lane, trace.kind, trace.end, waited, trace.a))
    for lane, kind, cycle, waits, text in zip(*columns, strict=True):
        name, role = trace.texts[text], ROLES[lane % LANES]
        if kind == Kind.ENTER_ZONE:
            entered[lane, name].append((cycle, waits))
        elif entered[lane, name]:
            totals, (start, waits_before) = cores[lane // LANES][name], entered[lane, name].pop()
            count, cycles, busy = totals.get(role, (0, 0, 0))
            totals[role] = count + 1, cycles + cycle - start, busy + cycle - start - (waits - waits_before)
    return cores.values()


def zone_totals(cores: Iterable[Zones]) -> list[dict[str, Any]]:
    """A row for each zone and processor, summed over the cores, with the costliest first."""
    shares = defaultdict(list)
    for zones in cores:
        for zone, processors in zones.items():
            for processor, share in processors.items():
                shares[zone, processor].append(share)
    rows: list[dict[str, Any]] = []
    for (zone, processor), each in sorted(shares.items()):
        counts, cycles, busy = zip(*each, strict=True)
        totals = {"count": sum(counts), "cycles": sum(cycles), "busy_cycles": sum(busy)}
        totals["slowest_core_cycles"] = max(cycles)
        rows.append({"zone": zone, "processor": processor, "cores": len(each), **totals})
    return sorted(rows, key=lambda row: -row["slowest_core_cycles"])
