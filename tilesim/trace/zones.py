"""Totals for each `k.zone`, as the card's profiler gives them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from tilesim.trace.model import Trace
from tilesim.trace.schema import LANES, ROLES, Kind

# One core's zones: by name and then by processor, how often it was passed through and its cycles in all.
Zones = Mapping[str, Mapping[str, tuple[int, int]]]


def zones_by_core(trace: Trace) -> Iterable[Zones]:
    """A zone's cycles include those of the zones inside it. One that was never left does not count."""
    cores: defaultdict[int, dict[str, dict[str, tuple[int, int]]]] = defaultdict(lambda: defaultdict(dict))
    entered: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
    marks = trace.where(Kind.ENTER_ZONE, Kind.LEAVE_ZONE)
    columns = (column[marks].tolist() for column in (trace.lane, trace.kind, trace.end, trace.a))
    for lane, kind, cycle, text in zip(*columns, strict=True):
        name, role = trace.texts[text], ROLES[lane % LANES]
        if kind == Kind.ENTER_ZONE:
            entered[lane, name].append(cycle)
        elif entered[lane, name]:
            totals = cores[lane // LANES][name]
            count, cycles = totals.get(role, (0, 0))
            totals[role] = count + 1, cycles + cycle - entered[lane, name].pop()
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
        counts, cycles = zip(*each, strict=True)
        totals = {"count": sum(counts), "cycles": sum(cycles), "slowest_core_cycles": max(cycles)}
        rows.append({"zone": zone, "processor": processor, "cores": len(each), **totals})
    return sorted(rows, key=lambda row: -row["slowest_core_cycles"])
