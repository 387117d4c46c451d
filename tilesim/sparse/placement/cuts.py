"""Ways to divide a pattern's patches among cores, as starting points for annealing."""

from collections.abc import Callable
from functools import cache
from math import gcd
from typing import Any

import numpy as np

from tilesim.errors import InputError
from tilesim.sparse.placement.coarsen import Patches, find_patches, totals, touched_bytes
from tilesim.sparse.placement.product import BlockProduct, Ints

Cut = Callable[[int], Ints]  # from a number of cores to the core of each patch

MOST_PARTITIONED_NODES = 4096  # about a second of Mt-KaHyPar
WEIGHT_STEPS = 64  # block sizes are rounded to this many, as Mt-KaHyPar's weights have 32 bits


def require_mtkahypar() -> Any:
    try:
        import mtkahypar
    except ImportError:
        raise InputError(
            "missing_extra",
            "The 'partition' placement needs Mt-KaHyPar. Install it with: pip install mtkahypar "
            "(it is tilesim's 'partition' extra).",
        ) from None
    return mtkahypar


def hypergraph_cut(product: BlockProduct, patches: Patches, imbalance: float) -> Cut:
    """Mt-KaHyPar's partition with the fewest bytes of rows and columns shared between cores."""
    nodes = find_patches(product, MOST_PARTITIONED_NODES)
    node_of_patch = np.empty(len(patches), np.int64)
    node_of_patch[patches.of_block] = nodes.of_block
    sizes = touched_bytes(product)[1:]
    steps = [max(1, round(WEIGHT_STEPS * size / max(sizes))) for size in sizes]
    row_weight, column_weight = (step // gcd(*steps) for step in steps)
    edges = _members(nodes.row) + _members(nodes.column)
    weights = np.append(nodes.row_height * row_weight, nodes.column_width * column_weight).tolist()

    @cache
    def cut(cores: int) -> Ints:
        if cores == 1 or cores >= len(nodes):
            return node_of_patch % cores
        library, session = require_mtkahypar(), _session()
        context = session.context_from_preset(library.PresetType.DETERMINISTIC)
        context.set_partitioning_parameters(cores, imbalance, library.Objective.KM1)
        context.logging = False
        graph = session.create_hypergraph(
            context, len(nodes), len(edges), edges, nodes.blocks.tolist(), weights
        )
        return np.array(graph.partition(context).get_partition(), np.int64)[node_of_patch]

    return cut


def strip_cuts(patches: Patches, cores: int) -> list[Cut]:
    """Cuts into strips and then across each, for a range of strip counts.

    A nearly full pattern has no clusters for a partitioner to find, and rectangles serve it best.
    """
    counts = np.unique(np.geomspace(1, cores, 2 * cores.bit_length()).round().astype(int)).tolist()
    lines = ((patches.row, patches.column), (patches.column, patches.row))
    return [
        _strip_cut(along, across, patches.blocks, strips, whole_lines)
        for along, across in lines
        for strips in counts
        for whole_lines in (True, False)
    ]


def _strip_cut(along: Ints, across: Ints, work: Ints, strips: int, whole_lines: bool) -> Cut:
    """Cutting between whole lines shares fewer blocks, and cutting within them balances work better."""

    def deal(line: Ints, position: Ints, cores: int) -> Ints:
        key = line if whole_lines else line * (position.max() + 1) + position
        unit = np.unique(key, return_inverse=True)[1]
        unit_work = totals(unit, work, 0)
        middle = np.cumsum(unit_work) - unit_work / 2
        return np.asarray(middle * cores // work.sum(), np.int64)[unit]

    def cut(cores: int) -> Ints:
        strip = deal(along, across, cores) * strips // cores
        return deal(strip * (across.max() + 1) + across, along, cores)

    return cut


def _members(line: Ints) -> list[list[int]]:
    ends = np.cumsum(np.bincount(line))
    return [nodes.tolist() for nodes in np.split(np.argsort(line, kind="stable"), ends[:-1])]


@cache
def _session() -> Any:
    # The library starts once in a process. One thread leaves the others to a sweep's workers.
    return require_mtkahypar().initialize(1, False)
