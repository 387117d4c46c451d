"""Runs any placement of block products: block-group's, a partition, or the user's own.

The host cuts the product into blocks (blocking) and, if L1 needs it, into passes (regions, passes). It
writes a list of work for each kernel (feeds, reduction). Each core then reads its own operands, multiplies,
and sends partial sums to their owners (dataflow, compute). Start reading at protocol.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

import tilesim as ts
from tilesim import sparse

from ..blocks import Stack
from ..plan import Plan
from ..problem import Problem
from .blocking import Blocking
from .execution import execute
from .passes import Pass, schedule
from .regions import Region

Placer = Callable[[Region], sparse.Placement]


def plan_by_method(problem: Problem, method: str) -> "PlacedPlan":
    """By a method of `tilesim.sparse.place`, which places each pass afresh."""
    split, parts = forced_cut(problem)
    known: dict[object, sparse.Placement] = {}

    def placer(region: Region) -> sparse.Placement:
        if region.likeness not in known:
            ts.show_progress("Placing")
            known[region.likeness] = sparse.place(
                region.part.product,
                problem.device.core_count,
                method=method,
                split=split,
                parts=parts,
                progress=lambda stage, done: ts.show_progress(stage, done, 1),
            )
        return known[region.likeness]

    return PlacedPlan(Blocking.squarest(problem), placer)


def plan_by_function(problem: Problem, path: Path) -> "PlacedPlan":
    blocking = Blocking.squarest(problem)
    placement = sparse.place_with(path, blocking.product, problem.device, parts=forced_cut(problem)[1])
    return PlacedPlan(blocking, lambda region: region.share_of(placement))


def plan_as_saved(problem: Problem, saved: sparse.SavedPlacement) -> "PlacedPlan":
    blocking = Blocking(problem, saved.block, saved.dense_block)
    placement = saved.placement(blocking.product, problem.device.core_count)
    return PlacedPlan(blocking, lambda region: region.share_of(placement))


def forced_cut(problem: Problem) -> tuple[str | None, int | None]:
    split, parts = problem.params.split, problem.params.parts
    return None if split == "auto" else split, None if parts == "auto" else parts


class PlacedPlan(Plan):
    def __init__(self, blocking: Blocking, placer: Placer) -> None:
        self.problem, self._blocking, self._placer = blocking.problem, blocking, placer
        params, whole = blocking.params, Region.all_of(blocking.product)
        self._placement = placement = placer(whole)  # whether or not it fits
        self.name, self.reduce = placement.method, "tree" if params.reduce == "auto" else params.reduce
        has_slices = self.name in ("block_group", "round_robin")
        self.variant = f"split {placement.split}, parts {placement.parts}" if has_slices else ""
        self._passes = list(self._fitted(whole))
        self.passes = len(self._passes)
        self.tile_products = blocking.product.product_count * math.prod(blocking.tiles)

        self._rounds = max((len(sums.arrivals) for each in self._passes for sums in each.sums), default=0)
        self.partial_format, self.packings = params.partial_format, self._most_packings()

    def execute(self, session: ts.Session) -> Stack:
        return execute(session, self._blocking, self._passes)

    def facts(self) -> dict[str, Any]:
        placement = self._placement
        busy = {core for each in self._passes for core in np.unique(each.placement.vertex_core).tolist()}
        return {
            "split": placement.split,
            "parts": placement.parts,
            "reduce_rounds": self._rounds,
            "cores_used": len(busy),
            "estimated_bytes": round(placement.estimated_bytes),
            "exact_bytes": placement.peak_bytes,
        }

    def advice(self) -> list[str]:
        product = self._blocking.product
        fetched = sum(feed.fetched_bytes for each in self._passes for feed in each.feeds)
        fetches = fetched / (len(product.a) * product.a_bytes + len(product.b) * product.b_bytes)
        if fetches <= 2 or self.problem.params.placement == "auto":
            return []
        return [
            f"An operand block is fetched {fetches:.1f} times on average. "
            "Without `placement`, tilesim chooses a plan in which cores share them."
        ]

    def _fitted(self, region: Region) -> Iterator[Pass]:
        """The region in one pass, or halved until its parts fit."""
        if not len(region.part.out_pages):
            return
        device = self.problem.device
        trial = schedule(self._blocking, device, region, self._placer(region), self.reduce)
        free = device.l1_free_bytes
        needed, axis = free - int(trial.spare_bytes.min()), region.axis_to_cut()
        if needed <= free and trial.is_addressable:
            yield trial
        elif not device.dram_banks:
            raise ts.InputError(
                "l1_overflow",
                f"Placed by {self.name}, core {trial.spare_bytes.argmin()} needs {needed:,} bytes and has "
                f"{free:,}. {device.name} has no DRAM in which the rest could wait for another pass.",
            )
        elif axis is None:
            (m, k), (_, n), _ = self._blocking.block_shapes
            raise ts.InputError(
                "l1_overflow",
                f"One {m}x{k} by {k}x{n} block product needs {needed:,} bytes of L1, and a core has "
                f"{free:,}. Use a smaller block or narrower formats, or leave out `placement`.",
            )
        else:
            for piece in region.cut(axis, 2):
                yield from self._fitted(piece)

    def _most_packings(self) -> int:
        """A sum is packed after each window, in each round that passes it on, and after each pass over K."""
        runs = (
            groupby(feed.multiplies, lambda each: each.continues)
            for each in self._passes
            for feed in each.feeds
        )
        windows = max((len(list(run)) for feed in runs for continues, run in feed if continues), default=0)
        carried = Counter(
            page
            for each in self._passes
            if not each.region.ends_sums
            for page in each.region.part.out_pages.tolist()
        )
        return 1 + windows + self._rounds + max(carried.values(), default=0)
