"""Interval arithmetic, widened by the rounding of the card's units while Dst holds float32.

This is the one statement of how large the card's errors can be. Every workload's bounds come from it.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilesim import numerics
from tilesim.numerics import FIDELITY_PHASES, TILE, format_named
from tilesim.numerics.layout import FACE

Array = NDArray[Any]

SMALLEST = 2.0**-126  # anything less is flushed to zero
GROUP = 8  # products that are rounded under one exponent
REGISTER_BITS = 11  # significant bits, as everywhere here
# The bits of the left and the right operand that are multiplied, by the number of phases.
MULTIPLIED_BITS = {1: (7, 5), 2: (7, 10), 3: (11, 10), 4: (11, 10)}

_UNIT = 2.0**-24  # float32's largest relative rounding error
_PRODUCT_UNIT = 1.05 * 2.0**-REGISTER_BITS  # of the group's largest; the later phases add the twentieth
_FOURTH_PHASE = 2.0**-10  # the low parts' product, which HiFi3 leaves out
_FUNCTION_UNITS = 16
_FLUSHED = 1e-35  # a function's value below this may come out as zero
_DEVIATIONS = 6.5  # chance takes fewer than one sum of independent errors in 1e9 further than this


class Interval(NamedTuple):
    """Each element lies from `low` to `high`. NaN in either stands for anything at all."""

    low: Array
    high: Array

    @property
    def magnitude(self) -> Array:
        """The largest size that each element can have."""
        return np.asarray(np.maximum(-self.low, self.high))

    def map(self, rising: Callable[[Array], Array]) -> "Interval":
        """The interval after a function that keeps order, such as a transposition or a rounding."""
        low = rising(self.low)
        return Interval(low, low if self.low is self.high else rising(self.high))

    def widened(self, by: Array | float) -> "Interval":
        """The interval after an error of at most this size."""
        return Interval(self.low - by, self.high + by)


def hull(*values: ArrayLike) -> Interval:
    """The narrowest interval that holds each of these arrays. One alone is known exactly."""
    arrays = [np.asarray(value, np.float64) for value in values]
    return Interval(reduce(np.minimum, arrays), reduce(np.maximum, arrays))


def smallest(format: str) -> float:
    """The least size that the compute units do not flush to zero in this format."""
    return 2.0**-14 if format_named(format).name == "float16" else SMALLEST


def stored(values: Array, format: str) -> Array:
    """The values as the host rounds them for a tensor of this format. A block float's must be a matrix."""
    number_format = format_named(format)
    if number_format.element_bytes:
        data = numerics.encode_elements(values, number_format)
        return numerics.decode_elements(data, number_format).reshape(values.shape)
    data = numerics.encode_tiles(numerics.to_tiles(values), number_format)
    return numerics.from_tiles(numerics.decode_tiles(data, number_format), (len(values), values.shape[1]))


def unpacked(x: Interval, format: str) -> Interval:
    """What the unpacker makes of a buffer's values, of which it may flush the least."""
    return _flushing(x, smallest(format))


def underflows(values: Array, format: str) -> bool:
    """Whether flushing takes more than a sixteenth of the values' norm."""
    sizes = np.abs(values[np.isfinite(values)])
    shares = np.square(sizes / (sizes.max(initial=0) or 1))
    is_tiny = sizes < smallest(format) + SMALLEST  # as a bound on a denormal is raised by that much
    return bool(shares[is_tiny].sum() > shares.sum() / 16**2)


@np.errstate(over="ignore")
def packed(x: Interval, format: str, float16: bool = False) -> Interval:
    """What the packer stores in this format. A value that may overflow it has no bound.

    `float16` says that the program has a float16 buffer, in which case the packer may cut and not round.
    """
    number_format = format_named(format)
    bits = number_format.mantissa_bits + 1
    if number_format.element_bytes is None:
        rounded = x.map(lambda end: _nearest(end, 7))
        x = _block_float(hull(*x, *rounded) if float16 else rounded, bits)
    elif number_format.name == "float16":
        x = x.map(lambda end: cut(end, bits))
    elif number_format.name == "bfloat16":
        rounded = x.map(lambda end: _nearest(end, bits))
        x = hull(*rounded, *x.map(lambda end: cut(end, bits))) if float16 else rounded
    else:
        x = x.map(lambda end: end.astype(np.float32).astype(np.float64))
    overflows = x.magnitude > number_format.largest
    return _unbounded_where(overflows, unpacked(x, format))


def function(f: Callable[[Array], Array], x: Interval, turns_at: float | None = None) -> Interval:
    """A function on the vector unit. It must be monotonic on each side of `turns_at`."""
    return _rounded(image(f, x, turns_at), _FUNCTION_UNITS)


def image(f: Callable[[Array], Array], x: Interval, turns_at: float | None = None) -> Interval:
    """The values of a function that does not round."""
    ends = _ends(x)
    return hull(*map(f, ends if turns_at is None or len(ends) == 1 else [*ends, np.clip(turns_at, *x)]))


def arithmetic(f: Callable[[Array, Array], Array], x: Interval, y: Interval) -> Interval:
    """`np.add`, `np.multiply`, `np.divide`, `np.maximum` or the like, on the vector unit."""
    values = _rounded(_corners(f, x, y), 1)
    return without_pole(values, y) if f is np.divide else values


def without_pole(quotient: Interval, divisor: Interval) -> Interval:
    """A quotient has no bound where its divisor may be zero."""
    return _unbounded_where((divisor.low <= 0) & (divisor.high >= 0), quotient)


def add(x: Interval, y: Interval) -> Interval:
    """`add_tiles`, which rounds both operands to the larger one's last place in a register."""
    x, y = perhaps_cut(x, REGISTER_BITS), perhaps_cut(y, REGISTER_BITS)
    step = _last_place(np.maximum(x.magnitude, y.magnitude), REGISTER_BITS)
    total, is_known = Interval(x.low + y.low, x.high + y.high), (x.low == x.high) & (y.low == y.high)
    rounded = (_away(x.low / step) + _away(y.low / step)) * step
    low = np.where(is_known, np.minimum(total.low, rounded), total.low - step / 2)
    high = np.where(is_known, np.maximum(total.high, rounded), total.high + step / 2)
    return _rounded(Interval(low, high), 1)


def subtract(x: Interval, y: Interval) -> Interval:
    """`sub_tiles`."""
    return add(x, Interval(*y.map(np.negative)[::-1]))


def multiply(x: Interval, y: Interval) -> Interval:
    """`mul_tiles` at HiFi4."""
    y_bits, x_bits = MULTIPLIED_BITS[4]
    values = _corners(np.multiply, perhaps_cut(x, x_bits), perhaps_cut(y, y_bits))
    return _rounded(values, _PRODUCT_UNIT / _UNIT)


def total(x: Interval, axis: int) -> Interval:
    """The sums that `reduce_tile` makes along an axis, which stays with a length of 1."""
    x, length = perhaps_cut(x, MULTIPLIED_BITS[4][axis == 0]), x.low.shape[axis]
    sums, sizes = x.map(lambda end: end.sum(axis, keepdims=True)), x.magnitude
    squares, largest = np.square(sizes).sum(axis, keepdims=True), sizes.max(axis, keepdims=True)
    wide = sums.widened(product_rounding(sums.magnitude, squares, length, largest=largest))
    return keeping_sign(wide, x, axis)


def product_rounding(
    sums: Array,
    squares: Array,
    terms: Array | int,
    math_fidelity: str = "HiFi4",
    largest: Array | float = np.inf,
) -> Array:
    """How far the matrix unit can be from `sums` of so many products, whose squares add up to `squares`.

    Each product is rounded under the largest of its group. Those errors may lean one way, in proportion to
    the sum, and otherwise add up by chance. `largest`, the size of the largest product, tightens the bound.
    """
    group, size = np.minimum(terms, GROUP), np.sqrt(squares)
    likely = group * np.abs(sums) + _DEVIATIONS * np.sqrt(group / 3) * size
    error = _PRODUCT_UNIT * np.minimum(likely, terms * np.minimum(largest, size))
    if FIDELITY_PHASES[math_fidelity] == 3:
        error += _FOURTH_PHASE * chance(sums, squares, terms)
    return np.asarray(error + summing_error(sums, np.abs(sums) + size, terms))


def summing_error(sums: Array, partials: Array, terms: Array | int) -> Array:
    """What a float32 Dst loses of `sums` of so many products, if no partial sum is above `partials`."""
    steps = 4 * (2 + terms / (2 * GROUP))  # each phase adds two groups at a time
    leaning, by_chance = steps * np.abs(sums), 2 * _DEVIATIONS * np.sqrt(steps) * partials
    return np.asarray(_UNIT * (leaning + by_chance) + terms * SMALLEST * (partials > 0))


def chance(leaning: Array, squares: Array, terms: Array | int) -> Array:
    """A bound on a sum of errors, whose sizes' squares add up to `squares`, and which may be `leaning`."""
    size = np.sqrt(squares)
    return np.asarray(np.minimum(np.abs(leaning) + _DEVIATIONS * size, np.sqrt(terms) * size))


def packing_error(sizes: Array, format: str, times: int, float16: bool) -> Array:
    """How far so many packings in this format can move values whose sizes add up to `sizes`."""
    number_format = format_named(format)
    if number_format.element_bytes is None:
        sizes = _among_neighbours(sizes)
    share = half_step(format) * (2 if float16 and format == "bfloat16" else 1)
    return np.asarray(
        ((1 + share) ** times - 1) * sizes + times * TILE * smallest("float16" if float16 else format)
    )


def half_step(format: str) -> float:
    """The most that packing moves a value, as a share of it or, in a block float, of the largest near it."""
    name, epsilon = format_named(format).name, format_named(format).epsilon
    return {"float32": 0, "bfloat16": epsilon / 2}.get(name, epsilon)


def cut(values: Array, bits: int) -> Array:
    """The values without all but their first bits."""
    return _masked(np.asarray(values, np.float64).view(np.int64), bits)


def perhaps_cut(x: Interval, bits: int) -> Interval:
    low, high = x.map(lambda end: cut(end, bits))
    if x.low is x.high and np.array_equal(low, x.low):
        return x
    return Interval(np.minimum(x.low, low), np.maximum(x.high, high))


def flushed(values: Array, format: str) -> Array:
    return np.where(np.abs(values) < smallest(format), 0, values)


def _block_float(x: Interval, bits: int) -> Interval:
    """Values are rounded to 7 bits under their neighbours' largest exponent, and then cut."""
    least = np.where(x.low * x.high > 0, np.minimum(np.abs(x.low), np.abs(x.high)), 0)
    step, least_step = (_last_place(_among_neighbours(sizes), 7) for sizes in (x.magnitude, least))
    unit = 2 ** (7 - bits)
    known = x.map(lambda end: np.trunc(np.clip(_away(end / step), -127, 127) / unit) * unit * step)
    unknown = keeping_sign(x.widened(unit * step), x, ())
    is_known = (step == least_step) & (step > SMALLEST)
    return Interval(*np.where(is_known, known, unknown))


def _among_neighbours(sizes: Array) -> Array:
    """The largest among the values that share an exponent with each."""
    width = sizes.shape[-1]
    largest = np.maximum.reduceat(sizes, np.arange(0, width, FACE), axis=-1)
    return np.asarray(largest.repeat(FACE, axis=-1)[..., :width])


def _away(values: Array) -> Array:
    return np.asarray(np.trunc(values + np.copysign(0.5, values)))


def _nearest(values: Array, bits: int) -> Array:
    """Ties go away from zero."""
    return _masked(np.asarray(values, np.float64).view(np.int64) + (1 << 52 - bits), bits)


def _masked(words: Array, bits: int) -> Array:
    return np.asarray(words & -(1 << 53 - bits)).view(np.float64)


def _last_place(sizes: Array, bits: int) -> Array:
    return cut(np.maximum(sizes, SMALLEST), 1) * 2.0 ** (1 - bits)


def _ends(x: Interval) -> list[Array]:
    return [x.low] if x.low is x.high else [*x]


def _corners(f: Callable[[Array, Array], Array], x: Interval, y: Interval) -> Interval:
    return hull(*(f(first, second) for first in _ends(x) for second in _ends(y)))


def _rounded(x: Interval, units: float) -> Interval:
    error = units * _UNIT
    return _flushing(Interval(x.low - error * np.abs(x.low), x.high + error * np.abs(x.high)), _FLUSHED)


def _flushing(x: Interval, least: float) -> Interval:
    """A value below `least` may become zero, or lose bits as a denormal."""
    tiny = [(sizes < least) & (sizes > 0) for sizes in map(np.abs, _ends(x))]
    if not any(marks.any() for marks in tiny):
        return x
    low = np.where(tiny[0], np.where(x.low > 0, 0, x.low - SMALLEST), x.low)
    return Interval(low, np.where(tiny[-1], np.where(x.high < 0, 0, x.high + SMALLEST), x.high))


def _unbounded_where(marks: Array, x: Interval) -> Interval:
    return x.map(lambda end: np.where(marks, np.nan, end)) if marks.any() else x


def keeping_sign(x: Interval, terms: Interval, axis: int | tuple[()]) -> Interval:
    return Interval(
        np.where((terms.low >= 0).all(axis, keepdims=True), np.maximum(x.low, 0), x.low),
        np.where((terms.high <= 0).all(axis, keepdims=True), np.minimum(x.high, 0), x.high),
    )
