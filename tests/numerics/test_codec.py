"""Every expected byte here was worked out on paper, or comes from exact rational arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest

from tilesim import numerics as nm
from tilesim.errors import InputError

F32, BF16, F16, BFP8, BFP4, I32, U32, *_ = nm.FORMATS.values()
INF = np.inf


def floats(*words):
    return np.array(words, np.uint32).view(np.float32)


def tile_starting(*values):
    tile = np.zeros((1, 32, 32), np.float32)
    tile[0, 0, : len(values)] = values
    return tile


def packed(tiles, format):
    """As `encode_tiles`, but from a 32-bit Dst through the packer."""
    dst = nm.Dst(nm.Arithmetic(wormhole=True, phases=4, wide=True, float16=format is F16))
    for index, page in enumerate(nm.encode_tiles(tiles, F32)):
        dst.copy(index, page, F32, unpack_to_dest=True)
    return np.frombuffer(dst.pack(0, format, len(tiles)), np.uint8).reshape(len(tiles), -1)


def test_sizes_and_ranges():
    sizes = [format.tile_bytes for format in nm.FORMATS.values()]
    assert sizes == [4096, 2048, 2048, 1088, 576, 4096, 4096, 2048, 1024, 1024]
    assert [f.epsilon for f in nm.FORMATS.values()] == [2**-23, 2**-7, 2**-10, 2**-6, 2**-2, 0, 0, 0, 0, 0]
    assert (F16.largest, BFP8.largest, BFP4.largest) == (65504, 127 * 2.0**121, 7 * 2.0**125)


def test_names():
    assert [nm.format_named(n) for n in ("BF16", "Float16_b", "fp16", "bfp8-b", BFP4)] == [
        BF16,
        BF16,
        F16,
        BFP8,
        BFP4,
    ]
    with pytest.raises(InputError, match="Did you mean 'bfloat16'"):
        nm.format_named("bflaot16")


@pytest.mark.parametrize("shape", [(1, 1), (32, 32), (33, 70), (64, 96), (0, 5)])
def test_tiling_pads_and_crops(shape):
    matrix = np.arange(1, math.prod(shape) + 1).reshape(shape)
    tiles = nm.to_tiles(matrix)
    assert tiles.sum() == matrix.sum()
    assert not np.shares_memory(tiles, matrix)
    assert np.array_equal(nm.from_tiles(tiles, shape), matrix)


def test_tiles_go_along_rows_and_hold_four_faces():
    matrix = np.arange(64 * 64).reshape(64, 64)
    words = nm.encode_tiles(nm.to_tiles(matrix), I32).view(np.int32)
    faces = [matrix[y : y + 16, x : x + 16] for y in (0, 16) for x in (32, 48)]
    assert np.array_equal(words[1], np.ravel(faces))


@pytest.mark.parametrize("format", nm.FORMATS.values(), ids=nm.FORMATS)
@pytest.mark.parametrize("count", [0, 3])
def test_small_integers_survive_every_format(format, count):
    tiles = np.random.default_rng(0).integers(0, 8, (count, 32, 32)).astype(np.float32).swapaxes(1, 2)
    tiles.flags.writeable = False
    data = nm.encode_tiles(tiles, format)
    assert (data.shape, data.dtype) == ((count, format.tile_bytes), np.uint8)
    back = nm.decode_tiles(data.tobytes(), format)
    assert back.flags.writeable
    assert back.dtype == (format.dtype if format.is_integer else np.float32)
    assert np.array_equal(back, tiles)


@pytest.mark.parametrize(
    ("word", "host", "packer"),
    [
        (0x3F807FFF, 0x3F80, 0x3F80),
        (0x3F808000, 0x3F80, 0x3F81),  # a tie: to even, against away from zero
        (0xBF808000, 0xBF80, 0xBF81),
        (0x3F818000, 0x3F82, 0x3F82),
        (0x3FFF8000, 0x4000, 0x4000),  # the carry reaches the exponent
        (0x7F7FFFFF, 0x7F80, 0x7F80),
        (0x00400000, 0x0040, 0x0000),  # a denormal
        (0x7FC00000, 0x7FC0, 0x7F80),  # NaN
        (0xFFFFFFFF, 0xFFC0, 0xFF80),
    ],
)
def test_bfloat16_bits(word, host, packer):
    assert nm.encode_elements(floats(word), BF16).view(np.uint16) == [host]
    assert packed(tile_starting(*floats(word)), BF16).view(np.uint16)[0, 0] == packer


@pytest.mark.parametrize(
    ("value", "host", "packer"),
    [
        (1 + 2**-10 - 2**-20, 0x3C01, 0x3C00),
        (-1 - 3 * 2**-11, 0xBC02, 0xBC01),
        (65504, 0x7BFF, 0x7BFF),
        (98304, 0x7FFF, 0x7E00),  # the card's top exponent is an ordinary one
        (-1e9, 0xFFFF, 0xFFFF),
        (INF, 0x7FFF, 0x7FFF),
        (np.nan, 0x7FFF, 0x7FFF),
        (2.75 * 2**-24, 0x0003, 0x0002),
    ],
)
def test_float16_bits(value, host, packer):
    assert nm.encode_elements(np.array([value]), F16).view(np.uint16) == [host]
    assert packed(tile_starting(value), F16).view(np.uint16)[0, 0] == packer


def test_float16_is_ieee_below_its_top_exponent():
    codes = np.arange(0x7C00, dtype=np.uint16)
    assert np.array_equal(nm.decode_elements(codes.tobytes(), F16), codes.view(np.float16))
    assert list(nm.decode_elements(b"\x00\x7c\x00\x7e\xff\xff", F16)) == [65536, 98304, -INF]


def test_bfloat8_bits():
    # The largest is 4, so E = 129 and a step is 1/16.
    tile = tile_starting(4, -1, 2.5 / 16, 3.5 / 16, -0.01, 2.49 / 16)
    host, packer = nm.encode_tiles(tile, BFP8)[0], packed(tile, BFP8)[0]
    assert list(host[:2]) == list(packer[:2]) == [129, 0]
    assert list(host[64:70]) == [64, 0x80 | 16, 2, 4, 0, 2]
    assert list(packer[64:70]) == [64, 0x80 | 16, 3, 4, 0, 3]  # 2.49 first rounds to 2.5


def test_the_host_clamps_where_the_packer_raises_the_exponent():
    tile = tile_starting(1.999)
    assert list(nm.encode_tiles(tile, BFP8)[0, [0, 64]]) == [127, 127]
    assert list(packed(tile, BFP8)[0, [0, 64]]) == [128, 64]


def test_bfloat4_bits():
    tile = tile_starting(4, -2.75, 1.5, -0.75)  # a step is 1
    assert list(nm.encode_tiles(tile, BFP4)[0, [0, 64, 65]]) == [129, 0xB4, 0x92]
    assert list(packed(tile, BFP4)[0, [0, 64, 65]]) == [129, 0xA4, 0x01]


@pytest.mark.parametrize(("format", "code"), [(BFP8, 0x80), (BFP4, 0x08)])
def test_a_block_floats_negative_zero_is_minus_infinity(format, code):
    data = bytearray(format.tile_bytes)
    data[64] = code
    assert list(nm.decode_tiles(data, format)[0, 0, :2]) == [-INF, 0]


def host_row(row, bits):
    top = max(math.frexp(value)[1] for value in row)
    aligned = [int(abs(Fraction(value)) * Fraction(2) ** (24 - top)) for value in row]
    steps = [min(round(Fraction(whole, 2 ** (25 - bits))), 2 ** (bits - 1) - 1) for whole in aligned]
    return np.copysign(steps, row) * 2.0 ** (top - bits + 1)


def packer_row(row, bits):
    rounded = [math.ldexp(int(abs(m) * 128 + 0.5), e - 7) for m, e in map(math.frexp, row)]
    top = max(math.frexp(value)[1] for value in rounded)
    steps = [int(value * 2.0 ** (7 - top) + 0.5) // 2 ** (8 - bits) for value in rounded]
    return np.copysign(steps, row) * 2.0 ** (top - bits + 1)


@pytest.mark.parametrize(("convert", "by_hand"), [(nm.encode_tiles, host_row), (packed, packer_row)])
@pytest.mark.parametrize(("format", "bits"), [(BFP8, 8), (BFP4, 4)])
def test_block_floats_against_exact_arithmetic(convert, by_hand, format, bits):
    rng = np.random.default_rng(1)
    spread = np.array([1, 5, 40]).reshape(3, 1, 1)
    tiles = (rng.normal(size=(3, 32, 32)) * 2.0 ** rng.integers(-spread, spread, (3, 32, 32))).astype(
        np.float32
    )
    expected = [by_hand(row, bits) for row in tiles.reshape(-1, 16).tolist()]
    assert np.array_equal(nm.decode_tiles(convert(tiles, format), format).reshape(-1, 16), expected)


@pytest.mark.parametrize("convert", [nm.encode_tiles, packed])
@pytest.mark.parametrize("format", [F32, BF16, F16, BFP8, BFP4], ids=lambda format: format.name)
def test_values_that_are_not_finite_stay_so_without_a_warning(convert, format):
    tile = np.zeros((1, 32, 32))
    tile[0, :4, 0] = INF, -INF, 1e300, np.nan
    back = nm.decode_tiles(convert(tile, format), format)[0, :4, 0]
    assert list(back[:3]) == [INF, -INF, INF]
    assert not np.isfinite(back[3])


def test_integers_keep_all_32_bits():
    assert list(nm.decode_elements(nm.encode_elements(np.array([2**32 - 1]), U32), U32)) == [2**32 - 1]


@pytest.mark.parametrize(("value", "format"), [(1.5, I32), (2**31, I32), (-1, U32), (np.nan, U32)])
def test_the_host_refuses_to_change_an_integer(value, format):
    with pytest.raises(InputError, match=f"cannot hold {value}"):
        nm.encode_elements(np.array([value]), format)


def test_block_floats_have_no_row_major_layout():
    with pytest.raises(InputError, match="no row-major layout"):
        nm.encode_elements(np.zeros(16), BFP8)


def test_fidelities_have_names_in_any_case():
    assert nm.fidelity_named("hifi2") == "HiFi2"
    with pytest.raises(InputError, match="Did you mean 'LoFi'"):
        nm.fidelity_named("LowFi")
