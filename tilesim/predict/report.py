"""A prediction as JSON, and for people."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from rich.console import RenderableType

from tilesim.chip import DeviceSpec
from tilesim.predict.calls import Scenario
from tilesim.predict.profile import Row
from tilesim.predict.simulation import Simulated
from tilesim.reports.report import Report
from tilesim.reports.sections import columns, pairs, sections

Fields = dict[str, Any]

_MOST_LISTED = 40


class Baseline(NamedTuple):
    """The model as it was recorded. A what-if is compared with this, so that tilesim's own error cancels."""

    device: DeviceSpec
    predictions: Sequence[Simulated]


def report_of(
    rows: Sequence[Row],
    predictions: Sequence[Simulated],
    asked: Scenario,
    baseline: Baseline | None,
    simulations: int,
    overrides: Mapping[str, Any],
) -> Report:
    ops = [
        {
            "row": number,
            "op": row.op,
            "predicted_ns": _nanoseconds(prediction, asked.device),
            "baseline_ns": baseline and _nanoseconds(baseline.predictions[number], baseline.device),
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
    by_chip: Counter[str] = Counter()
    for op, row in zip(ops, rows, strict=True):
        by_chip.update({row.chip: op["predicted_ns"]} if op["predicted_ns"] else {})
    fields = {
        "device": asked.device.name,
        "changes": asked.changes._asdict() | dict(overrides),
        "as_recorded": not baseline,
        "baseline_device": baseline and baseline.device.name,
        "simulations": simulations,
        "chips": len(by_chip),
        "busiest_chip_ns": max(by_chip.values(), default=None),
    }
    return Report(fields | {"total": _total(calls), "kinds": kinds, "ops": ops}, _draw)


def _nanoseconds(prediction: Simulated, device: DeviceSpec) -> int | None:
    return prediction.cycles and round(prediction.cycles / device.clock_ghz)


def _total(ops: Sequence[Fields]) -> Fields:
    """All three times are of the simulated calls, so that they compare."""
    simulated = [op for op in ops if op["predicted_ns"]]
    timed = [op for op in simulated if op["measured_ns"]]
    sums = {
        time: sum(op[time] for op in simulated) if simulated and all(op[time] for op in simulated) else None
        for time in ("predicted_ns", "baseline_ns", "measured_ns")
    }
    limits: Counter[str] = Counter()
    for op in simulated:
        limits[op["limit"]] += op["predicted_ns"]
    return {
        "calls": len(ops),
        "simulated": len(simulated),
        **sums,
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
    compared = ("measured", "off by") if report.as_recorded else ("baseline", "change")
    heading, against = ("calls", "predicted", *compared, "limit"), f"{compared[0]}_ns"
    parts = [(f"Prediction for {report.device}", pairs(_summary(report)))]
    if report.total["simulated"]:
        kinds = [(_name(kind), *_figures(kind, against)) for kind in report.kinds if kind["simulated"]]
        parts.append(("Totals by kind, in µs", columns("wrrrrl", [("operation", *heading), *kinds])))
        alike = _grouped(
            [op for op in report.ops if op["predicted_ns"]], lambda op: (op["op"], repr(op["params"]))
        )
        each = [
            (str(ops[0]["row"]), _name(ops[0]), *_figures(_total(ops), against, len(ops)))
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
    if changed := list(_settings(report.changes)):
        yield "With", ", ".join(changed)
    yield "Simulated", f"{total['simulated']:,} of {total['calls']:,} calls"
    if total["predicted_ns"]:
        yield "Predicted", f"{_microseconds(total['predicted_ns'])} µs in kernels"
    if report.chips > 1:
        busiest = _microseconds(report.busiest_chip_ns)
        yield "Chips", f"the totals cover {report.chips}, and the busiest takes {busiest} µs"
    if total["baseline_ns"]:
        same = f"for the same calls, unchanged and on {report.baseline_device}"
        yield "Baseline", f"{_microseconds(total['baseline_ns'])} µs predicted {same}"
    if total["measured_ns"]:
        yield (
            "Measured",
            f"{_microseconds(total['measured_ns'])} µs for the same calls, as they were recorded",
        )
    if report.as_recorded and total["mean_error"] is not None:
        yield "Difference", f"{total['mean_error']:.1%} for a call, on average"
    if total["left_out_ns"]:
        yield "Left out", f"{_microseconds(total['left_out_ns'])} µs, as measured"


def _settings(changes: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in changes.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name}={value}"


def _name(op: Fields) -> str:
    return re.sub(r"^.*::|(Device)?(Operation|Op)$", "", " ".join(op["op"].split()))


def _figures(total: Fields, against: str, calls: int = 1) -> tuple[str, ...]:
    predicted, other = total["predicted_ns"], total[against]
    compared = (_microseconds(other / calls), f"{predicted / other - 1:+.0%}") if other else ("", "")
    return f"{total['simulated']:,}", _microseconds(predicted / calls), *compared, total["limit"]


def _microseconds(nanoseconds: float) -> str:
    return f"{nanoseconds / 1000:,.1f}"
