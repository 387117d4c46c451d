"""About how long block-group would take, for a small part of the cost of simulating it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tilesim import sparse
from tilesim.blocked import Rates

from ..problem import Ints
from .blocking import Blocking
from .compute import subblock
from .feeds import Vertex, feed_of
from .passes import schedule
from .regions import K, Region

_MOST_PLACED = 2**16  # block products
_LARGE_BLOCK = 16  # tile products in one
_CORES_FED = 3
_LATENCY_CYCLES = 700  # of one trip to memory or to another core


class Guess(NamedTuple):
    split: str
    parts: int
    cycles: int


def guess_block_group(blocking: Blocking, split: str | None, parts: int | None) -> Guess:
    """Large blocks can take many passes, so one pass is planned in full and stands for the rest."""
    whole, device, region = blocking.product, blocking.problem.device, Region.all_of(blocking.product)
    first = _guess_pass(blocking, whole, split, parts)
    while (
        math.prod(blocking.tiles) >= _LARGE_BLOCK
        and 0 < region.part.product.product_count <= 2 * _MOST_PLACED
    ):
        placement = sparse.place(region.part.product, device.core_count, split=split, parts=parts)
        axis = region.axis_to_cut()
        if axis is None or schedule(blocking, device, region, placement, "tree").spare_bytes.min() >= 0:
            break
        region = max(region.cut(axis, 2), key=lambda half: half.part.product.product_count)
    if region.is_whole:
        return first
    product, carried = region.part.product, 2 * (len(region.spans[K]) < whole.shape[K])
    guess = _guess_pass(blocking, product, split, parts)
    cycles = guess.cycles + carried * Rates(device).link_cycles(product.partial_bytes)
    return first._replace(cycles=round(cycles * whole.product_count / product.product_count))


def _guess_pass(
    blocking: Blocking, whole: sparse.BlockProduct, split: str | None, parts: int | None
) -> Guess:
    """A large product is judged by placing a part of it on as large a part of the cores."""
    device, params, product = blocking.problem.device, blocking.params, whole
    cores = max(1, min(device.core_count, device.core_count * _MOST_PLACED // max(1, whole.product_count)))
    if whole.product_count > _MOST_PLACED:
        split = split or sparse.estimate_memory(whole, device.core_count, parts=parts).split
        product = _part(whole, split, min(cores / device.core_count, 2 * _MOST_PLACED / whole.product_count))
    placement = sparse.place(product, cores, split=split, parts=parts)
    scale = whole.product_count / product.product_count if product.product_count else 1
    each = scale * cores / device.core_count  # from one core's figures to those of the whole product's

    rates, (m, k, n), busiest = (
        Rates(device),
        blocking.tiles,
        np.bincount(placement.product_core, minlength=1).max(),
    )
    height, width = subblock(m, n)
    call = rates.matmul_cycles(params.format, params.math_fidelity, height, width)
    computing = each * busiest * m * k * n / (height * width) * call
    fetched = _fetched(placement, device.l1_free_bytes)
    memory = rates.memory_cycles(scale * fetched.sum(), len(whole.c) * whole.c_bytes)
    moved = max(fetched.max(), _served(placement) if blocking.problem.is_in_l1 else 0)
    steady = rates.overlapped(computing, rates.link_cycles(each * moved), memory)

    rounds = math.ceil(math.log2(np.bincount(placement.vertex_output).max(initial=1)))
    arriving = each * placement.inbound_bytes.max() / whole.partial_bytes
    adding = m * n * (2 * device.compute.unpack_to_dest_cycles + device.sfpu.binary)
    reducing = rounds * _LATENCY_CYCLES + arriving * max(adding, rates.link_cycles(whole.partial_bytes))
    starting = rates.launch_cycles(device.core_count) + 2 * _LATENCY_CYCLES
    return Guess(placement.split, placement.parts, round(starting + steady + reducing))


def _part(whole: sparse.BlockProduct, split: str, share: float) -> sparse.BlockProduct:
    """That share of the lines along which block-group walks, from the middle."""
    present, is_sampled = whole.present, whole.mode == "sampled"
    if split == "row" and not is_sampled:
        return replace(whole, free=max(1, round(share * whole.free)))
    axis = int(whole.mode == "dense_x_sparse" or (is_sampled and split == "col"))
    places, grid = [present.rows, present.columns], list(present.shape)
    first, last = np.quantile(places[axis], [(1 - share) / 2, (1 + share) / 2], method="lower").tolist()
    places = [each[(first <= places[axis]) & (places[axis] <= last)] for each in places]
    places[axis], grid[axis] = places[axis] - first, last + 1 - first
    return replace(whole, pattern=sparse.Blocks(places[0], places[1], (grid[0], grid[1]), None))


def _readers(placement: sparse.Placement) -> Iterator[tuple[Ints, Ints, int]]:
    """For each operand: each block once for every core that reads it, that core, and a block's bytes."""
    product, products = placement.product, placement.products
    for blocks, size in ((products.a_block, product.a_bytes), (products.b_block, product.b_bytes)):
        pairs = np.sort(blocks * placement.cores + placement.product_core)
        yield *np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], placement.cores), size


def _served(placement: sparse.Placement) -> int:
    """The most bytes that are read from one home."""
    operands = zip(_readers(placement), (placement.a_home, placement.b_home), strict=True)
    served = [
        size * np.bincount(homes[blocks], minlength=placement.cores) for (blocks, _, size), homes in operands
    ]
    return int((served[0] + served[1]).max())


def _fetched(placement: sparse.Placement, l1_bytes: int) -> np.typing.NDArray[np.float64]:
    """The bytes that each core reads."""
    product, products = placement.product, placement.products
    sizes, fetched = (product.a_bytes, product.b_bytes), np.zeros(placement.cores)
    for _, cores, size in _readers(placement):
        fetched += size * np.bincount(cores, minlength=placement.cores)

    # A core that cannot hold all its blocks reads some again. A few such cores stand for the rest.
    room = l1_bytes - 4 * product.partial_bytes - 2 * product.c_bytes
    crowded, starts, again = np.flatnonzero(fetched > room), placement.vertex_start, []
    for each in crowded[:: max(1, len(crowded) // _CORES_FED)][:_CORES_FED]:
        spans = (
            slice(*starts[vertex : vertex + 2]) for vertex in np.flatnonzero(placement.vertex_core == each)
        )
        vertices = [
            Vertex(0, products.a_block[span].tolist(), products.b_block[span].tolist()) for span in spans
        ]
        again.append(feed_of(vertices, sizes, room).fetched_bytes / fetched[each])
    fetched[crowded] *= np.mean(again or 1)
    return fetched
