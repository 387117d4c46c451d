"""What limited a recorded run, as `tilesim explain` reports it."""

import os
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from tilesim.quantities import byte_size, elapsed
from tilesim.reports.report import Report
from tilesim.reports.sections import columns, sections, zone_section
from tilesim.reports.wording import label
from tilesim.trace import explanation
from tilesim.trace.explanation import Fields
from tilesim.trace.reading import open_trace

BOUNDS = {
    "dram": "DRAM bandwidth",
    "link": "NoC link bandwidth",
    "latency": "the latency of transfers",
    "buffer": "buffers too small for kernels to overlap",
    "issue": "the cost of issuing transfers",
    "unpack": "the unpacker",
    "math": "math",
    "pack": "the packer",
    "synchronisation": "synchronisation",
    "scalar": "scalar work",
    "launch": "launch overhead",
}
MOST_LINES = 8
_BAR = 30


def explain(trace: str | os.PathLike[str]) -> Report:
    """What limits the run in a trace file, and what to try, as `tilesim explain` says it."""
    return Report(explanation.explain(open_trace(trace)), _draw)


def _draw(run: Fields) -> RenderableType:
    width, height = run["device"]["grid"]
    title = f"{run['trace']}: {run['cores_used']} of {run['device']['name']}'s {width * height} cores"
    headlines: list[tuple[RenderableType, ...]] = [
        ("time", elapsed(run["cycles"], run["microseconds"])),
        ("bound by", Text(BOUNDS[run["bound"]], "bold")),
    ]
    if run["outcome"] != "finished":
        headlines.append(("outcome", Text(f"{run['outcome']}, so this covers only part of the run", "red")))
    return sections([(title, columns("ll", headlines)), *_details(run)])


def _details(run: Fields) -> Iterator[tuple[str, RenderableType]]:
    whole = max(1, run["cycles"])
    if run["fault"]:
        yield f"Fault ({run['fault']['code']})", Text(run["fault"]["message"])
    if run["advice"]:
        yield "Advice", columns("lw", [("-", each["text"]) for each in run["advice"]])
    if parts := [each for each in sorted(run["critical_path"].items(), key=lambda each: -each[1]) if each[1]]:
        rows = [
            (label(part), f"{cycles:,}", f"{cycles / whole:.0%}", _bar(cycles / whole))
            for part, cycles in parts
        ]
        yield "The critical path, in cycles", columns("lrrl", rows)
    if lines := run["lines"][:MOST_LINES]:
        title = "Its costliest lines (a transfer counts against the line that issued it)"
        yield title, columns("rrlc", (_line(whole, **each) for each in lines))
    yield from zone_section(run["zones"])
    meanings = {"compute": "every core's math unit", "dram": "every DRAM bank"}
    roofs = [
        (
            label(name),
            f"{roof['reached']:.0%}",
            f"{roof['least_cycles']:,} cycles with {meanings[name]} always busy",
        )
        for name, roof in run["rooflines"].items()
        if roof["least_cycles"]
    ]
    if roofs:
        yield "Rooflines reached", columns("lrl", roofs)
    for name in ("links", "banks"):
        if hottest := [
            (each.get("name") or f"bank {each['bank']}", byte_size(each["bytes"]), f"{each['busy']:.0%} busy")
            for each in run[name][:3]
        ]:
            yield f"Hottest {name}", columns("lrr", hottest)


def _line(whole: int, file: str, line: int, code: str, cycles: int) -> tuple[str, ...]:
    return f"{cycles:,}", f"{cycles / whole:.0%}", f"{file}:{line}", code


def _bar(share: float) -> Text:
    return Text("#" * round(_BAR * min(share, 1)), "cyan")
