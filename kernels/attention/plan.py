"""Which core attends with which queries to which keys, and the buffers that this takes."""

from collections.abc import Iterator
from typing import NamedTuple

import tilesim as ts

from .params import Params

Q, K, V, SCALERS, MASKS, INBOX, OUT, OUTBOX = 0, 1, 2, 3, 4, 5, 16, 17
SCORES, SUMS, TOTALS, FACTORS = range(24, 28)
MAXIMA = 28, 29  # steps take them in turn
ROUNDS = 6  # the most in a tree of cores that share a head
_BYTES_IN_FLIGHT = 1152  # Metalium allows 512 reads of this size, over all the cores


class Tensors(NamedTuple):
    q: ts.Tensor
    k: ts.Tensor
    v: ts.Tensor
    out: ts.Tensor


class Task(NamedTuple):
    """A chunk of one matrix of queries, from its row of tiles `top`, against some chunks of its keys."""

    matrix: int
    top: int
    chunks: range


def tiles(values: int) -> int:
    return -(-values // 32)


def share(count: int, part: int, parts: int) -> range:
    """One of so many runs of nearly equal length, the longer first."""
    each, extra = divmod(count, parts)
    return range(part * each + min(part, extra), (part + 1) * each + min(part + 1, extra))


class Plan:
    """Sizes are in tiles. In decoding, the heads that share keys are the rows of one matrix of queries."""

    def __init__(self, params: Params, device: ts.DeviceSpec) -> None:
        self.params, is_prefill = params, params.mode == "prefill"
        kv_heads = params.kv_heads or params.heads
        heads, queries = kv_heads, params.heads // kv_heads
        if is_prefill:
            heads, queries = params.heads, params.queries or params.sequence
        self.q_shape = params.batch, heads, queries, params.head_size
        self.kv_shape = params.batch, kv_heads, params.sequence, params.head_size
        self.matrices, self.group = params.batch * heads, heads // kv_heads
        self.q_rows, self.k_rows, self.depth = tiles(queries), tiles(params.sequence), tiles(params.head_size)
        self.q_chunk = min(self.q_rows, params.q_chunk // 32)
        self.k_chunk = min(self.k_rows, params.k_chunk // 32)
        self.q_chunks, self.k_chunks = -(-self.q_rows // self.q_chunk), -(-self.k_rows // self.k_chunk)
        self.causal = params.causal and is_prefill
        self.scale = params.head_size**-0.5

        width, height = params.grid or device.grid
        if width > device.grid[0] or height > device.grid[1]:
            problem = "grid is {}x{}, and {} has {}x{} cores."
            raise ts.InputError("bad_cores", problem.format(width, height, device.name, *device.grid))
        self.offered = width * height
        # Causal chunks go in pairs, one from each end of a head, so that all pairs take as long.
        self.together = 2 if self.causal and self.q_chunks % 2 == 0 else 1
        self.lots = self.matrices * self.q_chunks // self.together
        most_parts = 1 if is_prefill else min(params.cores_per_head, self.k_chunks)
        self.parts = max(1, min(most_parts, self.offered // self.lots))  # the cores that share a task's keys
        self.cores = ts.Rect(0, 0, width, height).cores[: self.lots * self.parts]

    def tasks(self, rank: int) -> Iterator[Task]:
        team, part = divmod(rank, self.parts)
        lots = share(self.lots, team, len(self.cores) // self.parts)
        for number in range(lots.start * self.together, lots.stop * self.together):
            matrix, place = divmod(number, self.q_chunks)
            if self.together == 2:
                place = self.q_chunks - 1 - place // 2 if place % 2 else place // 2
            top = place * self.q_chunk
            seen = min(top + self.q_chunk, self.k_rows) if self.causal else self.k_rows
            yield Task(matrix, top, share(-(-seen // self.k_chunk), part, self.parts))

    def route(self, rank: int) -> tuple[list[int], tuple[int, int] | None]:
        """The parts that send this core their results, and the part and round to which it sends its own."""
        return ts.reduce_route(rank % self.parts, self.parts, "tree")

    def in_flight(self, tensor: ts.Tensor) -> int:
        return self.params.reads_in_flight or max(
            1, 512 // self.offered * _BYTES_IN_FLIGHT // tensor.page_bytes
        )

    @property
    def masks(self) -> list[str]:
        """The tiles that may be added to the scores, in the order of their pages."""
        needed = {
            "hidden": self.causal or self.k_rows % self.k_chunk,
            "diagonal": self.causal,
            "padding": self.params.sequence % 32,
        }
        return [name for name in needed if needed[name]]

    def masks_at(self, row: int, column: int) -> list[str]:
        """For a tile of a head's scores."""
        if column >= self.k_rows or (self.causal and column > row):
            return ["hidden"]
        is_ragged = column == self.k_rows - 1 and self.params.sequence % 32 > 0
        return ["diagonal"] * (self.causal and column == row) + ["padding"] * is_ragged

    @property
    def message(self) -> int:
        """The pages of a core's partial result: maxima, sums, and weighted totals of the values."""
        return self.q_chunk * (2 + self.depth)


def buffers(plan: Plan, tensors: Tensors) -> list[ts.Buffer]:
    rows, queries, keys = plan.q_chunk, plan.q_chunk * plan.depth, plan.k_chunk * plan.depth
    wide = "float32" if plan.params.fp32_dest_acc_en else "bfloat16"
    table = [
        (Q, "queries", queries * min(2, len([*plan.tasks(0)])), tensors.q.format),
        (K, "keys", 2 * keys, tensors.k.format),
        (V, "values", 2 * keys, tensors.v.format),
        (SCALERS, "scalers", 2, "bfloat16"),
        (MASKS, "masks", len(plan.masks), "bfloat16"),
        (INBOX, "results of other cores", plan.message * len(plan.route(0)[0]), "bfloat16"),
        (OUTBOX, "result for another core", plan.message * (plan.parts > 1), "bfloat16"),
        (OUT, "out", queries, tensors.out.format),
        (SCORES, "scores", rows * plan.k_chunk, wide),
        *((cb, "maxima", rows, "bfloat16") for cb in MAXIMA),
        # These two hold the last step's tiles, and behind them this step's.
        (SUMS, "sums", 2 * rows, wide),
        (TOTALS, "totals", 2 * queries, "bfloat16"),
        (FACTORS, "factors", rows, "bfloat16"),
    ]
    return [
        ts.Buffer(cb, pages, format, cores=plan.cores, name=name)
        for cb, name, pages, format in table
        if pages
    ]
