"""`Matrix`: Python's operators, recorded as instructions of the IR."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from tilesim import limits
from tilesim.errors import InputError
from tilesim.expr.ir import COLUMN_MAJOR, ROW_MAJOR, TILED, Instruction, Shape
from tilesim.expr.operations import BINARY, apply
from tilesim.expr.wording import phrase

_FLIPPED = {ROW_MAJOR: COLUMN_MAJOR, COLUMN_MAJOR: ROW_MAJOR, TILED: TILED}
_ROOTS = {0.5: "sqrt", -0.5: "rsqrt"}
_HIGHEST_POWER = 64


class Matrix:
    """A matrix that is yet to be computed. `matrix` makes one from data, and `evaluate` computes one.

    It has `+ - * / @ **`, unary minus, `abs()` and `.T`. Numbers, rows and columns broadcast as in NumPy.
    """

    def __init__(self, instruction: Instruction, shape: Shape, text: str, depth: int) -> None:
        limits.EXPRESSION_DEPTH.check(depth, "The depth of the expression")
        limits.TENSOR_BYTES.check(4 * instruction.length, f"The size in bytes of {text}, as float32,")
        self._instruction = instruction
        self._shape = shape
        self._text = text
        self._depth = depth

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns, without padding."""
        return self._shape.sides

    @property
    def layout(self) -> str:
        """One of "row_major", "column_major" and "tile"."""
        return self._shape.layout

    @property
    def T(self) -> "Matrix":  # noqa: N802
        """The transpose."""
        shape = Shape(*self.shape[::-1], _FLIPPED[self.layout])
        return _record("transpose", (self,), shape, self._pad)

    @property
    def _pad(self) -> int:
        return self._shape.pad(self._instruction.length)

    def __add__(self, other: "Matrix | float") -> "Matrix":
        return binary("add", self, other)

    def __radd__(self, other: float) -> "Matrix":
        return binary("add", other, self)

    def __sub__(self, other: "Matrix | float") -> "Matrix":
        return binary("sub", self, other)

    def __rsub__(self, other: float) -> "Matrix":
        return binary("sub", other, self)

    def __mul__(self, other: "Matrix | float") -> "Matrix":
        return binary("mul", self, other)

    def __rmul__(self, other: float) -> "Matrix":
        return binary("mul", other, self)

    def __truediv__(self, other: "Matrix | float") -> "Matrix":
        return binary("div", self, other)

    def __rtruediv__(self, other: float) -> "Matrix":
        return binary("div", other, self)

    def __matmul__(self, other: "Matrix") -> "Matrix":
        return product(self, other)

    def __rmatmul__(self, other: "Matrix") -> "Matrix":
        return product(other, self)

    def __pow__(self, exponent: float) -> "Matrix":
        return power(self, exponent)

    def __neg__(self) -> "Matrix":
        return unary("negative", self)

    def __pos__(self) -> "Matrix":
        return self

    def __abs__(self) -> "Matrix":
        return unary("abs", self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> "Matrix":
        """NumPy sends its functions here, and its operators too, as in `np.float32(2) * a`."""
        if method == "__call__" and not options and ufunc in _OPERATORS:
            return _OPERATORS[ufunc](*inputs)
        raise InputError(
            "bad_expression",
            f"NumPy's {ufunc.__name__} cannot take an expression, which has no values yet. "
            "Use the functions of tilesim.expr, such as expr.maximum, expr.exp and expr.sum.",
        )

    def __repr__(self) -> str:
        return f"<Matrix {self._text}: {self._shape}>"


def require_matrix(value: Any, subject: str) -> Matrix:
    if not isinstance(value, Matrix):
        found = f"the number {value:g}" if isinstance(value, float | int) else f"a {type(value).__name__}"
        fix = " Wrap data in expr.matrix()." if hasattr(value, "shape") else ""
        raise InputError("bad_expression", f"{subject} needs a matrix, not {found}.{fix}")
    return value


def unary(op: str, x: Matrix) -> Matrix:
    x = require_matrix(x, op)
    return _record(op, (x,), x._shape, x._pad)


def binary(op: str, left: Matrix | float, right: Matrix | float) -> Matrix:
    subject = BINARY[op].symbol or op
    operands = [_number(x) if isinstance(x, Real) else require_matrix(x, subject) for x in (left, right)]
    matrices = [x for x in operands if isinstance(x, Matrix)] or [require_matrix(left, subject)]
    rows, columns = (max(x.shape[axis] for x in matrices) for axis in (0, 1))
    if any(x.shape[0] not in (1, rows) or x.shape[1] not in (1, columns) for x in matrices):
        _mismatch(subject, matrices[0], matrices[1], "Each side must be equal in both, or 1 in either.")
    whole = [x for x in matrices if x.shape == (rows, columns)]
    shape, pad = _result(rows, columns, whole or matrices)
    return _record(
        op, tuple(_as(x, shape, pad) if isinstance(x, Matrix) else x for x in operands), shape, pad
    )


def product(left: Matrix, right: Matrix) -> Matrix:
    left, right = require_matrix(left, "@"), require_matrix(right, "@")
    if left.shape[1] != right.shape[0]:
        hint = " Is a .T missing?" if left.shape[1] == right.shape[1] else ""
        _mismatch("@", left, right, f"The columns of the first must equal the rows of the second.{hint}")
    return _record("matmul", (left, right), *_result(left.shape[0], right.shape[1], [left, right]))


def reduction(op: str, x: Matrix, axis: int) -> Matrix:
    rows, columns = (1, x.shape[1]) if axis == 0 else (x.shape[0], 1)
    return x if x.shape[axis] == 1 else _record(op, (x,), *_result(rows, columns, [x]))


def power(x: Matrix, exponent: Any) -> Matrix:
    x = require_matrix(x, "**")
    if isinstance(exponent, Real) and float(exponent) in _ROOTS:
        return unary(_ROOTS[float(exponent)], x)
    if not isinstance(exponent, Real) or abs(exponent) not in range(1, _HIGHEST_POWER + 1):
        raise InputError(
            "bad_expression",
            f"An exponent must be 0.5, -0.5 or a whole number of size 1 to {_HIGHEST_POWER}. "
            "Write any other power as exp(p * log(x)).",
        )
    whole = int(float(exponent))
    if whole < 0:
        return unary("recip", power(x, -whole))
    if whole == 1:
        return x
    squared = unary("square", power(x, whole // 2))
    return squared * x if whole % 2 else squared


_OPERATORS: dict[np.ufunc, Callable[..., Matrix]] = {
    np.add: partial(binary, "add"),
    np.subtract: partial(binary, "sub"),
    np.multiply: partial(binary, "mul"),
    np.divide: partial(binary, "div"),
    np.matmul: product,
}


def with_layout(x: Matrix, layout: str) -> Matrix:
    """`x` as a result. A load alone carries no shape, so it is converted even to its own layout."""
    if x.layout == layout and x._instruction.op != "load":
        return x
    return _record("convert", (x,), Shape(*x.shape, layout), x._pad if x.layout == layout else 0)


def fold(op: str, *numbers: float) -> float:
    """An operation on numbers alone."""
    return _number(apply(op, *map(np.float64, numbers)))


def _number(value: Any) -> float:
    if math.isnan(value):
        raise InputError("bad_expression", "A constant in the expression is not a number (NaN).")
    return float(value)


def _result(rows: int, columns: int, operands: list[Matrix]) -> tuple[Shape, int]:
    """Tiles if any operand has them. Otherwise the first's layout, and its padding if its lines are kept."""
    model = next((x for x in operands if x.layout == TILED), operands[0])
    shape = Shape(rows, columns, model.layout)
    return shape, model._pad if shape.line_length == model._shape.line_length else 0


def _as(x: Matrix, shape: Shape, pad: int) -> Matrix:
    if x._shape == shape and x._pad == pad:
        return x
    return _record("convert" if x.shape == shape.sides else "broadcast", (x,), shape, pad)


def _record(op: str, operands: tuple[Matrix | float, ...], shape: Shape, pad: int) -> Matrix:
    matrices = [x for x in operands if isinstance(x, Matrix)]
    values = tuple(x._instruction if isinstance(x, Matrix) else x for x in operands)
    instruction = Instruction(op, shape.length(pad), values, tuple(x._shape for x in matrices), shape)
    depth = max(x._depth for x in matrices)
    if op in ("convert", "broadcast"):  # which nobody wrote
        return Matrix(instruction, shape, matrices[0]._text, depth)
    text = phrase(op, [x._text if isinstance(x, Matrix) else f"{x:g}" for x in operands])
    return Matrix(instruction, shape, text, depth + 1)


def _mismatch(symbol: str, left: Matrix, right: Matrix, rule: str) -> NoReturn:
    sides = " and ".join(f"`{x._text}` is {x.shape[0]}x{x.shape[1]}" for x in (left, right))
    raise InputError("shape_mismatch", f"The operands of {symbol} do not fit: {sides}. {rule}")
