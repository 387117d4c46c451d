"""From the bytes of a page to the words in a source register."""

import numpy as np

from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.compiled.floats import (
    FLOAT16_LARGEST,
    FLOAT16_REBIAS,
    FLOAT16_SMALLEST,
    first_halves,
    limited,
    second_halves,
)
from tilesim.numerics.compiled.jit import entry_point, inlined, subroutine
from tilesim.numerics.compiled.lanes import Lanes, Rows, as_bits, convert, repeated, rows_at, shuffler, where
from tilesim.numerics.formats import Encoding
from tilesim.numerics.layout import FACE, TILE
from tilesim.numerics.words import INFINITY, MAGNITUDE, SIGN, SMALLEST, Words

_alternate = shuffler(lane // 2 + lane % 2 * TILE for lane in range(TILE))


@entry_point
def unpack_tile(tile: Words, page: bytes, encoding: int, arithmetic: Arithmetic) -> None:
    unpack(rows_at(tile, np.int32), rows_at(page, np.uint8), encoding, arithmetic)


@subroutine
def unpack(tile: Rows, page: Rows, encoding: int, arithmetic: Arithmetic) -> None:
    smallest, largest = (FLOAT16_SMALLEST, FLOAT16_LARGEST) if arithmetic.float16 else (SMALLEST, MAGNITUDE)
    kept = -(1 << 13) if arithmetic.wide or arithmetic.float16 else -(1 << 16)
    for pair in range(FACE):
        left_row = pair + (pair & 8)
        left = limited(_decoded(page, left_row, encoding) & kept, smallest, largest)
        right = limited(_decoded(page, left_row + 8, encoding) & kept, smallest, largest)
        tile[2 * pair], tile[2 * pair + 1] = first_halves(left, right), second_halves(left, right)


@inlined
def _decoded(page: Rows, row: int, encoding: int) -> Lanes:
    """32 values of a page, in the order that it stores them."""
    if encoding == Encoding.BFLOAT8_B or encoding == Encoding.BFLOAT4_B:
        return _block_floats(page, row, encoding)
    return floats_of(page, row, encoding)


@inlined
def floats_of(page: Rows, row: int, encoding: int) -> Lanes:
    """The same, for a format that is not a block float. A float16 denormal becomes a signed zero."""
    if encoding == Encoding.FLOAT32:
        return rows_at(page, np.int32)[row]
    words = convert(rows_at(page, np.uint16)[row], np.int32) << 16
    if encoding == Encoding.BFLOAT16:
        return words
    size = (words & MAGNITUDE) >> 3
    return words & SIGN | where(size < SMALLEST, 0, size + FLOAT16_REBIAS)


@inlined
def _block_floats(page: Rows, row: int, encoding: int) -> Lanes:
    """The page's first two rows of bytes are the exponents."""
    shared = first_halves(repeated(page[0, 2 * row], np.int32), repeated(page[0, 2 * row + 1], np.int32))
    if encoding == Encoding.BFLOAT8_B:
        codes = convert(page[2 + row], np.int32)
    else:
        pairs = convert(page[2 + row // 2], np.int32)
        pairs = second_halves(pairs, pairs) if row % 2 else pairs
        codes = _alternate(pairs << 4, pairs) & 0xF0
    # An exponent that falls below zero as the magnitude is normalised wraps round to the top.
    size = as_bits(convert(codes & 0x7F, np.float32)) + (shared - 133 << 23) & MAGNITUDE
    return codes << 24 & SIGN | where(codes == 0, 0, where(codes == 0x80, INFINITY, size))
