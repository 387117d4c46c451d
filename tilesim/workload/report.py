"""A run's report for people, drawn from the same fields as its JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from tilesim.engine.time import WORK
from tilesim.quantities import counted, elapsed, exact_size
from tilesim.reports.heat_map import HeatMap
from tilesim.reports.sections import columns, pairs, sections, table, zone_section
from tilesim.reports.wording import label, shown
from tilesim.workload.verification import WRONG

Fields = dict[str, Any]

_MOST_BUFFERS = 12
_MOST_WAITS = 3


def draw(run: Fields) -> RenderableType:
    device = run["device"]
    width, height = device["grid"]
    title = f"{run['workload']} on {device['name']} ({width}x{height} cores at {device['clock_ghz']:g} GHz)"
    details = ((heading[:1].upper() + heading[1:], body) for heading, body in _details(run))
    return sections([(title, pairs(_headlines(run))), *details])


def _headlines(run: Fields) -> Iterator[tuple[str, RenderableType]]:
    yield "time", Text(elapsed(run["cycles"], run["microseconds"]), "bold")
    if run["verified"] is None:
        yield "result", Text("not checked (timing only)" if run["timing_only"] else "not checked", "yellow")
    elif run["verified"]:
        exact = "" if run["max_error"] else ": exact"
        count = run["infinities"]
        infinite = (
            f", but {count:,} of the values {'is' if count == 1 else 'are'} infinite, as in the reference"
        )
        yield "result", Text.assemble(("verified", "green"), exact, infinite if count else "")
        if faults := run["adder_faults"]:
            cause = f"A fault in Wormhole's 32-bit adder spoilt {counted(faults, 'sum')}"
            yield (
                "except",
                Text(f"{cause}, as it would on the card. Each can leave a value far off.", "yellow"),
            )
    else:
        verdict = "WRONG" if run["error"]["code"] == WRONG else "NOT VERIFIED"
        yield "result", Text.assemble((verdict, "bold red"), f": {run['error']['message']}")
    if run["max_error"]:
        yield "error", _distance(run)
    yield "DRAM", exact_size(run["dram_bytes"])
    yield "NoC", exact_size(run["noc_bytes"])


def _distance(run: Fields) -> str:
    figures = {"relative_error": "relative {:.2g}", "max_error": "largest {:.3g}", "pcc": "PCC {:.6f}"}
    return ", ".join(words.format(run[name]) for name, words in figures.items() if run[name] is not None)


def _details(run: Fields) -> Iterator[tuple[str, RenderableType]]:
    for warning in run["warnings"]:
        yield f"Warning: {warning['code']}", Text(warning["message"], "yellow")
    if run["facts"]:
        yield "From the workload", pairs(_fact(name, value) for name, value in run["facts"].items())
    for name, rows in run["tables"].items():
        if rows:
            yield label(name), table(rows)
    if run["l1_peak_bytes"]:
        peaks = {(core["x"], core["y"]): core["l1_peak_bytes"] for core in run["cores"]}
        yield "Peak L1 of each core, in KiB", HeatMap(tuple(run["device"]["grid"]), peaks)
        yield _fullest_core(run)
    if shares := _time_shares(run["cores"]):
        yield "Where the kernels' time went, over the cores that ran them", shares
    yield from zone_section(run["zones"])
    if run["advice"]:
        yield "Advice", pairs(("-", sentence) for sentence in run["advice"])


def _fact(name: str, value: Any) -> tuple[str, str]:
    if name.endswith("_bytes") and isinstance(value, int | float):
        return label(name.removesuffix("_bytes")), exact_size(round(value))
    return label(name), shown(value)


def _fullest_core(run: Fields) -> tuple[str, RenderableType]:
    core = max(run["cores"], key=lambda core: core["l1_peak_bytes"])
    peak, free = core["l1_peak_bytes"], run["device"]["l1_free_bytes"]
    contents = Counter(core["l1_contents"]).most_common()
    if len(contents) > _MOST_BUFFERS:
        contents, rest = contents[: _MOST_BUFFERS - 1], contents[_MOST_BUFFERS - 1 :]
        contents.append((f"{len(rest)} others", sum(amount for _, amount in rest)))
    title = f"Fullest core, ({core['x']}, {core['y']}): {exact_size(peak)}, {peak / free:.0%} of its free L1"
    return title, columns("wrr", [(name, f"{amount:,}", f"{amount / peak:.0%}") for name, amount in contents])


def _time_shares(cores: list[Fields]) -> Table | None:
    cycles: dict[str, Counter[str]] = defaultdict(Counter)
    for core in cores:
        for kernel, activity in core["kernels"].items():
            cycles[kernel].update(activity)
    busy_and_stalled = (Column(name, justify="right") for name in ("busy", "stalled"))
    shares = Table("kernel", *busy_and_stalled, "waiting for", box=None, pad_edge=False)
    for kernel, activity in cycles.items():
        if total := activity.total():
            busy = activity.pop(WORK, 0) / total
            waits = [(wait, spent / total) for wait, spent in activity.most_common(_MOST_WAITS)]
            named = ", ".join(f"{wait} {share:.0%}" for wait, share in waits if share >= 0.005)
            shares.add_row(kernel, f"{busy:.0%}", f"{1 - busy:.0%}", named)
    return shares if shares.row_count else None
