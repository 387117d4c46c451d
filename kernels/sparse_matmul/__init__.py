"""A block-sparse matrix product: sparse x dense, dense x sparse, or dense x dense sampled on a pattern.

The host cuts the matrices into blocks (problem, blocks), places the block products on cores in passes that
fit L1 (plans, multicast, search), and writes a list of work for each kernel (feeds, reduction, passes). One
reader, compute kernel and writer (dataflow, operands, compute) then follow those lists, whatever the
placement. Start reading at protocol, which says what is in the lists.
"""

import numpy as np

import tilesim as ts

from .params import Params

__all__ = ["Params", "run"]


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    # Imported here, so that listing the workloads does not load SciPy.
    from .blocks import result_matrix
    from .execution import execute
    from .problem import load_problem
    from .report import advice, facts
    from .search import choose_plan
    from .verification import expect

    plan, compared = choose_plan(load_problem(params, rng), session.device)
    blocks = execute(session, plan)
    summary = session.summary()
    result, expected, found = result_matrix(plan.blocking, blocks), expect(plan), facts(plan, summary)
    if session.values:
        found["relative_error"] = expected.relative_error(result)
    return ts.Outcome(
        result,
        expected,
        facts=found,
        tables={"plans_compared": compared} if compared else {},
        advice=advice(plan, summary),
    )
