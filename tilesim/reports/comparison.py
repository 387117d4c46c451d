"""Two recorded runs, figure by figure."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from tilesim.reports.explanation import MOST_LINES
from tilesim.reports.report import Report
from tilesim.reports.sections import columns, sections
from tilesim.reports.wording import label, shown
from tilesim.trace.explanation import Fields, explain
from tilesim.trace.model import Trace
from tilesim.trace.reading import open_trace

_FIGURES = ("cycles", "microseconds", "cores_used", "dram_bytes", "noc_bytes", "l1_peak_bytes")
_MOST_SETTINGS = 12


def diff(a: str | os.PathLike[str], b: str | os.PathLike[str]) -> Report:
    """The runs in two trace files side by side, as `tilesim diff` compares them."""
    return Report(_compared(open_trace(a), open_trace(b)), _draw)


def _compared(first: Trace, second: Trace) -> Fields:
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


def _draw(fields: Fields) -> RenderableType:
    return sections(_sections(fields))


def _sections(fields: Fields) -> Iterator[tuple[str, RenderableType]]:
    a, b = fields["a"], fields["b"]
    rows: list[tuple[RenderableType, ...]] = [("", Text(a["trace"], "bold"), Text(b["trace"], "bold"), "")]
    rows += [(label(name), shown(a[name]), shown(b[name]), _ratio(a[name], b[name])) for name in _FIGURES]
    for name in a["rooflines"]:
        rows.append(
            (f"{label(name)} roofline", *(f"{run['rooflines'][name]['reached']:.0%}" for run in (a, b)), "")
        )
    rows.append(("bound by", label(a["bound"]), label(b["bound"]), ""))
    if {a["outcome"], b["outcome"]} != {"finished"}:
        rows.append(("outcome", a["outcome"], b["outcome"], ""))
    yield _verdict(fields), columns("lrrr", rows)

    pairs = {part: (cycles, b["critical_path"][part]) for part, cycles in a["critical_path"].items()}
    if parts := [(label(part), *_change(*pair)) for part, pair in pairs.items() if any(pair)]:
        yield "The critical path, in cycles", columns("lrrr", parts)
    if lines := fields["line_changes"][:MOST_LINES]:
        yield (
            "The lines whose share of it changed most",
            columns("rrrc", [(*_change(line["a"], line["b"]), line["code"]) for line in lines]),
        )
    if changes := fields["device_changes"]:
        settings = [tuple(shown(each[key]) for key in ("key", "a", "b")) for each in changes]
        more = len(settings) - _MOST_SETTINGS
        rest = [(f"and {more} more", "", "")] if more > 0 else []
        yield "The devices differ", columns("lcc", settings[:_MOST_SETTINGS] + rest)


def _verdict(fields: Fields) -> str:
    a, b, speedup = fields["a"]["trace"], fields["b"]["trace"], fields["speedup"]
    if {fields["a"]["outcome"], fields["b"]["outcome"]} != {"finished"} or not speedup:
        return f"{a} and {b} did not both run to the end"
    if speedup == 1:
        return f"{b} takes exactly as long as {a}"
    return (
        f"{b} is {speedup:.2f}x as fast as {a}"
        if speedup > 1
        else f"{b} takes {1 / speedup:.2f}x as long as {a}"
    )


def _ratio(before: float, after: float) -> str:
    return f"{after / before - 1:+.1%}" if before and after != before else ""


def _change(before: int, after: int) -> tuple[str, str, Text]:
    change = Text(f"{after - before:+,}", "red" if after > before else "green") if after != before else Text()
    return f"{before:,}", f"{after:,}", change
