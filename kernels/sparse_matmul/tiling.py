"""Cuts a multicast product into passes, each with all its operands in L1, by rough figures for each cut."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

import tilesim as ts

from .problem import Blocking, Ints
from .protocol import MOST_SLOTS
from .rates import dram_cycles, product_cycles
from .regions import K, M, N, Region

_USABLE_L1 = 0.92  # the rest is for lists, results, and lines that get more than their share


class Tiling(NamedTuple):
    """A cut into `pieces` along M, K and N, with about its time and the bytes of its fullest core."""

    cycles: float
    core_bytes: float
    pieces: tuple[int, ...]


@dataclass(frozen=True)
class Tiler:
    """For a product whose left operand is shared along `left_axis` of the grid."""

    blocking: Blocking
    device: ts.DeviceSpec
    left_axis: int

    def fit(self, tiling: Tiling) -> Tiling:
        """Keep cutting whichever axis frees the most L1 for the time that it adds, until a pass fits."""
        room = _USABLE_L1 * self.device.l1_free_bytes

        def worth(option: Tiling) -> float:
            freed = math.log(tiling.core_bytes / max(option.core_bytes, room))
            return freed / max(option.cycles - tiling.cycles, 1)

        while tiling.core_bytes > room and (finer := self._finer(tiling.pieces)):
            tiling = max(map(self.judge, finer), key=worth)
        return tiling

    def regions(self, tiling: Tiling) -> list[Region]:
        product = self.blocking.product
        edges = [Region.all_of(product).edges(axis, count) for axis, count in enumerate(tiling.pieces)]
        rows, inner, columns = ([range(*pair) for pair in pairwise(cuts)] for cuts in edges)
        return [Region(product, (i, k, j)) for i in rows for j in columns for k in inner]

    def judge(self, pieces: tuple[int, ...]) -> Tiling:
        """Each array here has an entry for each pass."""
        device, product, products = self.device, self.blocking.product, self.blocking.product.products
        if not product.product_count:
            return Tiling(0, 0, pieces)
        passes = self._passes(pieces)

        def fullest_share(lines: Ints, groups: int, can_be_cut: bool) -> Ints:
            count = _distinct(lines, passes)
            return np.asarray(np.full(len(count), 1 / groups) if can_be_cut else -(-count // groups) / count)

        down = fullest_share(products.i, device.grid[1 - self.left_axis], product.mode == "sparse_x_dense")
        across = fullest_share(products.j, device.grid[self.left_axis], product.mode == "dense_x_sparse")
        left_blocks, right_blocks = _distinct(products.a_block, passes), _distinct(products.b_block, passes)
        left, right = left_blocks * product.a_bytes, right_blocks * product.b_bytes
        outputs = len(product.c) / (pieces[M] * pieces[N])
        carried = outputs * product.partial_bytes * (pieces[K] > 1)

        held = left * down + right * across + carried * down * across
        if self.blocking.params.operands == "l1":
            held += (left + right + outputs * product.c_bytes) / device.core_count
        slots = np.maximum(left_blocks * down, right_blocks * across)  # small blocks run out of these first
        held = np.maximum(held, slots / MOST_SLOTS * device.l1_free_bytes)

        # Each line of cores has one link for its multicasts, and each column one for what it reads.
        column_reads = (left + right) * (down if self.left_axis else across)
        arriving = np.max([left * down, right * across, column_reads], axis=0) / device.link_bytes
        multiplying = np.bincount(passes) * down * across * product_cycles(self.blocking, device)
        moving = dram_cycles(device, 1) * (left + right + 2 * carried + outputs * product.c_bytes / pieces[K])
        busy = np.sqrt(arriving**2 + multiplying**2 + moving**2)  # the three overlap, but never perfectly
        starts = 2 * math.prod(pieces) * device.launch.command_cycles  # a launch, and as long to fill up
        return Tiling(float(busy.sum() + starts), float(held.max()), pieces)

    def _finer(self, pieces: tuple[int, ...]) -> list[tuple[int, ...]]:
        return [
            (*pieces[:axis], more, *pieces[axis + 1 :])
            for axis, (count, most) in enumerate(zip(pieces, self.blocking.product.shape, strict=True))
            for more in sorted({min(-(-count * 5 // 4), most), min(2 * count, most)} - {count})
        ]

    def _passes(self, pieces: tuple[int, ...]) -> Ints:
        """The pass of each block product, counting only passes that have any."""
        whole, products = Region.all_of(self.blocking.product), self.blocking.product.products
        places = [
            np.searchsorted(whole.edges(axis, pieces[axis])[1:], indices, "right")
            for axis, indices in enumerate((products.i, products.k, products.j))
        ]
        return np.asarray(np.unique(np.ravel_multi_index(places, pieces), return_inverse=True)[1])


def _distinct(numbers: Ints, passes: Ints) -> Ints:
    """How many different numbers each pass has."""
    bound = numbers.max() + 1
    keys = np.sort(passes * bound + numbers)
    return np.bincount(keys[np.diff(keys, prepend=-1) > 0] // bound)
