"""A sweep's report for people: the table, the best point, the Pareto front and a plot."""

import math
from collections import Counter
from collections.abc import Iterator

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from tilesim.quantities import elapsed, exact_size
from tilesim.reports.wording import label, shown
from tilesim.workload.sweep.dispatch import Row

_PLOT_ROWS, _PLOT_COLUMNS = 10, 60


def report(rows: list[Row], *, figure: str, top: int, reused: int) -> RenderableType:
    """`rows` are in ranked order, and at most `top` of them are listed in each part."""
    return Group(*_parts(rows, figure, top or len(rows), reused))


def _parts(rows: list[Row], figure: str, top: int, reused: int) -> Iterator[RenderableType]:
    passed, failed = [row for row in rows if "error" not in row], [row for row in rows if "error" in row]
    yield Text(
        f"Points: {len(rows):,}, of which {reused:,} were stored already and {len(failed):,} failed", "bold"
    )
    if passed:
        best = passed[0]
        front = sorted((row for row in passed if row["pareto"]), key=lambda row: row["microseconds"])
        yield _table(passed[:top], figure)
        yield from _remainder(len(passed) - top)
        yield Text.assemble((f"\nBest by {label(figure)}: ", "bold"), _settings(best))
        time = elapsed(best["cycles"], best["microseconds"])
        yield f"  {time}, peak L1 {exact_size(best['l1_peak_bytes'])}"
        yield Text("\nPareto front of time against peak L1 (*)", "bold")
        yield _table(front[:top], figure)
        yield from _remainder(len(front) - top)
        yield ""
        yield _Plot(passed)
    warned = {
        (each["code"], each["line"]): (row, each) for row in rows[::-1] for each in row.get("warnings", ())
    }
    for row, warning in warned.values():
        yield Text(f"\nWarning: {warning['code']}, as with {_settings(row)}", "bold")
        yield Text(warning["message"], "yellow")
    if failed:
        codes = Counter(row["error"]["code"] for row in failed)
        yield Text.assemble(
            ("\nFailed: ", "bold"), ", ".join(f"{count} {code}" for code, count in codes.items())
        )
        for row in failed[:top]:
            reason = row["error"]["message"].partition("\n")[0]
            yield Text.assemble(f"  {_settings(row)}: ", (reason, "red"))
        yield from _remainder(len(failed) - top)


def _remainder(count: int) -> Iterator[Text]:
    if count > 0:
        yield Text(f"  and {count:,} more; --top 0 shows all", "dim")


def _settings(row: Row) -> str:
    return ", ".join(f"{_short(key)}={_value(value)}" for key, value in row["point"].items())


def _short(key: str) -> str:
    return key.removeprefix("params.")


def _value(value: object) -> str:
    return str(value) if type(value) in (int, float) else shown(value)


def _table(rows: list[Row], figure: str) -> Table:
    figures = {"cycles": "cycles", "microseconds": "µs", "l1_peak_bytes": "peak L1"}
    figures.setdefault(figure, label(figure))
    if any(row.get("relative_error") for row in rows):
        figures |= {"relative_error": "error", "pcc": "PCC"}
    table = Table("", box=None, padding=(0, 1), pad_edge=False)
    for key in rows[0]["point"]:
        table.add_column(_short(key), overflow="fold")
    for heading in figures.values():
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        numbers = (_figure(name, row.get(name)) for name in figures)
        table.add_row("*" if row["pareto"] else "", *map(_value, row["point"].values()), *numbers)
    return table


def _figure(name: str, value: float | None) -> str:
    spec = {"microseconds": ",.2f", "relative_error": ".2g", "pcc": ".6f"}.get(name, ",")
    return "" if value is None else format(value, spec)


class _Axis:
    """Spreads values over `steps` positions, logarithmically if they span more than a factor of 20."""

    def __init__(self, values: list[float], steps: int) -> None:
        self.low, self.high, self.steps = min(values), max(values), steps
        self.logarithmic = 0 < 20 * self.low < self.high

    def position(self, value: float) -> int:
        scale = math.log if self.logarithmic else float
        span = scale(self.high) - scale(self.low)
        return round((scale(value) - scale(self.low)) / span * (self.steps - 1)) if span else 0

    def title(self, name: str) -> str:
        return f"{name} (log scale)" if self.logarithmic else name


class _Plot:
    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        up = _Axis([row["microseconds"] for row in self.rows], _PLOT_ROWS)
        margin = len(f"{up.high:,.2f}") + 2
        columns = max(2, min(_PLOT_COLUMNS, options.max_width - margin - 2))
        along = _Axis([row["l1_peak_bytes"] for row in self.rows], columns)
        marks: dict[tuple[int, int], tuple[str, str]] = {}
        for row in sorted(self.rows, key=lambda row: row["pareto"]):  # the front is drawn on top
            cell = along.position(row["l1_peak_bytes"]), up.position(row["microseconds"])
            marks[cell] = ("*", "bold green") if row["pareto"] else ("o", "")
        ticks = {up.position(time): f"{time:,.2f}" for time in (up.high, up.low)}

        yield Text(f"  {up.title('µs')} against {along.title('peak L1 bytes')}", "bold")
        for y in range(up.position(up.high), -1, -1):
            cells = (marks.get((x, y), " ") for x in range(columns))
            yield Text.assemble(f"{ticks.get(y, ''):>{margin}} |", *cells)
        yield f"{'':{margin}} +{'-' * columns}"
        low, high = f"{along.low:,}", f"{along.high:,}" if along.high > along.low else ""
        yield f"{'':{margin}}  {low}{high.rjust(columns - len(low))}"
