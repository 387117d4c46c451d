"""How the matrix unit adds: products in groups of eight, and then two groups at a time to Dst.

The unit aligns what it adds to the largest exponent g, and keeps ten bits below that. The host's own adder
does the same to whatever it adds to an *anchor*: a float so large that its last place is 2^(g - 10). So an
exponent is passed about as its anchor's bits, and a product costs one fused multiply-add.

All of this serves float32 and float64 alike. Only float64 has room for every exponent of the card.
"""

from typing import NamedTuple

import numpy as np

from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.compiled.floats import nearest_away, to_floats
from tilesim.numerics.compiled.jit import inlined
from tilesim.numerics.compiled.lanes import (
    Lanes,
    Rows,
    any_lane,
    as_bits,
    as_floats,
    bit_width,
    convert,
    copysign,
    floor,
    fma,
    magnitude,
    mantissa_bits,
    maximum,
    repeated,
    where,
)
from tilesim.numerics.layout import TILE

GROUP = 8
NUDGE = 1 + 2.0**-18
"""A factor that moves a short number off a tie, away from zero, and changes none of its other roundings."""

MODEST = -27, 37
"""While operands lie between these powers of two, two exponents add up in a byte, and float32 has room."""

Sum = tuple[Lanes, bool]
"""The totals, and whether a fault in Wormhole's adder has spoilt any of them."""


class Group(NamedTuple):
    """`total` began as `start_of` the anchor. The anchor is that of the first phase, whichever this is."""

    total: Lanes
    anchor: Lanes


class Register(NamedTuple):
    """A source register. `parts` has the bits of 32 rows of high parts, and then of their low parts."""

    parts: Rows
    exponents: Rows


@inlined
def load_a(register: Register, tile: Rows, rows: int, phases: int) -> bool:
    """Split some rows of words into their parts, and tell whether all are modest."""
    for row in range(rows):
        values = to_floats(tile[row], register.parts)
        high = _leading(values, 5)
        register.parts[row] = as_bits(high * NUDGE)
        if phases > 1:
            register.parts[TILE + row] = as_bits((_leading(values, 10) - high) * NUDGE)
    return _load_exponents(register.exponents, tile, rows)


@inlined
def load_b(register: Register, tile: Rows, rows: int, phases: int) -> bool:
    for row in range(rows):
        values = to_floats(tile[row], register.parts)
        high = _leading(values, 7)
        register.parts[row] = as_bits(high)
        if phases > 2:
            register.parts[TILE + row] = as_bits(values - high)
    return _load_exponents(register.exponents, tile, rows)


@inlined
def _leading(values: Lanes, bits: int) -> Lanes:
    return as_floats(as_bits(values) & -(1 << mantissa_bits(values) + 1 - bits))


@inlined
def _load_exponents(exponents: Rows, tile: Rows, rows: int) -> bool:
    """They count from the lowest modest one. That of zero is the least that the type holds."""
    seen = repeated(0, exponents)
    for row in range(rows):
        fields = convert(tile[row] >> 23 & 0xFF, exponents)
        counted = where(fields == 0, 0, fields - (127 + MODEST[0]))
        exponents[row] = where(fields == 0, 1 << bit_width(fields) - 1, counted)
        seen |= counted
    return not any_lane(seen & MODEST[0] - MODEST[1] != 0)


@inlined
def parts_in(phase: int, a: Register, b: Register) -> tuple[Rows, Rows]:
    return a.parts + (TILE if phase & 1 else 0), b.parts + (TILE if phase & 2 else 0)


@inlined
def anchor_of(values: Lanes) -> Lanes:
    """It is 1.25 times a power of two, so that no sum carries it past one."""
    places = mantissa_bits(values)
    return (as_bits(magnitude(values)) & -(1 << places)) + (places - 10 << places | 1 << places - 2)


@inlined
def anchor_at(exponent_sums: Lanes, like: Rows) -> Lanes:
    """A group of zeros gets one far below any that counts."""
    exponents = convert(maximum(exponent_sums, -36 if bit_width(like) == 32 else -400), like)
    least_modest = anchor_of(repeated(2.0 ** (2 * MODEST[0]), as_floats(exponents)))
    return least_modest + (exponents << mantissa_bits(like))


@inlined
def start_of(anchor: Lanes, phase: int, arithmetic: Arithmetic) -> Lanes:
    """What to add a group's products to. `_value_of` says why it may be one place under the anchor."""
    return as_floats(anchor - (_lowered(phase, anchor) + (0 if arithmetic.wide else 1)))


@inlined
def _lowered(phase: int, like: Lanes) -> Lanes:
    """What a phase takes off the exponent, since low parts lie 5 bits down in A and 7 in B."""
    return 5 * (phase & 1) + 7 * (phase >> 1) << mantissa_bits(like)


@inlined
def _value_of(group: Group, phase: int, arithmetic: Arithmetic) -> Lanes:
    """For a 16-bit Dst it comes out a quarter of a place high, so that rounding to nearest takes ties up."""
    minus_one = as_bits(repeated(-1, group.total)) - (0 if arithmetic.wide else 2)
    return fma(as_floats(group.anchor), as_floats(minus_one - _lowered(phase, minus_one)), group.total)


@inlined
def accumulate(dst: Lanes, first: Group, second: Group, phase: int, arithmetic: Arithmetic) -> Sum:
    """One step of the unit."""
    one, other = _value_of(first, phase, arithmetic), _value_of(second, phase, arithmetic)
    anchor = maximum(first.anchor, second.anchor) - _lowered(phase, dst)
    float16 = arithmetic.float16 and not arithmetic.wide
    if bit_width(dst) == 32 and not float16:  # the operands are modest, so nothing is near Dst's limits
        return _sum(dst, one, other, anchor, arithmetic)
    smallest, largest = (2.0**-14, 131008.0) if float16 else (2.0**-126, 2.0**128)
    least = anchor_of(repeated(smallest, dst))  # a group with a lower exponent counts for nothing
    one = where(first.anchor < least + _lowered(phase, dst), 0, one)
    other = where(second.anchor < least + _lowered(phase, dst), 0, other)
    total, is_spoilt = _sum(dst, one, other, maximum(anchor, least), arithmetic)
    size = magnitude(total)
    return where(size < smallest, 0, where(size > largest, copysign(largest, total), total)), is_spoilt


@inlined
def _sum(dst: Lanes, first: Lanes, second: Lanes, anchor: Lanes, arithmetic: Arithmetic) -> Sum:
    top = maximum(anchor, anchor_of(dst))
    if arithmetic.wide:
        return _sum_of_24_bits(dst, first, second, top, arithmetic.wormhole)
    # The unit rounds each term up twice, which is to round it once after adding 2^-14 of a place.
    base, trace = as_floats(top), 2.0**-14 / (1.25 * (1 << mantissa_bits(dst)))
    total = fma(dst, NUDGE, base) + fma(base, trace, first) + fma(base, trace, second) - base
    return as_floats(
        nearest_away(as_bits(total), mantissa_bits(dst) - (10 if arithmetic.float16 else 7))
    ), False


@inlined
def _sum_of_24_bits(dst: Lanes, first: Lanes, second: Lanes, top: Lanes, wormhole: bool) -> Sum:
    """The exact sum is too long for a float32, so it is made in whole units of its last place."""
    places = mantissa_bits(top)
    unit = top - (places + 13 << places | 1 << places - 2)
    one = as_bits(repeated(1, dst))
    scale = as_floats(one - unit + one)
    nearly_half = as_floats(one - (1 << places) - 1)  # a whole half would carry the float just below it too
    total = convert(fma(dst, scale, copysign(nearly_half, dst)), np.int32)
    total += convert(floor(fma(first, scale, 0.5)), np.int32)
    total += convert(floor(fma(second, scale, 0.5)), np.int32)
    is_spoilt = wormhole & any_lane(total == -1)
    total = where(total == -1, -(1 << 27) if wormhole else -1, total)
    # The last addition rounds to 24 bits. A trace of the high part in the low one takes ties away from zero.
    high, low = convert(total & -256, np.float32), convert(total & 255, np.float32)
    return convert(high + fma(high, 2.0**-31, low), dst) * as_floats(unit), is_spoilt
