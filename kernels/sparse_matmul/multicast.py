"""The plan made for time: each block is read from memory once a pass, and multicast to a line of cores.

Lines of cores one way share rows of the result, and so blocks of A. Lines the other way share its columns,
and so blocks of B. A core multiplies whatever lies where its two lines cross.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import numpy as np

import tilesim as ts
from tilesim import sparse

from .compute import DST_TILES
from .plans import Layout, has_room
from .problem import Ints, Problem
from .tiling import Tiler, Tiling


def multicast_layouts(problem: Problem, device: ts.DeviceSpec, count: int) -> list[Layout]:
    """The most promising lengths of dense block and ways round on the grid, the likeliest first."""
    longest = 1 if problem.params.mode == "sampled" else min(DST_TILES, problem.dense_tiles)
    blockings = [problem.blocked(length) for length in range(longest, 1, -1)]
    blockings = [*(each for each in blockings if has_room(each.product, device)), problem.blocked(1)]
    tilers = [Tiler(blocking, device, left_axis) for blocking in blockings for left_axis in (0, 1)]

    def by_time(pairs: Iterable[tuple[Tiling, Tiler]]) -> list[tuple[Tiling, Tiler]]:
        return sorted(pairs, key=lambda pair: pair[0].cycles)

    best: list[tuple[Tiling, Tiler]] = []
    for uncut, tiler in by_time((tiler.judge((1, 1, 1)), tiler) for tiler in tilers):
        if len(best) < count or uncut.cycles < best[-1][0].cycles:  # cutting only adds time
            best = by_time([*best, (tiler.fit(uncut), tiler)])[:count]
    return [
        Layout(
            "multicast",
            tiler.blocking,
            device,
            partial(_place, grid=device.grid, left_axis=tiler.left_axis),
            left_axis=tiler.left_axis,
            regions=tiler.regions(tiling),
        )
        for tiling, tiler in best
    ]


def _place(product: sparse.BlockProduct, grid: tuple[int, int], left_axis: int) -> sparse.Placement:
    """Deal the pattern's lines to lines of cores, and then the other side of the result across them."""
    products, cores = product.products, grid[0] * grid[1]
    is_flipped = product.mode == "dense_x_sparse"
    lines, crossing = (products.j, products.i) if is_flipped else (products.i, products.j)
    line_axis = left_axis if is_flipped else 1 - left_axis  # the coordinate that tells their groups apart
    groups, is_sampled = grid[line_axis], product.mode == "sampled"

    pieces = lines if is_sampled else _pieces(lines, products.k, groups)
    group = _deal(pieces, np.zeros_like(lines), groups, evenly=is_sampled)
    across = _deal(crossing, group, grid[1 - line_axis], evenly=True)
    x, y = (across, group) if line_axis else (group, across)
    core = y * grid[0] + x

    owners = np.arange(len(product.c)) % cores  # for outputs that are only set to zero
    owners[products.c_block] = core
    order = np.lexsort((products.k, crossing, _turns(product)[lines], core))
    return sparse.Placement.from_assignment(
        product, cores, core, order=order, c_home=owners, method="multicast"
    )


def _turns(product: sparse.BlockProduct) -> Ints:
    """Each line's turn. Next is always the one that needs the fewest dense blocks that none before it did.

    So the first results leave while most of the dense operand is still arriving.
    """
    present, is_flipped = product.present, product.mode == "dense_x_sparse"
    lines, inner = (present.columns, present.rows) if is_flipped else (present.rows, present.columns)
    needs, users = defaultdict(list), defaultdict(list)
    for line, block in zip(lines.tolist(), inner.tolist(), strict=True):
        needs[line].append(block)
        users[block].append(line)
    missing = {line: len(blocks) for line, blocks in needs.items()}
    queue = sorted((count, line) for line, count in missing.items())
    turns = np.zeros(present.shape[is_flipped], np.int64)
    while missing:
        _, line = heapq.heappop(queue)
        if missing.pop(line, None) is None:
            continue
        turns[line] = len(needs) - len(missing)
        for user in (user for block in needs[line] for user in users.pop(block, ()) if user in missing):
            missing[user] -= 1
            heapq.heappush(queue, (missing[user], user))
    return turns


def _pieces(lines: Ints, inner: Ints, groups: int) -> Ints:
    """Number each product's line, cutting along K any line that is over half of a group's share."""
    depth = int(inner.max(initial=0)) + 1
    blocks, block = np.unique(lines * depth + inner, return_inverse=True)
    line = blocks // depth
    position, length = np.arange(len(blocks)) - np.searchsorted(line, line), np.bincount(line)[line]
    count = -(-length // max(len(blocks) // (2 * groups), 8))
    return np.asarray((line * depth + position * count // length)[block])


def _deal(items: Ints, lanes: Ints, groups: int, evenly: bool) -> Ints:
    """The group of each product, when those of one item stay together and every lane is to be level.

    The heaviest item goes first, to the group where it adds least to the sum of squared loads.
    `evenly` also keeps the groups' numbers of items level, for items that all take the same memory.
    """
    names, item = np.unique(items, return_inverse=True)
    weights = np.zeros((len(names), int(lanes.max(initial=0)) + 1), np.int64)
    np.add.at(weights, (item, lanes), 1)
    loads, counts = np.zeros((groups, weights.shape[1]), np.int64), np.zeros(groups, np.int64)
    most = -(-len(names) // groups) if evenly else len(names)
    chosen = np.zeros(len(names), np.int64)
    for each in np.argsort(-weights.sum(axis=1), kind="stable"):
        chosen[each] = group = np.where(counts < most, loads @ weights[each], np.inf).argmin()
        loads[group] += weights[each]
        counts[group] += 1
    return np.asarray(chosen[item])
