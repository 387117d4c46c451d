"""What `Dst` gives in cases that were worked out on paper, or that NumPy can do exactly."""

import numpy as np
import pytest

from tilesim.numerics import (
    FORMATS,
    FUNCTIONS,
    Arithmetic,
    Dst,
    FormatError,
    PackFilter,
    decode_tiles,
    encode_tiles,
    typecast,
)

F32, BF16, F16, BFP8, BFP4, I32, U32, U16, I8, U8 = FORMATS.values()
INF = np.inf
rng = np.random.default_rng(0)


def new_dst(wide=False, phases=4, wormhole=True, float16=False):
    return Dst(Arithmetic(wormhole, phases, wide, float16))


def page(values, format=BF16):
    """A tile of these values: a vector starts its first row, and a number fills it."""
    tile = np.zeros((32, 32))
    tile[(0, slice(len(values))) if np.ndim(values) == 1 else ...] = values
    return encode_tiles(tile[None], format).tobytes(), format


def held(dst, format=F32, index=0, **options):
    return decode_tiles(dst.pack(index, format, **options), format)[0]


def holding(values, format=F32, **settings):
    dst = new_dst(**{"wide": True} | settings)
    dst.copy(0, *page(values, format), unpack_to_dest=True)
    return dst


def test_the_product_that_a_card_gave_in_tt_metal_issue_12923():
    dst = new_dst()
    dst.elementwise("mul", 0, *page(1.3125), *page(7.96875))
    assert (held(dst, BF16) == 10.5).all()  # the true product, 10.459, is nearer to 10.4375


@pytest.mark.parametrize("phases", [1, 2, 3, 4])
def test_each_phase_adds_its_term(phases):
    a, b = 1 + 2**-4 + 2**-5 + 2**-10, 1 + 2**-6 + 2**-10  # register A never uses the last bit
    terms = [(1 + 2**-4) * (1 + 2**-6), 2**-5 * (1 + 2**-6), (1 + 2**-4) * 2**-10, 2**-15]
    dst = new_dst(True, phases)
    dst.matmul(0, *page([b], F32), *page([a], F32))
    dst.elementwise("mul", 1, *page([a], F32), *page([b], F32))
    assert held(dst)[0, 0] == held(dst, index=1)[0, 0] == sum(terms[:phases])


@pytest.mark.parametrize(("wormhole", "expected"), [(True, -16), (False, -(2**-23))])
def test_only_wormhole_mistakes_a_sum_of_minus_one_unit(wormhole, expected):
    dst = holding(-1 - 2**-23, wormhole=wormhole)
    dst.elementwise("add", 0, *page(1), *page(0), accumulate=True)
    assert held(dst)[0, 0] == expected


def test_a_term_is_rounded_up_twice():
    """2^-11 - 2^-24 becomes 2^-11, which is half of the last place that is kept under 1."""
    dst, left, right = holding(1, F16, wide=False, float16=True, phases=1), np.zeros(32), np.zeros((32, 32))
    left[:6] = [1.75 * 2**-7] * 4 + [2**-7, -(2**-12)]
    right[:6, 0] = [2**-7] * 5 + [2**-12]
    dst.matmul(0, *page(left, F16), *page(right, F16))
    assert held(dst)[0, 0] == 1 + 2**-10


def test_infinity_is_an_ordinary_exponent_to_the_matrix_unit():
    dst = new_dst()
    dst.elementwise("sub", 0, *page([INF, INF, 3e38]), *page([INF, 1, -3e38]))
    dst.elementwise("mul", 1, *page([INF, INF]), *page([0, 0.25]))
    assert held(dst)[0, :3].tolist() == [0, INF, INF]
    assert held(dst, index=1)[0, :2].tolist() == [0, 2.0**126]


@pytest.mark.parametrize(
    ("wide", "unpack_to_dest", "bits"),
    [(False, False, 8), (False, True, 8), (True, False, 11), (True, True, 24)],
)
def test_the_bits_that_a_copy_keeps_of_float32(wide, unpack_to_dest, bits):
    dst = new_dst(wide)
    dst.copy(0, *page([2 - 2**-23, 2**-127], F32), unpack_to_dest=unpack_to_dest)
    assert held(dst)[0, :2].tolist() == [2 - 2 ** (1 - bits), 2**-127 * (bits == 24)]


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
def test_moves_put_each_value_in_its_place(format):
    values, dst = rng.integers(0, 8, (32, 32)), new_dst(float16=format is F16)
    dst.copy(0, *page(values, format))
    dst.transpose(1, *page(values, format))
    for index, dim in enumerate(["row", "col", "scalar"], 2):
        dst.broadcast(index, *page(values, format), dim)
    expected = np.broadcast_arrays(values, values.T, values[:1], values[:, :1], values[:1, :1])
    assert np.array_equal(decode_tiles(dst.pack(0, format, 5), format), expected)
    if format.dtype:
        rows = values.astype(format.dtype).tobytes()
        dst.tilize(5, rows, format)
        assert np.array_equal(held(dst, format, 5), values)
        assert dst.pack_rows(0, format, onto=rows) == (2 * values).astype(format.dtype).tobytes()


@pytest.mark.parametrize(
    ("dim", "part"), [("row", np.s_[:1]), ("col", np.s_[:, :1]), ("scalar", np.s_[:1, :1])]
)
def test_a_broadcast_repeats_part_of_the_second_operand(dim, part):
    (a, b), dst = rng.integers(-9, 9, (2, 32, 32)), new_dst()
    dst.elementwise("sub", 0, *page(a), *page(b), broadcast=dim)
    assert np.array_equal(held(dst), a - b[part])


@pytest.mark.parametrize(("format", "kept"), [(BF16, 3), (F32, 3 + 2**-8)])
def test_dst_as_an_operand_keeps_the_bits_of_the_others_format(format, kept):
    for operator, dst_first, expected in [
        ("sub", True, kept - 2),
        ("sub", False, 2 - kept),
        ("mul", True, 2 * kept),
    ]:
        dst = holding(3 + 2**-8 + 2**-20)
        dst.elementwise_with_dst(operator, 0, *page(2, format), dst_first=dst_first)
        assert (held(dst) == expected).all()


@pytest.mark.parametrize(("dim", "axis"), [("row", 1), ("col", 0), ("scalar", None)])
def test_a_maximum_of_negative_values_and_what_the_scaler_does_to_it(dim, axis):
    tiles, dst = -rng.integers(1, 200, (2, 32, 32)), new_dst()
    for tile in tiles:
        dst.reduce("max", dim, 0, *page(tile), *page(1))
        dst.reduce("max", dim, 1, *page(tile), *page(0.75))
    best, expected = tiles.max(0).max(axis, keepdims=True), np.zeros((32, 32))
    expected[: best.shape[0], : best.shape[1]] = best
    assert np.array_equal(held(dst), expected)
    assert np.array_equal(held(dst, index=1), expected / (4 if dim == "scalar" else 2))


def test_l1_accumulation_rounds_the_tile_first_and_then_the_sum_to_even():
    dst = holding([1, 3, 1 + 2**-9, INF, INF])
    sums = held(dst, BF16, onto=page([256, 256, 256, 1, -INF])[0])[0, :5]
    np.testing.assert_array_equal(sums, [256, 260, 256, INF, np.nan])


@pytest.mark.parametrize("format", [BF16, I32])
def test_the_packers_relu_comes_before_l1_accumulation(format):
    dst = holding([-3, 1, 2, 9], format)
    assert held(dst, format, filter=PackFilter(threshold=1))[0, :4].tolist() == [0, 0, 2, 9]
    assert held(dst, format, filter=PackFilter(0, 6), onto=page(-4, format)[0])[0, :4].tolist() == [
        -4,
        -3,
        -2,
        2,
    ]


def test_eight_bit_integers_multiply_and_add_exactly_into_int32():
    left, right = rng.integers(-128, 128, (32, 32)), rng.integers(0, 256, (32, 32))
    dst = new_dst(True)
    dst.matmul(0, *page(left, I8), *page(right, U8), transpose=True)
    dst.elementwise("mul", 0, *page(left, I8), *page(right, U8))
    dst.elementwise("sub", 0, *page(left, I8), *page(right, U8), accumulate=True)
    assert np.array_equal(held(dst, I32), left @ right.T + left * right + left - right)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: new_dst(True).matmul(0, *page(4099, I32), *page(4099, I32)), "takes no int32"),
        (lambda: new_dst(True).elementwise("add", 0, *page(1, U16), *page(1, U16)), "takes no uint16"),
        (lambda: new_dst(True).reduce("sum", "row", 0, *page(1, I32), *page(1)), "cannot reduce with int32"),
        (lambda: new_dst(True).matmul(0, *page(1, I8), *page(1)), "int8 with bfloat16"),
        (lambda: new_dst().matmul(0, *page(1, I8), *page(1, I8)), "only in a 32-bit Dst"),
        (lambda: new_dst(True, 2).matmul(0, *page(1, I8), *page(1, I8)), "fewer than four phases"),
        (lambda: holding(1, I32).matmul(0, *page(1), *page(1)), "holds int32"),
        (lambda: holding(1, I32).apply(FUNCTIONS["abs_tile"], [0], 0), "takes float"),
        (lambda: holding(1).apply(FUNCTIONS["bitwise_not_tile"], [0], 0), "takes integer"),
        (lambda: holding(1).apply(typecast(I32, F32), [0], 0), "takes int32"),
        (lambda: holding(1, I32).apply(FUNCTIONS["left_shift_tile"], [0], 0, [1.5]), "whole number"),
        (lambda: holding(1).pack(0, I32), "int32 of the float"),
        (lambda: holding(1, I32).pack(0, U8), "uint8 of the int32"),
        (lambda: holding(1).pack(0, BFP8, onto=page(1, BFP8)[0]), "cannot add to bfloat8_b"),
    ],
)
def test_what_the_card_would_make_nonsense_of_is_refused(call, message):
    with pytest.raises(FormatError, match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda dst: dst.matmul(0, *page(1), *page(1), steps=2),
        lambda dst: dst.matmul(8, *page(1), *page(1)),
        lambda dst: dst.matmul(-1, *page(1), *page(1)),
        lambda dst: dst.copy(0, b"short", BF16),
        lambda dst: dst.pack(7, BF16, 2),
        lambda dst: dst.pack(0, BF16, onto=b"short"),
    ],
)
def test_compiled_code_is_never_sent_outside_its_memory(call):
    with pytest.raises((ValueError, IndexError), match=r"are not|has no"):
        call(new_dst())
