"""Bounds on products that a float32 Dst sums in any order. None is given that could hide a tile product."""

from typing import Any

import numpy as np

from tilesim.bounds import intervals
from tilesim.bounds.expectation import Bounded
from tilesim.bounds.intervals import MULTIPLIED_BITS, Array, Interval
from tilesim.bounds.replay import FEWEST_VALUES, padded, replay, tile_products
from tilesim.chip import DeviceSpec
from tilesim.numerics import FIDELITY_PHASES, TILE, fidelity_named


@np.errstate(all="ignore")
def matmul(
    x: Interval, y: Interval, device: DeviceSpec, *, format: str = "bfloat16", math_fidelity: str = "HiFi4"
) -> Interval:
    """`x @ y` in Dst, for operands that were stored or packed in this format."""
    math_fidelity, terms = fidelity_named(math_fidelity), len(y.low)
    bits = MULTIPLIED_BITS[FIDELITY_PHASES[math_fidelity]]
    (left, left_radius), (right, right_radius) = map(_as_multiplied, (x, y), bits)
    sums, squares = left @ right, np.square(left) @ np.square(right)
    radius = intervals.product_rounding(sums, squares, terms, math_fidelity)
    if left_radius.any():
        radius += _carried(left, left_radius, right, right_radius, sums)
    if right_radius.any():
        radius += _carried(right.T, right_radius.T, left.T, left_radius.T, sums.T).T

    product, is_blind = Interval(sums - radius, sums + radius), _is_blind(radius, sums, squares, terms)
    if left_radius.any() or right_radius.any():
        return product.map(lambda end: np.where(is_blind, np.nan, end))
    heights, widths = (np.minimum(side - np.arange(0, side, TILE), TILE) for side in sums.shape)
    is_unsure = padded(is_blind).reshape(len(heights), TILE, -1, TILE).any(axis=(1, 3))
    is_unsure |= np.outer(heights, widths) < FEWEST_VALUES
    for row in np.flatnonzero(is_unsure.any(axis=1)):
        at = rows, columns = (
            np.s_[row * TILE : (row + 1) * TILE],
            is_unsure[row].repeat(TILE)[: sums.shape[1]],
        )
        operands = padded(_middle(x, rows)), padded(_middle(y, np.s_[:, columns]))
        own = np.s_[: heights[row], : np.count_nonzero(columns)]
        summed = replay(*operands, device, format=format, math_fidelity=math_fidelity, fp32_dest_acc_en=True)
        partials = np.abs(tile_products(*operands)).sum(axis=0)[own] + np.sqrt(squares[at])
        slack = intervals.summing_error(summed[own], partials, terms)
        slack[_is_blind(slack, sums[at], squares[at], terms)] = np.nan
        product.low[at], product.high[at] = intervals.hull(summed[own]).widened(slack)
    return product


@np.errstate(all="ignore")
def matvec(matrix: Any, vector: Array, format: str) -> Bounded:
    """What a SciPy sparse matrix times a vector should be in float32, at HiFi4 and in any order."""
    entries, length = matrix.tocoo(), matrix.shape[0]
    given = entries.data.astype(np.float64), vector[entries.col].astype(np.float64)
    a, x = (intervals.stored(each, format).astype(np.float64) for each in given)
    sizes = np.abs(a * x)
    a, x = (intervals.flushed(each, format) for each in (a, x))

    def by_row(values: Array) -> Array:
        return np.bincount(entries.row, values, length).astype(np.float64)

    long, short = MULTIPLIED_BITS[4]  # either may be the left operand
    sums = intervals.hull(
        *(by_row(intervals.cut(p, long) * intervals.cut(q, short)) for p, q in ((a, x), (x, a)))
    )
    terms, squares, largest = by_row(sizes > 0), by_row(np.square(sizes)), np.zeros(length)
    np.maximum.at(largest, entries.row, sizes)
    radius = intervals.product_rounding(sums.magnitude, squares, terms, largest=largest)
    radius[_is_blind(radius, sums.magnitude, squares, terms)] = np.nan

    exact = given[0] * given[1]
    whole, is_flushed = by_row(np.square(exact)), np.abs(a * x) < intervals.SMALLEST
    return Bounded(
        by_row(exact),
        intervals.packed(sums.widened(radius + by_row(sizes * is_flushed)), "float32"),
        scale=np.sqrt(np.maximum(whole, np.square(by_row(exact)))),
        underflowed=np.nan_to_num(by_row(np.square(exact) * is_flushed) / whole),
    )


def _as_multiplied(x: Interval, bits: int) -> tuple[Array, Array]:
    """The middle and the radius of what the fidelity leaves of an operand."""
    low = intervals.cut(x.low, bits)
    high = low if np.array_equal(x.low, x.high) else intervals.cut(x.high, bits)
    return (low + high) / 2, (high - low) / 2


def _middle(x: Interval, where: Any) -> Array:
    return np.asarray((x.low[where] + x.high[where]) / 2)


def _carried(x: Array, radius: Array, y: Array, y_radius: Array, sums: Array) -> Array:
    """How far the uncertainty of `x` can move `x @ y`. A row's errors may lean one way, as from its scale."""
    shares = np.square(radius).sum(axis=1, keepdims=True) / np.square(x).sum(axis=1, keepdims=True)
    squares = np.square(radius) @ np.square(np.abs(y) + y_radius)
    return intervals.chance(np.nan_to_num(2 * np.sqrt(shares) * sums), squares, len(y))


def _is_blind(radius: Array, sums: Array, squares: Array, terms: Array | int) -> Array:
    """Where a typical tile product of a long sum is smaller than the bound."""
    tiles = terms / TILE
    return np.asarray((tiles > TILE) & (radius > np.maximum(np.sqrt(squares / tiles), np.abs(sums) / tiles)))
