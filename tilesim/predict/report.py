"""A prediction as JSON, and for people."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from rich.console import RenderableType

from tilesim.chip import DeviceSpec
from tilesim.predict.calls import Changes
from tilesim.predict.profile import Row
from tilesim.predict.simulation import Simulated
from tilesim.reports.report import Report
from tilesim.reports.sections import columns, pairs, sections

Fields = dict[str, Any]

_MOST_LISTED = 40


def report_of(
    rows: Sequence[Row],
    predictions: Sequence[Simulated],
    device: DeviceSpec,
    changes: Changes,
    simulations: int,
    overrides: Mapping[str, Any],
) -> Report:
    ops = [
        {
            "row": number,
            "op": row.op,
            "predicted_ns": prediction.cycles and round(prediction.cycles / device.clock_ghz),
            "measured_ns": row.measured_ns and round(row.measured_ns),
            "limit": prediction.limit,
            "reason": prediction.reason,
            "workload": prediction.workload,
            "params": prediction.params,
        }
        for number, (row, prediction) in enumerate(zip(rows, predictions, strict=True))
    ]
    calls = [op for op, row in zip(ops, rows, strict=True) if not row.is_signpost]
    kinds = [{"op": group[0]["op"], **_total(group)} for group in _grouped(calls, lambda op: op["op"])]
    changed = changes._asdict() | dict(overrides)
    is_changed = any(value is not None for name, value in changed.items() if name != "context")
    fields = {
        "device": device.name,
        "changes": changed,
        "as_recorded": not is_changed and all(row.card in (None, device.name) for row in rows),
        "simulations": simulations,
    }
    return Report(fields | {"total": _total(calls), "kinds": kinds, "ops": ops}, _draw)


def _total(ops: Sequence[Fields]) -> Fields:
    """`measured_ns` is of the simulated calls, so that the two times compare."""
    simulated = [op for op in ops if op["predicted_ns"]]
    timed = [op for op in simulated if op["measured_ns"]]
    limits: Counter[str] = Counter()
    for op in simulated:
        limits[op["limit"]] += op["predicted_ns"]
    return {
        "calls": len(ops),
        "simulated": len(simulated),
        "predicted_ns": sum(limits.values()) or None,
        "measured_ns": sum(op["measured_ns"] for op in timed)
        if timed and len(timed) == len(simulated)
        else None,
        "left_out_ns": sum(op["measured_ns"] or 0 for op in ops if not op["predicted_ns"]),
        "mean_error": fmean(abs(op["predicted_ns"] / op["measured_ns"] - 1) for op in timed)
        if timed
        else None,
        "limit": max(limits, key=limits.__getitem__, default=None),
    }


def _grouped(ops: Sequence[Fields], key: Callable[[Fields], Hashable]) -> list[list[Fields]]:
    """The costliest first."""
    groups = defaultdict(list)
    for op in ops:
        groups[key(op)].append(op)
    return sorted(
        groups.values(),
        key=lambda group: [-sum(op[time] or 0 for op in group) for time in ("predicted_ns", "measured_ns")],
    )


def _draw(report: Report) -> RenderableType:
    heading = "calls", "predicted", "measured", "off by" if report.as_recorded else "change", "limit"
    parts = [(f"Prediction for {report.device}", pairs(_summary(report)))]
    if report.total["simulated"]:
        kinds = [(_name(kind), *_figures(kind)) for kind in report.kinds if kind["simulated"]]
        parts.append(("Totals by kind, in µs", columns("wrrrrl", [("operation", *heading), *kinds])))
        alike = _grouped(
            [op for op in report.ops if op["predicted_ns"]], lambda op: (op["op"], repr(op["params"]))
        )
        each = [
            (str(ops[0]["row"]), _name(ops[0]), *_figures(_total(ops), len(ops)))
            for ops in alike[:_MOST_LISTED]
        ]
        some = (
            f", the {_MOST_LISTED} costliest of {len(alike):,} (--json has all)"
            if len(alike) > _MOST_LISTED
            else ""
        )
        parts.append(
            (f"Time of one call, in µs{some}", columns("rwrrrrl", [("row", "operation", *heading), *each]))
        )
    names = {kind["op"] for kind in report.kinds}
    missed = [op for op in report.ops if op["reason"] and op["op"] in names]
    if missed:
        groups = _grouped(missed, lambda op: (op["op"], op["reason"]))
        listed = [(str(ops[0]["row"]), _name(ops[0]), f"{len(ops):,}", ops[0]["reason"]) for ops in groups]
        parts.append(("Not simulated", columns("rwrw", [("row", "operation", "calls", "reason"), *listed])))
    return sections(parts)


def _summary(report: Report) -> Iterator[tuple[str, str]]:
    total = report.total
    if changed := [f"{name}={value}" for name, value in report.changes.items() if value is not None]:
        yield "With", ", ".join(changed)
    yield "Simulated", f"{total['simulated']:,} of {total['calls']:,} calls"
    if total["predicted_ns"]:
        yield "Predicted", f"{_microseconds(total['predicted_ns'])} µs in kernels"
    if total["measured_ns"]:
        yield (
            "Measured",
            f"{_microseconds(total['measured_ns'])} µs for the same calls, as they were recorded",
        )
    if total["measured_ns"] and not report.as_recorded:
        yield (
            "Note",
            "Some of the change is tilesim's own error. Compare with a prediction that changes nothing.",
        )
    elif total["mean_error"] is not None:
        yield "Difference", f"{total['mean_error']:.1%} for a call, on average"
    if total["left_out_ns"]:
        yield "Left out", f"{_microseconds(total['left_out_ns'])} µs, as measured"


def _name(op: Fields) -> str:
    return re.sub(r"^.*::|(Device)?(Operation|Op)$", "", " ".join(op["op"].split()))


def _figures(total: Fields, calls: int = 1) -> tuple[str, ...]:
    predicted, measured = total["predicted_ns"], total["measured_ns"]
    compared = (_microseconds(measured / calls), f"{predicted / measured - 1:+.0%}") if measured else ("", "")
    return f"{total['simulated']:,}", _microseconds(predicted / calls), *compared, total["limit"]


def _microseconds(nanoseconds: float) -> str:
    return f"{nanoseconds / 1000:,.1f}"
