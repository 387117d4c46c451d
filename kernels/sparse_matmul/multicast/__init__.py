"""The plan made for time: cores share every block that they read, and operands stream through L1.

Rows of cores share blocks of the left operand, and columns blocks of the right one. The host ranks the
layouts (strips, layouts), and divides the product by the best that fits (division, teams, memory). One
launch of three kernels then runs it (stream, dataflow, compute). Start reading at protocol.
"""

from typing import Any

import tilesim as ts

from ..blocks import Stack, shards, stacked
from ..params import TILE
from ..plan import Plan
from ..problem import Problem
from .compute import compute
from .dataflow import reader, writer
from .division import divide
from .layouts import Layout, Layouts, sum_format
from .memory import ALIGNMENT_SLACK, Memory
from .protocol import LEFT, MOST_BLOCKS, RIGHT, SEMAPHORES, Tensors
from .teams import seat_teams


def plan_multicast(problem: Problem) -> "MulticastPlan":
    """The fastest layout that fits. With `operands: l1`, matrices that are too large for it stay in DRAM."""
    problem, device = problem.with_sparse_left(), problem.device
    layouts = Layouts(problem)
    for is_in_l1 in [True] * problem.is_in_l1 + [False] * bool(device.dram_banks):
        room = device.l1_free_bytes - ALIGNMENT_SLACK - is_in_l1 * problem.least_share_bytes
        while layout := layouts.fastest_within(room):
            plan = MulticastPlan(problem, layout, is_in_l1)
            if (spare := plan.spare_bytes) >= 0:
                return plan
            room = int(min(0.97 * layout.core_bytes, max(layout.core_bytes + spare, 0.7 * layout.core_bytes)))
    held = "" if device.dram_banks else ", which must also hold its share of the matrices"
    raise ts.InputError(
        "l1_overflow", f"No multicast plan fits the {device.l1_free_bytes:,} free bytes of a core's L1{held}."
    )


class MulticastPlan(Plan):
    name = "multicast"

    def __init__(self, problem: Problem, layout: Layout, is_in_l1: bool) -> None:
        self.problem, self._division = problem, divide(problem, layout)
        self._work = seat_teams(layout, self._division, problem.device.grid)
        self._memory = Memory(problem, self._division, self._work, is_in_l1)
        self.passes = max(len(work.passes) for work in self._work.values())
        self.tile_products, self.estimated_cycles = self._division.tile_products, round(layout.cycles)
        self.partial_format, self.packings = sum_format(problem), self._division.most_windows

        sizes, (width, height) = self._division.sizes, layout.team_shape
        teams = len(self._work) // (width * height)
        self.variant = f"{teams} teams of {width}x{height}" if teams > 1 else f"{width}x{height} cores"
        self.variant += ", blocks {}x{}x{}".format(*(side * TILE for side in sizes[:3]))
        self.variant += f", packed by {sizes.piece}" if sizes.is_packed else ""

    @property
    def spare_bytes(self) -> int:
        sizes = self._division.sizes
        return self._memory.spare_bytes if max(*sizes.windows, sizes.sums) <= MOST_BLOCKS else -1

    def execute(self, session: ts.Session) -> Stack:
        problem, params, division = self.problem, self.problem.params, self._division
        sizes, places, (m, k, n) = (
            division.sizes,
            division.places,
            (side * TILE for side in division.sizes[:3]),
        )
        left_piece = m, sizes.piece if sizes.is_packed else k
        where: list[dict[str, Any]] = [
            {"shards": shards(problem.device, homes), "page_bytes": size, "name": f"{name} blocks"}
            for homes, size, name in zip(
                self._memory.homes, division.block_bytes, ("left", "right", "result"), strict=True
            )
        ]
        left = stacked(lambda: problem.left, *places[LEFT], left_piece, sizes.is_flipped)
        right = stacked(lambda: problem.right, *places[RIGHT], (k, n), sizes.is_flipped)
        tensors = Tensors(
            division.lists.tensor(session, "l1" if self._memory.is_in_l1 else "dram"),
            (
                session.tensor(left, params.format, **where[LEFT]),
                session.tensor(
                    right, params.format, "row_major" if sizes.is_tilized else "tile", **where[RIGHT]
                ),
            ),
            session.empty((len(places[2].rows), m, n), params.result_format, **where[2]),
        )
        program = ts.Program(
            "sparse_matmul",
            reader=reader,
            compute=compute,
            writer=writer,
            buffers=self._memory.buffers(),
            semaphores=[0] * SEMAPHORES,
            math_fidelity=params.math_fidelity,
            fp32_dest_acc_en=True,
        )
        run, args = session.load(program), [tensors, sizes, ts.PerCore(self._work)]
        run.wait(run.submit("sparse_matmul", group=list(self._work), args=args, exclusive=True))
        run.stop()
        return Stack(tensors.out, *places[2], sizes.is_flipped)

    def facts(self) -> dict[str, Any]:
        busy = sum(any(each.outputs for each in work.passes) for work in self._work.values())
        return {"multicast": self.variant, "cores_used": busy, "exact_bytes": self._memory.exact_bytes}

    def advice(self) -> list[str]:
        is_moved = self.problem.is_in_l1 and not self._memory.is_in_l1
        return ["The matrices do not fit in L1 beside the buffers, so they stayed in DRAM."] * is_moved
