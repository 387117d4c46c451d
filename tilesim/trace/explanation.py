"""Why a run took as long as it did, as the plain data that `explain` and `diff` show."""

import math
from typing import Any

import numpy as np

from tilesim.trace.advice import advise
from tilesim.trace.evidence import Evidence
from tilesim.trace.model import Trace
from tilesim.trace.schema import LANES, ROLES, WAITS, Kind
from tilesim.trace.traffic import link_name
from tilesim.trace.zones import zone_totals, zones_by_core

Fields = dict[str, Any]

# The parts of the critical path, each with the finer reasons that it sums.
PARTS = {
    "dram": ("dram_queue", "dram_latency"),
    "noc_contention": ("contention",),
    "noc_transit": ("sending", "hops"),
    **{name: (name,) for name in ("issue", "unpack", "math", "pack", "synchronisation", "scalar", "launch")},
}
_HOTTEST = 5


def explain(trace: Trace) -> Fields:
    evidence, device, ending = Evidence(trace), trace.device, trace.ending
    return {
        "trace": trace.name,
        "device": {"name": device.name, "grid": device.grid, "clock_ghz": device.clock_ghz},
        "outcome": ending.outcome,
        "fault": ending.error and ending.error.model_dump(),
        "events": trace.count,
        "cycles": trace.cycles,
        "microseconds": device.microseconds(trace.cycles),
        "cores_used": len(np.unique(trace.lane[trace.where(Kind.START)] // LANES)),
        "dram_bytes": int(evidence.bank_bytes.sum()),
        "noc_bytes": int(trace.transfers.size.sum()),
        "l1_peak_bytes": max(ending.l1_peak_bytes),
        "bound": evidence.bound,
        "critical_path": {part: sum(evidence.reasons[each] for each in PARTS[part]) for part in PARTS},
        "lines": [
            {"file": site.file, "line": site.line, "code": site.code, "cycles": cycles}
            for site, cycles in evidence.by_line(evidence.path.events, evidence.path.cycles)
            if site
        ],
        "rooflines": {
            "compute": _roofline(float(evidence.math_cycles.mean()), trace.cycles),
            "dram": _roofline(
                float(evidence.bank_cycles.sum()) / max(1, trace.device.dram_banks), trace.cycles
            ),
        },
        "links": [
            {
                "name": link_name(trace, link),
                "noc": link.noc,
                "router": (link.x, link.y),
                "axis": "xy"[link.axis],
                "bytes": size,
                "busy": size / device.link_bytes / max(1, trace.cycles),
            }
            for link, size in evidence.link_bytes.most_common(_HOTTEST)
        ],
        "banks": [
            {"bank": bank, "bytes": size, "busy": float(evidence.bank_cycles[bank]) / max(1, trace.cycles)}
            for bank, size in sorted(enumerate(evidence.bank_bytes.tolist()), key=lambda each: -each[1])[
                :_HOTTEST
            ]
            if size
        ],
        "kernels": _kernels(trace),
        "zones": zone_totals(zones_by_core(trace)),
        "advice": advise(evidence),
    }


def _roofline(least_cycles: float, cycles: int) -> Fields:
    return {"least_cycles": math.ceil(least_cycles), "reached": least_cycles / max(1, cycles)}


def _kernels(trace: Trace) -> dict[str, dict[str, int]]:
    """Each processor's cycles of work and of each wait, summed over the cores."""
    totals = trace.activity_cycles.sum(axis=0).tolist()
    return {
        role: {name: cycles for name, cycles in zip((*WAITS, "work"), spent, strict=False) if cycles}
        for role, spent in zip(ROLES, totals, strict=True)
        if any(spent)
    }
