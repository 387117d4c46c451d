"""A compute kernel's calls on the vector unit (SFPU), which works on tiles that are already in Dst.

Each names a function in `numerics.FUNCTIONS`, which has its values and its cost.
"""

from collections.abc import Callable
from dataclasses import replace
from math import ceil
from operator import index
from typing import Any, TypeVar

import numpy as np

from tilesim.api.matrix_unit import MatrixCalls
from tilesim.engine.compute import VectorStep
from tilesim.engine.time import Site
from tilesim.errors import suggest
from tilesim.numerics import FUNCTIONS, TILE, VectorFunction, format_named, typecast
from tilesim.numerics.dst import VECTOR_PARTS

_Method = TypeVar("_Method", bound=Callable[..., None])

_VECTOR_MODES = {"rc": None, "r": "row", "c": "col"} | {part: part for part in VECTOR_PARTS if part}
_SHARES = {part: np.empty((TILE, TILE))[place].size / TILE**2 for part, place in VECTOR_PARTS.items()}


def _named(method: _Method, name: str, meaning: str) -> _Method:
    method.__name__, method.__qualname__, method.__doc__ = name, f"Compute.{name}", meaning
    return method


def _unary(name: str, formula: str) -> Callable[..., None]:
    def call(self: "VectorCalls", dst: int, vector_mode: str = "rc") -> None:
        self._apply(self._enter(), FUNCTIONS[name], (dst,), dst, (), vector_mode)

    return _named(call, name, f"Replace each x of a Dst tile with {formula}.")


def _with_fast_form(name: str, formula: str) -> Callable[..., None]:
    def call(self: "VectorCalls", dst: int, *, approx: bool = False, vector_mode: str = "rc") -> None:
        self._apply(self._enter(), _form(name, approx), (dst,), dst, (), vector_mode)

    return _named(call, name, f"Replace each x of a Dst tile with {formula}. `approx` is faster and rougher.")


def _with_scalar(name: str, formula: str) -> Callable[..., None]:
    def call(self: "VectorCalls", dst: int, scalar: float, *, vector_mode: str = "rc") -> None:
        self._apply(self._enter(), FUNCTIONS[name], (dst,), dst, (scalar,), vector_mode)

    return _named(call, name, f"Replace each x of a Dst tile with {formula}.")


def _binary(name: str, formula: str) -> Callable[..., None]:
    def call(self: "VectorCalls", dst0: int, dst1: int, out: int, vector_mode: str = "rc") -> None:
        self._apply(self._enter(), FUNCTIONS[name], (dst0, dst1), out, (), vector_mode)

    return _named(call, name, f"Put {formula} in `out`, for each x of `dst0` and y of `dst1`.")


def _form(name: str, approx: bool) -> VectorFunction:
    function = FUNCTIONS[name]
    return function.approximate if approx and function.approximate else function


class VectorCalls(MatrixCalls):
    """`vector_mode` keeps a call to a part of the tile, which takes that part of the time.

    "row" is the top half, "col" the left half, "face" the top left quarter, and "first_col" the even
    columns of the left half.
    """

    relu_tile = _unary("relu_tile", "max(x, 0)")
    abs_tile = _unary("abs_tile", "|x|")
    negative_tile = _unary("negative_tile", "-x")
    square_tile = _unary("square_tile", "x * x")
    sign_tile = _unary("sign_tile", "-1, 0 or 1")
    floor_tile = _unary("floor_tile", "the whole number below")
    ceil_tile = _unary("ceil_tile", "the whole number above")
    trunc_tile = _unary("trunc_tile", "its whole part")
    frac_tile = _unary("frac_tile", "x less its whole part")
    recip_tile = _unary("recip_tile", "1 / x")
    sqrt_tile = _with_fast_form("sqrt_tile", "its square root")
    rsqrt_tile = _with_fast_form("rsqrt_tile", "1 / sqrt(x)")
    exp2_tile = _unary("exp2_tile", "2 ** x")
    expm1_tile = _unary("expm1_tile", "e ** x - 1")
    log_tile = _unary("log_tile", "its natural logarithm")
    log1p_tile = _unary("log1p_tile", "log(1 + x)")
    sin_tile = _unary("sin_tile", "sin(x)")
    cos_tile = _unary("cos_tile", "cos(x)")
    erf_tile = _unary("erf_tile", "erf(x)")
    silu_tile = _unary("silu_tile", "x * sigmoid(x)")
    gelu_tanh_tile = _unary("gelu_tanh_tile", "GELU in its form with tanh")
    hardsigmoid_tile = _unary("hardsigmoid_tile", "x / 6 + 1 / 2, kept between 0 and 1")
    isinf_tile = _unary("isinf_tile", "1 if it is infinite, or else 0")
    isnan_tile = _unary("isnan_tile", "1 if it is NaN, or else 0")
    logical_not_tile = _unary("logical_not_tile", "1 if it is zero, or else 0")
    sigmoid_tile = _with_fast_form("sigmoid_tile", "1 / (1 + e ** -x)")
    tanh_tile = _with_fast_form("tanh_tile", "tanh(x)")
    gelu_tile = _with_fast_form("gelu_tile", "x * (1 + erf(x / sqrt(2))) / 2")

    add_unary_tile = _with_scalar("add_unary_tile", "x + scalar")
    sub_unary_tile = _with_scalar("sub_unary_tile", "x - scalar")
    rsub_unary_tile = _with_scalar("rsub_unary_tile", "scalar - x")
    mul_unary_tile = _with_scalar("mul_unary_tile", "x * scalar")
    div_unary_tile = _with_scalar("div_unary_tile", "x * (1 / scalar)")
    power_tile = _with_scalar("power_tile", "x ** scalar")
    unary_max_tile = _with_scalar("unary_max_tile", "max(x, scalar)")
    unary_min_tile = _with_scalar("unary_min_tile", "min(x, scalar)")
    relu_min_tile = _with_scalar("relu_min_tile", "max(x, scalar)")
    relu_max_tile = _with_scalar("relu_max_tile", "x, kept between 0 and scalar")
    leaky_relu_tile = _with_scalar("leaky_relu_tile", "x * scalar if it is negative")
    elu_tile = _with_scalar("elu_tile", "scalar * (e ** x - 1) if it is negative")

    add_binary_tile = _binary("add_binary_tile", "x + y")
    sub_binary_tile = _binary("sub_binary_tile", "x - y")
    rsub_binary_tile = _binary("rsub_binary_tile", "y - x")
    mul_binary_tile = _binary("mul_binary_tile", "x * y")
    div_binary_tile = _binary("div_binary_tile", "x / y")
    power_binary_tile = _binary("power_binary_tile", "x ** y")
    binary_max_tile = _binary("binary_max_tile", "max(x, y)")
    binary_min_tile = _binary("binary_min_tile", "min(x, y)")

    # A comparison gives 1 or 0, as a float or an integer like its operands.
    eqz_tile = _unary("eqz_tile", "x == 0")
    nez_tile = _unary("nez_tile", "x != 0")
    ltz_tile = _unary("ltz_tile", "x < 0")
    lez_tile = _unary("lez_tile", "x <= 0")
    gtz_tile = _unary("gtz_tile", "x > 0")
    gez_tile = _unary("gez_tile", "x >= 0")
    unary_eq_tile = _with_scalar("unary_eq_tile", "x == scalar")
    unary_ne_tile = _with_scalar("unary_ne_tile", "x != scalar")
    unary_lt_tile = _with_scalar("unary_lt_tile", "x < scalar")
    unary_le_tile = _with_scalar("unary_le_tile", "x <= scalar")
    unary_gt_tile = _with_scalar("unary_gt_tile", "x > scalar")
    unary_ge_tile = _with_scalar("unary_ge_tile", "x >= scalar")
    eq_binary_tile = _binary("eq_binary_tile", "x == y")
    ne_binary_tile = _binary("ne_binary_tile", "x != y")
    lt_binary_tile = _binary("lt_binary_tile", "x < y")
    le_binary_tile = _binary("le_binary_tile", "x <= y")
    gt_binary_tile = _binary("gt_binary_tile", "x > y")
    ge_binary_tile = _binary("ge_binary_tile", "x >= y")
    eqz_tile_int32 = _unary("eqz_tile_int32", "x == 0")
    nez_tile_int32 = _unary("nez_tile_int32", "x != 0")
    ltz_tile_int32 = _unary("ltz_tile_int32", "x < 0")
    lez_tile_int32 = _unary("lez_tile_int32", "x <= 0")
    gtz_tile_int32 = _unary("gtz_tile_int32", "x > 0")
    gez_tile_int32 = _unary("gez_tile_int32", "x >= 0")
    unary_eq_tile_int32 = _with_scalar("unary_eq_tile_int32", "x == scalar")
    unary_ne_tile_int32 = _with_scalar("unary_ne_tile_int32", "x != scalar")
    unary_lt_tile_int32 = _with_scalar("unary_lt_tile_int32", "x < scalar")
    unary_le_tile_int32 = _with_scalar("unary_le_tile_int32", "x <= scalar")
    unary_gt_tile_int32 = _with_scalar("unary_gt_tile_int32", "x > scalar")
    unary_ge_tile_int32 = _with_scalar("unary_ge_tile_int32", "x >= scalar")
    eq_int_tile = _binary("eq_int_tile", "x == y")
    ne_int_tile = _binary("ne_int_tile", "x != y")
    lt_int_tile = _binary("lt_int_tile", "x < y")
    le_int_tile = _binary("le_int_tile", "x <= y")
    gt_int_tile = _binary("gt_int_tile", "x > y")
    ge_int_tile = _binary("ge_int_tile", "x >= y")

    # Integers wrap round in the width of their format.
    abs_tile_int32 = _unary("abs_tile_int32", "|x|")
    negative_tile_int32 = _unary("negative_tile_int32", "-x")
    relu_tile_int32 = _unary("relu_tile_int32", "max(x, 0)")
    bitwise_not_tile = _unary("bitwise_not_tile", "~x")
    add_unary_tile_int32 = _with_scalar("add_unary_tile_int32", "x + scalar")
    sub_unary_tile_int32 = _with_scalar("sub_unary_tile_int32", "x - scalar")
    bitwise_and_tile = _with_scalar("bitwise_and_tile", "x & scalar")
    bitwise_or_tile = _with_scalar("bitwise_or_tile", "x | scalar")
    bitwise_xor_tile = _with_scalar("bitwise_xor_tile", "x ^ scalar")
    left_shift_tile = _with_scalar("left_shift_tile", "x << scalar")
    right_shift_tile = _with_scalar("right_shift_tile", "x >> scalar")
    add_int_tile = _binary("add_int_tile", "x + y")
    sub_int_tile = _binary("sub_int_tile", "x - y")
    mul_int_tile = _binary("mul_int_tile", "x * y")
    binary_max_int32_tile = _binary("binary_max_int32_tile", "max(x, y)")
    binary_min_int32_tile = _binary("binary_min_int32_tile", "min(x, y)")
    binary_max_uint32_tile = _binary("binary_max_uint32_tile", "max(x, y)")
    binary_min_uint32_tile = _binary("binary_min_uint32_tile", "min(x, y)")
    bitwise_and_binary_tile = _binary("bitwise_and_binary_tile", "x & y")
    bitwise_or_binary_tile = _binary("bitwise_or_binary_tile", "x | y")
    bitwise_xor_binary_tile = _binary("bitwise_xor_binary_tile", "x ^ y")
    binary_left_shift_tile = _binary("binary_left_shift_tile", "x << y")
    binary_right_shift_tile = _binary("binary_right_shift_tile", "x >> y")
    binary_logical_right_shift_tile = _binary("binary_logical_right_shift_tile", "x >> y, filled with zeros,")

    def exp_tile(self, dst: int, vector_mode: str = "rc", scale: float = 1, *, approx: bool = False) -> None:
        """Replace each x of a Dst tile with e ** (x * scale). `approx` is faster and rougher."""
        self._apply(self._enter(), _form("exp_tile", approx), (dst,), dst, (scale,), vector_mode)

    def round_tile(self, dst: int, decimals: int = 0, *, vector_mode: str = "rc") -> None:
        """Round each element of a Dst tile to that many decimal places, ties to even."""
        self._apply(self._enter(), FUNCTIONS["round_tile"], (dst,), dst, (decimals,), vector_mode)

    def softplus_tile(
        self, dst: int, beta: float = 1, beta_reciprocal: float | None = None, threshold: float = 20
    ) -> None:
        """Replace each x with log(1 + e ** (x * beta)) / beta, unless x * beta is above the threshold."""
        if beta_reciprocal is not None and abs(beta * beta_reciprocal - 1) > 0.01:
            raise self._fault("bad_argument", f"{beta_reciprocal!r} is not the reciprocal of beta, {beta!r}.")
        self._apply(self._enter(), FUNCTIONS["softplus_tile"], (dst,), dst, (beta, threshold))

    def clamp_tile(self, dst: int, low: float, high: float) -> None:
        """Keep each element of a Dst tile between two numbers."""
        self._apply(self._enter(), FUNCTIONS["clamp_tile"], (dst,), dst, (low, high))

    def fill_tile(self, dst: int, value: float) -> None:
        """Set every element of a Dst tile to `value`."""
        self._apply(self._enter(), FUNCTIONS["fill_tile"], (), dst, (value,))

    def fill_tile_int(self, dst: int, value: int, *, format: str = "int32") -> None:
        """Set every element of a Dst tile to an integer of this format."""
        site, kind = self._enter(), format_named(format).name
        self._apply(site, replace(FUNCTIONS["fill_tile_int"], takes=kind), (), dst, (value,))

    def copy_dest_values(self, src: int, dst: int) -> None:
        """Copy one Dst tile to another."""
        self._apply(self._enter(), FUNCTIONS["copy_dest_values"], (src,), dst)

    def where_tile(self, condition: int, dst0: int, dst1: int, out: int) -> None:
        """Put in `out` the elements of `dst0` where `condition` is not zero, and of `dst1` elsewhere."""
        self._apply(self._enter(), FUNCTIONS["where_tile"], (condition, dst0, dst1), out)

    def mask_tile(self, dst: int, mask: int) -> None:
        """Set a Dst tile to zero wherever another is zero."""
        self._apply(self._enter(), FUNCTIONS["mask_tile"], (dst, mask), dst)

    def mask_posinf_tile(self, dst: int, mask: int) -> None:
        """Set a Dst tile to infinity wherever another is zero."""
        self._apply(self._enter(), FUNCTIONS["mask_posinf_tile"], (dst, mask), dst)

    def typecast_tile(self, dst: int, source: str, target: str) -> None:
        """Convert a Dst tile from one format to another, ready to be packed as that."""
        self._apply(self._enter(), typecast(format_named(source), format_named(target)), (dst,), dst)

    def apply_function(self, function: VectorFunction, *arguments: Any, vector_mode: str = "rc") -> None:
        """Run a `ts.VectorFunction` of your own. The arguments are Dst tiles, and then its scalars.

        A function of one tile, or none, takes the tile that it replaces. Others take their tiles and `out`.
        """
        site = self._enter()
        if not isinstance(function, VectorFunction):
            raise self._fault("bad_argument", f"apply_function takes a ts.VectorFunction, not {function!r}.")
        tiles = ["dst"] if function.tiles < 2 else [*(f"dst{n}" for n in range(function.tiles)), "out"]
        if len(arguments) != len(tiles) + len(function.scalars):
            wanted = ", ".join([*tiles, *function.scalars])
            raise self._fault(
                "bad_argument", f"{function.name} takes {wanted}, and was given {len(arguments)}."
            )
        timings = [name for name, cycles in self._chip.spec.sfpu if isinstance(cycles, int)]
        if isinstance(function.cost, str) and function.cost not in timings:
            problem = f"The device has no timing sfpu.{function.cost}."
            raise self._fault("bad_argument", problem, suggest(function.cost, timings))
        *_, out = indices = tuple(map(index, arguments[: len(tiles)]))
        self._apply(site, function, indices[: function.tiles], out, arguments[len(tiles) :], vector_mode)

    def _apply(
        self,
        site: Site,
        function: VectorFunction,
        inputs: tuple[int, ...],
        out: int,
        scalars: tuple[float, ...] = (),
        vector_mode: str = "rc",
    ) -> None:
        if not self._dst.acquired:
            raise self._dst.not_acquired(site, "This call")
        part, cost = self._choice("vector_mode", vector_mode, _VECTOR_MODES), function.cost
        whole = self._chip.spec.sfpu.cycles(cost, self._arithmetic.wide) if isinstance(cost, str) else cost
        cycles = ceil(whole * _SHARES[part])
        tiles, numbers = tuple(map(self._dst_index, inputs)), tuple(map(float, scalars))
        step = VectorStep(self._registers, cycles, function, tiles, self._dst_index(out), numbers, part)
        self._math.append((step, site))
