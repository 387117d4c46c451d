"""Every built-in function of the vector unit, under the name of Metalium's call."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from tilesim.numerics.vector import approximations
from tilesim.numerics.vector.function import ANY, INTEGER, VectorFunction

_exact = VectorFunction
_of_two = partial(VectorFunction, tiles=2)
_with_scalar = partial(VectorFunction, cost="simple", scalars=("scalar",))
# Metalium's routines for these are good to about Dst's last bit, and most round before they store.
_close = partial(VectorFunction, exact=False, rounding="away")

_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def _special(name: str) -> Callable[..., Any]:
    """SciPy's function, which is slow to import."""
    return lambda *tiles: getattr(import_module("scipy.special"), name)(*tiles)


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def _gelu_tanh(x: Any) -> Any:
    return x * _sigmoid(2 * np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))


def _softplus(x: Any, beta: float, threshold: float) -> Any:
    return np.where(x * beta > threshold, x, np.logaddexp(0, x * beta) / beta)


def _shifted(shift: Callable[..., Any], x: Any, by: Any) -> Any:
    return np.where((by >= 0) & (by < 32), shift(x, by & 31), 0)


def _with_fast_form(function: VectorFunction, rounding: str = "none") -> VectorFunction:
    compute, cost = getattr(approximations, str(function.cost)), f"fast_{function.cost}"
    return replace(function, approximate=replace(function, compute=compute, cost=cost, rounding=rounding))


def _arithmetic() -> Iterator[VectorFunction]:
    yield _exact("fill_tile", lambda value: value, "fill", tiles=0, scalars=("value",))
    yield _exact("abs_tile", np.abs, "simple")
    yield _exact("negative_tile", np.negative, "simple")
    yield _exact("square_tile", np.square, "simple", rounding="even")
    yield _with_scalar("add_unary_tile", np.add)
    yield _with_scalar("sub_unary_tile", np.subtract)
    yield _with_scalar("rsub_unary_tile", lambda x, scalar: scalar - x, rounding="even")
    yield _with_scalar("mul_unary_tile", np.multiply)
    yield _with_scalar("div_unary_tile", lambda x, scalar: x * (1 / np.float32(scalar)))  # as the host does
    yield _of_two("add_binary_tile", np.add, "binary")
    yield _of_two("sub_binary_tile", np.subtract, "binary")
    yield _of_two("rsub_binary_tile", lambda a, b: b - a, "binary")
    yield _of_two("mul_binary_tile", np.multiply, "binary", rounding="even")
    for name, rounded in {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc}.items():
        yield _exact(f"{name}_tile", rounded, "rounding")
    yield _exact("round_tile", lambda x, places: np.round(x, int(places)), "rounding", scalars=("decimals",))
    yield _exact("frac_tile", lambda x: x - np.trunc(x), "rounding")


def _choices() -> Iterator[VectorFunction]:
    yield _exact("copy_dest_values", lambda x: x, "simple", takes=ANY)
    yield _exact("where_tile", np.where, "select", tiles=3, takes=ANY)
    yield _of_two("mask_tile", lambda x, mask: np.where(mask == 0, 0, x), "binary")
    yield _of_two("mask_posinf_tile", lambda x, mask: np.where(mask == 0, np.inf, x), "binary")
    yield _exact("relu_tile", lambda x: np.maximum(x, 0), "simple")
    yield _with_scalar("relu_min_tile", np.maximum)
    yield _with_scalar("relu_max_tile", lambda x, scalar: np.maximum(np.minimum(x, scalar), 0), cost="clamp")
    yield _with_scalar("leaky_relu_tile", lambda x, slope: np.where(x < 0, x * slope, x), cost="select")
    yield _exact("clamp_tile", np.clip, "clamp", scalars=("low", "high"))
    yield _exact("sign_tile", np.sign, "select")
    yield _exact("isinf_tile", np.isinf, "select")
    yield _exact("isnan_tile", np.isnan, "select")
    yield _exact("logical_not_tile", np.logical_not, "simple", takes=ANY)
    for name, extreme in {"max": np.maximum, "min": np.minimum}.items():
        yield _with_scalar(f"unary_{name}_tile", extreme)
        yield _of_two(f"binary_{name}_tile", extreme, "maximum")
        yield _of_two(f"binary_{name}_int32_tile", extreme, "maximum", takes="int32")
        yield _of_two(f"binary_{name}_uint32_tile", extreme, "maximum", takes="uint32")
    for name, compare in _COMPARISONS.items():
        for suffix, takes in (("", "float"), ("_int32", "int32")):
            yield _exact(
                f"{name}z_tile{suffix}", lambda x, compare=compare: compare(x, 0), "simple", takes=takes
            )
            yield _with_scalar(f"unary_{name}_tile{suffix}", compare, takes=takes)
        yield _of_two(f"{name}_binary_tile", compare, "select")
        yield _of_two(f"{name}_int_tile", compare, "select", takes=INTEGER)


def _integers() -> Iterator[VectorFunction]:
    yield _exact("fill_tile_int", lambda value: value, "fill", tiles=0, scalars=("value",), takes=INTEGER)
    yield _exact("abs_tile_int32", np.abs, "simple", takes="int32")
    yield _exact("negative_tile_int32", np.negative, "simple", takes="int32")
    yield _exact("relu_tile_int32", lambda x: np.maximum(x, 0), "simple", takes="int32")
    yield _with_scalar("add_unary_tile_int32", np.add, takes="int32")
    yield _with_scalar("sub_unary_tile_int32", np.subtract, takes="int32")
    yield _of_two("add_int_tile", np.add, "binary", takes=INTEGER)
    yield _of_two("sub_int_tile", np.subtract, "binary", takes=INTEGER)
    yield _of_two("mul_int_tile", np.multiply, "integer_multiply", takes=INTEGER)
    yield _exact("bitwise_not_tile", np.invert, "simple", takes=INTEGER)
    for name, combine in _BITWISE.items():
        yield _with_scalar(f"bitwise_{name}_tile", combine, takes=INTEGER)
        yield _of_two(f"bitwise_{name}_binary_tile", combine, "binary", takes=INTEGER)
    for name, shift in {"left": np.left_shift, "right": np.right_shift}.items():
        yield _with_scalar(f"{name}_shift_tile", partial(_shifted, shift), takes=INTEGER)
        yield _of_two(f"binary_{name}_shift_tile", partial(_shifted, shift), "maximum", takes=INTEGER)
    logical = partial(_shifted, lambda x, by: (x & 0xFFFFFFFF) >> by)
    yield _of_two("binary_logical_right_shift_tile", logical, "maximum", takes=INTEGER)


def _routines() -> Iterator[VectorFunction]:
    yield _with_fast_form(_close("exp_tile", lambda x, scale: np.exp(x * scale), "exp", scalars=("scale",)))
    yield _with_fast_form(_close("gelu_tile", lambda x: x * _special("ndtr")(x), "gelu"))
    yield _with_fast_form(_close("sigmoid_tile", _sigmoid, "sigmoid"))
    yield _with_fast_form(_close("tanh_tile", np.tanh, "tanh"))
    yield _close("recip_tile", np.reciprocal, "recip")
    yield _close("div_binary_tile", np.divide, "recip", tiles=2, rounding="even")
    yield _with_fast_form(_close("sqrt_tile", np.sqrt, "sqrt"), "away")
    yield _with_fast_form(_close("rsqrt_tile", lambda x: 1 / np.sqrt(x), "rsqrt"), "away")
    yield _close("exp2_tile", np.exp2, "exp2")
    yield _close("expm1_tile", np.expm1, "expm1")
    yield _close("log_tile", np.log, "log")
    yield _close("log1p_tile", np.log1p, "log1p")
    yield _close("power_tile", np.power, "power", scalars=("exponent",))
    yield _close("power_binary_tile", np.power, "power", tiles=2)
    yield _close("sin_tile", np.sin, "sin")
    yield _close("cos_tile", np.cos, "sin")
    yield _close("erf_tile", _special("erf"), "erf", rounding="none")
    yield _close("silu_tile", lambda x: x * _sigmoid(x), "silu")
    yield _close("gelu_tanh_tile", _gelu_tanh, "gelu_tanh")
    yield _close("softplus_tile", _softplus, "softplus", scalars=("beta", "threshold"))
    yield _close(
        "elu_tile", lambda x, alpha: np.where(x < 0, alpha * np.expm1(x), x), "expm1", scalars=("alpha",)
    )
    yield _close("hardsigmoid_tile", lambda x: np.clip(x / 6 + 0.5, 0, 1), "clamp", rounding="none")


def _rarer_routines() -> Iterator[VectorFunction]:
    of_one: dict[str, dict[str, Any]] = {  # by cost
        "sin": {"tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan},
        "exp": {"sinh": np.sinh, "cosh": np.cosh, "cbrt": np.cbrt, "i0": np.i0, "i1": _special("i1")},
        "power": {"asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh, "digamma": _special("psi")},
        "erf": {"erfc": _special("erfc"), "erfinv": _special("erfinv")},
        "tanh": {"tanhshrink": lambda x: x - np.tanh(x), "tanh_derivative": lambda x: np.cosh(x) ** -2},
        "gelu": {
            "gelu_derivative": lambda x: _special("ndtr")(x) + x * np.exp(-x * x / 2) / np.sqrt(2 * np.pi)
        },
        "silu": {"mish": lambda x: x * np.tanh(np.logaddexp(0, x))},
        "recip": {"softsign": lambda x: x / (1 + abs(x))},
    }
    for cost, functions in of_one.items():
        yield from (_close(f"{name}_tile", compute, cost) for name, compute in functions.items())
    of_two: dict[str, Any] = {
        "atan2": np.arctan2,
        "xlogy": _special("xlogy"),
        "logaddexp": np.logaddexp,
        "logaddexp2": np.logaddexp2,
    }
    yield from (_close(f"{name}_binary_tile", compute, "power", tiles=2) for name, compute in of_two.items())
    yield _close("logsigmoid_tile", lambda x, _: -np.logaddexp(0, -x), "softplus", tiles=2)
    yield _close("log_with_base_tile", lambda x, scale: np.log(x) * scale, "log", scalars=("scale",))
    yield _close("rpow_tile", lambda x, base: base**x, "power", scalars=("base",))
    yield _close("rdiv_tile", lambda x, scalar: scalar / x, "recip", scalars=("scalar",))
    yield _close("addcdiv_tile", lambda a, b, c, by: a + by * b / c, "recip", tiles=3, scalars=("by",))
    yield _close(
        "celu_tile",
        lambda x, a, _: np.where(x < 0, a * np.expm1(x / a), x),
        "exp",
        scalars=("alpha", "recip"),
    )
    yield _close(
        "selu_tile",
        lambda x, s, a: s * np.where(x < 0, a * np.expm1(x), x),
        "exp",
        scalars=("scale", "alpha"),
    )
    yield _close("softcap_tile", lambda x, cap, _: cap * np.tanh(x / cap), "tanh", scalars=("cap", "recip"))


def _rarer_arithmetic() -> Iterator[VectorFunction]:
    choice, rounded = partial(_with_scalar, cost="maximum"), partial(_exact, cost="maximum", rounding="even")
    for name in ("isfinite", "isposinf", "isneginf"):
        yield _exact(f"{name}_tile", getattr(np, name), "maximum")
    yield _exact("identity_tile", lambda x: x, "simple", takes=ANY)
    yield _exact("signbit_tile", np.signbit, "simple", takes=ANY)
    yield choice("heaviside_tile", np.heaviside)
    yield choice("hardshrink_tile", lambda x, limit: np.where(abs(x) > limit, x, 0))
    yield choice("softshrink_tile", lambda x, limit: x - np.clip(x, -limit, limit))
    yield _exact(
        "threshold_tile",
        lambda x, low, value: np.where(x > low, x, value),
        "maximum",
        scalars=("low", "value"),
    )
    yield rounded("hardmish_tile", lambda x: x * np.clip(x / 2 + 1, 0, 1))
    yield rounded("lerp_tile", lambda a, b, weight: a + weight * (b - a), tiles=3)
    yield rounded("mac_tile", lambda a, b, c: a * b + c, tiles=3)
    yield rounded("addcmul_tile", lambda a, b, c, by: a + by * b * c, tiles=3, scalars=("by",))
    for name, remainder in {"fmod": np.fmod, "remainder": np.remainder}.items():
        yield _with_scalar(f"{name}_tile", remainder, cost="recip")
        yield _of_two(f"{name}_binary_tile", remainder, "recip")
        yield _of_two(f"{name}_int32_tile", remainder, "power", takes="int32")
    yield _of_two("div_int32_floor_tile", np.floor_divide, "power", takes="int32")
    yield _of_two("div_int32_trunc_tile", lambda a, b: np.trunc(a / b), "power", takes="int32")
    yield _of_two("div_int32_tile", np.divide, "recip", takes="int32", gives="float")
    yield _of_two("gcd_tile", np.gcd, "power", takes="int32")
    yield _of_two("lcm_tile", np.lcm, "power", takes="int32")
    yield _of_two("rsub_int_tile", lambda a, b: b - a, "binary", takes=INTEGER)
    yield _with_scalar("rsub_unary_int32_tile", lambda x, scalar: scalar - x, takes="int32")
    yield _of_two("isclose_binary_tile", np.isclose, "rounding", scalars=("rtol", "atol"))


FUNCTIONS = {
    function.name: function
    for family in (_arithmetic, _choices, _integers, _routines)
    for function in family()
}
# C++ kernels call these by name. A Python kernel can pass them to `apply_function`.
RARER_FUNCTIONS = {function.name: function for function in (*_rarer_routines(), *_rarer_arithmetic())}
