"""Two runs, figure by figure."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from tilesim.trace.explanation import Fields, explain
from tilesim.trace.model import Trace


def compare(first: Trace, second: Trace) -> Fields:
    a, b = explain(first), explain(second)
    settings = [dict(_flattened(trace.device.spec)) for trace in (first, second)]
    # Lines are matched by their code, since an edit moves those below it.
    lines: list[Counter[str]] = [Counter(), Counter()]
    for totals, run in zip(lines, (a, b), strict=True):
        for line in run["lines"]:
            totals[line["code"] or f"{line['file']}:{line['line']}"] += line["cycles"]
    changed = sorted({**lines[0], **lines[1]}, key=lambda code: -abs(lines[1][code] - lines[0][code]))
    return {
        "a": a,
        "b": b,
        "speedup": a["microseconds"] / b["microseconds"] if b["microseconds"] else None,
        "device_changes": [
            {"key": key, "a": settings[0].get(key), "b": settings[1].get(key)}
            for key in {**settings[0], **settings[1]}
            if settings[0].get(key) != settings[1].get(key)
        ],
        "line_changes": [
            {"code": code, "a": lines[0][code], "b": lines[1][code]}
            for code in changed
            if lines[0][code] != lines[1][code]
        ],
    }


def _flattened(section: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{name}", setting) for name, setting in value.items())
        else:
            yield key, value
