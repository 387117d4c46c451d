"""Placement by hypergraph partitioning.

Every index of the free dimension sees the same pattern. So the free dimension is cut into groups, each with
its own cores, and one partition of the pattern serves all groups: a far smaller problem than the whole.
Annealing then levels the cores' memory, and homes are chosen on exact bytes.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tilesim.sparse.placement.anneal import Schedule, anneal
from tilesim.sparse.placement.block_group import even_groups
from tilesim.sparse.placement.coarsen import Level, Patches, box_positions, build_level, find_patches, totals
from tilesim.sparse.placement.cuts import Cut, hypergraph_cut, strip_cuts
from tilesim.sparse.placement.hypergraph import build_hypergraph
from tilesim.sparse.placement.plan import Placement, cost_placement
from tilesim.sparse.placement.product import BlockProduct, Ints
from tilesim.sparse.placement.rehome import balanced_homes

Progress = Callable[[str, float], None]

WORK_MARGIN = 1.2  # the most products on a core, over the mean
MOST_PATCHES = 2**15
MOST_ANNEALED_NODES = 2**19
COARSE = Schedule(hot=0.2, cold=0.03, cohesion=0.4)
FINE = Schedule(hot=0.12, cold=0.02, cohesion=0.2)


class _Start(NamedTuple):
    merit: tuple[float, float]
    groups: int
    cut: Cut


def place_by_partition(baseline: Placement, progress: Progress) -> Placement:
    """The best placement found with no higher a peak than `baseline`, whose estimate it keeps."""
    product, cores = baseline.product, baseline.cores
    best = replace(baseline, method="partition")
    if product.product_count and cores > 1:
        most_work = math.ceil(WORK_MARGIN * product.product_count / cores)
        assignment = _assign(product, cores, most_work, progress)
        progress("choosing homes", 0.9)
        order = np.argsort(assignment, kind="stable")
        graph = build_hypergraph(product, cores, order, assignment[order])
        if graph.core_products.max() <= max(most_work, np.bincount(baseline.product_core).max()):
            for homes in balanced_homes(graph):
                found = cost_placement(graph, homes, "partition", baseline.estimate)
                if found.peak_bytes <= baseline.peak_bytes and _cost(found) < _cost(best):
                    best = found
    progress("choosing homes", 1.0)
    return best


def _cost(placement: Placement) -> int:
    """A hundredth off the peak is worth two on the traffic. The sum keeps zero traffic from winning."""
    return placement.peak_bytes**2 * (placement.traffic_bytes + placement.peak_bytes)


def _assign(product: BlockProduct, cores: int, most_work: int, progress: Progress) -> Ints:
    """The core of each product."""
    patches = find_patches(product, MOST_PATCHES)
    start = min(_starts(product, patches, cores, most_work, progress), key=lambda start: start.merit)
    group, widths, first_cores = _divide(product.free, start.groups, cores)
    core = np.array([first + start.cut(int(end - first)) for first, end in pairwise(first_cores)])

    def refined(core: Ints, widths: Ints, schedule: Schedule, done: float) -> Ints:
        if core.size > MOST_ANNEALED_NODES:
            return core
        level = build_level(product, patches, widths)
        return anneal(
            level,
            core.ravel(),
            cores,
            most_work,
            schedule,
            lambda share: progress("levelling memory", done + 0.25 * share),
        ).reshape(core.shape)

    core = refined(core, widths, COARSE, 0.4)
    core = refined(core[group], np.ones_like(group), FINE, 0.65)
    block, free = box_positions(product)
    return core[free, patches.of_block[block]]


def _starts(
    product: BlockProduct, patches: Patches, cores: int, most_work: int, progress: Progress
) -> Iterator[_Start]:
    """Cuts for 1, 2, 4... groups, each judged on the first group."""
    most_groups = min(product.free, cores)
    counts = sorted({min(2**n, most_groups) for n in range(int(most_groups).bit_length() + 1)})
    partitioned, improving, previous = hypergraph_cut(product, patches), True, (math.inf, math.inf)
    for done, groups in enumerate(counts):
        progress("partitioning", 0.4 * done / len(counts))
        _, widths, first_cores = _divide(product.free, groups, cores)
        level, share = build_level(product, patches, widths[:1]), int(first_cores[1])
        for cut in strip_cuts(patches, share):
            yield _Start(_judge(level, cut(share), share, most_work), groups, cut)
        if improving:
            merit = _judge(level, partitioned(share), share, most_work)
            improving, previous = merit < previous, merit
            yield _Start(merit, groups, partitioned)


def _judge(level: Level, core: Ints, cores: int, most_work: int) -> tuple[float, float]:
    """The excess work, then the peak to expect once annealing has brought it most of the way to the mean."""
    memory = level.core_bytes(core, cores)
    return max(0.0, totals(core, level.work, cores).max() - most_work), (memory.max() + 3 * memory.mean()) / 4


def _divide(free: int, groups: int, cores: int) -> tuple[Ints, Ints, Ints]:
    """The group of each free index, each group's width, and where the cores of each begin and end."""
    group = even_groups(free, groups)
    widths = np.bincount(group)
    before = np.append(0, np.cumsum(widths))
    return group, widths, np.arange(groups + 1) + (before * (cores - groups) + free - 1) // free
