"""What `tilesim place` prints, for people and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.table import Table
from rich.text import Text

from tilesim.chip import DeviceSpec
from tilesim.quantities import counted, exact_size
from tilesim.sparse import Estimate, Placement, Reordering
from tilesim.sparse.placement.block_group import even_groups
from tilesim.sparse.placement.product import Ints

MOST_MAP_ROWS = 24
MOST_SLICES_DRAWN = 4
_COLOURS = ("cyan", "yellow", "magenta", "green", "blue", "red", "default")


class Plan(NamedTuple):
    name: str
    block: tuple[int, int]
    order: Reordering
    placement: Placement
    estimates: list[Estimate]  # the model's own choice for each split
    others: list[Placement]  # to compare it with
    device: DeviceSpec | None  # if one was named


def fields(plan: Plan, with_map: bool) -> dict[str, Any]:
    placement, product = plan.placement, plan.placement.product
    found = {
        "method": placement.method,
        "mode": product.mode,
        "shape": plan.order.matrix.shape,
        "block": plan.block,
        "blocks": len(product.present),
        "products": product.product_count,
        "reorder": plan.order.method,
        "split": placement.split,
        "parts": placement.parts,
        "estimated_bytes": placement.estimated_bytes,
        "peak_bytes": placement.peak_bytes,
        "traffic_bytes": placement.traffic_bytes,
        "estimates": [asdict(estimate) for estimate in plan.estimates],
        "core_bytes": placement.core_bytes,
        "core_products": _work(placement),
        "compared": _compared(plan),
    }
    if with_map:
        first = placement.vertex_start[:-1]
        homes = (("a", placement.a_home), ("b", placement.b_home), ("c", placement.c_home))
        found["map"] = {
            name: np.column_stack([getattr(product, name).rows, getattr(product, name).columns, home])
            for name, home in homes
        }
        where = [placement.products.i[first], placement.products.j[first], placement.vertex_core]
        found["map"]["vertices"] = np.column_stack(where)
    return found


def report(plan: Plan, with_map: bool) -> RenderableType:
    sections: list[RenderableType] = [_summary(plan), "", _estimates(plan), "", _memory(plan.placement)]
    if plan.others or plan.device:
        sections += ["", _comparison(plan)]
    return Group(*sections, *(_maps(plan.placement) if with_map else ()))


def _compared(plan: Plan) -> list[dict[str, Any]]:
    return [
        {
            "method": each.method,
            "peak_bytes": each.peak_bytes,
            "traffic_bytes": each.traffic_bytes,
            "most_products": int(_work(each).max()),
            "fits": plan.device and each.peak_bytes <= plan.device.l1_free_bytes,
        }
        for each in (plan.placement, *plan.others)
    ]


def _comparison(plan: Plan) -> Table:
    fits = f"fits {plan.device.name}" if plan.device else ""
    table = _figures("Side by side", "peak bytes", "traffic bytes", "most products", fits)
    for row in _compared(plan):
        figures = (f"{row[name]:,}" for name in ("peak_bytes", "traffic_bytes", "most_products"))
        table.add_row(Text(row["method"]), *figures, {None: "", True: "yes", False: "no"}[row["fits"]])
    return table


def _has_slices(placement: Placement) -> bool:
    return placement.method in ("block_group", "round_robin")


def _summary(plan: Plan) -> Table:
    placement, product, order = plan.placement, plan.placement.product, plan.order
    (rows, columns), (m, k, n) = order.matrix.shape, product.shape
    work = _work(placement)
    cut = f"split {placement.split}, {counted(placement.parts, 'part')}"
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    blocks = f"{counted(len(product.present), 'block')} of {plan.block[0]}x{plan.block[1]}"
    table.add_row("Matrix", Text(f"{plan.name}: {rows:,} x {columns:,}, {blocks}"))
    if order.method != "none":
        table.add_row("Reordered", f"by {order.method}, from {counted(order.blocks_before, 'block')}")
    table.add_row("Product", f"{product.mode}: ({m:,} x {k:,}) times ({k:,} x {n:,}) blocks")
    how = f", {cut}" if _has_slices(placement) else ""
    table.add_row("Placement", f"{placement.method} on {counted(placement.cores, 'core')}{how}")
    busy = counted(int(np.count_nonzero(work)), "core")
    table.add_row(
        "Work", f"{counted(product.product_count, 'block product')} on {busy}, at most {work.max():,} each"
    )
    table.add_row("Peak", f"{exact_size(placement.peak_bytes)} on core {placement.core_bytes.argmax()}")
    whose = "" if _has_slices(placement) else f" for block_group with {cut}"
    table.add_row("Estimate", exact_size(placement.estimated_bytes) + whose)
    table.add_row("Traffic", f"{exact_size(placement.traffic_bytes)} between cores")
    return table


def _estimates(plan: Plan) -> Table:
    table = _figures("Estimated bytes", "parts", "multiply", "reduce", "")
    used = plan.placement.estimate
    for estimate in sorted({*plan.estimates, used}, key=lambda each: (each.split, each.parts)):
        phases = (f"{amount:,.0f}" for amount in (estimate.multiply_bytes, estimate.reduce_bytes))
        chosen = estimate == used and _has_slices(plan.placement)
        table.add_row(f"split {estimate.split}", f"{estimate.parts:,}", *phases, "used" if chosen else "")
    return table


def _memory(placement: Placement) -> Table:
    table = _figures("Exact bytes", "fullest core", "mean")
    fullest = placement.core_bytes.argmax()
    for label, amounts in (
        ("homed blocks and partials", placement.resident_bytes),
        ("+ copied operands, in the multiply", placement.copied_bytes),
        ("+ arriving partials, in the reduce", placement.inbound_bytes),
        ("peak, the larger phase", placement.core_bytes),
    ):
        table.add_row(label, f"{amounts[fullest]:,}", f"{amounts.mean():,.0f}")
    return table


def _figures(title: str, *headers: str) -> Table:
    table = Table(title, box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, justify="right", overflow="fold")
    return table


def _maps(placement: Placement) -> Iterator[RenderableType]:
    product, products, core = placement.product, placement.products, placement.product_core
    parts = placement.parts if _has_slices(placement) else 1
    slices = even_groups(product.shape[1], parts, products.k)
    for number in range(min(parts, MOST_SLICES_DRAWN)):
        title = "Cores that multiply each block of C" + (
            f", slice {number + 1} of {parts}" if parts > 1 else ""
        )
        here = slices == number
        yield _Map(title, product.c.shape, products.i[here], products.j[here], core[here])
    for name, blocks, home in (
        ("A", product.a, placement.a_home),
        ("B", product.b, placement.b_home),
        ("C", product.c, placement.c_home),
    ):
        if blocks is product.present:
            yield _Map(f"Home of each block of {name}", blocks.shape, blocks.rows, blocks.columns, home)
    yield Text("\n. no block or no work    + other cores too; the number has the most", style="dim")


class _Map(NamedTuple):
    """A grid of core numbers. Where it is too large for the terminal, a cell stands for several blocks."""

    title: str
    shape: tuple[int, int]
    rows: Ints
    columns: Ints
    core: Ints

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        cores = int(self.core.max(initial=0)) + 1
        digits = len(str(cores - 1))
        most = (MOST_MAP_ROWS, max(1, options.max_width // (digits + 2)))
        tall, wide = (max(1, -(-length // room)) for length, room in zip(self.shape, most, strict=True))
        height, width = -(-self.shape[0] // tall), -(-self.shape[1] // wide)
        cell = self.rows // tall * width + self.columns // wide
        pairs, counts = np.unique(cell * cores + self.core, return_counts=True)
        ranked: dict[int, list[int]] = {}
        for pair in pairs[np.argsort(-counts, kind="stable")].tolist():
            ranked.setdefault(pair // cores, []).append(pair % cores)

        scale = f" ({tall}x{wide} blocks a cell)" if tall * wide > 1 else ""
        yield Text.assemble("\n", (self.title, "bold"), scale)
        for row in range(height):
            line = Text()
            for found in (ranked.get(row * width + column) for column in range(width)):
                if found is None:
                    line.append(f"{'.':>{digits}}  ", "dim")
                else:
                    mark = "+" if len(found) > 1 else " "
                    line.append(f"{found[0]:>{digits}}{mark} ", _COLOURS[found[0] % len(_COLOURS)])
            line.rstrip()
            yield line


def _work(placement: Placement) -> Ints:
    return np.bincount(placement.product_core, minlength=placement.cores)
