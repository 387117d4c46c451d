"""The softmax's kernels, which take the steps of TT-Metalium's.

A row takes three passes: for its maximum, for the sum of its exponentials, and for the output. It stays in
L1 for all three if it fits, and is otherwise read for each.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import tilesim as ts
from tilesim.rowwise import (
    Block,
    Rows,
    Source,
    Space,
    combine,
    make_scalers,
    read_block,
    reduce_rows,
    write_rows,
)

X, MASK, SCALERS, SCALE, PADDING, OUT = 0, 1, 2, 3, 4, 16
SCALED, LOGITS, EXPS, MAXIMUM, RECIPROCAL, CARRIED = range(24, 30)

LOOP_CYCLES = 4  # beside each store of a loop, for its counter and its branch


@dataclass(frozen=True)
class Job:
    x: ts.Tensor
    out: ts.Tensor
    scale: float | None  # there is one with any mask
    mask: ts.Tensor | None
    stable: bool
    approx: bool
    store_cycles: int

    @property
    def padding(self) -> int:
        """The columns of a row's last tile that lie past its end."""
        return -self.x.shape[-1] % 32

    @property
    def logits(self) -> int:
        """The buffer of the values whose softmax is wanted."""
        return LOGITS if self.scale or self.padding else X

    def mask_tiles(self, rows: Rows, block: Block) -> range:
        assert self.mask
        (row, column), (batches, height, _) = divmod(block.tiles.start, rows.width), self.mask.shape
        down = -(-height // 32)
        first = (row // (rows.count // batches) * down + row % down) * rows.width + column
        return range(first, first + len(block.tiles))

    def spaces(self, rows: Rows) -> list[Space]:
        held, streamed = rows.row_pages, 2 * rows.block
        return [
            Space(X, "x", held if rows.resident and self.stable and self.logits == X else streamed, self.x),
            Space(MASK, "mask", held if self.mask else 0, self.mask),
            Space(SCALERS, "scalers", 2, "bfloat16"),
            Space(SCALE, "scale", 1, "bfloat16"),
            Space(PADDING, "padding", 1, "bfloat16"),
            Space(OUT, "out", streamed, self.out),
            Space(SCALED, "scaled", held if self.mask else 0),
            Space(LOGITS, "logits", held if self.stable and self.logits == LOGITS else 0),
            Space(EXPS, "exponentials", held),
            Space(MAXIMUM, "maximum", 1),
            Space(RECIPROCAL, "reciprocal", 1),
            Space(CARRIED, "result so far", 1, unpack_to_dest=True),
        ]


async def reader(k: ts.Dataflow, rows: Rows, job: Job) -> None:
    await make_scalers(k, SCALERS)
    if job.scale:
        await k.cb_reserve_back(SCALE, 1)
        k.store(k.get_write_ptr(SCALE), job.scale, "bfloat16")
        k.cb_push_back(SCALE, 1)
    held = None  # the mask's tiles that were read last
    for spans in rows.turns(k.group):
        for span in spans * (1 if rows.resident else 2 + job.stable):
            for block in span:
                await read_block(k, X, None if rows.shard else job.x, block.tiles, block.size)
            if job.mask and held != job.mask_tiles(rows, span[0]):
                held = job.mask_tiles(rows, span[0])
                for block in span:
                    await read_block(k, MASK, job.mask, job.mask_tiles(rows, block), block.size)


async def writer(k: ts.Dataflow, rows: Rows, job: Job) -> None:
    if job.padding:
        await make_padding(k, job)
    await write_rows(k, OUT, job.out, rows)


async def make_padding(k: ts.Dataflow, job: Job) -> None:
    """Push a tile with minus infinity in its last columns. Metalium clears and fills it value by value."""
    await k.cb_reserve_back(PADDING, 1)
    row = np.where(np.arange(32) < 32 - job.padding, 0, -np.inf)
    k.store(k.get_write_ptr(PADDING), np.tile(row.reshape(2, 1, 16), (2, 16, 1)), "bfloat16")
    stores, as_words = 1024 + 32 * job.padding, 512
    k.spend(stores * LOOP_CYCLES + (stores - as_words) * job.store_cycles)
    k.cb_push_back(PADDING, 1)


async def compute(k: ts.Compute, rows: Rows, job: Job) -> None:
    steps = Steps(k, rows, job)
    for spans in rows.turns(k.group):
        if job.stable:
            await steps.find_maximum(spans)
        await steps.find_reciprocal(spans)
        for span in spans:
            await steps.normalise(span)
        for cb in (MAXIMUM, RECIPROCAL) if job.stable else (RECIPROCAL,):
            k.cb_pop_front(cb, 1)
    for cb, pages in (
        (SCALERS, 2),
        (SCALE, bool(job.scale)),
        (PADDING, bool(job.padding)),
        (MASK, rows.row_pages * bool(job.mask)),
    ):
        if pages:
            k.cb_pop_front(cb, int(pages))


class Steps:
    def __init__(self, k: ts.Compute, rows: Rows, job: Job) -> None:
        self.k, self.rows, self.job = k, rows, job
        self.source = Block.held if rows.resident else Block.streamed
        self.exp = partial(k.exp_tile, approx=job.approx)
        self.mask_held: range | None = None

    async def find_maximum(self, spans: list[list[Block]]) -> None:
        for span in spans:
            await self._make_logits(span)
            await self._reduce(spans, span, "max", self.job.logits, MAXIMUM)

    async def find_reciprocal(self, spans: list[list[Block]]) -> None:
        for span in spans:
            await self._make_exponentials(span, has_logits=self.rows.resident and self.job.stable)
            await self._reduce(spans, span, "sum", EXPS, RECIPROCAL, self.k.recip_tile)

    async def normalise(self, span: list[Block]) -> None:
        if not self.rows.resident:
            await self._make_exponentials(span, has_logits=False)
        multiply = partial(self.k.mul_tiles_bcast, dim="col")
        for block in span:
            await combine(self.k, block, multiply, (block.streamed(EXPS), Source(RECIPROCAL)), OUT)

    async def _make_logits(self, span: list[Block]) -> None:
        """With no maximum to find, their exponentials follow in the same turn of Dst."""
        k, job = self.k, self.job
        if job.stable and job.logits == X:
            return
        if job.mask and self.mask_held != job.mask_tiles(self.rows, span[0]):
            if self.mask_held:
                k.cb_pop_front(MASK, self.rows.row_pages)
            self.mask_held = job.mask_tiles(self.rows, span[0])
        scale, source = partial(k.mul_tiles_bcast, dim="scalar"), SCALED if job.mask else X
        for block in span if job.mask else []:
            await combine(k, block, scale, (block.streamed(X), Source(SCALE)), SCALED)
        for block in span:
            call: Callable[..., None] = scale if job.scale else k.copy_tile
            others = [Source(SCALE)] if job.scale else []
            if job.mask:
                call = k.add_tiles if job.mask.shape[1] > 1 else partial(k.add_tiles_bcast, dim="row")
                others = [block.by_column(MASK)]
            if block.is_ragged:
                await k.cb_wait_front(PADDING, 1)
            out, then = LOGITS if job.stable else EXPS, partial(self._finish_logit, block)
            await combine(k, block, call, [block.streamed(source), *others], out, then)

    def _finish_logit(self, block: Block, dst: int) -> None:
        if block.is_ragged and dst == len(block.tiles) - 1:
            self.k.add_tiles(PADDING, PADDING, 0, 0, dst, acc_to_dest=True)
        if not self.job.stable:
            self.exp(dst)

    async def _make_exponentials(self, span: list[Block], has_logits: bool) -> None:
        if not has_logits:
            await self._make_logits(span)
        subtract = partial(self.k.sub_tiles_bcast, dim="col")
        for block in span if self.job.stable else []:
            await combine(
                self.k, block, subtract, (block.streamed(self.job.logits), Source(MAXIMUM)), EXPS, self.exp
            )

    async def _reduce(
        self,
        spans: list[list[Block]],
        span: list[Block],
        op: str,
        cb: int,
        out: int,
        finish: Callable[[int], None] | None = None,
    ) -> None:
        """Fold a span into its row's result, which after the last span goes through `finish` into `out`."""
        carried = None if span is spans[0] else CARRIED
        out, then = (out, finish) if span is spans[-1] else (CARRIED, None)
        await reduce_rows(
            self.k, span, partial(self.source, cb=cb), SCALERS, out, op, carried=carried, then=then
        )
