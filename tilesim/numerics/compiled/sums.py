"""How the matrix unit adds: products in groups of eight, and then two groups at a time to Dst.

The unit aligns what it adds to the largest exponent g, and keeps ten bits below that. The host's own adder
does the same to whatever it adds to an *anchor*: a float so large that its last place is 2^(g - 10). So an
exponent is passed about as its anchor's bits, and a product costs one fused multiply-add.

All of this serves float32 and float64 alike. Only float64 has room for every exponent of the card.
"""

from typing import NamedTuple

import numpy as np

from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.compiled.floats import Width, nearest_away
from tilesim.numerics.compiled.jit import inlined
from tilesim.numerics.compiled.lanes import (
    Lanes,
    Rows,
    as_bits,
    as_floats,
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

_ZERO_EXPONENT = -2000


class Term(NamedTuple):
    value: Lanes
    anchor: Lanes


class Register(NamedTuple):
    """A source register. `parts` has the bits of 32 rows of high parts, and then of their low parts."""

    parts: Rows
    exponents: Rows


@inlined
def load_a(register: Register, row: int, words: Lanes, values: Lanes) -> None:
    high = _leading(values, 5)
    register.parts[row] = as_bits(high * NUDGE)
    register.parts[TILE + row] = as_bits((_leading(values, 10) - high) * NUDGE)
    register.exponents[row] = _exponents(words)


@inlined
def load_b(register: Register, row: int, words: Lanes, values: Lanes) -> None:
    high = _leading(values, 7)
    register.parts[row] = as_bits(high)
    register.parts[TILE + row] = as_bits(values - high)
    register.exponents[row] = _exponents(words)


@inlined
def _leading(values: Lanes, bits: int) -> Lanes:
    return as_floats(as_bits(values) & -(1 << mantissa_bits(values) + 1 - bits))


@inlined
def _exponents(words: Lanes) -> Lanes:
    fields = convert(words >> 23, np.int16) & 0xFF
    return where(fields == 0, _ZERO_EXPONENT, fields - 127)


@inlined
def parts_in(phase: int, a: Register, b: Register) -> tuple[Rows, Rows]:
    return a.parts + (TILE if phase & 1 else 0), b.parts + (TILE if phase & 2 else 0)


@inlined
def anchor_in(phase: int, anchor: Lanes) -> Lanes:
    return anchor - (5 * (phase & 1) + 7 * (phase >> 1) << mantissa_bits(anchor))


@inlined
def anchor_at(exponents: Lanes, width: Width) -> Lanes:
    """A group of zeros gets one far below any that counts."""
    one = as_floats(repeated(0, width)) + 1
    lowest = -90 if mantissa_bits(one) == 23 else -400
    return anchor_of(one) + (convert(maximum(exponents, lowest), width) << mantissa_bits(one))


@inlined
def anchor_of(values: Lanes) -> Lanes:
    """It lies in the middle of its binade, so that no sum carries it into another."""
    places = mantissa_bits(values)
    return (as_bits(magnitude(values)) & -(1 << places)) + (places - 10 << places | 1 << places - 1)


@inlined
def no_term(width: Width) -> Term:
    return Term(as_floats(repeated(0, width)), anchor_at(repeated(_ZERO_EXPONENT, np.int16), width))


@inlined
def unless_too_small(group: Term, width: Width, arithmetic: Arithmetic) -> Term:
    """A group of products whose exponent is below those of Dst counts for nothing."""
    counts = group.anchor >= anchor_of(repeated(_range_of_dst(arithmetic)[0], group.value))
    return Term(where(counts, group.value, 0), where(counts, group.anchor, no_term(width).anchor))


@inlined
def within_dst(values: Lanes, arithmetic: Arithmetic) -> Lanes:
    smallest, largest = _range_of_dst(arithmetic)
    size = magnitude(values)
    return where(size < smallest, 0, where(size > largest, copysign(largest, values), values))


@inlined
def _range_of_dst(arithmetic: Arithmetic) -> tuple[float, float]:
    return (2.0**-14, 131008.0) if arithmetic.float16 and not arithmetic.wide else (2.0**-126, 2.0**128)


@inlined
def accumulate(dst: Lanes, first: Term, second: Term, arithmetic: Arithmetic) -> Lanes:
    """One step of the unit, but for the limits of Dst's exponent."""
    top = maximum(maximum(first.anchor, second.anchor), anchor_of(dst))
    if arithmetic.wide:
        return _sum_of_24_bits(dst, first.value, second.value, top, arithmetic.wormhole)
    total = fma(dst, NUDGE, as_floats(top)) + _raised(first, top) + _raised(second, top) - as_floats(top)
    return as_floats(nearest_away(as_bits(total), mantissa_bits(total) - (10 if arithmetic.float16 else 7)))


@inlined
def _raised(term: Term, top: Lanes) -> Lanes:
    """A term, raised so that rounding it to nearest under `top` gives what the unit's two roundings up do."""
    last_place = 1 / (1.5 * (1 << mantissa_bits(top)))
    off_ties = fma(as_floats(term.anchor), last_place / 4, term.value)
    return fma(as_floats(top), last_place / (1 << 14), off_ties)


@inlined
def _sum_of_24_bits(dst: Lanes, first: Lanes, second: Lanes, top: Lanes, wormhole: bool) -> Lanes:
    """The exact sum is too long for a float32, so it is made in whole units of its last place."""
    places = mantissa_bits(top)
    unit = top - (places + 13 << places | 1 << places - 1)
    one = as_bits(repeated(1, dst))
    scale = as_floats(one - unit + one)
    total = convert(fma(dst, scale, copysign(as_floats(one - (1 << places) - 1), dst)), np.int32)
    total += convert(floor(fma(first, scale, 0.5)), np.int32) + convert(
        floor(fma(second, scale, 0.5)), np.int32
    )
    total = where(total == -1, -(1 << 27) if wormhole else -1, total)
    # The last addition rounds to 24 bits. A trace of the high part in the low one takes ties away from zero.
    high, low = convert(total & -256, np.float32), convert(total & 255, np.float32)
    return convert(high + fma(high, 2.0**-31, low), dst) * as_floats(unit)
