"""The functions of matrices. Those made of others are inlined, as a user's own are, and so they fuse."""

from typing import Any

from tilesim.errors import InputError
from tilesim.expr.builder import Matrix, binary, reduction, require_matrix, unary

Axis = int | str | None

_AXES: dict[Any, tuple[int, ...]] = {
    None: (1, 0),
    **dict.fromkeys((0, -2, "column", "columns", "col", "cols"), (0,)),
    **dict.fromkeys((1, -1, "row", "rows"), (1,)),
}


def abs(x: Matrix) -> Matrix:
    """|x|, element by element."""
    return unary("abs", x)


def erf(x: Matrix) -> Matrix:
    """The error function, element by element."""
    return unary("erf", x)


def exp(x: Matrix) -> Matrix:
    """e ** x, element by element."""
    return unary("exp", x)


def gelu(x: Matrix) -> Matrix:
    """x * (1 + erf(x / sqrt(2))) / 2, element by element."""
    return unary("gelu", x)


def log(x: Matrix) -> Matrix:
    """The natural logarithm, element by element."""
    return unary("log", x)


def recip(x: Matrix) -> Matrix:
    """1 / x, element by element."""
    return unary("recip", x)


def relu(x: Matrix) -> Matrix:
    """max(x, 0), element by element."""
    return unary("relu", x)


def rsqrt(x: Matrix) -> Matrix:
    """1 / sqrt(x), element by element."""
    return unary("rsqrt", x)


def sigmoid(x: Matrix) -> Matrix:
    """1 / (1 + e ** -x), element by element."""
    return unary("sigmoid", x)


def silu(x: Matrix) -> Matrix:
    """x * sigmoid(x), element by element."""
    return unary("silu", x)


def sqrt(x: Matrix) -> Matrix:
    """The square root, element by element."""
    return unary("sqrt", x)


def square(x: Matrix) -> Matrix:
    """x * x, element by element."""
    return unary("square", x)


def tanh(x: Matrix) -> Matrix:
    """The hyperbolic tangent, element by element."""
    return unary("tanh", x)


def maximum(x: Matrix | float, y: Matrix | float) -> Matrix:
    """The larger of the two, element by element."""
    return binary("maximum", x, y)


def minimum(x: Matrix | float, y: Matrix | float) -> Matrix:
    """The smaller of the two, element by element."""
    return binary("minimum", x, y)


def transpose(x: Matrix) -> Matrix:
    """The same as `x.T`."""
    return require_matrix(x, "transpose").T


def sum(x: Matrix, axis: Axis = None) -> Matrix:
    """The sum of each row (`axis` 1 or "row") as a column, of each column (0) as a row, or of all as 1x1."""
    return _reduce("sum", x, axis)


def max(x: Matrix, axis: Axis = None) -> Matrix:
    """The largest element, with `axis` as for `sum`."""
    return _reduce("max", x, axis)


def min(x: Matrix, axis: Axis = None) -> Matrix:
    """The smallest element, with `axis` as for `sum`."""
    return -max(-require_matrix(x, "min"), axis)


def mean(x: Matrix, axis: Axis = None) -> Matrix:
    """The mean, with `axis` as for `sum`."""
    total = sum(require_matrix(x, "mean"), axis)
    return total / (x.shape[0] * x.shape[1] // (total.shape[0] * total.shape[1]))


def softmax(x: Matrix, axis: Axis = -1) -> Matrix:
    """`e / sum(e, axis)`, where `e = exp(x - max(x, axis))`. By default each row sums to 1."""
    e = exp(require_matrix(x, "softmax") - max(x, axis))
    return e / sum(e, axis)


def _reduce(op: str, x: Matrix, axis: Axis) -> Matrix:
    x = require_matrix(x, op)
    if isinstance(axis, Matrix):
        raise InputError("bad_expression", "The second argument is an axis. For two matrices use maximum.")
    if isinstance(axis, bool | list) or axis not in _AXES:
        raise InputError(
            "bad_expression", f"There is no axis {axis!r}: it is 1 or 'row', 0 or 'column', or None for both."
        )
    for each in _AXES[axis]:
        x = reduction(op, x, each)
    return x
