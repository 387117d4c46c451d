"""The matrix unit's work on single tiles, in which each column of A meets only the same column of B."""

import numpy as np

from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.compiled.floats import flushed, to_floats, to_words
from tilesim.numerics.compiled.jit import entry_point, inlined
from tilesim.numerics.compiled.lanes import (
    Lanes,
    as_floats,
    fma,
    maximum,
    repeated,
    rows_at,
    saturating_add,
    scratch,
    where,
)
from tilesim.numerics.compiled.sums import (
    GROUP,
    NUDGE,
    Group,
    Register,
    accumulate,
    anchor_at,
    anchor_of,
    load_a,
    load_b,
    parts_in,
    start_of,
)
from tilesim.numerics.layout import TILE
from tilesim.numerics.words import SIGN, Words

_PARTS = 2 * TILE


@entry_point
def add_tiles(tile: Words, a: Words, b: Words, arithmetic: Arithmetic) -> None:
    """tile += a + b"""
    dst, lowest = rows_at(tile, np.int32), anchor_of(repeated(2.0**-200, np.float64))
    nothing = Group(start_of(lowest, 0, arithmetic), lowest)
    for row in range(TILE):
        first = to_floats(rows_at(a, np.int32)[row], np.int64)
        second = to_floats(rows_at(b, np.int32)[row], np.int64)
        anchor = maximum(maximum(anchor_of(first), anchor_of(second)), lowest)
        both = Group(fma(first, NUDGE, fma(second, NUDGE, start_of(anchor, 0, arithmetic))), anchor)
        total, _ = accumulate(to_floats(flushed(dst[row]), np.int64), both, nothing, 0, arithmetic)
        dst[row] = to_words(total)


@entry_point
def multiply_tiles(totals: Words, a_words: Words, b_words: Words, arithmetic: Arithmetic) -> None:
    """totals += a * b. With fewer rows than the operands, each row of totals adds up that share of theirs."""
    a = Register(scratch(_PARTS, np.int64), scratch(TILE, np.int16))
    b = Register(scratch(_PARTS, np.int64), scratch(TILE, np.int16))
    load_a(a, rows_at(a_words, np.int32), len(a_words), arithmetic.phases)
    load_b(b, rows_at(b_words, np.int32), len(b_words), arithmetic.phases)
    dst, depth = rows_at(totals, np.int32), len(a_words) // len(totals)
    for row in range(len(totals)):
        total = to_floats(flushed(dst[row]), np.int64)
        for phase in range(arithmetic.phases):
            for k in range(row * depth, (row + 1) * depth, 2 * GROUP):
                first = _group(a, b, k, min(depth, GROUP), phase, arithmetic)
                second = _group(a, b, k + GROUP, GROUP if depth > GROUP else 0, phase, arithmetic)
                total, _ = accumulate(total, first, second, phase, arithmetic)
        dst[row] = to_words(total)


@entry_point
def raise_to_maxima(best: Words, tile: Words) -> None:
    """Raise each of 32 words to the largest in its column of the tile."""
    found = _ordered(rows_at(best, np.int32)[0])
    for row in range(TILE):
        found = maximum(found, _ordered(rows_at(tile, np.int32)[row]))
    rows_at(best, np.int32)[0] = _ordered(found)


@inlined
def _ordered(words: Lanes) -> Lanes:
    """Integers that sort as the floats do, and the floats again from those."""
    return where(words < 0, SIGN | -1 - words, words)


@inlined
def _group(a: Register, b: Register, first: int, count: int, phase: int, arithmetic: Arithmetic) -> Group:
    exponents = repeated(-(1 << 15), np.int16)
    for k in range(first, first + count):
        exponents = maximum(exponents, saturating_add(a.exponents[k], b.exponents[k]))
    anchor = anchor_at(exponents, a.parts)
    total, (a_parts, b_parts) = start_of(anchor, phase, arithmetic), parts_in(phase, a, b)
    for k in range(first, first + count):
        total = fma(as_floats(a_parts[k]), as_floats(b_parts[k]), total)
    return Group(total, anchor)
