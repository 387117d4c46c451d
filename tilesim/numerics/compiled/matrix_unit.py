"""The matrix unit's work on single tiles, in which each column of A meets only the same column of B."""

import numpy as np

from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.compiled.floats import to_floats, to_words
from tilesim.numerics.compiled.jit import entry_point, inlined
from tilesim.numerics.compiled.lanes import Lanes, as_floats, fma, maximum, rows_at, scratch
from tilesim.numerics.compiled.sums import (
    GROUP,
    NUDGE,
    Register,
    Term,
    accumulate,
    anchor_at,
    anchor_in,
    anchor_of,
    load_a,
    load_b,
    no_term,
    parts_in,
    unless_too_small,
    within_dst,
)
from tilesim.numerics.layout import TILE
from tilesim.numerics.words import Words

_PARTS = 2 * TILE


@entry_point
def add_tiles(tile: Words, a: Words, b: Words, arithmetic: Arithmetic) -> None:
    """tile += a + b"""
    dst, nothing = rows_at(tile, np.int32), no_term(np.int64)
    for row in range(TILE):
        first = to_floats(rows_at(a, np.int32)[row], np.int64)
        second = to_floats(rows_at(b, np.int32)[row], np.int64)
        anchor = maximum(maximum(anchor_of(first), anchor_of(second)), nothing.anchor)
        total = fma(first, NUDGE, fma(second, NUDGE, as_floats(anchor))) - as_floats(anchor)
        dst[row] = to_words(_step(to_floats(dst[row], np.int64), Term(total, anchor), nothing, arithmetic))


@entry_point
def multiply_tiles(totals: Words, a_words: Words, b_words: Words, arithmetic: Arithmetic) -> None:
    """totals += a * b. With fewer rows than the operands, each row of totals adds up that share of theirs."""
    a = Register(scratch(_PARTS, np.int64), scratch(TILE, np.int16))
    b = Register(scratch(_PARTS, np.int64), scratch(TILE, np.int16))
    for row in range(len(a_words)):
        first, second = rows_at(a_words, np.int32)[row], rows_at(b_words, np.int32)[row]
        load_a(a, row, first, to_floats(first, np.int64))
        load_b(b, row, second, to_floats(second, np.int64))
    dst, depth = rows_at(totals, np.int32), len(a_words) // len(totals)
    for row in range(len(totals)):
        total = to_floats(dst[row], np.int64)
        for phase in range(arithmetic.phases):
            for k in range(row * depth, (row + 1) * depth, 2 * GROUP):
                first_group = _group(a, b, k, min(depth, GROUP), phase, arithmetic)
                second_group = (
                    _group(a, b, k + GROUP, GROUP, phase, arithmetic) if depth > GROUP else no_term(np.int64)
                )
                total = _step(total, first_group, second_group, arithmetic)
        dst[row] = to_words(total)


@inlined
def _group(a: Register, b: Register, first: int, count: int, phase: int, arithmetic: Arithmetic) -> Term:
    exponents = a.exponents[first] + b.exponents[first]
    for k in range(first + 1, first + count):
        exponents = maximum(exponents, a.exponents[k] + b.exponents[k])
    anchor = anchor_in(phase, anchor_at(exponents, np.int64))
    a_parts, b_parts = parts_in(phase, a, b)
    total = as_floats(anchor)
    for k in range(first, first + count):
        total = fma(as_floats(a_parts[k]), as_floats(b_parts[k]), total)
    return unless_too_small(Term(total - as_floats(anchor), anchor), np.int64, arithmetic)


@inlined
def _step(dst: Lanes, first: Term, second: Term, arithmetic: Arithmetic) -> Lanes:
    return within_dst(accumulate(dst, first, second, arithmetic), arithmetic)
