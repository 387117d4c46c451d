"""What the report says about a run besides its time: the plan, its memory, and advice."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilesim as ts

from .blocks import result_rows
from .dense import faster_dense_cycles
from .params import TILE
from .patches import Patch, Patches, float64_product
from .plans import Plan
from .problem import Blocking

_LOW_FILL = 0.1
_MANY_FETCHES = 2
_VALUES_AT_ONCE = 2**20


def describe(plan: Plan) -> dict[str, Any]:
    """What tells one plan from another."""
    layout = plan.layout
    if layout.left_axis is None:
        variant = f"split {layout.placement.split}, parts {layout.placement.parts}"
    else:
        length = plan.blocking.tiles[plan.blocking.problem.dense_axis] * TILE
        variant = f"A along {'xy'[layout.left_axis]}, dense {length}"
    return {"placement": layout.method, "variant": variant, "reduce": plan.form, "passes": len(plan.passes)}


def facts(plan: Plan, summary: ts.Result, result: ts.Tensor | None) -> dict[str, Any]:
    problem, layout, product = plan.blocking.problem, plan.layout, plan.blocking.product
    placement, (m, k, n) = layout.placement, problem.shape
    busy = {core for each in plan.passes for core in np.unique(each.placement.vertex_core).tolist()}
    found: dict[str, Any] = {
        "product": f"{m} x {k} times {k} x {n}",
        "nnz": problem.order.matrix.nnz,
        "blocks": len(product.present),
        "block_density": _block_density(plan),
        "block_fill": _block_fill(plan),
        "reorder": problem.order.method,
    }
    if problem.order.method != "none":
        found["blocks_before_reorder"] = problem.order.blocks_before
    found["placement"] = layout.method
    if layout.left_axis is None:
        found |= {"split": placement.split, "parts": placement.parts}
    else:
        found["multicast"] = describe(plan)["variant"]
    found |= {
        "reduce": plan.form,
        "reduce_rounds": plan.rounds,
        "passes": len(plan.passes),
        "tile_products": product.product_count * math.prod(plan.blocking.tiles),
        "cores_used": len(busy),
        "estimated_bytes": round(placement.estimated_bytes),
        "exact_bytes": placement.peak_bytes,
        "allocated_bytes": max(core.l1_peak_bytes for core in summary.cores),
    }
    if result is not None:
        found["relative_error"] = _relative_error(plan.blocking, result)
    return found


def advice(plan: Plan, summary: ts.Result) -> list[str]:
    problem, product, sentences = plan.blocking.problem, plan.blocking.product, []
    if not product.product_count:
        return ["The matrix has no entries, so the result is zero."]
    if dense := faster_dense_cycles(problem, plan.layout.device, summary.cycles):
        sentences.append(
            f"A dense product would be faster: the matmul workload takes {dense:,} cycles for this shape. "
            f"{_block_density(plan):.0%} of the blocks are present."
        )
    fetched = sum(feed.fetched_bytes for each in plan.passes for feed in each.feeds)
    fetches = fetched / (len(product.a) * product.a_bytes + len(product.b) * product.b_bytes)
    if problem.params.placement not in ("multicast", "auto") and fetches > _MANY_FETCHES:
        sentences.append(
            f"An operand block is fetched {fetches:.1f} times on average. "
            "`placement: multicast` shares them, and `placement: auto` finds the fastest plan."
        )
    if problem.params.reorder == "none" and len(product.present) > 1 and _block_fill(plan) < _LOW_FILL:
        sentences.append(
            f"The blocks are only {_block_fill(plan):.1%} full. "
            "`reorder: auto` may gather the entries into fewer."
        )
    return sentences


def _relative_error(blocking: Blocking, result: ts.Tensor) -> float:
    """How far the result is from the product of the operands as they were given, in the Frobenius norm."""
    wrong = whole = 0.0
    for found, patch in _patches_of(blocking, result):
        exact = float64_product(patch.left, patch.right)
        with np.errstate(invalid="ignore"):  # a wrong result may hold anything
            wrong += float(np.square(found - exact).sum())
        whole += float(np.square(exact).sum())
    return math.sqrt(wrong / whole) if whole else 0.0


def _patches_of(blocking: Blocking, result: ts.Tensor) -> Iterator[tuple[NDArray[Any], Patch]]:
    """Each patch of the product, after what the result holds there."""
    problem = blocking.problem
    patches, (length, _, columns) = Patches(blocking, problem.left, problem.right), problem.shape
    if problem.params.mode == "sampled":
        blocks = result.read()
        yield from ((blocks[place], patch) for place, patch in patches.of_blocks())
        return
    step = TILE * max(1, _VALUES_AT_ONCE // (TILE * columns))
    for top in range(0, length, step):
        rows = np.arange(top, min(top + step, length))
        band = result_rows(blocking, result.read, rows)
        yield from ((band[place], patch) for place, patch in patches.of_rows(rows))


def _block_density(plan: Plan) -> float:
    present = plan.blocking.product.present
    return len(present) / math.prod(present.shape)


def _block_fill(plan: Plan) -> float:
    """The share of the present blocks' elements that are not zero."""
    problem = plan.blocking.problem
    elements = len(plan.blocking.product.present) * math.prod(problem.params.block)
    return float(problem.order.matrix.nnz / max(elements, 1))
