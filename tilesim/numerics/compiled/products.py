"""Matrix products of blocks of tiles, where most of a simulation's arithmetic is."""

import numpy as np
from numpy.typing import NDArray

from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.compiled.floats import Width, to_floats, to_words
from tilesim.numerics.compiled.jit import entry_point, inlined, subroutine
from tilesim.numerics.compiled.lanes import (
    Lanes,
    Rows,
    any_lane,
    as_bits,
    as_floats,
    fma,
    mantissa_bits,
    maximum,
    repeated,
    rows_at,
    scratch,
)
from tilesim.numerics.compiled.sums import (
    GROUP,
    Register,
    Term,
    accumulate,
    anchor_at,
    anchor_in,
    load_a,
    load_b,
    parts_in,
    unless_too_small,
    within_dst,
)
from tilesim.numerics.compiled.unpacker import unpack
from tilesim.numerics.layout import TILE
from tilesim.numerics.products import MOST_TILES, Block
from tilesim.numerics.words import MAGNITUDE

_GROUPS = TILE // GROUP
_PARTS = 2 * TILE
_DST_ROWS = MOST_TILES * TILE
_REGISTER_ROWS = (MOST_TILES + 1) * TILE
_REGISTER_PARTS = 2 * _REGISTER_ROWS

# Between these powers of two, no step comes near either end of float32.
_MODEST_OPERANDS = -27, 40
_MODEST_SUMS = -90, 100


@entry_point
def multiply_blocks(blocks: NDArray[np.int64], pages: NDArray[np.uintp], arithmetic: Arithmetic) -> None:
    """Each row of `blocks` is a `Block`, and each of `pages` has the addresses of its two operands."""
    for n in range(len(blocks)):
        row = blocks[n]
        block = Block(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8])
        left, right = rows_at(pages[n, 0], np.uint8), rows_at(pages[n, 1], np.uint8)
        done = _multiply_block(block, left, right, 0, np.int32, arithmetic)
        if done < block.steps:
            _multiply_block(block, left, right, done, np.int64, arithmetic)


@subroutine
def _multiply_block(
    block: Block, left: Rows, right: Rows, step: int, width: Width, arithmetic: Arithmetic
) -> int:
    """Take the steps from this one on while floats of this width have room, and give the first not taken."""
    dst, dst_rows = rows_at(block.dst, np.int32), block.rows * block.columns * TILE
    roomy = mantissa_bits(repeated(0, width)) > 23
    if not (roomy or _within(dst, dst_rows, _MODEST_SUMS)):
        return step
    totals, words = scratch(_DST_ROWS, width), scratch(TILE, np.int32)
    registers = Register(scratch(_REGISTER_PARTS, width), scratch(_REGISTER_ROWS, np.int16))
    for row in range(dst_rows):
        totals[row] = as_bits(to_floats(dst[row], width))
    while step < block.steps:
        modest = True
        for r in range(block.rows):
            unpack(
                words,
                left + (r * block.steps + step) * block.left_bytes // TILE,
                block.left_encoding,
                arithmetic,
            )
            modest &= _within(words, TILE, _MODEST_OPERANDS)
            for row in range(TILE):
                load_b(_nth(registers, r), row, words[row], to_floats(words[row], width))
        for c in range(block.columns):
            unpack(
                words,
                right + (step * block.columns + c) * block.right_bytes // TILE,
                block.right_encoding,
                arithmetic,
            )
            modest &= _within(words, TILE, _MODEST_OPERANDS)
            if block.transpose:
                _transpose(words)
            for row in range(TILE):
                load_a(_nth(registers, block.rows + c), row, words[row], to_floats(words[row], width))
        if not (roomy or modest):
            break
        for c in range(block.columns):
            for r in range(block.rows):
                a, b = _nth(registers, block.rows + c), _nth(registers, r)
                _multiply_tile(totals + (r * block.columns + c) * TILE, a, b, width, arithmetic)
        step += 1
    for row in range(dst_rows):
        dst[row] = to_words(as_floats(totals[row]))
    return step


@inlined
def _nth(registers: Register, n: int) -> Register:
    return Register(registers.parts + n * _PARTS, registers.exponents + n * TILE)


@inlined
def _within(words: Rows, rows: int, powers: tuple[int, int]) -> bool:
    """Whether every value is zero, or lies between two powers of two."""
    largest = below_zero = repeated(0, np.int32)
    for row in range(rows):
        size = words[row] & MAGNITUDE
        largest, below_zero = maximum(largest, size), maximum(below_zero, 0 - size & MAGNITUDE)
    return not any_lane(
        (largest > 127 + powers[1] << 23) | (below_zero > (-(127 + powers[0] << 23) & MAGNITUDE))
    )


@inlined
def _transpose(words: Rows) -> None:
    for row in range(TILE):
        for column in range(row):
            words[row, column], words[column, row] = words[column, row], words[row, column]


@subroutine
def _multiply_tile(totals: Rows, a: Register, b: Register, width: Width, arithmetic: Arithmetic) -> None:
    """totals += b @ a"""
    near_limits = mantissa_bits(repeated(0, width)) > 23 or (arithmetic.float16 and not arithmetic.wide)
    anchors = scratch(_GROUPS, width)
    for row in range(TILE):
        for group in range(_GROUPS):
            first = group * GROUP
            exponents = a.exponents[first] + b.exponents[row, first]
            for k in range(1, GROUP):
                exponents = maximum(exponents, a.exponents[first + k] + b.exponents[row, first + k])
            anchors[group] = anchor_at(exponents, width)
        total = as_floats(totals[row])
        for phase in range(arithmetic.phases):
            a_parts, b_parts = parts_in(phase, a, b)
            for group in range(0, _GROUPS, 2):
                one = _group(a_parts, b_parts + row, group, anchor_in(phase, anchors[group]))
                other = _group(a_parts, b_parts + row, group + 1, anchor_in(phase, anchors[group + 1]))
                if near_limits:
                    one, other = (
                        unless_too_small(one, width, arithmetic),
                        unless_too_small(other, width, arithmetic),
                    )
                total = accumulate(total, one, other, arithmetic)
                if near_limits:
                    total = within_dst(total, arithmetic)
        totals[row] = as_bits(total)


@inlined
def _group(a: Rows, b_row: Rows, group: int, anchor: Lanes) -> Term:
    total = as_floats(anchor)
    for k in range(GROUP):
        total = fma(
            as_floats(a[group * GROUP + k]), as_floats(repeated(b_row[0, group * GROUP + k], anchor)), total
        )
    return Term(total - as_floats(anchor), anchor)
