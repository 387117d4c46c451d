"""What the result should be, and how far from it each element may lie.

The reference is SciPy's or NumPy's float64 product of the operands as the matrix unit sees them, so
neither the format nor the fidelity loosens the bound. What is left is the rounding of sums.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilesim as ts

from .blocks import in_users_order, operand_blocks, sampled_entries
from .params import TILE
from .patches import Patch, Patches, float64_product
from .plans import Plan
from .problem import Ints, Matrix
from .rounding import MULTIPLIED_BITS, PACKINGS, SMALLEST, nearest_bfloat16, round_as_multiplied, truncated

Values = NDArray[Any]


def expect(plan: Plan) -> tuple[Callable[[], Matrix], Callable[[], Matrix]]:
    """The reference and each element's tolerance, in the user's order, worked out on demand.

    To spare a copy, the first demand rounds the problem's operands in place.
    """
    blocking, both = plan.blocking, _Expectation(plan)
    if blocking.params.mode == "sampled":
        return (
            lambda: sampled_entries(blocking, both.blocks[0]),
            lambda: sampled_entries(blocking, both.blocks[1]),
        )
    return (
        in_users_order(blocking.problem, lambda rows: both.rows(rows)[0]),
        in_users_order(blocking.problem, lambda rows: both.rows(rows)[1]),
    )


class _Expectation:
    """The reference and the tolerance, one after the other along a first axis, in the device's order."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._blocking, self._params = plan, plan.blocking, plan.blocking.params
        self._latest: tuple[Ints, Values] | None = None

    def rows(self, rows: Ints) -> Values:
        """Of a dense result."""
        if not (self._latest and np.array_equal(self._latest[0], rows)):
            both = np.empty((2, len(rows), self._blocking.problem.shape[2]), np.float32)
            for place, patch in self._patches.of_rows(rows):
                both[0][place], both[1][place] = self._of_patch(patch)
            self._latest = rows, both
        return self._latest[1]

    @cached_property
    def blocks(self) -> Values:
        """Of a sampled result."""
        both = np.zeros((2, len(self._blocking.product.c), *self._blocking.block_shapes[2]), np.float32)
        for place, patch in self._patches.of_blocks():
            both[0][place], both[1][place] = self._of_patch(patch)
        return both

    @cached_property
    def _operands(self) -> list[Matrix]:
        problem, params, device = self._blocking.problem, self._params, self._plan.layout.device
        operands = [problem.left, problem.right]
        for operand, bits in zip(operands, MULTIPLIED_BITS[params.math_fidelity], strict=True):
            round_as_multiplied(operand, params.format, bits, device)
        return operands

    @cached_property
    def _patches(self) -> Patches:
        return Patches(self._blocking, *self._operands)

    @cached_property
    def _partials(self) -> "_Partials":
        return _Partials(self._plan, *self._operands)

    @cached_property
    def _tile_products(self) -> Ints:
        """How many are summed into a tile of each block of the result."""
        product = self._blocking.product
        return np.bincount(product.products.c_block, minlength=len(product.c)) * self._blocking.tiles[1]

    def _of_patch(self, patch: Patch) -> tuple[Values, Values]:
        params, exact = self._params, float64_product(patch.left, patch.right)
        left_out: Values | float = 0.0
        if params.math_fidelity == "HiFi3":  # which skips the product of the two low parts
            highs = list(map(truncated, (patch.left, patch.right), MULTIPLIED_BITS["LoFi"]))
            lows = patch.left - highs[0], patch.right - highs[1]
            exact -= float64_product(*lows)
            left_out = float64_product(*map(abs, lows))

        # Between a term and its sum lie at most a tile's worth of additions and one for each tile
        # product, and fewer in a short row. Each may be off by a last place of |A| @ |B|.
        additions = np.minimum(TILE + self._tile_products[patch.blocks], patch.terms)
        error = additions * (2.0**-23 * float64_product(abs(patch.left), abs(patch.right)) + SMALLEST)
        if params.partial_format != "float32":
            error += self._partials.error(patch, error + left_out)
        _require_range(exact, params.result_format, "output_format")
        return _as_packed(exact, error, params.result_format)


class _Partials:
    """Bounds what packing partial sums in a narrow format adds, from the size of each of the plan's."""

    def __init__(self, plan: Plan, left: Matrix, right: Matrix) -> None:
        blocking, params = plan.blocking, plan.blocking.params
        self._packing = PACKINGS[params.partial_format]
        self._sizes = np.zeros((len(blocking.product.c), *blocking.block_shapes[2]))
        self._counts, carries = np.zeros((2, len(self._sizes)))
        a, b = (stack() for stack in operand_blocks(blocking, left, right))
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

    def error(self, patch: Patch, unsure: Values) -> Values:
        """For each element of the patch, when a partial's size may be off by `unsure`."""
        packing, counts, packings = self._packing, self._counts[patch.blocks], self._packings[patch.blocks]
        height, width = self._sizes.shape[1:]
        sizes = self._sizes[patch.blocks, patch.rows[:, None] % height, patch.columns % width]
        slack = counts * packings * packing.absolute
        growth = (1 + packing.relative) ** packings - 1
        return np.asarray(growth * (sizes + counts * packing.scale(unsure) + slack) + slack)


def _as_packed(exact: Values, error: Values, format: str) -> tuple[Values, Values]:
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


def _require_range(values: Values, format: str, key: str) -> None:
    largest = float(abs(values).max(initial=0))
    if largest > PACKINGS[format].largest:
        fix = "Scale the operands down" + (f", or set {key} to float32." if format == "float16" else ".")
        raise ts.InputError(
            "value_out_of_range", f"The product's sums reach {largest:.3g}, which {format} cannot hold. {fix}"
        )
