"""The closer look at tiles of a product whose error is large enough to hide a missing tile product.

A tile is right if it has the values that the card's rules give. A kernel that rounds its sums in another
order cannot have those. Its error is correlated with each tile product instead, to show that none is missing.
"""

from functools import cached_property
from typing import Any

import numpy as np

from tilesim.bounds import intervals
from tilesim.bounds.intervals import Array, Interval
from tilesim.bounds.recipe import Recipe
from tilesim.bounds.replay import tile_products
from tilesim.numerics import TILE

_FAINT = 1 / 4  # of a tile's typical product
_DEVIATIONS = 4


class CloserLook:
    """At tiles side by side, which are `left @ right` for stored operands.

    `scale` is the size of each element, or zero if it is not wanted.
    """

    def __init__(self, recipe: Recipe, left: Array, right: Array, scale: Array) -> None:
        self._recipe, self._left, self._right, self._scale = recipe, left, right, scale
        self._weight = np.where(scale > 0, 1 / scale, 0)  # so that a faint row counts like a strong one
        self._sums, self._float16 = recipe.replay(left, right), recipe.register_format == "float16"

    def widest(self) -> Interval:
        """What any order that the recipe allows can give."""
        return self._packed(self._slacks[-1])

    def bounds(self, found: Array, usual: Interval) -> tuple[Interval, list[int]]:
        """Bounds for what was found, and the tiles that may lack a product even within them.

        Sums in a 16-bit Dst whose order is not the recipe's need only be as `usual`.
        """
        low, high = np.empty_like(self._sums), np.empty_like(self._sums)
        is_open = np.ones(len(low.T) // TILE, bool)
        for slack in self._slacks:
            interval, columns = self._packed(slack), is_open.repeat(TILE)
            low[:, columns], high[:, columns] = (end[:, columns] for end in interval)
            is_outside = ((found < interval.low) | (found > interval.high)) & (self._scale > 0)
            is_open &= (_squares(is_outside) > 0) | self._could_hide_a_product(slack)
            if not is_open.any():
                break

        for tile in np.flatnonzero(is_open):
            at = np.s_[:, tile * TILE : (tile + 1) * TILE]
            either = intervals.hull(low[at], high[at], usual.low[at], usual.high[at])
            if self._lacks_none(found[at], at):
                low[at], high[at] = intervals.hull(self._expected[at], np.clip(found[at], *either))
                is_open[tile] = False
            elif not self._recipe.fp32_dest_acc_en:
                low[at], high[at] = either
        return Interval(low, high), np.flatnonzero(is_open).tolist()

    @cached_property
    def _expected(self) -> Array:
        return self._packed(np.zeros(())).high

    @cached_property
    def _terms(self) -> Array:
        return tile_products(*(each.astype(self._scale.dtype) for each in (self._left, self._right)))

    @cached_property
    def _slacks(self) -> list[Array]:
        """How far another order can move the sums in a 32-bit Dst, and then through narrow partial sums."""
        recipe = self._recipe
        if not recipe.fp32_dest_acc_en:
            return [np.zeros_like(self._sums)]
        partials = np.abs(self._terms).sum(axis=0, dtype=np.float64)
        slack = intervals.summing_error(self._sums, partials + self._scale, len(self._right))
        if recipe.partial_format == "float32":
            return [slack]
        partials += recipe.usual_error(len(self._terms)) * self._scale
        packing = intervals.packing_error(partials, recipe.partial_format, recipe.packings, self._float16)
        return [slack, slack + packing]

    def _packed(self, slack: Array) -> Interval:
        return intervals.packed(
            intervals.hull(self._sums).widened(slack), self._recipe.output_format, self._float16
        )

    def _could_hide_a_product(self, slack: Array) -> Array | bool:
        return bool(slack.any()) and _squares(slack * self._weight) > _FAINT**2 * self._typical_term

    @cached_property
    def _typical_term(self) -> Array:
        """For each tile, the mean of its products' squared norms."""
        energies = _squares(self._terms * self._weight)
        return np.asarray(energies.sum(axis=0) / np.maximum(np.count_nonzero(energies, axis=0), 1))

    def _lacks_none(self, found: Array, at: Any) -> bool:
        """A matched filter: a missing term has a weight of -1 in the error, and any other about 0.

        A faint term that is nowhere above the slack is let off, since rounding alone moves the tile as far.
        """
        weight = self._weight[at]
        terms, error = self._terms[:, *at] * weight, (found - self._expected[at]) * weight
        energies = np.square(terms).sum(axis=(1, 2))
        counts = energies > _FAINT**2 * self._typical_term[at[1].start // TILE]
        counts |= (np.abs(terms) > self._slacks[-1][at] * weight).any(axis=(1, 2))
        terms, energies = terms[counts].reshape(-1, TILE * TILE), energies[counts]

        least_noise = self._recipe.error_of_order(len(self._terms)) / 4  # a few errors can be small by luck
        weights = np.abs(terms @ error.ravel()) / energies
        deviations = np.sqrt(np.square(terms) @ (np.square(error.ravel()) + least_noise**2)) / energies
        return bool((weights + np.maximum(0.5, _DEVIATIONS * deviations) < 1).all())


def _squares(values: Array) -> Array:
    """The sum of the squares in each tile of a row of tiles, or of a stack of such rows."""
    columns = np.square(values).sum(axis=-2)
    return np.asarray(columns.reshape(*columns.shape[:-1], -1, TILE).sum(axis=-1))
