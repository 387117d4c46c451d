"""What the report says about a run besides its time: the plan, its memory, and advice."""

import math
from typing import Any

import numpy as np

import tilesim as ts

from .dense import faster_dense_cycles
from .params import TILE
from .plans import Plan

_LOW_FILL = 0.1
_MANY_FETCHES = 2


def describe(plan: Plan) -> dict[str, Any]:
    """What tells one plan from another."""
    layout = plan.layout
    if layout.left_axis is None:
        variant = f"split {layout.placement.split}, parts {layout.placement.parts}"
    else:
        length = plan.blocking.tiles[plan.blocking.problem.dense_axis] * TILE
        variant = f"A along {'xy'[layout.left_axis]}, dense {length}"
    return {"placement": layout.method, "variant": variant, "reduce": plan.form, "passes": len(plan.passes)}


def facts(plan: Plan, summary: ts.Result) -> dict[str, Any]:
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


def _block_density(plan: Plan) -> float:
    present = plan.blocking.product.present
    return len(present) / math.prod(present.shape)


def _block_fill(plan: Plan) -> float:
    """The share of the present blocks' elements that are not zero."""
    problem = plan.blocking.problem
    elements = len(plan.blocking.product.present) * math.prod(problem.params.block)
    return float(problem.order.matrix.nnz / max(elements, 1))
