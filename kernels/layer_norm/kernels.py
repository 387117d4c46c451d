"""The norm's kernels, which take the steps of TT-Metalium's.

A row takes three passes: for its mean, for its variance, and for the output. It stays in L1 for all three
if it fits, and is otherwise read for each.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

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

from . import exchange

X, RESIDUAL, GAIN, BIAS, SCALERS, OUT = 0, 1, 2, 3, 4, 16
SUM, CENTRED, SQUARES, MEAN, SCALE, CARRIED, STEP = range(24, 31)


@dataclass(frozen=True)
class Job:
    epsilon: float
    rms: bool
    out: ts.Tensor
    x: ts.Tensor
    residual: ts.Tensor | None = None
    gain: ts.Tensor | None = None
    bias: ts.Tensor | None = None

    @property
    def statistics(self) -> list[int]:
        """The buffers of what is found for each row, in order."""
        return [SCALE] if self.rms else [MEAN, SCALE]

    @property
    def affine(self) -> dict[int, ts.Tensor]:
        return {cb: tensor for cb, tensor in ((GAIN, self.gain), (BIAS, self.bias)) if tensor}

    def spaces(self, rows: Rows) -> list[Space]:
        held, streamed = rows.height * rows.row_pages, 2 * rows.block
        return [
            Space(X, "x", held if rows.resident and not self.residual else streamed, self.x),
            Space(RESIDUAL, "residual", streamed if self.residual else 0, self.residual),
            *(Space(cb, tensor.name, rows.row_pages, tensor) for cb, tensor in self.affine.items()),
            Space(SCALERS, "scalers", 2, "bfloat16"),
            Space(OUT, "out", streamed, self.out),
            Space(SUM, "sum", held if self.residual else 0),
            Space(CENTRED, "centred", 0 if self.rms else held),
            Space(SQUARES, "squares", held),
            Space(MEAN, "mean", rows.height),
            Space(SCALE, "scale", rows.height),
            Space(CARRIED, "sum so far", 1, unpack_to_dest=True),
            Space(STEP, "between steps", streamed),
            *exchange.spaces(rows),
        ]


async def reader(k: ts.Dataflow, rows: Rows, job: Job) -> None:
    async def read_inputs(span: list[Block]) -> None:
        for block in span:
            for cb, tensor in ((X, job.x), (RESIDUAL, job.residual)):
                if tensor:
                    await read_block(k, cb, None if rows.shard else tensor, block.tiles, block.size)

    await make_scalers(k, SCALERS, rows.shape[-1])
    for turn, spans in enumerate(rows.turns(k.group)):
        for span in [] if rows.resident else spans * len(job.statistics):
            await read_inputs(span)
        for span in spans:
            await read_inputs(span)
            if turn == 0 or not rows.resident:
                await read_affine(k, rows, job, [block for block in span if block.row == 0])


async def read_affine(k: ts.Dataflow, rows: Rows, job: Job, blocks: list[Block]) -> None:
    for block in blocks:
        columns = range(block.tiles.start % rows.width, rows.width)[: len(block.tiles)]
        for cb, tensor in job.affine.items():
            await (read_block if tensor.layout == "tile" else read_first_rows)(
                k, cb, tensor, columns, block.size
            )


async def read_first_rows(k: ts.Dataflow, cb: int, tensor: ts.Tensor, columns: range, pages: int) -> None:
    """Make each row-major page of 32 values a tile's first row. Its second half moves to the next face."""
    await k.cb_reserve_back(cb, pages)
    size, half = k.get_tile_size(cb), tensor.page_bytes // 2
    addresses = range(k.get_write_ptr(cb), k.get_write_ptr(cb) + len(columns) * size, size)
    for column, address in zip(columns, addresses, strict=True):
        k.noc_async_read_page(column, tensor, address)
    await k.noc_async_read_barrier()
    for address in addresses:
        k.noc_async_read(k.get_noc_addr(*k.core, address + half), address + size // 4, half)
    await k.noc_async_read_barrier()
    k.cb_push_back(cb, pages)


async def writer(k: ts.Dataflow, rows: Rows, job: Job) -> None:
    for cb in job.statistics if rows.parts > 1 else []:
        await exchange.share(k, rows, cb, job.statistics.index(cb))
    await write_rows(k, OUT, job.out, rows)


async def compute(k: ts.Compute, rows: Rows, job: Job) -> None:
    steps = Steps(k, rows, job)
    for spans in rows.turns(k.group):
        if not job.rms:
            await steps.find_mean(spans)
        await steps.find_scale(spans)
        for span in spans:
            await steps.normalise(span)
        for cb in job.statistics:
            k.cb_pop_front(cb, rows.height)
    k.cb_pop_front(SCALERS, 2)
    for cb in job.affine if rows.resident else []:
        k.cb_pop_front(cb, rows.row_pages)


class Steps:
    def __init__(self, k: ts.Compute, rows: Rows, job: Job) -> None:
        self.k, self.rows, self.job = k, rows, job
        self.summed = SUM if job.residual else X
        self.centred = self.summed if job.rms else CENTRED

    async def find_mean(self, spans: list[list[Block]]) -> None:
        source = Block.held if self.rows.resident else Block.streamed
        for span in spans:
            await self._add_residual(span)
            await self._add_up(spans, span, partial(source, cb=self.summed), MEAN, self._to_mean)

    async def find_scale(self, spans: list[list[Block]]) -> None:
        """1 / sqrt(variance + epsilon), from centred values, so that a large mean cannot cancel it away."""
        k = self.k
        for span in spans:
            await self._centre(span, is_summed=self.rows.resident and not self.job.rms)
            for block in span:
                await combine(k, block, k.mul_tiles, [block.held(self.centred)] * 2, SQUARES)
            if not self.rows.resident:
                k.cb_pop_front(self.centred, self.rows.block)
            await self._add_up(spans, span, partial(Block.streamed, cb=SQUARES), SCALE, self._to_scale)

    async def normalise(self, span: list[Block]) -> None:
        k, affine = self.k, self.job.affine
        if not self.rows.resident:
            await self._centre(span, is_summed=False)
        calls = {GAIN: partial(k.mul_tiles_bcast, dim="row"), BIAS: partial(k.add_tiles_bcast, dim="row")}
        first, *later = [STEP] * len(affine) + [OUT]
        for block in span:
            sources = block.held(self.centred), block.by_row(SCALE)
            await combine(k, block, partial(k.mul_tiles_bcast, dim="col"), sources, first)
            for cb, out in zip(affine, later, strict=True):
                await combine(k, block, calls[cb], (block.streamed(STEP), block.by_column(cb)), out)
        for cb in [self.centred, *([] if self.rows.resident else affine)]:
            k.cb_pop_front(cb, len(span) * self.rows.block)

    async def _add_residual(self, span: list[Block]) -> None:
        for block in span if self.job.residual else []:
            await combine(self.k, block, self.k.add_tiles, (block.streamed(X), block.streamed(RESIDUAL)), SUM)

    async def _centre(self, span: list[Block], is_summed: bool) -> None:
        if not is_summed:
            await self._add_residual(span)
        subtract = partial(self.k.sub_tiles_bcast, dim="col")
        for block in [] if self.job.rms else span:
            await combine(self.k, block, subtract, (block.streamed(self.summed), block.by_row(MEAN)), CENTRED)

    async def _add_up(
        self,
        spans: list[list[Block]],
        span: list[Block],
        source: Callable[[Block], Source],
        out: int,
        finish: Callable[[int], None],
    ) -> None:
        """Add a span to its rows' sums, which after the last span go through `finish` into `out`."""
        k, carried = self.k, None if span is spans[0] else CARRIED
        if self.rows.parts > 1:
            await reduce_rows(k, span, source, SCALERS, exchange.PARTIAL)
            await exchange.add_up(k, self.rows, SCALERS, finish)
        elif span is spans[-1]:
            await reduce_rows(k, span, source, SCALERS, out, carried=carried, then=finish)
        else:
            await reduce_rows(k, span, source, SCALERS, CARRIED, carried=carried)

    def _to_mean(self, dst: int) -> None:
        self.k.div_unary_tile(dst, self.rows.shape[-1])

    def _to_scale(self, dst: int) -> None:
        self._to_mean(dst)
        self.k.add_unary_tile(dst, self.job.epsilon)
        self.k.rsqrt_tile(dst)
