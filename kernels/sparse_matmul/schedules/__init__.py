"""Three plain programs whose times were measured on a Wormhole. They are the baselines for every placement.

    direct          every core reads both operands for itself
    forward_sparse  one core of a row reads the left operand, and each core passes it to its neighbour
    forward_both    cores of a column that need the same right block at the same step pass that on too

They follow the programs of salmanra/tt-metal-BSpMM, and so waste what those waste.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

import tilesim as ts

from ..blocks import Stack, flipped, stacked
from ..lists import Lists, list_buffer
from ..params import SCHEDULES, TILE
from ..placed.blocking import placed_block
from ..plan import Plan
from ..problem import Matrix, Problem, tile_bytes
from . import kernels
from .jobs import mover_lists, sampled_jobs, sparse_x_dense_jobs
from .kernels import LEFT, LISTS, MASK, OUT, PARTIALS, RIGHT, UNMASKED, Arguments, Walk

_RESULT_TILES = 64  # in the block of a dense result that a core makes at a time


class SchedulePlan(Plan):
    def __init__(self, problem: Problem, name: str) -> None:
        self.problem, self.name = problem.with_sparse_left(), name
        params = problem.params
        self.fp32_dest_acc_en = params.format in ("float32", "float16") or params.result_format == "float16"
        self.partial_format = "float32" if self.fp32_dest_acc_en else "bfloat16"
        self._is_sampled = problem.mode == "sampled"
        self._tiles = m, k, n = self._fitting_tiles()
        self.variant = f"blocks {m * TILE}x{k * TILE}x{n * TILE}"

        self._pattern = self.problem.pattern(m * TILE, (n if self._is_sampled else k) * TILE)
        self._dense_blocks = -(-problem.dense_tiles // (k if self._is_sampled else n))
        make_jobs = sampled_jobs if self._is_sampled else sparse_x_dense_jobs
        self._jobs = make_jobs(self._pattern, self._tiles, self._dense_blocks, problem.device.grid)
        self.tile_products = len(self._pattern.rows) * self._dense_blocks * m * k * n

    def facts(self) -> dict[str, Any]:
        return {"schedule": self.name, "cores_used": len(self._jobs)}

    def execute(self, session: ts.Session) -> Stack:
        problem, params, pattern, (m, k, n) = self.problem, self.problem.params, self._pattern, self._tiles
        memory, count, is_flipped = (
            "l1" if problem.is_in_l1 else "dram",
            self._dense_blocks,
            problem.is_transposed,
        )

        def operand(values: ts.Banded, name: str) -> ts.Tensor:
            return session.tensor(values, params.format, memory=memory, name=name)

        def blocks(height: int, width: int) -> ts.Banded:
            places = pattern.rows, pattern.columns
            return stacked(lambda: problem.order.matrix, *places, (height * TILE, width * TILE), is_flipped)

        if self._is_sampled:
            (down, across), depth = pattern.grid, count * k
            left = Walk(operand(_padded(lambda: problem.left, down * m, depth), "left"), m, k, depth, k)
            right = operand(_padded(lambda: problem.right, depth, across * n), "right")
            operands = left, Walk(right, k, n, across * n, k * across * n)
            mask = Walk(operand(blocks(m, n), "pattern"), m, n, n)
            rows, columns, pitch = pattern.rows, pattern.columns, n
        else:
            pitch, rows, mask = count * n, np.unique(pattern.rows), None
            right = operand(_padded(lambda: problem.right, pattern.grid[1] * k, pitch, is_flipped), "right")
            operands = Walk(operand(blocks(m, k), "left blocks"), m, k, k), Walk(right, k, n, pitch)
            columns = 0 * rows
        out = session.empty(
            (len(rows), m * TILE, pitch * TILE), params.result_format, memory=memory, name="result"
        )

        lists, cores, steps = Lists(), list(self._jobs), count if self._is_sampled else 1
        # The card read these faster than NoC 1 can bring half of the bytes, going by its DRAM benchmarks.
        brought = ((LEFT, RIGHT), ()) if self._is_sampled or self.name == "direct" else ((RIGHT,), (LEFT,))
        forwarded = SCHEDULES.index(self.name)  # operands
        words = (
            *(mover_lists(self._jobs, each, forwarded, noc) for noc, each in enumerate(brought)),
            ([steps * len(job.entries) for job in own] for own in self._jobs.values()),
        )
        listed = [[lists.add(each) for each in kernel] for kernel in words]
        mailboxes = session.tensor(
            np.zeros((len(cores), 2 * len(cores)), np.uint32),
            "uint32",
            "row_major",
            shards={core: [rank] for rank, core in enumerate(cores)},
            name="mailboxes",
        )
        buffers = [
            ts.Buffer(
                index,
                pages,
                format,
                cores=cores,
                unpack_to_dest=index in (PARTIALS, UNMASKED) and format == "float32",
                name=name,
            )
            for index, name, format, pages in self._buffers(m, k, n)
        ]
        buffers += [
            list_buffer(index, each, cores, "work list") for index, each in zip(LISTS, listed, strict=True)
        ]
        program = ts.Program(
            "sparse_matmul",
            reader=kernels.reader,
            compute=kernels.compute,
            writer=kernels.writer,
            buffers=buffers,
            semaphores=[0, 0],
            math_fidelity=params.math_fidelity,
            fp32_dest_acc_en=self.fp32_dest_acc_en,
        )
        args = Arguments(
            lists.tensor(session, memory),
            mailboxes,
            operands,
            brought,
            mask,
            Walk(out, m, n, pitch),
            self._subblock(),
            steps,
            is_flipped,
        )
        run = session.load(program)
        run.wait(
            run.submit(
                "sparse_matmul",
                group=cores,
                args=[args, ts.PerCore(zip(*listed, strict=True))],
                exclusive=True,
            )
        )
        run.stop()
        return Stack(out, rows, columns, is_flipped)

    def _fitting_tiles(self) -> tuple[int, int, int]:
        """A block product's tiles along M, K and N. Blocks that are too large for L1 are halved."""
        problem = self.problem
        height, width = (
            side // TILE for side in placed_block(problem.params)[:: -1 if problem.is_transposed else 1]
        )
        share = problem.dense_tiles if self._is_sampled else -(-problem.dense_tiles // problem.device.grid[0])
        longest = min(height, width) if self._is_sampled else max(1, _RESULT_TILES // height)
        sides = [height, width]
        sides.insert(problem.dense_axis, -(-share // -(-share // longest)))
        room = problem.device.l1_free_bytes * (0.5 if problem.is_in_l1 else 0.85)  # the rest is for lists
        while max(sides) > 1 and sum(tile_bytes(each[2]) * each[3] for each in self._buffers(*sides)) > room:
            sides[sides.index(max(sides))] = -(-max(sides) // 2)
        return sides[0], sides[1], sides[2]

    def _buffers(self, m: int, k: int, n: int) -> list[tuple[int, str, str, int]]:
        params = self.problem.params
        buffers = [
            (LEFT, "left operand", params.format, 2 * m * k),
            (RIGHT, "right operand", params.format, 2 * k * n),
            (PARTIALS, "partial sums", self.partial_format, m * n),
            (OUT, "results", params.result_format, m * n),
        ]
        if self._is_sampled:
            buffers += [
                (MASK, "pattern", params.format, m * n),
                (UNMASKED, "sums", self.partial_format, m * n),
            ]
        return buffers

    def _subblock(self) -> tuple[int, int]:
        """The largest and squarest piece of a result's block that divides it and fits Dst."""
        (m, _, n), most = self._tiles, 4 if self.fp32_dest_acc_en else 8
        shapes = [
            (h, w) for h, w in product(range(1, most + 1), repeat=2) if h * w <= most and not (m % h or n % w)
        ]
        return max(shapes, key=lambda shape: (shape[0] * shape[1], -sum(shape), shape[0]))


def _padded(matrix: Callable[[], Matrix], down: int, across: int, is_flipped: bool = False) -> ts.Banded:
    """A dense matrix with zeros after it, up to that many tiles."""

    def band(rows: slice) -> Matrix:
        values, padded = matrix()[rows], np.zeros((rows.stop - rows.start, across * TILE), np.float32)
        padded[: len(values), : values.shape[1]] = values
        return flipped(padded) if is_flipped else padded

    return ts.Banded((down * TILE, across * TILE), band)
