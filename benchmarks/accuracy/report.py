"""The error table and the plot of predicted against measured cycles."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from textwrap import fill
from typing import TypeVar

from benchmarks.accuracy.cases import Comparison

CLOSE = 20  # percent
_TABLE_IN_MANUAL = re.compile(r"(?<=<!-- error table -->\n).*?(?=<!-- end -->)", re.DOTALL)
_Key = TypeVar("_Key")


def grouped(
    comparisons: Iterable[Comparison], key: Callable[[Comparison], _Key]
) -> dict[_Key, list[Comparison]]:
    groups = defaultdict(list)
    for comparison in comparisons:
        groups[key(comparison)].append(comparison)
    return dict(sorted(groups.items()))


def error_table(comparisons: Sequence[Comparison]) -> str:
    lines = [
        f"| Measurements | Rows | Mean error | Within {CLOSE}% | Rows open to the fit | Mean of the others "
        "| Worst experiment, and its mean |",
        "|---|---|---|---|---|---|---|",
    ]
    for target, rows in grouped(comparisons, lambda c: c.case.target).items():
        held_out = [row for row in rows if not row.case.seen]
        experiments = grouped(rows, lambda c: f"{_chip(c)}: {c.case.series}")
        worst = max(experiments, key=lambda name: mean_error(experiments[name]))
        cells = (
            target.name,
            len(rows),
            f"{mean_error(rows):.1f}%",
            f"{fmean(abs(row.error) <= CLOSE for row in rows):.1%}",
            len(rows) - len(held_out),
            f"{mean_error(held_out):.1f}%" if held_out else "",
            f"{worst}, {mean_error(experiments[worst]):.0f}%",
        )
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines) + "\n"


def mean_error(rows: Iterable[Comparison]) -> float:
    return fmean(abs(row.error) for row in rows)


def _chip(row: Comparison) -> str:
    return row.case.preset.partition("_")[0].capitalize()


def series_table(comparisons: Sequence[Comparison]) -> str:
    """Each experiment's errors, with their signs, and its worst row."""
    lines = []
    for (_, preset, series), group in grouped(
        comparisons, lambda c: (c.case.target, c.case.preset, c.case.series)
    ).items():
        worst = max(group, key=lambda c: abs(c.error))
        lines.append(
            f"{preset + ' ' + series:<72} {len(group):>3} rows, "
            f"mean {mean_error(group):4.1f}%, "
            f"bias {fmean(c.error for c in group):+5.1f}%, worst {worst.error:+5.1f}% at {worst.case.point}"
        )
    return "\n".join(lines) + "\n"


def put_table_in(page: Path, table: str) -> None:
    page.write_text(_TABLE_IN_MANUAL.sub(lambda _: table, page.read_text(encoding="utf-8")), encoding="utf-8")


def plot(comparisons: Sequence[Comparison], path: Path) -> None:
    from matplotlib.figure import Figure

    groups = grouped(comparisons, lambda c: c.case.target)
    columns = min(4, len(groups))
    rows = -(-len(groups) // columns)
    figure = Figure(figsize=(3.4 * columns, 3.3 * rows), layout="constrained")
    for place, (target, group) in enumerate(groups.items(), 1):
        axes = figure.add_subplot(rows, columns, place, xscale="log", yscale="log", box_aspect=1)
        ends = [0.6 * min(c.case.measured for c in group), 1.6 * max(c.case.measured for c in group)]
        axes.plot(ends, ends, color="0.4", linewidth=0.6)
        low, high = ([end * (1 + sign * CLOSE / 100) for end in ends] for sign in (-1, 1))
        axes.fill_between(ends, low, high, color="0.9", label=f"within {CLOSE}%")
        for seen, label, marker, colour in (
            (True, "open to the fit", "x", "#e69f00"),
            (False, "held out", ".", "#0072b2"),
        ):
            if points := [(c.case.measured, c.predicted) for c in group if c.case.seen == seen]:
                axes.scatter(
                    *zip(*points, strict=True), s=14, marker=marker, color=colour, linewidths=0.7, label=label
                )
        axes.set(xlim=ends, ylim=ends, xlabel="measured cycles", ylabel="predicted cycles")
        axes.tick_params(which="minor", labelbottom=False, labelleft=False)
        axes.set_title(fill(target.name, 36), fontsize="medium")
        axes.legend(frameon=False, fontsize="small", loc="upper left")
    figure.savefig(path, dpi=90)
