"""The part of a product that one pass computes, and how to cut it when it does not fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tilesim import sparse

from ..problem import Ints

M, K, N = 0, 1, 2
PATTERN_AXES = {"sparse_x_dense": (M, K), "dense_x_sparse": (K, N), "sampled": (M, N)}


class Part(NamedTuple):
    """A region as a product of its own, and the page in the whole product of each of its blocks."""

    product: sparse.BlockProduct
    left_pages: Ints
    right_pages: Ints
    out_pages: Ints


@dataclass(frozen=True, eq=False)
class Region:
    """The block products of `whole` whose indices along M, K and N lie in `spans`."""

    whole: sparse.BlockProduct
    spans: tuple[range, ...]

    @staticmethod
    def all_of(product: sparse.BlockProduct) -> "Region":
        return Region(product, tuple(map(range, product.shape)))

    @property
    def is_whole(self) -> bool:
        return tuple(map(len, self.spans)) == self.whole.shape

    @property
    def starts_sums(self) -> bool:
        return self.spans[K].start == 0

    @property
    def ends_sums(self) -> bool:
        return self.spans[K].stop == self.whole.shape[K]

    @cached_property
    def part(self) -> Part:
        whole, (down, across) = self.whole, PATTERN_AXES[self.whole.mode]
        if self.is_whole:
            return Part(whole, *(np.arange(len(blocks)) for blocks in (whole.a, whole.b, whole.c)))
        indices = [np.arange(span.start, span.stop) for span in self.spans]
        for axis, used in self._present.items():
            # Lines that hold no block are left out, unless they are outputs that must be set to zero.
            if axis == K or whole.mode == "sampled":
                indices[axis] = np.unique(used) if len(used) else indices[axis][:1]
        pattern = sparse.Blocks(
            np.searchsorted(indices[down], self._present[down]),
            np.searchsorted(indices[across], self._present[across]),
            (len(indices[down]), len(indices[across])),
            None,
        )
        product = replace(whole, pattern=pattern, free=len(indices[M + K + N - down - across]))

        def pages(name: str, row_axis: int, column_axis: int) -> Ints:
            if (row_axis, column_axis) == (down, across):
                return self._inside
            blocks = getattr(product, name)
            rows, columns = indices[row_axis][blocks.rows], indices[column_axis][blocks.columns]
            return np.asarray(rows * whole.shape[column_axis] + columns)

        return Part(product, pages("a", M, K), pages("b", K, N), pages("c", M, N))

    @property
    def likeness(self) -> tuple[range | int, ...]:
        """Equal for regions that differ only in where they lie along the dense dimension."""
        return tuple(span if axis in self._present else len(span) for axis, span in enumerate(self.spans))

    def share_of(self, whole: sparse.Placement) -> sparse.Placement:
        """This region's part of a placement of the whole product."""
        if self.is_whole:
            return whole
        (product, left_pages, right_pages, _), listed, count = self.part, whole.products, len(self.whole.b)
        pairs = listed.a_block * count + listed.b_block
        own = left_pages[product.products.a_block] * count + right_pages[product.products.b_block]
        by_pair = np.argsort(pairs)
        turns = by_pair[np.searchsorted(pairs[by_pair], own)]
        return sparse.Placement.from_assignment(
            product, whole.cores, whole.product_core[turns], order=np.argsort(turns), method=whole.method
        )

    def cut(self, axis: int, pieces: int) -> list["Region"]:
        edges = self.edges(axis, pieces)
        return [
            Region(self.whole, (*self.spans[:axis], range(start, stop), *self.spans[axis + 1 :]))
            for start, stop in pairwise(edges)
        ]

    def edges(self, axis: int, pieces: int) -> list[int]:
        """Where to cut an axis into at most `pieces` of about equal work, with both ends."""
        span = self.spans[axis]
        weights = np.ones(len(span))
        if axis in self._present:
            weights += np.bincount(self._present[axis] - span.start, minlength=len(span))
        middles = (weights.cumsum() - weights / 2) / weights.sum()
        inner = np.searchsorted(middles, np.arange(1, pieces) / pieces)
        return sorted({span.start, span.stop, *(span.start + inner).tolist()})

    def axis_to_cut(self) -> int | None:
        """The dense dimension, then the pattern. K comes last, since its sums must then be carried."""
        outputs = sorted((M, N), key=lambda axis: (axis in self._present, -len(self.spans[axis])))
        return next((axis for axis in (*outputs, K) if len(self.spans[axis]) > 1), None)

    @cached_property
    def _inside(self) -> Ints:
        present = self.whole.present
        rows, columns = (self.spans[axis] for axis in PATTERN_AXES[self.whole.mode])
        blocks = np.arange(*np.searchsorted(present.rows, [rows.start, rows.stop]))
        found = present.columns[blocks]
        return np.asarray(blocks[(columns.start <= found) & (found < columns.stop)])

    @cached_property
    def _present(self) -> dict[int, Ints]:
        """The indices of the region's blocks along each of the pattern's two axes."""
        down, across = PATTERN_AXES[self.whole.mode]
        return {down: self.whole.present.rows[self._inside], across: self.whole.present.columns[self._inside]}
