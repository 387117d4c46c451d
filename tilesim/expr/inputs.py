"""Data as the leaves of an expression."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilesim import limits
from tilesim.arguments import two_sides
from tilesim.errors import InputError, suggest
from tilesim.expr.builder import Matrix
from tilesim.expr.ir import COLUMN_MAJOR, LAYOUTS, ROW_MAJOR, TILED, Instruction, Shape
from tilesim.expr.operations import Array
from tilesim.numerics import format_named
from tilesim.program import Tensor


def matrix(
    data: ArrayLike | Tensor,
    name: str | None = None,
    *,
    shape: Sequence[int] | None = None,
    layout: str | None = None,
) -> Matrix:
    """An input of an expression: an array, or a tensor that is already on the device.

    An array goes to the device as it lies in memory, by rows or by columns, and kernels turn it into
    tiles; `layout="tile"` uploads it as tiles instead. A flat vector is one row, unless `shape` says what
    it holds: then whatever else its length has room for is padding after each row or column.
    """
    sides = None if shape is None else two_sides(shape, "shape")
    if layout is not None:
        layout = layout_named(layout)
    stored: Array | Tensor
    if isinstance(data, Tensor):
        stored, name = data, name or (data.name if data.name.isidentifier() else None)
        found, length = _of_tensor(data, sides, layout)
    else:
        stored, found = _of_array(numbers_in(data, name or "An input"), sides, layout)
        length = found.length() if found.layout == TILED else stored.size
    if not found.fits(length):
        raise InputError(
            "shape_mismatch",
            f"{name or 'An input'} has {length} elements, which is not a {found} matrix with even padding.",
        )
    text = name or f"[{found.rows}x{found.columns}]"
    return Matrix(Instruction("load", length, name=name, data=stored), found, text, depth=0)


def layout_named(name: str) -> str:
    spelling = str(name).strip().lower().replace("-", "_")
    spelling = {"col_major": COLUMN_MAJOR, "tiled": TILED}.get(spelling, spelling)
    if spelling not in LAYOUTS:
        raise InputError("bad_expression", f"There is no layout {name!r}. {suggest(spelling, LAYOUTS)}")
    return spelling


def numbers_in(data: Any, subject: str) -> Array:
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("bad_tensor", f"{subject} has rows of different lengths.") from None
    if array.dtype.kind in "cOSUMm":
        raise InputError("bad_tensor", f"{subject} must be a dense array of real numbers, not {array.dtype}.")
    _check_shape(array.shape, subject)
    limits.TENSOR_BYTES.check(4 * array.size, f"The size in bytes of {subject}, as float32,")
    return array


def _check_shape(shape: tuple[int, ...], subject: str) -> None:
    if len(shape) > 2 or 0 in shape:
        raise InputError(
            "bad_tensor", f"{subject} has shape {list(shape)}; a matrix has two sides, of at least 1 each."
        )


def _of_array(array: Array, sides: tuple[int, int] | None, layout: str | None) -> tuple[Array, Shape]:
    if sides and array.ndim < 2 and layout != TILED:
        return array.ravel(), Shape(*sides, layout or ROW_MAJOR)
    array = np.atleast_2d(array)
    if sides not in (None, array.shape):
        raise InputError(
            "shape_mismatch",
            f"The array has shape {array.shape}, not {sides}. Only a flat vector, "
            "row-major or column-major, can be given another shape.",
        )
    layout = layout or (COLUMN_MAJOR if np.isfortran(array) else ROW_MAJOR)
    stored = array if layout == TILED else array.ravel("F" if layout == COLUMN_MAJOR else "C")
    return stored, Shape(array.shape[0], array.shape[1], layout)


def _of_tensor(tensor: Tensor, sides: tuple[int, int] | None, layout: str | None) -> tuple[Shape, int]:
    """A row-major tensor's rows are the lines, so it can hold a padded or a column-major matrix too."""
    _check_shape(tensor.shape, tensor.name)
    number_format = format_named(tensor.format)
    lines, stride = (1, 1, *tensor.shape)[-2:]
    natural = (
        number_format.tile_bytes if tensor.layout == TILED else stride * (number_format.element_bytes or 0)
    )
    if number_format.is_integer or tensor.page_bytes != natural:
        raise InputError(
            "bad_tensor", f"{tensor.name} must hold floating-point numbers, with one tile or row to a page."
        )
    layout = layout or tensor.layout
    found = Shape(*(sides or ((stride, lines) if layout == COLUMN_MAJOR else (lines, stride))), layout)
    if tensor.layout == TILED and found == (lines, stride, TILED):
        return found, found.length()
    if TILED in (tensor.layout, layout) or found.lines != lines:
        raise InputError(
            "shape_mismatch", f"{tensor.name} is {lines}x{stride} {tensor.layout}, and cannot be {found}."
        )
    return found, lines * stride
