"""A compute kernel's calls on the vector unit (SFPU), which works on tiles that are already in Dst."""

from collections.abc import Callable

import numpy as np

from tilesim.api.matrix_unit import MatrixCalls
from tilesim.engine.dst import Tile
from tilesim.engine.sites import Site
from tilesim.engine.stages import MathUnit
from tilesim.numerics import TILE


class VectorCalls(MatrixCalls):
    """Each function is exact in float32, and is then rounded as Dst rounds."""

    def fill_tile(self, dst: int, value: float) -> None:
        """Set every element of a Dst tile to `value`."""
        site = self._enter()
        tile = np.full((TILE, TILE), float(value), np.float32)
        self._apply(site, "fill", "fill", lambda: tile, (), dst)

    def copy_dest_values(self, src: int, dst: int) -> None:
        """Copy one Dst tile to another."""
        self._apply(self._enter(), "copy_dest_values", "simple", lambda x: x, (src,), dst)

    def relu_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with max(x, 0)."""
        self._apply(self._enter(), "relu", "simple", lambda x: np.maximum(x, 0), (dst,), dst)

    def abs_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with |x|."""
        self._apply(self._enter(), "abs", "simple", np.abs, (dst,), dst)

    def negative_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with -x."""
        self._apply(self._enter(), "negative", "simple", np.negative, (dst,), dst)

    def square_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with x * x."""
        self._apply(self._enter(), "square", "simple", np.square, (dst,), dst)

    def recip_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with 1 / x."""
        self._apply(self._enter(), "recip", "recip", lambda x: 1 / x, (dst,), dst)

    def sqrt_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with its square root."""
        self._apply(self._enter(), "sqrt", "sqrt", np.sqrt, (dst,), dst)

    def rsqrt_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with 1 / sqrt(x)."""
        self._apply(self._enter(), "rsqrt", "rsqrt", lambda x: 1 / np.sqrt(x), (dst,), dst)

    def exp_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with e ** x."""
        self._apply(self._enter(), "exp", "exp", np.exp, (dst,), dst)

    def log_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with its natural logarithm."""
        self._apply(self._enter(), "log", "log", np.log, (dst,), dst)

    def sigmoid_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with 1 / (1 + e ** -x)."""
        self._apply(self._enter(), "sigmoid", "sigmoid", _sigmoid, (dst,), dst)

    def silu_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with x * sigmoid(x)."""
        self._apply(self._enter(), "silu", "silu", lambda x: x * _sigmoid(x), (dst,), dst)

    def tanh_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with tanh(x)."""
        self._apply(self._enter(), "tanh", "tanh", np.tanh, (dst,), dst)

    def erf_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with erf(x)."""
        self._apply(self._enter(), "erf", "erf", _erf, (dst,), dst)

    def gelu_tile(self, dst: int) -> None:
        """Replace each x of a Dst tile with x * (1 + erf(x / sqrt(2))) / 2."""
        self._apply(self._enter(), "gelu", "gelu", _gelu, (dst,), dst)

    def add_unary_tile(self, dst: int, scalar: float) -> None:
        """Replace each x of a Dst tile with x + scalar."""
        self._with_scalar(self._enter(), "add_unary", np.add, dst, scalar)

    def sub_unary_tile(self, dst: int, scalar: float) -> None:
        """Replace each x of a Dst tile with x - scalar."""
        self._with_scalar(self._enter(), "sub_unary", np.subtract, dst, scalar)

    def rsub_unary_tile(self, dst: int, scalar: float) -> None:
        """Replace each x of a Dst tile with scalar - x."""
        self._with_scalar(self._enter(), "rsub_unary", lambda x, s: s - x, dst, scalar)

    def mul_unary_tile(self, dst: int, scalar: float) -> None:
        """Replace each x of a Dst tile with x * scalar."""
        self._with_scalar(self._enter(), "mul_unary", np.multiply, dst, scalar)

    def div_unary_tile(self, dst: int, scalar: float) -> None:
        """Replace each x of a Dst tile with x / scalar."""
        self._with_scalar(self._enter(), "div_unary", np.divide, dst, scalar)

    def add_binary_tile(self, dst0: int, dst1: int, out: int) -> None:
        """Put the sum of two Dst tiles in `out`, element by element."""
        self._apply(self._enter(), "add_binary", "binary", np.add, (dst0, dst1), out)

    def sub_binary_tile(self, dst0: int, dst1: int, out: int) -> None:
        """Put the difference of two Dst tiles in `out`, element by element."""
        self._apply(self._enter(), "sub_binary", "binary", np.subtract, (dst0, dst1), out)

    def mul_binary_tile(self, dst0: int, dst1: int, out: int) -> None:
        """Put the product of two Dst tiles in `out`, element by element."""
        self._apply(self._enter(), "mul_binary", "binary", np.multiply, (dst0, dst1), out)

    def div_binary_tile(self, dst0: int, dst1: int, out: int) -> None:
        """Put the quotient of two Dst tiles in `out`, element by element."""
        self._apply(self._enter(), "div_binary", "recip", np.divide, (dst0, dst1), out)

    def binary_max_tile(self, dst0: int, dst1: int, out: int) -> None:
        """Put the larger of two Dst tiles in `out`, element by element."""
        self._apply(self._enter(), "binary_max", "maximum", np.maximum, (dst0, dst1), out)

    def binary_min_tile(self, dst0: int, dst1: int, out: int) -> None:
        """Put the smaller of two Dst tiles in `out`, element by element."""
        self._apply(self._enter(), "binary_min", "maximum", np.minimum, (dst0, dst1), out)

    def where_tile(self, condition: int, dst0: int, dst1: int, out: int) -> None:
        """Put in `out` the elements of `dst0` where `condition` is not zero, and of `dst1` elsewhere."""
        self._apply(self._enter(), "where", "maximum", np.where, (condition, dst0, dst1), out)

    def _with_scalar(
        self, site: Site, name: str, function: Callable[..., Tile], dst: int, scalar: float
    ) -> None:
        number = scalar if isinstance(scalar, int) else float(scalar)
        self._apply(site, name, "simple", lambda x: function(x, number), (dst,), dst)

    def _apply(
        self,
        site: Site,
        name: str,
        cost: str,
        function: Callable[..., Tile],
        inputs: tuple[int, ...],
        out: int,
    ) -> None:
        """`cost` names the constant, among the device's `sfpu` timings, that the function takes."""
        if not self._dst.acquired:
            raise self._dst.not_acquired("This call")
        cycles = getattr(self._machine.spec.sfpu, cost)
        step = name, cycles, function, tuple(map(self._dst_index, inputs)), self._dst_index(out)
        self._math.queue.append((MathUnit.apply_function, site, step))


def _sigmoid(x: Tile) -> Tile:
    result: Tile = 1 / (1 + np.exp(-x))
    return result


def _erf(x: Tile) -> Tile:
    from scipy.special import erf

    result: Tile = erf(x)
    return result


def _gelu(x: Tile) -> Tile:
    from scipy.special import ndtr

    result: Tile = x * ndtr(x)
    return result
