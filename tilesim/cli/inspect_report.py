"""The report of `tilesim inspect`, for people."""

from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Column, Table
from rich.text import Text
from scipy.sparse import csr_array

from tilesim.cli.inspect_structure import picture_of
from tilesim.cli.output import console
from tilesim.reports.sections import pairs

_HEADINGS = ("bytes", "padding", "passes", "inspector", "cycles", "pays after")


def inspection(name: str, matrix: csr_array, report: dict[str, Any]) -> RenderableType:
    graphs = (part for row in report["formats"] if "relations" in row for part in _graph(row))
    return Group(Text(name, "bold"), *_structure(matrix, report), *_formats(report), *graphs)


def _structure(matrix: csr_array, report: dict[str, Any]) -> Iterator[RenderableType]:
    side = "{}x{}".format(*report["block"])
    facts = {
        "shape": "{:,} x {:,}".format(*report["shape"]),
        "non-zeros": f"{report['nnz']:,} ({_percent(report['density'])}), sum {report['sum']:.7g}",
        "rows": f"the longest has {report['longest_row']:,}, and {report['empty_rows']:,} are empty",
        "blocks": f"{report['blocks']:,} of {side} ({_percent(report['block_density'])} of all)",
        "fill": f"{_percent(report['block_fill'])} of those blocks' values",
    }
    yield pairs(facts.items())
    if matrix.nnz:
        lines, (height, width) = picture_of(matrix, " .:*#" if console().options.ascii_only else " ░▒▓█")
        yield Panel(Text("\n".join(lines)), box.SQUARE, expand=False, padding=0)
        yield f"A cell is {height:,} x {width:,}; the fuller it is, the heavier its shade."


def _formats(report: dict[str, Any]) -> Iterator[RenderableType]:
    yield Text(f"\nOne product with a vector on {report['device']}, in {report['format']}", "bold")
    numbers = (Column(heading, justify="right", no_wrap=True) for heading in _HEADINGS)
    table = Table(Column("storage", overflow="fold"), *numbers, box=None, pad_edge=False)
    for row in report["formats"]:
        style = "green" if row["storage"] == report["fastest"] else ""
        table.add_row(row["storage"], *_cells(row), style=style)
    yield table
    yield "\nPasses over the entries are counted before and after the inspector is optimised."
    yield from dict.fromkeys(row["note"] for row in report["formats"] if row["note"])
    if report["fastest"] and report["nnz"]:
        yield Text(_verdict(report), "bold")


def _cells(row: dict[str, Any]) -> list[str]:
    passes = "{derived} -> {fused}".format(**row["inspector_passes"])
    if row["stored_bytes"] is None:
        return ["refused", "-", passes, "-", "-", "-"]
    products = row["break_even_products"]
    return [
        f"{row['stored_bytes']:,}",
        f"{min(row['padding'], 0.99):.0%}",
        passes,
        f"{1000 * row['inspector_seconds']:,.2f} ms",
        "-" if row["cycles"] is None else f"{row['cycles']:,}",
        f"{products:,}" if products else "-" if row["cycles"] is None or row["storage"] == "csr" else "never",
    ]


def _verdict(report: dict[str, Any]) -> str:
    csr, best = report["formats"][0], next(r for r in report["formats"] if r["storage"] == report["fastest"])
    if best is csr:
        return "csr is the fastest simulated, so converting does not pay."
    if csr["cycles"] is None:
        return f"{best['storage']} is the fastest simulated."
    return (
        f"{best['storage']} is the fastest, at {csr['cycles'] / best['cycles']:.2f} times the speed of csr. "
        f"Converting pays after {best['break_even_products']:,} products."
    )


def _graph(row: dict[str, Any]) -> Iterator[RenderableType]:
    yield Text(f"\n{row['storage']}", "bold")
    passes = "{derived} as derived, {shared} shared, {live} live, {fused} fused".format(
        **row["inspector_passes"]
    )
    for heading, lines in [
        ("relations", row["relations"]),
        (f"inspector dependence graph (passes: {passes})", row["inspector"]),
        ("executor", row["executor"]),
    ]:
        yield Text(f"  {heading}", "cyan")
        yield Padding("\n".join(lines) or "none", (0, 0, 0, 4), expand=False)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
