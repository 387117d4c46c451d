"""What the result should be, and how far from it each element may lie.

The reference is SciPy's or NumPy's float64 product of the operands as the matrix unit sees them, so
neither the format nor the fidelity loosens the bound. What is left is the rounding of sums.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

import tilesim as ts

from .params import TILE
from .plans import Plan
from .problem import Blocking, Matrix, dense_blocks

Blocks = NDArray[Any]  # one for each block of the result

_FACE = 16  # neighbours in a row that share a block float's exponent
_SMALLEST = 2.0**-126  # anything below may be flushed to zero
# The mantissa bits of the left and of the right operand that the matrix unit multiplies.
_BITS = {"LoFi": (6, 4), "HiFi2": (6, 9), "HiFi3": (10, 9), "HiFi4": (10, 9)}


class Packing(NamedTuple):
    """The packer moves a value x by at most `relative` * |x| + `absolute`, up to `largest`."""

    relative: float
    absolute: float
    largest: float
    shares_exponents: bool = False  # so that |x| is the largest among its neighbours


_PACKINGS = {
    "float32": Packing(0, 0, 3.4e38),
    "bfloat16": Packing(2.0**-8, _SMALLEST, 3.38e38),
    "float16": Packing(2.0**-10, 2.0**-24, 65504),
    "bfloat8_b": Packing(2.0**-6, _SMALLEST, 3.3e38, True),
    "bfloat4_b": Packing(2.0**-2 + 2.0**-6, _SMALLEST, 2.9e38, True),
}


def expectation(plan: Plan, device: ts.DeviceSpec) -> tuple[Matrix, Matrix]:
    """The reference and each element's tolerance, in the user's order."""
    blocking, problem = plan.blocking, plan.blocking.problem
    params = problem.params
    stored = [_as_stored(operand, params.format, device) for operand in (problem.left, problem.right)]
    left, right = map(_truncated, stored, _BITS[params.math_fidelity])
    reference = _product(blocking, left, right)
    if params.math_fidelity == "HiFi3":  # which leaves out the product of the two low parts
        high_left, high_right = map(_truncated, stored, _BITS["LoFi"])
        reference -= _product(blocking, left - high_left, right - high_right)
    _require_range(reference, params.result_format, "output_format")

    # Each float32 addition on the way to an element may be off by a last place of |A| @ |B|.
    additions = _additions(blocking)
    error = additions * (2.0**-23 * _product(blocking, abs(left), abs(right)) + _SMALLEST)
    if params.partial_format != "float32":
        error += _partial_error(plan, left, right, error)
    return blocking.assemble(reference), blocking.assemble(
        _after_packing(reference, error, params.result_format)
    )


def _as_stored(matrix: Matrix, format: str, device: ts.DeviceSpec) -> Matrix:
    """The values that a tensor of that format gives back."""
    with ts.Session(device, checks=False) as scratch:
        if isinstance(matrix, np.ndarray):
            return scratch.tensor(matrix, format).read()
        rows, columns = matrix.tocoo().coords
        if _PACKINGS[format].shares_exponents:
            _, faces = np.unique(
                rows.astype(np.int64) * matrix.shape[1] + columns // _FACE, return_inverse=True
            )
            places = faces * _FACE + columns % _FACE
        else:
            places = np.arange(len(rows))
        values = np.zeros((places.max(initial=0) // TILE + 1, TILE), np.float32)
        values.flat[places] = matrix.data
        return _with_values(matrix, lambda _: scratch.tensor(values, format).read().ravel()[places])


def _truncated(matrix: Matrix, bits: int) -> Matrix:
    mask = np.uint32(2**32 - 2 ** (23 - bits))
    return _with_values(matrix, lambda values: (values.view(np.uint32) & mask).view(np.float32).astype(float))


def _with_values(matrix: Matrix, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Matrix:
    if isinstance(matrix, np.ndarray):
        return change(matrix)
    return csr_array((change(matrix.data), matrix.indices, matrix.indptr), shape=matrix.shape)


def _product(blocking: Blocking, left: Matrix, right: Matrix) -> Blocks:
    height, width = blocking.block_shapes[2]
    if blocking.problem.params.mode != "sampled":
        return dense_blocks(left @ right, (height, width))
    wanted = blocking.product.c
    blocks = np.zeros((len(wanted), height, width))
    for block, row, column in zip(blocks, wanted.rows * height, wanted.columns * width, strict=True):
        found = left[row : row + height] @ right[:, column : column + width]
        block[: found.shape[0], : found.shape[1]] = found
    return blocks


def _additions(blocking: Blocking) -> NDArray[Any]:
    """The most roundings between a term and its sum: a tile's worth, and one for each tile product."""
    problem, product = blocking.problem, blocking.product
    products = np.bincount(product.products.c_block, minlength=len(product.c))
    additions = (TILE * (products > 0) + products * blocking.tiles[1])[:, None, None]
    if problem.params.mode == "sampled":
        return np.asarray(np.minimum(additions, problem.shape[1]))
    # Adding a zero is exact, so a short row has fewer.
    rows, _, columns = problem.shape
    if problem.params.mode == "sparse_x_dense":
        terms = np.diff(problem.left.indptr)[:, None]
    else:
        terms = np.bincount(problem.right.indices, minlength=columns)[None, :]
    counts = dense_blocks(np.broadcast_to(terms.astype(np.int32), (rows, columns)), blocking.block_shapes[2])
    return np.asarray(np.minimum(additions, counts))


def _partial_error(plan: Plan, left: Matrix, right: Matrix, error: Blocks) -> Blocks:
    """What packing the plan's partial sums can add, from the size of each."""
    params = plan.blocking.problem.params
    packing = _PACKINGS[params.partial_format]
    a, b = plan.blocking.operand_blocks(left, right)
    sizes = np.zeros_like(error)
    depths, packed = np.zeros((2, len(error), 1, 1))
    for each in plan.passes:
        _, left_pages, right_pages, out_pages = each.region.part
        carried = not each.region.ends_sums
        depths[out_pages] += carried
        for feed, sums in zip(each.feeds, each.sums, strict=True):
            for vertex in [multiply.vertex for multiply in feed.multiplies] if carried else sums.partials:
                if params.operands == "l1":
                    pairs = a[left_pages[vertex.left]], b[right_pages[vertex.right]]
                else:
                    pairs = a[vertex.left], b[vertex.right]
                sizes[out_pages[vertex.output]] += _scale(np.matmul(*pairs).sum(axis=0), packing)
                packed[out_pages[vertex.output]] += 1
    _require_range(sizes, params.partial_format, "partial_format")
    # A partial is packed when it is made, in each round that passes it on, and after each pass over K.
    depths = (depths + 1 + plan.rounds) * (packed > 0)
    growth = (1 + packing.relative) ** depths - 1
    slack = packed * depths * packing.absolute
    if params.math_fidelity == "HiFi3":  # the sizes include a term of under 2**-10 that the device leaves out
        error = error + 2.0**-10 * _product(plan.blocking, abs(left), abs(right))
    return np.asarray(growth * (sizes + packed * _scale(error, packing) + slack) + slack)


def _after_packing(reference: Blocks, error: Blocks, format: str) -> Blocks:
    packing = _PACKINGS[format]
    if format != "bfloat16":
        moved = packing.relative * _scale(abs(reference) + error, packing)
        return np.asarray(error + moved + packing.absolute)
    # Rounding to the nearest moves a value no further than the reference's own nearest neighbour lies.
    mantissas, exponents = np.frexp(reference)
    nearest = np.ldexp(np.round(mantissas * 256) / 256, exponents)
    return np.asarray(abs(nearest - reference) + 2 * error + packing.absolute)


def _scale(values: NDArray[Any], packing: Packing) -> NDArray[Any]:
    if not packing.shares_exponents:
        return abs(values)
    return np.asarray(abs(values).reshape(-1, _FACE).max(axis=1).repeat(_FACE).reshape(values.shape))


def _require_range(values: Blocks, format: str, key: str) -> None:
    largest = float(abs(values).max(initial=0))
    if largest > _PACKINGS[format].largest:
        fix = "Scale the operands down" + (f", or set {key} to float32." if format == "float16" else ".")
        raise ts.InputError(
            "value_out_of_range", f"The product's sums reach {largest:.3g}, which {format} cannot hold. {fix}"
        )
