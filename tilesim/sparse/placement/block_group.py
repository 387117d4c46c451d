"""Block-group placement, after the method of that name in Graphcore's poplibs, and its round-robin baseline.

Both cut K into slices and walk the outputs of each slice in a snake, so that neighbours share an operand.
No core's share is smaller than a slice is wide. The estimate suggests a split and a number of parts. The
search then steps up to five parts each way while the exact peak falls, and tries the other split if its
estimate is under 1.3 times that peak. An operand's home is one of its readers, and an output's is the core
with the smallest reduce phase.
"""

import numpy as np

from tilesim.sparse.placement.estimate import estimate_memory
from tilesim.sparse.placement.homes import choose_homes
from tilesim.sparse.placement.placed_graph import placed_graph, run_starts
from tilesim.sparse.placement.plan import Placement, cost_placement
from tilesim.sparse.placement.product import BlockProduct, Ints, is_transposed

MOST_STEPS = 5  # in each direction from the estimate's number of parts
OTHER_SPLIT_MARGIN = 1.3  # the other split is tried if its estimate is within this of the best peak


def place_by_block_group(
    product: BlockProduct, cores: int, split: str | None, parts: int | None, scan: bool = False
) -> Placement:
    """Search around the estimate's choice for the lowest exact peak, keeping to whatever is given."""
    first = estimate_memory(product, cores, split=split, parts=parts, scan=scan)
    best = _trial(product, cores, first.split, first.parts)

    def improves(split: str, parts: int) -> bool:
        nonlocal best
        trial = _trial(product, cores, split, parts)
        if trial.peak_bytes >= best.peak_bytes:
            return False
        best = trial
        return True

    def walk(split: str, start: int) -> None:
        start = _cap_parts(product, start)
        for step in (1, -1) if parts is None else ():
            for nearby in range(start + step, start + step * (MOST_STEPS + 1), step):
                if not (1 <= nearby <= product.shape[1] and improves(split, nearby)):
                    break

    walk(first.split, first.parts)
    if split is None:
        other_split = "row" if first.split == "col" else "col"
        other = estimate_memory(product, cores, split=other_split, parts=parts, scan=scan)
        if other.peak_bytes < OTHER_SPLIT_MARGIN * best.peak_bytes:
            improves(other.split, other.parts)
            walk(other.split, other.parts)
    return best


def place_by_round_robin(
    product: BlockProduct, cores: int, split: str | None, parts: int | None
) -> Placement:
    """Deal whole vertices to the cores in turn, whatever their work and whatever they share."""
    estimate = estimate_memory(product, cores, split=split or "col", parts=_cap_parts(product, parts or 1))
    order, slices = snake_order(product, estimate.split, estimate.parts)
    vertex = np.cumsum(run_starts(product.products.c_block[order], slices)) - 1
    graph = placed_graph(product, cores, order, vertex % cores, slices)
    return cost_placement(graph, choose_homes(graph), "round_robin", estimate)


def snake_order(product: BlockProduct, split: str, parts: int) -> tuple[Ints, Ints]:
    """The products by slice, then line of C, then back and forth along the line; and the slice of each."""
    m, k, n = product.shape
    products = product.products
    if (split == "col") != is_transposed(product):
        line, lines, position, length = products.j, n, products.i, m
    else:
        line, lines, position, length = products.i, m, products.j, n
    slices = even_groups(k, parts, products.k)
    along = np.where(line % 2, length - 1 - position, position)
    order = np.argsort((slices * lines + line) * length + along, kind="stable")
    return order, slices[order]


def even_groups(items: int, groups: int, chosen: Ints | None = None) -> Ints:
    """The group of each item, or of the `chosen`, when groups are as equal as can be, the larger first."""
    size, larger = divmod(items, groups)
    chosen = np.arange(items) if chosen is None else chosen
    return np.maximum(chosen // (size + 1), (chosen - larger) // size) if size else chosen


def _cap_parts(product: BlockProduct, parts: int) -> int:
    return max(1, min(parts, product.shape[1]))


def _trial(product: BlockProduct, cores: int, split: str, parts: int) -> Placement:
    parts = _cap_parts(product, parts)
    order, slices = snake_order(product, split, parts)
    graph = placed_graph(product, cores, order, _deal(slices, product.shape[1], parts, cores), slices)
    estimate = estimate_memory(product, cores, split=split, parts=parts)
    return cost_placement(graph, choose_homes(graph), "block_group", estimate)


def _deal(slices: Ints, depth: int, parts: int, cores: int) -> Ints:
    """The core of each product in snake order: an even share, but never less than a slice is wide."""
    count = len(slices)
    width, wider = divmod(depth, parts)
    if count // cores > width or count == 0:
        return even_groups(count, cores)
    # The wider slices come first, so hands are one larger until a hand would end in a narrow slice.
    in_wider = int(np.searchsorted(slices, wider))
    large_hands = (in_wider + 1) // (width + 1)
    position = np.arange(count)
    hand = np.maximum(position // (width + 1), (position - large_hands) // width)
    return hand % cores
