"""What the result should be. Any order of the block products is right, so no schedule is looked at."""

from typing import Any

import tilesim as ts
from tilesim import bounds

from .plan import Plan


def expect(plan: Plan, has_values: bool) -> bounds.Product:
    problem = plan.problem.as_given
    params, order, (m, k, n) = problem.params, problem.order, problem.shape
    is_reordered = order.method != "none"
    # A timing-only run must not pay to make operands that it never looks at.
    unmade: Any = (
        ts.Banded((m, k), lambda rows: problem.left[rows]),
        ts.Banded((k, n), lambda rows: problem.right[rows]),
    )
    left, right = (problem.left, problem.right) if has_values else unmade
    return bounds.Product(
        left,
        right,
        problem.device,
        format=params.format,
        output_format=params.result_format,
        math_fidelity=params.math_fidelity,
        fp32_dest_acc_en=plan.fp32_dest_acc_en,
        partial_format=plan.partial_format,
        packings=plan.packings,
        sampled=order.matrix if params.mode == "sampled" else None,
        rows=order.rows if is_reordered and params.mode != "dense_x_sparse" else None,
        columns=order.columns if is_reordered and params.mode != "sparse_x_dense" else None,
    )
