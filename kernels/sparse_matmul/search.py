"""Chooses the plan: the one that was named or, for `auto`, the fastest in timing-only simulation."""

import math
from typing import Any

import numpy as np

import tilesim as ts

from .execution import execute
from .multicast import multicast_layouts
from .plans import Layout, Plan, placed_layout
from .problem import Problem
from .rates import dram_cycles, math_cycles
from .report import describe

Row = dict[str, Any]

_MULTICAST_TRIALS = 3
# Fetching operands core by core, in any order, rarely takes less than this share of block-group's time.
_WITHIN_REACH = 2 / 3


def choose_plan(problem: Problem, device: ts.DeviceSpec) -> tuple[Plan, list[Row]]:
    """The plan to run, and a row for each plan that was compared."""
    params = problem.params
    split = None if params.split == "auto" else params.split
    parts = None if params.parts == "auto" else params.parts
    forms = ["tree", "owner"] if params.reduce == "auto" else [params.reduce]
    if params.placement == "multicast":
        return multicast_layouts(problem, device, 1)[0].plan(forms[0]), []
    if params.placement != "auto":
        return placed_layout(problem, device, params.placement, split, parts).plan(forms[0]), []

    contest = _Contest(placed_layout(problem, device, "block_group", split, parts).plan(forms[0]))
    for layout in multicast_layouts(problem, device, _MULTICAST_TRIALS):
        contest.enter(layout, forms[0])
    if contest.best_cycles > _WITHIN_REACH * contest.baseline_cycles:
        for other_split, other_parts in _other_cuts(contest.baseline, split, parts):
            contest.enter(placed_layout(problem, device, "block_group", other_split, other_parts), forms[0])
        contest.enter(placed_layout(problem, device, "round_robin", split, parts), forms[0])
        contest.enter(placed_layout(problem, device, "partition", split, parts), forms[0])
    if contest.best.rounds > 1:  # with one round, the forms are the same
        for form in forms[1:]:
            contest.enter(contest.best.layout, form)
    return contest.best, contest.rows


def _other_cuts(baseline: Plan, split: str | None, parts: int | None) -> list[tuple[str, int]]:
    """The splits and slices of K to try beside the ones that block-group chose for memory."""
    chosen, depth = baseline.layout.placement, baseline.blocking.product.shape[1]
    counts = (
        [parts] if parts else sorted({1, chosen.parts, min(2 * chosen.parts, depth), -(-chosen.parts // 2)})
    )
    cuts = [(each, count) for each in ([split] if split else ["col", "row"]) for count in counts]
    return [cut for cut in cuts if cut != (chosen.split, chosen.parts)]


class _Contest:
    """The baseline is timed to its end. A rival is dropped as soon as it is sure to lose."""

    def __init__(self, baseline: Plan) -> None:
        self.baseline = self.best = baseline
        self.baseline_cycles = self.best_cycles = _cycles(baseline, None)
        self._rows = [describe(baseline) | {"cycles": self.best_cycles, "outcome": "slower"}]
        self._winner = 0

    @property
    def rows(self) -> list[Row]:
        return [row | {"outcome": "chosen"} if n == self._winner else row for n, row in enumerate(self._rows)]

    def enter(self, layout: Layout, form: str) -> None:
        try:
            plan = layout.plan(form)
        except ts.InputError as error:  # such as a missing extra
            blank = dict.fromkeys(self._rows[0])
            self._rows.append(blank | {"placement": layout.method, "outcome": error.code.replace("_", " ")})
            return
        cycles, outcome = None, "ruled out"
        if _least_cycles(plan) < self.best_cycles:
            try:
                cycles, outcome = _cycles(plan, self.best_cycles), "slower"
            except ts.KernelError as error:
                if error.code != "cycle_limit":
                    raise
                outcome = "stopped"
        if cycles is not None and cycles < self.best_cycles:
            self.best, self.best_cycles, self._winner = plan, cycles, len(self._rows)
        self._rows.append(describe(plan) | {"cycles": cycles, "outcome": outcome})


def _cycles(plan: Plan, most: int | None) -> int:
    def report(cycle: int, finished: int, submitted: int) -> None:
        ts.show_progress(f"Timing {plan.layout.method}, cycle {cycle:,}", finished, submitted)

    with ts.Session(plan.layout.device, values=False, checks=False, progress=report) as session:
        execute(session, plan, most)
        return session.summary().cycles


def _least_cycles(plan: Plan) -> float:
    """A time that the plan cannot beat: its launches, and its reads of DRAM or its busiest core's math."""
    device, params = plan.layout.device, plan.blocking.params
    each_product = math.prod(plan.blocking.tiles) * math_cycles(device, params.math_fidelity)
    total = 0.0
    for each in plan.passes:
        fetched = sum(feed.fetched_bytes for feed in each.feeds) if params.operands == "dram" else 0
        busiest = int(np.bincount(each.placement.product_core).max(initial=0))
        total += device.launch.command_cycles + max(dram_cycles(device, fetched), busiest * each_product)
    return total
