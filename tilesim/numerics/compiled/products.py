"""Matrix products of blocks of tiles, where most of a simulation's arithmetic is."""

import numpy as np
from numpy.typing import NDArray

from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.blocks import MOST_TILES, Block
from tilesim.numerics.compiled.floats import Width, flushed, to_floats, to_words
from tilesim.numerics.compiled.jit import entry_point, inlined, subroutine
from tilesim.numerics.compiled.lanes import (
    Rows,
    any_lane,
    as_bits,
    as_floats,
    bit_width,
    fma,
    in_halves,
    maximum,
    minimum,
    never_inline,
    repeated,
    rows_at,
    saturating_add,
    scratch,
    where,
)
from tilesim.numerics.compiled.sums import (
    GROUP,
    Group,
    Register,
    accumulate,
    anchor_at,
    load_a,
    load_b,
    parts_in,
    start_of,
)
from tilesim.numerics.compiled.unpacker import unpack
from tilesim.numerics.layout import TILE
from tilesim.numerics.words import MAGNITUDE

_GROUPS = TILE // GROUP
_BAND = 16  # rows that are multiplied together
_BAND_GROUPS = _BAND * _GROUPS
_PARTS = 2 * TILE
_DST_ROWS = MOST_TILES * TILE
_REGISTER_ROWS = (MOST_TILES + 1) * TILE
_REGISTER_PARTS = 2 * _REGISTER_ROWS

_MODEST_SUMS = -90, 100  # the powers of two between which float32 has room for Dst


@entry_point
def multiply_blocks(blocks: NDArray[np.int64], pages: NDArray[np.uintp], arithmetic: Arithmetic) -> int:
    """Each row of `blocks` is a `Block`, and each of `pages` has the addresses of its two operands.

    Like the functions below, it gives the number of sums that Wormhole's adder has spoilt.
    """
    spoilt = 0
    for n in range(len(blocks)):
        row = blocks[n]
        block = Block(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8])
        left, right = rows_at(pages[n, 0], np.uint8), rows_at(pages[n, 1], np.uint8)
        done, count = _multiply_block(block, left, right, 0, np.int32, np.int8, arithmetic)
        spoilt += count
        if done < block.steps:
            spoilt += _multiply_block(block, left, right, done, np.int64, np.int16, arithmetic)[1]
    return spoilt


@subroutine
def _multiply_block(
    block: Block,
    left: Rows,
    right: Rows,
    step: int,
    width: Width,
    exponent_type: type,
    arithmetic: Arithmetic,
) -> tuple[int, int]:
    """Take the steps from this one on while floats of this width have room, and give the first not taken."""
    dst, dst_rows = rows_at(block.dst, np.int32), block.rows * block.columns * TILE
    totals, words = scratch(_DST_ROWS, width), scratch(TILE, np.int32)
    registers = Register(scratch(_REGISTER_PARTS, width), scratch(_REGISTER_ROWS, exponent_type))
    roomy, spoilt = bit_width(totals) == 64, 0
    if not (roomy or _modest_sums(dst, dst_rows)):
        return step, 0
    for row in range(dst_rows):
        totals[row] = as_bits(to_floats(flushed(dst[row]), width))
    while step < block.steps:
        modest = True
        for r in range(block.rows):
            page = left + (r * block.steps + step) * block.left_bytes // TILE
            unpack(words, page, block.left_encoding, arithmetic)
            modest &= load_b(_nth(registers, r), words, TILE, arithmetic.phases)
        for c in range(block.columns):
            page = right + (step * block.columns + c) * block.right_bytes // TILE
            unpack(words, page, block.right_encoding, arithmetic)
            if block.transpose:
                _transpose(words)
            modest &= load_a(_nth(registers, block.rows + c), words, TILE, arithmetic.phases)
        if not (roomy or modest):
            break
        for c in range(block.columns):
            for r in range(block.rows):
                a, b = _nth(registers, block.rows + c), _nth(registers, r)
                spoilt += _multiply_tile(totals + (r * block.columns + c) * TILE, a, b, width, arithmetic)
        step += 1
    for row in range(dst_rows):
        dst[row] = to_words(as_floats(totals[row]))
    return step, spoilt


@inlined
def _nth(registers: Register, n: int) -> Register:
    return Register(registers.parts + n * _PARTS, registers.exponents + n * TILE)


@inlined
def _modest_sums(words: Rows, rows: int) -> bool:
    largest = smallest = repeated(127 << 23, np.int32)
    for row in range(rows):
        size = words[row] & MAGNITUDE
        largest, smallest = maximum(largest, size), minimum(smallest, where(size == 0, 127 << 23, size))
    return not any_lane((smallest < 127 + _MODEST_SUMS[0] << 23) | (largest > 127 + _MODEST_SUMS[1] << 23))


@inlined
def _transpose(words: Rows) -> None:
    for row in range(TILE):
        for column in range(row):
            words[row, column], words[column, row] = words[column, row], words[row, column]


@subroutine
def _multiply_tile(totals: Rows, a: Register, b: Register, width: Width, arithmetic: Arithmetic) -> int:
    """totals += b @ a, in passes that are each simple enough to keep their values in the host's registers."""
    anchors, sums, spoilt = scratch(_BAND_GROUPS, width), scratch(_BAND_GROUPS, width), 0
    for top in range(0, TILE, _BAND):
        _find_anchors(anchors, a.exponents, b.exponents + top)
        for phase in range(arithmetic.phases):
            a_parts, b_parts = parts_in(phase, a, b)
            _sum_groups(sums, anchors, a_parts, b_parts + top, phase, arithmetic)
            for first in range(0, _BAND_GROUPS, 2 * _BAND):
                spoilt += _add_groups(totals + top, sums + first, anchors + first, phase, arithmetic)
    return spoilt


@subroutine
def _find_anchors(anchors: Rows, a: Rows, b: Rows) -> None:
    """For each group of K in turn, those of each row of the band."""
    never_inline()
    for group in range(_GROUPS):
        first = group * GROUP
        for row in range(_BAND):
            exponents = saturating_add(a[first], b[row, first])
            for k in range(1, GROUP):
                exponents = maximum(exponents, saturating_add(a[first + k], b[row, first + k]))
            anchors[group * _BAND + row] = anchor_at(exponents, anchors)


@subroutine
def _sum_groups(sums: Rows, anchors: Rows, a: Rows, b: Rows, phase: int, arithmetic: Arithmetic) -> None:
    """Two rows at a time, which share each load from A."""
    never_inline()  # or the compiler would hoist A out of the loop, only to spill it
    for group in range(_GROUPS):
        for row in range(0, _BAND, 2):
            at = group * _BAND + row
            upper = start_of(anchors[at], phase, arithmetic)
            lower = start_of(anchors[at + 1], phase, arithmetic)
            for k in range(group * GROUP, (group + 1) * GROUP):
                factors = as_floats(a[k])
                upper = fma(factors, as_floats(repeated(b[row, k], b)), upper)
                lower = fma(factors, as_floats(repeated(b[row + 1, k], b)), lower)
            sums[at], sums[at + 1] = as_bits(upper), as_bits(lower)


@subroutine
def _add_groups(totals: Rows, sums: Rows, anchors: Rows, phase: int, arithmetic: Arithmetic) -> int:
    """One step, with the first two groups of the band."""
    never_inline()
    if arithmetic.wide:
        return _add_rows(totals, sums, anchors, phase, Arithmetic(arithmetic.wormhole, 0, True, False))
    if arithmetic.float16:
        return _add_rows(totals, sums, anchors, phase, Arithmetic(False, 0, False, True))
    return _add_rows(totals, sums, anchors, phase, Arithmetic(False, 0, False, False))


@inlined
def _add_rows(totals: Rows, sums: Rows, anchors: Rows, phase: int, arithmetic: Arithmetic) -> int:
    """Given constants for `arithmetic`, this compiles to a loop with no branch in it."""
    totals, sums, anchors, spoilt = in_halves(totals), in_halves(sums), in_halves(anchors), 0
    for row in range(2 * _BAND):
        first = Group(as_floats(sums[row]), anchors[row])
        second = Group(as_floats(sums[2 * _BAND + row]), anchors[2 * _BAND + row])
        total, is_spoilt = accumulate(as_floats(totals[row]), first, second, phase, arithmetic)
        totals[row] = as_bits(total)
        spoilt += is_spoilt
    return spoilt
