"""What the result should be, and how far from it each element may lie.

The reference is SciPy's or NumPy's float64 product of the operands as the matrix unit sees them, so
neither the format nor the fidelity loosens the bound. What is left is the rounding of sums.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tilesim as ts

from .params import TILE
from .plans import Plan
from .problem import Blocking, Ints, Matrix, dense_blocks
from .rounding import MULTIPLIED_BITS, PACKINGS, SMALLEST, as_multiplied, nearest_bfloat16, truncated

Blocks = NDArray[Any]  # a stack of blocks of the result

_PATCH_SIDE = 512  # the result is worked out in patches, so that float64 arrays stay small


class _Patch(NamedTuple):
    """A rectangle of the result: its blocks' numbers, and the rows and columns of the operands for it."""

    numbers: Ints
    left: Matrix
    right: Matrix
    block_shape: tuple[int, int]

    def product(self, left: Matrix, right: Matrix) -> Blocks:
        return dense_blocks(left.astype(np.float64) @ right.astype(np.float64), self.block_shape)


class Expectation:
    """The `reference` and each element's `tolerance`, in the user's order, worked out on demand."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._blocking = plan.blocking
        self._params = plan.blocking.problem.params

    def reference(self) -> Matrix:
        return self._both[0]

    def tolerance(self) -> Matrix:
        return self._both[1]

    @cached_property
    def _both(self) -> list[Matrix]:
        stacks = self._stacks()
        return [self._blocking.assemble(stacks.pop(0)) for _ in range(2)]

    def _stacks(self) -> list[Blocks]:
        blocking, params, problem = self._blocking, self._params, self._blocking.problem
        left, right = (
            as_multiplied(operand, params.format, bits, self._plan.layout.device)
            for operand, bits in zip(
                (problem.left, problem.right), MULTIPLIED_BITS[params.math_fidelity], strict=True
            )
        )
        products = np.bincount(blocking.product.products.c_block, minlength=len(blocking.product.c))
        partials = None if params.partial_format == "float32" else _Partials(self._plan, left, right)
        stacks = [np.empty((len(products), *blocking.block_shapes[2]), np.float32) for _ in range(2)]
        for patch in _patches(blocking, left, right):
            exact = patch.product(patch.left, patch.right)
            left_out = np.zeros_like(exact)
            if params.math_fidelity == "HiFi3":  # which skips the product of the two low parts
                highs = list(map(truncated, (patch.left, patch.right), MULTIPLIED_BITS["LoFi"]))
                lows = patch.left - highs[0], patch.right - highs[1]
                exact -= patch.product(*lows)
                left_out = patch.product(*map(abs, lows))

            # Between a term and its sum lie at most a tile's worth of additions and one for each tile
            # product, and fewer in a short row. Each may be off by a last place of |A| @ |B|.
            additions = np.minimum(
                TILE + products[patch.numbers, None, None] * blocking.tiles[1], _terms(patch)
            )
            error = additions * (2.0**-23 * patch.product(abs(patch.left), abs(patch.right)) + SMALLEST)
            if partials:
                error += partials.error(patch.numbers, error + left_out)
            _require_range(exact, params.result_format, "output_format")
            stacks[0][patch.numbers], stacks[1][patch.numbers] = _as_packed(
                exact, error, params.result_format
            )
        return stacks


def relative_error(blocking: Blocking, result: Blocks) -> float:
    """How far the result is from the product of the operands as they were given, in the Frobenius norm."""
    wrong = whole = 0.0
    for patch in _patches(blocking, blocking.problem.left, blocking.problem.right):
        exact = patch.product(patch.left, patch.right)
        with np.errstate(invalid="ignore"):  # a wrong result may hold anything
            wrong += float(np.square(result[patch.numbers] - exact).sum())
        whole += float(np.square(exact).sum())
    return math.sqrt(wrong / whole) if whole else 0.0


class _Partials:
    """Bounds what packing partial sums in a narrow format adds, from the size of each of the plan's."""

    def __init__(self, plan: Plan, left: Matrix, right: Matrix) -> None:
        blocking, params = plan.blocking, plan.blocking.problem.params
        self._packing = PACKINGS[params.partial_format]
        self._sizes = np.zeros((len(blocking.product.c), *blocking.block_shapes[2]))
        self._counts, carries = np.zeros((2, len(self._sizes), 1, 1))
        a, b = blocking.operand_blocks(left, right)
        for each in plan.passes:
            _, left_pages, right_pages, out_pages = each.region.part
            if params.operands != "l1":  # where vertices name the whole product's pages already
                left_pages, right_pages = np.arange(len(a)), np.arange(len(b))
            is_carried = not each.region.ends_sums
            carries[out_pages] += is_carried
            for feed, sums in zip(each.feeds, each.sums, strict=True):
                for output, lefts, rights in (
                    [m.vertex for m in feed.multiplies] if is_carried else sums.partials
                ):
                    partial = (a[left_pages[lefts]].astype(np.float64) @ b[right_pages[rights]]).sum(axis=0)
                    self._sizes[out_pages[output]] += self._packing.scale(partial)
                    self._counts[out_pages[output]] += 1
        _require_range(self._sizes, params.partial_format, "partial_format")
        # A partial is packed when it is made, in each round that passes it on, and after each pass over K.
        self._packings = 1 + plan.rounds + carries

    def error(self, numbers: Ints, unsure: Blocks) -> Blocks:
        """For those blocks of the result, when a partial's size may be off by `unsure`."""
        packing, counts, packings = self._packing, self._counts[numbers], self._packings[numbers]
        slack = counts * packings * packing.absolute
        growth = (1 + packing.relative) ** packings - 1
        return np.asarray(growth * (self._sizes[numbers] + counts * packing.scale(unsure) + slack) + slack)


def _patches(blocking: Blocking, left: Matrix, right: Matrix) -> Iterator[_Patch]:
    outputs, (height, width) = blocking.product.c, blocking.block_shapes[2]
    if blocking.problem.params.mode == "sampled":
        for number, (i, j) in enumerate(zip(outputs.rows * height, outputs.columns * width, strict=True)):
            yield _Patch(np.array([number]), left[i : i + height], right[:, j : j + width], (height, width))
        return
    numbers = np.arange(len(outputs)).reshape(outputs.shape)
    # A patch spans the whole pattern, so that each part of the dense operand is widened only once.
    down, across = (max(1, _PATCH_SIDE // side) for side in (height, width))
    if blocking.problem.params.mode == "sparse_x_dense":
        down, across = outputs.shape[0], max(1, down * across // outputs.shape[0])
    else:
        down, across = max(1, down * across // outputs.shape[1]), outputs.shape[1]
    for i in range(0, outputs.shape[0], down):
        for j in range(0, outputs.shape[1], across):
            rows, columns = slice(i * height, (i + down) * height), slice(j * width, (j + across) * width)
            yield _Patch(
                numbers[i : i + down, j : j + across].ravel(), left[rows], right[:, columns], (height, width)
            )


def _terms(patch: _Patch) -> Blocks:
    """How many terms each element's sum has."""
    (rows, inner), columns = patch.left.shape, patch.right.shape[1]
    if not isinstance(patch.left, np.ndarray):
        terms = np.diff(patch.left.indptr)[:, None]
    elif not isinstance(patch.right, np.ndarray):
        terms = np.bincount(patch.right.indices, minlength=columns)
    else:
        terms = np.array(inner)
    return dense_blocks(np.broadcast_to(terms, (rows, columns)), patch.block_shape)


def _as_packed(exact: Blocks, error: Blocks, format: str) -> tuple[Blocks, Blocks]:
    """The reference and the tolerance for a sum that is within `error` of `exact` before it is packed."""
    packing = PACKINGS[format]
    if format != "bfloat16":
        moved = packing.relative * packing.scale(abs(exact) + error) + packing.absolute
        return exact, error + moved + 2.0**-23 * abs(exact)  # the last, as both are kept in float32
    # Most elements have only one right value. Elsewhere the bound lies between the last right value and
    # the first wrong one.
    nearest = nearest_bfloat16(exact)
    reach = np.maximum(nearest_bfloat16(exact + error) - nearest, nearest - nearest_bfloat16(exact - error))
    return nearest, 1.5 * reach + packing.absolute


def _require_range(values: Blocks, format: str, key: str) -> None:
    largest = float(abs(values).max(initial=0))
    if largest > PACKINGS[format].largest:
        fix = "Scale the operands down" + (f", or set {key} to float32." if format == "float16" else ".")
        raise ts.InputError(
            "value_out_of_range", f"The product's sums reach {largest:.3g}, which {format} cannot hold. {fix}"
        )
