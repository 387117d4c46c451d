"""What the result should be. Any order of the block products is right, so no schedule is looked at."""

from collections import Counter
from itertools import chain

from tilesim import bounds

from .plans import Plan


def expect(plan: Plan) -> bounds.Product:
    problem, params = plan.blocking.problem, plan.blocking.params
    order = problem.order
    is_reordered = order.method != "none"
    return bounds.Product(
        problem.left,
        problem.right,
        plan.layout.device,
        format=params.format,
        output_format=params.result_format,
        math_fidelity=params.math_fidelity,
        fp32_dest_acc_en=True,
        partial_format=params.partial_format,
        # A partial is packed when it is made, in each round that passes it on, and after each pass over K.
        packings=1 + plan.rounds + _carries(plan),
        sampled=order.matrix if params.mode == "sampled" else None,
        rows=order.rows if is_reordered and params.mode != "dense_x_sparse" else None,
        columns=order.columns if is_reordered and params.mode != "sparse_x_dense" else None,
    )


def _carries(plan: Plan) -> int:
    """The most passes that hand any one sum on to the next."""
    carried = (each.region.part.out_pages.tolist() for each in plan.passes if not each.region.ends_sums)
    return max(Counter(chain.from_iterable(carried)).values(), default=0)
