"""A block-sparse matrix product: sparse x dense, dense x sparse, or dense x dense sampled on a pattern.

The host loads the matrices (problem), makes a plan (choice), runs it, and reports. There are three kinds of
plan, each a package with its own kernels: multicast, which is the fastest; placed, which runs block-group
or any other placement of block products; and schedules, which are programs that were measured on a card.
"""

import numpy as np

import tilesim as ts

from .params import Params

__all__ = ["Params", "run"]


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    # Imported here, so that listing the workloads does not load SciPy.
    from .choice import choose_plan, row_of
    from .problem import load_problem
    from .report import advice, facts
    from .verification import expect

    plan, others = choose_plan(load_problem(params, session.device, rng))
    result = plan.execute(session).as_users(plan.problem)
    summary = session.summary()
    found, expected = facts(plan, summary), expect(plan, session.values)
    if session.values:
        found["relative_error"] = expected.relative_error(result)
    rows = [*others, row_of(plan, summary.cycles, "chosen")]
    return ts.Outcome(
        result,
        expected,
        facts=found,
        tables={"plans_compared": [row._asdict() for row in rows]} if others else {},
        advice=advice(plan, summary),
    )
