"""Placement by hypergraph partitioning.

Every index of the free dimension sees the same pattern. So the free dimension is cut into groups, each with
its own cores, and one partition of the pattern serves all groups: a far smaller problem than the whole.
Annealing then levels the cores' memory, and homes are chosen on exact bytes.

The pattern is cut by Mt-KaHyPar's deterministic preset or, where that is better, into rectangles. No core
gets more than 1.2 times the mean number of products, rounded up, unless block-group's busiest core does too.
The annealing was tuned on the matrices that benchmarks/placement_memory.py is run on.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from tilesim.sparse.placement.anneal import Schedule, anneal
from tilesim.sparse.placement.block_group import even_groups
from tilesim.sparse.placement.coarsen import Level, Patches, box_positions, build_level, find_patches, totals
from tilesim.sparse.placement.cuts import Cut, hypergraph_cut, strip_cuts
from tilesim.sparse.placement.placed_graph import placed_graph
from tilesim.sparse.placement.plan import Placement, cost_placement
from tilesim.sparse.placement.product import BlockProduct, Ints
from tilesim.sparse.placement.rehome import balanced_homes

Progress = Callable[[str, float], None]

WORK_MARGIN = 1.2  # the most products on a core, over the mean
IMBALANCES = (0.1, 0.18)  # of work, for Mt-KaHyPar; its results vary enough to repay a second try
MOST_PARTITIONED_CORES = 256  # in a group, where there is a choice
MOST_PATCHES = 2**15
MOST_ANNEALED_NODES = 2**19
COARSE = Schedule(hot=0.3, cold=0.05, cohesion=0.4)
FINE = Schedule(hot=0.12, cold=0.02, cohesion=0.2)


class _Start(NamedTuple):
    merit: tuple[float, float]
    groups: int
    cut: Cut


_merit = attrgetter("merit")


def place_by_partition(baseline: Placement, progress: Progress) -> Placement:
    """The best placement found with no higher a peak than `baseline`, whose estimate it keeps."""
    product, cores = baseline.product, baseline.cores
    best = unchanged = replace(baseline, method="partition")
    if product.product_count and cores > 1:
        most_work = math.ceil(WORK_MARGIN * product.product_count / cores)
        assignment = _assign(product, cores, most_work, progress)
        progress("choosing homes", 0.9)
        if np.bincount(assignment).max() <= max(most_work, np.bincount(baseline.product_core).max()):
            best = _best_homed(assignment, unchanged)
        if best is unchanged:  # block-group's own deal may still gain from better homes
            listed = np.lexsort((baseline.products.k, baseline.products.c_block))
            best = _best_homed(baseline.product_core[listed], unchanged)
    progress("choosing homes", 1.0)
    return best


def _best_homed(assignment: Ints, rival: Placement) -> Placement:
    """The assignment with its best homes, or `rival` if that is no worse or has a lower peak."""
    order = np.argsort(assignment, kind="stable")
    graph = placed_graph(rival.product, rival.cores, order, assignment[order])
    homed = (cost_placement(graph, homes, rival.method, rival.estimate) for homes in balanced_homes(graph))
    return min([rival, *(each for each in homed if each.peak_bytes <= rival.peak_bytes)], key=_cost)


def _cost(placement: Placement) -> int:
    """A hundredth off the peak is worth one on the traffic. The sum keeps zero traffic from winning."""
    return placement.peak_bytes * (placement.traffic_bytes + placement.peak_bytes)


def _assign(product: BlockProduct, cores: int, most_work: int, progress: Progress) -> Ints:
    """The core of each product."""
    patches = find_patches(product, MOST_PATCHES)
    start = _best_start(product, patches, cores, most_work, progress)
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


def _best_start(
    product: BlockProduct, patches: Patches, cores: int, most_work: int, progress: Progress
) -> _Start:
    """The most promising cut for 1, 2, 4... groups. Mt-KaHyPar is slow, so it stops when more groups lose."""

    def best_of(groups: int, cuts: Callable[[int], list[Cut]]) -> _Start:
        _, widths, first_cores = _divide(product.free, groups, cores)
        level, share = build_level(product, patches, widths[:1]), int(first_cores[1])
        return min(
            (_Start(_judge(level, cut(share), share, most_work), groups, cut) for cut in cuts(share)),
            key=_merit,
        )

    most_groups = int(min(product.free, cores))
    counts = sorted({min(2**n, most_groups) for n in range(most_groups.bit_length() + 1)})
    tight, loose = (hypergraph_cut(product, patches, imbalance) for imbalance in IMBALANCES)
    strips: list[_Start] = []
    partitions: list[_Start] = []
    for done, groups in enumerate(counts):
        progress("partitioning", 0.35 * done / len(counts))
        strips.append(best_of(groups, partial(strip_cuts, patches)))
        affordable = cores <= MOST_PARTITIONED_CORES * groups or groups == most_groups
        if affordable and (not partitions or min(partitions, key=_merit) is partitions[-1]):
            partitions.append(best_of(groups, lambda _: [loose]))
    progress("partitioning", 0.35)
    partitions.append(best_of(min(partitions, key=_merit).groups, lambda _: [tight]))
    return min(strips + partitions, key=_merit)


def _judge(level: Level, core: Ints, cores: int, most_work: int) -> tuple[float, float]:
    """The excess work, then the peak to expect once annealing has brought it most of the way to the mean."""
    memory = level.core_bytes(core, cores)
    return max(0.0, totals(core, level.work, cores).max() - most_work), (memory.max() + 7 * memory.mean()) / 8


def _divide(free: int, groups: int, cores: int) -> tuple[Ints, Ints, Ints]:
    """The group of each free index, each group's width, and where the cores of each begin and end."""
    group = even_groups(free, groups)
    widths = np.bincount(group)
    before = np.append(0, np.cumsum(widths))
    return group, widths, np.arange(groups + 1) + (before * (cores - groups) + free - 1) // free
