"""The vector unit's functions against NumPy and SciPy, and against the errors that Metalium states."""

import numpy as np
import pytest
from scipy import special

from tests.numerics.test_dst import BF16, F32, I8, I32, U8, U16, U32, held, holding, page
from tilesim.chip import load_device
from tilesim.errors import InputError
from tilesim.numerics import FUNCTIONS, VectorFunction, typecast

rng = np.random.default_rng(0)


def applied(function, *tiles, scalars=(), format=F32, into=None, wide=True, part=None):
    dst = holding(0, format, wide=wide)
    for index, tile in enumerate(tiles):
        dst.copy(index, *page(tile, format), unpack_to_dest=True)
    dst.apply(FUNCTIONS.get(function, function), range(len(tiles)), 0, scalars, part)
    return held(dst, into or format)


def test_every_cost_is_one_of_a_devices_timings():
    forms = [form for function in FUNCTIONS.values() for form in (function, function.approximate) if form]
    assert {form.cost for form in forms} == set(load_device("wormhole").sfpu.model_dump()) - {
        "typecast",
        "wide_factors",
    }


def test_a_store_to_a_16_bit_dst_cuts_unless_the_function_rounds():
    x = 1 + 13 / 128  # its square is 155.32 / 128, and it times 1.5 is 211.5 / 128
    assert applied("mul_unary_tile", x, scalars=[1.5], wide=False)[0, 0] == 211 / 128
    assert applied("mul_binary_tile", x, 1.5, wide=False)[0, 0] == 212 / 128
    assert applied("fill_tile", scalars=[0.7], wide=False)[0, 0] == 179 / 256
    assert applied("recip_tile", 3, wide=False)[0, 0] == 171 / 512


def test_arithmetic_in_a_32_bit_dst_is_float32s():
    a, b = rng.normal(size=(2, 32, 32)).astype(np.float32)
    for name, expected in {"add": a + b, "sub": a - b, "rsub": b - a, "mul": a * b, "div": a / b}.items():
        assert np.array_equal(applied(f"{name}_binary_tile", a, b), expected)


def test_infinities_nan_and_denormals():
    results = applied("mul_binary_tile", [np.inf, np.inf, 1e30, 1e-30, 1e-40], [-1, 0, 1e30, 1e-10, 1e30])
    np.testing.assert_array_equal(results[0, :5], [-np.inf, np.nan, np.inf, 0, 0])


X = np.linspace(-6, 6, 1024).reshape(32, 32).astype(np.float32).astype(np.float64)
GELU = X * (1 + special.erf(X / np.sqrt(2))) / 2


@pytest.mark.parametrize(
    ("name", "scalars", "expected"),
    [
        ("exp_tile", [0.5], np.exp(X / 2)),
        ("sin_tile", [], np.sin(X)),
        ("cos_tile", [], np.cos(X)),
        ("sigmoid_tile", [], special.expit(X)),
        ("gelu_tile", [], GELU),
        ("gelu_tanh_tile", [], X * (1 + np.tanh(np.sqrt(2 / np.pi) * (X + 0.044715 * X**3))) / 2),
        ("softplus_tile", [2, 8], np.where(X > 4, X, np.log(1 + np.exp(2 * X)) / 2)),
        ("elu_tile", [2], np.where(X > 0, X, 2 * (np.exp(X) - 1))),
        ("power_tile", [3], X * X * X),
        ("relu_max_tile", [2], X.clip(0, 2)),
        ("leaky_relu_tile", [0.25], np.maximum(X, X / 4)),
        ("clamp_tile", [-1, 3], X.clip(-1, 3)),
        ("frac_tile", [], np.modf(X)[0]),
        ("floor_tile", [], X // 1),
        ("unary_ge_tile", [2], X >= 2),
        ("ltz_tile", [], X < 0),
    ],
)
def test_functions_of_floats(name, scalars, expected):
    np.testing.assert_allclose(applied(name, X, scalars=scalars), expected, rtol=2**-23, atol=1e-15)


def test_the_fast_forms_have_the_errors_of_their_methods():
    def fast(name, *scalars):
        return applied(FUNCTIONS[name].approximate, X, scalars=scalars)

    assert 0.029 < np.abs(fast("exp_tile", 1) / np.exp(X) - 1).max() < 0.033  # Schraudolph gives 3%
    assert np.abs(fast("tanh_tile") - np.tanh(X)).max() == pytest.approx(0.0188, abs=4e-4)  # as Metalium says
    assert 0.01 < np.abs(fast("gelu_tile") - GELU).max() < 0.03
    assert np.abs(fast("sigmoid_tile") - special.expit(X)).max() == pytest.approx(special.expit(-2), abs=2e-3)
    assert applied(FUNCTIONS["exp_tile"].approximate, [-np.inf, 200], scalars=[1])[0, :2].tolist() == [
        0,
        np.inf,
    ]


@pytest.mark.parametrize("format", [I32, U32, U16])
def test_integers_wrap_round_in_their_own_width(format):
    limits = np.iinfo(format.dtype)
    a, b = rng.integers(limits.min, limits.max, (2, 32, 32), format.dtype)
    by = rng.integers(0, 15, (32, 32), format.dtype)
    for name, second, expected in [
        ("add_int_tile", b, a + b),
        ("sub_int_tile", b, a - b),
        ("mul_int_tile", b, a * b),
        ("lt_int_tile", b, a < b),
        ("bitwise_xor_binary_tile", b, a ^ b),
        ("binary_left_shift_tile", by, a << by),
        ("binary_right_shift_tile", by, a >> by),
    ]:
        assert np.array_equal(applied(name, a, second, format=format), expected)
    assert np.array_equal(
        applied("bitwise_and_tile", a, scalars=[0xFFFF00FF], format=format), a & ~format.dtype.type(0xFF00)
    )
    assert np.array_equal(applied("where_tile", by & 1, a, b, format=format), np.where(by & 1, a, b))


def test_shifts_of_negative_numbers_and_by_too_much():
    assert applied("binary_logical_right_shift_tile", [-1, -1], [28, 32], format=I32)[0, :2].tolist() == [
        15,
        0,
    ]
    assert applied("binary_left_shift_tile", [1, 1], [31, -1], format=I32)[0, :2].tolist() == [-(2**31), 0]


@pytest.mark.parametrize(
    ("source", "target", "values", "expected"),
    [
        (F32, I32, [2.9, -2.9, 3e9, -np.inf], [2, -2, 2**31 - 1, -(2**31)]),
        (F32, U32, [2.9, -2.9, 3e9, 5e9], [2, 0, 3e9, 2**32 - 1]),
        (F32, U16, [2.5, 2.4, -3, 7e4], [3, 2, 0, 65535]),
        (F32, U8, [2.9, 257, -1, np.inf], [2, 1, 255, 0]),
        (F32, BF16, [1 + 2**-8, 1 + 3 * 2**-8], [1, 1 + 2**-6]),
        (I32, F32, [2**24 + 1, -(2**24) - 3], [2**24, -(2**24) - 4]),
        (U32, BF16, [257, 2**32 - 1], [258, 2**32]),
        (I32, U16, [-5, 70_000], [0, 65535]),
        (I32, I8, [130, -129], [-126, 127]),
        (I8, F32, [-128], [-128]),
    ],
)
def test_typecasts(source, target, values, expected):
    assert (
        applied(typecast(source, target), values, format=source, into=target)[0, : len(values)].tolist()
        == expected
    )


@pytest.mark.parametrize(("part", "faces"), [("row", [[-1, -1], [1, 1]]), ("col", [[-1, 1], [-1, 1]])])
def test_a_function_of_two_faces_leaves_the_others(part, faces):
    assert np.array_equal(applied("negative_tile", 1, part=part), np.kron(faces, np.ones((16, 16))))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cost": -1}, "cost of mine"),
        ({"takes": "floats"}, "Did you mean 'float'"),
        ({"compute": 3}, "needs a function"),
    ],
)
def test_a_users_function_is_checked_as_it_is_defined(settings, message):
    with pytest.raises(InputError, match=message):
        VectorFunction(**{"name": "mine", "compute": abs, "cost": 100} | settings)
