"""From the words in Dst to the bytes of a page, and the sums that the packer makes in L1."""

import numpy as np
from numpy.typing import NDArray

from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.compiled.floats import (
    FLOAT16_LARGEST,
    FLOAT16_REBIAS,
    FLOAT16_SMALLEST,
    first_halves,
    flushed,
    limited,
    nearest_away,
    nearest_even,
    second_halves,
)
from tilesim.numerics.compiled.jit import entry_point, inlined
from tilesim.numerics.compiled.lanes import (
    Lanes,
    Rows,
    as_bits,
    as_floats,
    convert,
    maximum,
    minimum,
    rows_at,
    scratch,
    shuffler,
    where,
)
from tilesim.numerics.compiled.unpacker import floats_of
from tilesim.numerics.formats import Encoding
from tilesim.numerics.layout import FACE, TILE
from tilesim.numerics.words import INFINITY, MAGNITUDE, NAN, SIGN, SMALLEST, Words

_swap_1, _swap_2, _swap_4, _swap_8 = (shuffler([lane ^ by for lane in range(TILE)]) for by in (1, 2, 4, 8))


@entry_point
def pack_tiles(pages: NDArray[np.uint8], tiles: Words, encoding: int, arithmetic: Arithmetic) -> None:
    """`pages` has a row for each tile."""
    for index in range(len(tiles)):
        tile = rows_at(tiles, np.int32) + index * TILE
        page = rows_at(pages, np.uint8) + index * pages.shape[1] // TILE
        for row in range(TILE):
            top = row // FACE * FACE + row % 8 * 2
            halves = (
                second_halves(tile[top], tile[top + 1]) if row & 8 else first_halves(tile[top], tile[top + 1])
            )
            words = _rounded(halves, encoding, arithmetic)
            if encoding == Encoding.BFLOAT8_B or encoding == Encoding.BFLOAT4_B:
                _write_block_floats(page, row, words, encoding)
            else:
                _write_floats(page, row, words, encoding)


@inlined
def _rounded(words: Lanes, encoding: int, arithmetic: Arithmetic) -> Lanes:
    if arithmetic.wide and encoding == Encoding.FLOAT32:
        return words
    words = words & SIGN | minimum(words & MAGNITUDE, INFINITY)
    if arithmetic.float16:  # the packer then cuts, as it writes
        return words
    dropped = 17 if encoding == Encoding.BFLOAT8_B or encoding == Encoding.BFLOAT4_B else 16
    return limited(nearest_away(words, dropped), SMALLEST, INFINITY)


@inlined
def _write_floats(page: Rows, row: int, words: Lanes, encoding: int) -> None:
    if encoding == Encoding.FLOAT32:
        rows_at(page, np.int32)[row] = words
        return
    if encoding == Encoding.FLOAT16:
        size = minimum(words & MAGNITUDE, FLOAT16_LARGEST)
        denormal = (size & SMALLEST - 1 | SMALLEST) >> minimum(maximum(113 - (size >> 23), 0), 31)
        words = words & SIGN | where(size < FLOAT16_SMALLEST, denormal, size - FLOAT16_REBIAS) << 3
    rows_at(page, np.uint16)[row] = convert(words >> 16, np.uint16)


@inlined
def _write_block_floats(page: Rows, row: int, words: Lanes, encoding: int) -> None:
    exponents = words >> 23 & 0xFF
    shared = maximum(exponents, _swap_1(exponents, exponents))
    shared = maximum(shared, _swap_2(shared, shared))
    shared = maximum(shared, _swap_4(shared, shared))
    shared = maximum(shared, _swap_8(shared, shared))
    significands = where(exponents == 0, 0, words & SMALLEST - 1 | SMALLEST)
    sizes = minimum((significands >> minimum(shared - exponents + 16, 31)) + 1 >> 1, 0x7F)
    sizes = sizes if encoding == Encoding.BFLOAT8_B else sizes & 0x70
    codes = where(sizes == 0, 0, words >> 24 & 0x80 | sizes)

    staged = scratch(2, np.uint8)
    staged[0], staged[1] = convert(shared, np.uint8), convert(codes, np.uint8)
    page[0, 2 * row], page[0, 2 * row + 1] = staged[0, 0], staged[0, FACE]
    if encoding == Encoding.BFLOAT8_B:
        page[2 + row] = staged[1]
    else:
        for byte in range(FACE):
            page[2, row * FACE + byte] = staged[1, 2 * byte] >> 4 | staged[1, 2 * byte + 1]


@entry_point
def add_in_l1(pages: NDArray[np.uint8], held: bytes, encoding: int) -> None:
    """Add to the packed `pages` what L1 held in their place."""
    new_pages, old_pages = rows_at(pages, np.uint8), rows_at(held, np.uint8)
    for row in range(len(pages) * TILE):
        old, new = floats_of(old_pages, row, encoding), floats_of(new_pages, row, encoding)
        # Float32 has over twice the bits of the narrower formats, so rounding its sum again does no harm.
        total = as_bits(as_floats(flushed(old)) + as_floats(flushed(new)))
        if encoding == Encoding.FLOAT16:
            words = _float16_sum(old, total)
        else:
            words = _sum_with_infinities(old, new, flushed(total), encoding == Encoding.FLOAT32)
        _write_floats(new_pages, row, words, encoding)


@inlined
def _float16_sum(old: Lanes, total: Lanes) -> Lanes:
    sign, size = total & SIGN, total & MAGNITUDE
    # The adder's exponent wraps round when a sum is far too small, or when large values cancel.
    wraps = where(size == 0, old & MAGNITUDE >= 127 + 15 << 23, size < 127 - 15 << 23)
    return where(wraps, sign | FLOAT16_LARGEST, where(size < FLOAT16_SMALLEST, sign, nearest_even(total, 13)))


@inlined
def _sum_with_infinities(old: Lanes, new: Lanes, total: Lanes, is_float32: bool) -> Lanes:
    old_size, new_size = old & MAGNITUDE, new & MAGNITUDE
    words = total if is_float32 else nearest_even(total, 16)
    words = where(old_size >= INFINITY, old & SIGN | INFINITY, words)
    words = where(new_size >= INFINITY, new & SIGN | INFINITY, words)
    opposed = (old_size == INFINITY) & (new_size == INFINITY) & (old != new)
    return where(opposed | is_float32 & (maximum(old_size, new_size) > INFINITY), NAN, words)
