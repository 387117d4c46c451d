"""The plan made for time: each block is read from memory once a pass, and multicast to a line of cores.

Lines of cores one way share rows of the result, and so blocks of A. Lines the other way share its columns,
and so blocks of B. A core multiplies whatever lies where its two lines cross.
"""

import heapq
import math
from collections import defaultdict
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

import tilesim as ts
from tilesim import sparse

from .compute import DST_TILES
from .plans import Layout, has_room
from .problem import Blocking, Ints, Problem
from .protocol import MOST_SLOTS
from .rates import dram_cycles, product_cycles
from .regions import K, M, N, Region

_USABLE_L1 = 0.92  # the rest is for lists, results, and lines that get more than their share


class _Tiling(NamedTuple):
    """A cut of the product into `pieces` along M, K and N, with rough figures to choose between cuts."""

    pieces: tuple[int, ...]
    core_bytes: float
    cycles: float


def multicast_layouts(problem: Problem, device: ts.DeviceSpec) -> list[Layout]:
    """A layout for each length of dense block and each way round on the grid, the likeliest first."""
    lengths = [1] if problem.params.mode == "sampled" else range(min(DST_TILES, problem.dense_tiles), 0, -1)
    found = []
    for length in lengths:
        blocking = problem.blocked(length)
        if length > 1 and not has_room(blocking.product, device):
            continue
        for left_axis in (0, 1):
            tiling = _tile(blocking, device, left_axis)
            placer = partial(_place, grid=device.grid, left_axis=left_axis)
            regions = _regions(blocking.product, tiling.pieces)
            layout = Layout("multicast", blocking, device, placer, left_axis=left_axis, regions=regions)
            found.append((tiling.cycles, layout))
    return [layout for _, layout in sorted(found, key=lambda pair: pair[0])]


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


def _tile(blocking: Blocking, device: ts.DeviceSpec, left_axis: int) -> _Tiling:
    """Keep cutting whichever axis frees the most L1 for the time that it adds, until a pass fits."""
    shape = blocking.product.shape
    tiling = _judge(blocking, device, left_axis, (1, 1, 1))
    while tiling.core_bytes > _USABLE_L1 * device.l1_free_bytes:
        options = []
        for axis, count in enumerate(tiling.pieces):
            for more in {min(-(-count * 5 // 4), shape[axis]), min(2 * count, shape[axis])} - {count}:
                option = _judge(
                    blocking, device, left_axis, (*tiling.pieces[:axis], more, *tiling.pieces[axis + 1 :])
                )
                freed = math.log(
                    tiling.core_bytes / max(option.core_bytes, _USABLE_L1 * device.l1_free_bytes)
                )
                options.append((freed / max(option.cycles - tiling.cycles, 1), option))
        if not options:
            break
        tiling = max(options)[1]
    return tiling


def _judge(blocking: Blocking, device: ts.DeviceSpec, left_axis: int, pieces: tuple[int, ...]) -> _Tiling:
    product, products = blocking.product, blocking.product.products
    if not product.product_count:
        return _Tiling(pieces, 0, 0)
    whole, indices = Region.all_of(product), (products.i, products.k, products.j)
    cuts = [
        np.searchsorted(whole.edges(axis, pieces[axis])[1:], indices[axis], "right") for axis in (M, K, N)
    ]
    _, region = np.unique(np.ravel_multi_index(cuts, pieces), return_inverse=True)

    def distinct(numbers: Ints) -> Ints:
        keys = np.sort(region * (numbers.max() + 1) + numbers)
        return np.bincount(keys[np.diff(keys, prepend=-1) > 0] // (numbers.max() + 1))

    def fullest_share(lines: Ints, count: int, can_be_cut: bool) -> Ints:
        found = distinct(lines)
        return np.asarray(np.full(len(found), 1 / count) if can_be_cut else -(-found // count) / found)

    down = fullest_share(products.i, device.grid[1 - left_axis], product.mode == "sparse_x_dense")
    across = fullest_share(products.j, device.grid[left_axis], product.mode == "dense_x_sparse")
    left, right = distinct(products.a_block) * product.a_bytes, distinct(products.b_block) * product.b_bytes
    outputs = len(product.c) / (pieces[M] * pieces[N])
    carried = outputs * product.partial_bytes * (pieces[K] > 1)
    held = left * down + right * across + carried * down * across
    slots = np.maximum(left * down / product.a_bytes, right * across / product.b_bytes)
    held = np.maximum(held, slots / MOST_SLOTS * device.l1_free_bytes)  # small blocks run out of slots first
    if blocking.problem.params.operands == "l1":
        held += (left + right + outputs * product.c_bytes) / device.core_count

    # Each line of cores has one link for its multicasts, and each column one for what it reads.
    column_reads = (left + right) * (down if left_axis else across)
    arriving = np.max([left * down, right * across, column_reads], axis=0) / device.link_bytes
    multiplying = np.bincount(region) * down * across * product_cycles(blocking, device)
    moving = dram_cycles(device, 1) * (left + right + 2 * carried + outputs * product.c_bytes / pieces[K])
    # The three overlap, but never perfectly.
    busy = np.sqrt(arriving**2 + multiplying**2 + moving**2)
    launches = math.prod(pieces) * (2 * device.launch.command_cycles + device.launch.warm_up_cycles)
    return _Tiling(pieces, float(held.max()), float(busy.sum() + launches))


def _regions(product: sparse.BlockProduct, pieces: tuple[int, ...]) -> list[Region]:
    whole = Region.all_of(product)
    edges = [whole.edges(axis, count) for axis, count in enumerate(pieces)]
    rows, inner, columns = ([range(*pair) for pair in pairwise(cuts)] for cuts in edges)
    return [Region(product, (i, k, j)) for i in rows for j in columns for k in inner]
