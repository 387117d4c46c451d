"""What the report says about a run besides its time: the plan, its memory, and advice."""

import math
from typing import Any

import tilesim as ts
from tilesim import sparse

from .dense import faster_dense_cycles
from .params import TILE
from .placed.blocking import Blocking
from .plan import Plan
from .problem import Problem

_LOW_FILL = 0.1


def facts(plan: Plan, summary: ts.Result) -> dict[str, Any]:
    problem = plan.problem.as_given
    (m, k, n), order, multiplied = problem.shape, problem.order, plan.tile_products * TILE**3
    found: dict[str, Any] = {
        "product": f"{m} x {k} times {k} x {n}",
        "nnz": order.matrix.nnz,
        "blocks": _blocks(problem),
        "block_density": _block_density(problem),
        "block_fill": _block_fill(problem),
        "reorder": order.method,
    }
    if order.method != "none":
        found["blocks_before_reorder"] = order.blocks_before
    return found | {
        "placement": plan.name,
        "reduce": plan.reduce,
        "reduce_rounds": 0,
        "passes": plan.passes,
        "tile_products": plan.tile_products,
        "padding": 1 - order.matrix.nnz * problem.free / multiplied if multiplied else 0.0,
        **_estimated_bytes(problem),
        **plan.facts(),
        "allocated_bytes": max(core.l1_peak_bytes for core in summary.cores),
    }


def advice(plan: Plan, summary: ts.Result) -> list[str]:
    problem, sentences = plan.problem.as_given, []
    params = problem.params
    if not plan.tile_products:
        return ["The matrix has no entries, so the result is zero."]
    if dense := faster_dense_cycles(problem, summary.cycles):
        sentences.append(
            f"A dense product would be faster: the matmul workload takes {dense:,} cycles for this shape. "
            f"{_block_density(problem):.0%} of the blocks are present."
        )
    sentences += plan.advice()
    may_reorder = params.method != "auto" and params.reorder is None and problem.order.method == "none"
    if may_reorder and _blocks(problem) > 1 and _block_fill(problem) < _LOW_FILL:
        sentences.append(
            f"The blocks are only {_block_fill(problem):.1%} full. "
            "`reorder: auto` may gather the entries into fewer."
        )
    return sentences


def _estimated_bytes(problem: Problem) -> dict[str, int]:
    try:
        estimate = sparse.estimate_memory(Blocking.squarest(problem).product, problem.device.core_count)
    except ts.InputError:  # there are more block products than block-group takes
        return {}
    return {"estimated_bytes": round(estimate.peak_bytes)}


def _blocks(problem: Problem) -> int:
    return len(problem.pattern(*problem.params.block).rows)


def _block_density(problem: Problem) -> float:
    return _blocks(problem) / math.prod(problem.pattern(*problem.params.block).grid)


def _block_fill(problem: Problem) -> float:
    """The share of the present blocks' elements that are not zero."""
    return float(problem.order.matrix.nnz / max(_blocks(problem) * math.prod(problem.params.block), 1))
