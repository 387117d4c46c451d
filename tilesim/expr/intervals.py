"""Interval arithmetic, widened by the rounding of the device's units."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from tilesim import numerics
from tilesim.expr.operations import BINARY, UNARY, Array
from tilesim.numerics import FIDELITY_PHASES, TILE, format_named
from tilesim.numerics.layout import FACE
from tilesim.numerics.rounding import truncate

TF32_BITS = 10

_UNIT = 2.0**-24  # float32's largest relative rounding error
_FUNCTION_UNITS = 16
_FLUSHED = 1e-35  # a function's value below this may come out as zero
_BLOCK_STEPS = 1.125  # lost when the packer rounds to a block float, in up to three stages
# The mantissa bits of the left and right operand that are multiplied, by the number of phases.
_MULTIPLIED_BITS = {1: (6, 4), 2: (6, 9), 3: (10, 9), 4: (10, 9)}
_FOURTH_PHASE = 2.0**-10  # the low parts' product, which HiFi3 leaves out


class Interval(NamedTuple):
    """Each element lies from `low` to `high`. NaN in either stands for anything at all."""

    low: Array
    high: Array

    @property
    def magnitude(self) -> Array:
        return np.asarray(np.maximum(np.abs(self.low), np.abs(self.high)))

    def map(self, rising: Callable[[Array], Array]) -> "Interval":
        return Interval(rising(self.low), rising(self.high))

    def widened(self, by: Array) -> "Interval":
        return Interval(self.low - by, self.high + by)


def hull(*values: Array) -> Interval:
    return Interval(reduce(np.minimum, values), reduce(np.maximum, values))


def perhaps_cut(x: Interval, mantissa_bits: int) -> Interval:
    return hull(*x, *x.map(lambda end: truncate(end, mantissa_bits)))


def unary(op: str, x: Interval) -> Interval:
    function, _, turns_at = UNARY[op]
    points = [*x] if turns_at is None else [*x, np.clip(turns_at, *x)]
    values = hull(*map(function, points))
    if op in ("abs", "negative", "relu"):
        return values
    return _rounded(_away_from_zero(values, x) if op == "recip" else values, _FUNCTION_UNITS)


def binary(op: str, x: Interval, y: Interval) -> Interval:
    values = hull(*(BINARY[op].function(first, second) for first in x for second in y))
    return _rounded(_away_from_zero(values, y) if op == "div" else values, 1)


def reduction(op: str, x: Interval, axis: int) -> Interval:
    """Cores that share a long line pass their parts through the matrix unit again, which cuts them."""
    x, length = perhaps_cut(x, TF32_BITS), x.low.shape[axis]
    if op == "max":
        return x.map(lambda end: end.max(axis, keepdims=True))
    relative = _summing_error(length) + (2.0**-TF32_BITS if length > TILE else 0)
    total = x.map(lambda end: end.sum(axis, keepdims=True))
    return _keeping_sign(total.widened(relative * x.magnitude.sum(axis, keepdims=True)), x, axis)


def product(x: Interval, y: Interval, math_fidelity: str) -> Interval:
    phases = FIDELITY_PHASES[math_fidelity]
    x, y = (_cut(each, bits) for each, bits in zip((x, y), _MULTIPLIED_BITS[phases], strict=True))
    (x_middle, x_radius), (y_middle, y_radius) = (
        ((low + high) / 2, (high - low) / 2) for low, high in (x, y)
    )
    relative = _summing_error(x.low.shape[1]) + (_FOURTH_PHASE if phases == 3 else 0)
    radius = (x_radius + relative * x.magnitude) @ y.magnitude
    if y_radius.any():
        radius += np.abs(x_middle) @ y_radius
    middle = x_middle @ y_middle
    return Interval(middle - radius, middle + radius)


def packed(x: Interval, format: str) -> Interval:
    """Rounding keeps order, so rounded ends are exact. In a block float it depends on neighbours too."""
    number_format = format_named(format)
    if number_format.element_bytes:

        def round_end(end: Array) -> Array:
            data = numerics.pack_elements(np.ascontiguousarray(end, np.float32), number_format)
            rounded = numerics.decode_elements(data.tobytes(), number_format).reshape(end.shape)
            return np.where(np.isnan(end), end, rounded)

        return x.map(round_end)
    columns = x.low.shape[1]
    largest = np.maximum.reduceat(x.magnitude, np.arange(0, columns, FACE), axis=1)
    step = _BLOCK_STEPS * number_format.epsilon * largest.repeat(FACE, axis=1)[:, :columns]
    return _keeping_sign(x.widened(step), x, ())


def _cut(x: Interval, mantissa_bits: int) -> Interval:
    return x.map(lambda end: truncate(end, mantissa_bits).astype(np.float64))


def _summing_error(terms: int) -> float:
    """Terms are summed within a tile, and the tiles' sums in turn."""
    return (TILE + terms / TILE + 2) * _UNIT


def _rounded(x: Interval, units: int) -> Interval:
    error = units * _UNIT
    low, high = x.low * (1 - error * np.sign(x.low)), x.high * (1 + error * np.sign(x.high))
    return Interval(
        np.where((low > 0) & (low < _FLUSHED), 0, low), np.where((high < 0) & (high > -_FLUSHED), 0, high)
    )


def _away_from_zero(quotient: Interval, divisor: Interval) -> Interval:
    crosses = (divisor.low <= 0) & (divisor.high >= 0)
    return quotient.map(lambda end: np.where(crosses, np.nan, end))


def _keeping_sign(x: Interval, terms: Interval, axis: int | tuple[()]) -> Interval:
    return Interval(
        np.where((terms.low >= 0).all(axis, keepdims=True), np.maximum(x.low, 0), x.low),
        np.where((terms.high <= 0).all(axis, keepdims=True), np.minimum(x.high, 0), x.high),
    )
