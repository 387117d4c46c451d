"""Makes the plan that was named or, for `auto`, chooses one by the planners' estimates."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import tilesim as ts
from tilesim import sparse

from .blocks import Stack
from .multicast import plan_multicast
from .params import SCHEDULES, TILE
from .placed import forced_cut, plan_as_saved, plan_by_function, plan_by_method
from .placed.blocking import Blocking, placed_block
from .placed.estimate import guess_block_group
from .plan import Plan
from .problem import Ints, Problem, mask_of
from .schedules import SchedulePlan

_MOST_FOR_A_RIVAL = 2**15  # tile products; with more, there is plenty to share
_CLEARLY_FASTER = 0.8  # since multicast's estimate errs on the slow side
_GRAINS = 32, 16, 8, 4, 2
_FULL = 0.75  # of the elements of blocks that count as the matrix's own


class Row(NamedTuple):
    """A line of the report's comparison. Only `cycles` come from simulation."""

    placement: str
    variant: str | None = None
    reduce: str | None = None
    passes: int | None = None
    estimated_cycles: int | None = None
    cycles: int | None = None
    outcome: str = "not run"


def choose_plan(given: Problem) -> tuple[Plan, list[Row]]:
    """The plan to run, and a row for each other one that was considered or that the user asked for."""
    params, device = given.params, given.device
    if not device.dram_banks and given.least_share_bytes > device.l1_free_bytes:
        raise ts.InputError(
            "l1_overflow",
            f"The matrices need at least {given.least_share_bytes:,} bytes of each core, which has "
            f"{device.l1_free_bytes:,}, and {device.name} has no DRAM.",
        )
    plan, rows = _best(given) if params.method == "auto" else (_named(given, params.method), [])
    for method in dict.fromkeys(params.compare):
        if method != params.method and (method != plan.name or plan.problem.order.method != "none"):
            row = _timed(given, method)
            estimate = next((each.estimated_cycles for each in rows if each.placement == row.placement), None)
            rows = [
                *(each for each in rows if each.placement != row.placement),
                row._replace(estimated_cycles=estimate),
            ]
    return plan, rows


def row_of(plan: Plan, cycles: int | None, outcome: str) -> Row:
    variant = ", ".join(filter(None, [plan.variant, plan.problem.order.method.removesuffix("none")]))
    return Row(plan.name, variant, plan.reduce, plan.passes, plan.estimated_cycles, cycles, outcome)


def _timed(given: Problem, method: str | Path) -> Row:
    name = method.name if isinstance(method, Path) else method
    try:
        plan = _best(given)[0] if method == "auto" else _named(given, method)

        def report(cycle: int, finished: int, submitted: int) -> None:
            ts.show_progress(f"Timing {name}, cycle {cycle:,}", finished, submitted)

        with ts.Session(given.device, values=False, checks=False, progress=report) as session:
            plan.execute(session)
            return row_of(plan, session.summary().cycles, "timed")._replace(placement=name)
    except ts.InputError as error:
        if error.code not in ("l1_overflow", "missing_extra", "limit_exceeded"):
            raise
        return Row(name, outcome=error.code.replace("_", " "))


def _named(given: Problem, method: str | Path) -> Plan:
    params = given.params
    if isinstance(method, Path) and method.suffix.lower() != ".py":
        saved = sparse.SavedPlacement(method)
        return plan_as_saved(given.reordered(saved.reordering(given.order.matrix)), saved)
    problem = _reordered(given, (TILE, TILE) if method == "multicast" else placed_block(params))
    if isinstance(method, Path):
        return plan_by_function(problem, method)
    if method != "multicast" and method not in SCHEDULES:
        return plan_by_method(problem, method)
    if not problem.order.matrix.nnz:
        return _Nothing(problem, method)
    return plan_multicast(problem) if method == "multicast" else SchedulePlan(problem, method)


def _best(given: Problem) -> tuple[Plan, list[Row]]:
    """Multicast, unless there is so little to share that block-group's slices of K do better."""
    ts.show_progress("Planning")
    problem = _gathered(given) if given.params.reorder in (None, "auto") else _reordered(given, (TILE, TILE))
    as_named = _reordered(given, placed_block(given.params))
    baseline = _block_group_row(as_named)
    if not problem.order.matrix.nnz:
        return _Nothing(problem, "multicast"), [baseline]
    # As a rival, block-group has the same order as multicast, and blocks of one tile.
    is_baseline = problem is as_named and placed_block(given.params) == (TILE, TILE)
    rival = replace(problem, params=problem.params.model_copy(update={"block": (TILE, TILE)}))
    pattern = problem.pattern(TILE, TILE)
    is_small = max(len(pattern.rows), *pattern.grid) * problem.dense_tiles <= _MOST_FOR_A_RIVAL
    try:
        plan = plan_multicast(problem)
    except ts.InputError:
        if not is_small:
            raise
        return plan_by_method(rival, "block_group"), [Row("multicast", outcome="l1 overflow")]

    if is_small:
        estimate = (baseline if is_baseline else _block_group_row(rival)).estimated_cycles
        if estimate and estimate < _CLEARLY_FASTER * (plan.estimated_cycles or 0):
            with suppress(ts.InputError):  # it may not fit
                winner = plan_by_method(rival, "block_group")
                winner.estimated_cycles = estimate
                return winner, [*[baseline] * (not is_baseline), row_of(plan, None, "not run")]
    return plan, [baseline]


def _block_group_row(problem: Problem) -> Row:
    """What `placement: block_group` would do, without the time that it takes to place and to simulate."""
    try:
        guess = guess_block_group(Blocking.squarest(problem), *forced_cut(problem))
    except ts.InputError as error:
        return Row("block_group", outcome=error.code.replace("_", " "))
    return Row("block_group", f"split {guess.split}, parts {guess.parts}", estimated_cycles=guess.cycles)


def _reordered(given: Problem, block: tuple[int, int]) -> Problem:
    method = given.params.reorder or "none"
    if method == "none":
        return given
    return given.reordered(sparse.reorder_matrix(given.order.matrix, method, block=block))


def _gathered(given: Problem) -> Problem:
    """In an order that needs fewer tiles, if one is found. The matrix's own small blocks move whole."""
    matrix = given.order.matrix
    grain = next(
        (side for side in _GRAINS if matrix.nnz >= _FULL * len(given.pattern(side, side).rows) * side**2), 1
    )
    if grain == TILE:
        return given
    if grain == 1:
        return given.reordered(sparse.reorder_matrix(matrix, "auto"))
    order = sparse.reorder_matrix(mask_of(given.pattern(grain, grain)), "auto", block=TILE // grain)
    if order.method == "none":
        return given
    rows, columns = (
        _spread(each, grain, length)
        for each, length in zip((order.rows, order.columns), matrix.shape, strict=True)
    )
    return given.reordered(
        replace(order, matrix=matrix[rows][:, columns].sorted_indices(), rows=rows, columns=columns)
    )


def _spread(order: Ints, grain: int, length: int) -> Ints:
    """An order of blocks as one of lines. A short last block stays last, to keep the rest aligned."""
    lines = (order[order < length // grain, None] * grain + np.arange(grain)).ravel()
    return np.append(lines, np.arange(len(lines), length))


class _Nothing(Plan):
    """A matrix with no entries leaves nothing to store, and costs just the launch."""

    variant, tile_products = "", 0

    def __init__(self, problem: Problem, name: str) -> None:
        self.problem, self.name = problem.with_sparse_left(), name

    def execute(self, session: ts.Session) -> Stack:
        async def idle(k: ts.Dataflow) -> None:
            pass

        run = session.load(ts.Program("sparse_matmul", writer=idle))
        run.wait(run.submit("sparse_matmul", group=(0, 1)))
        run.stop()
        nowhere = np.zeros(0, np.int64)
        return Stack(session.empty((0, TILE, TILE), memory="l1", name="result blocks"), nowhere, nowhere)

    def facts(self) -> dict[str, Any]:
        return {"cores_used": 0}
