"""The layer norm's kernels. Each core takes whole rows of tiles.

A row takes three passes: for its mean, for its variance, and for the output. It stays in L1 for all three
if it fits, and is otherwise read three times.
"""

from collections.abc import Callable
from dataclasses import dataclass

import tilesim as ts

X, GAIN, BIAS, CONSTANTS, OUT = 0, 1, 2, 3, 16
MEAN, SQUARES, SCALE, CENTRED, NORMALISED, GAINED = range(24, 30)
ONES, MASK = 0, 1  # the pages of CONSTANTS
BATCH = 4  # the tiles that a float32 Dst holds
TILE_BYTES = 2048
FIRST_ROW_BYTES = 544  # a tile's first row ends 32 bytes into its second face


@dataclass(frozen=True)
class Job:
    x: ts.Tensor
    gain: ts.Tensor
    bias: ts.Tensor
    constants: ts.Tensor
    out: ts.Tensor
    epsilon: float
    resident: bool
    """Whether a row of tiles stays in L1 for all three passes."""

    @property
    def width(self) -> int:
        """The tiles in a row."""
        return self.gain.pages

    def rows(self, group: ts.Group) -> range:
        return range(group.rank, self.x.pages // self.width, group.size)

    def batches(self) -> list[range]:
        """A row's tiles. A short last batch still takes BATCH pages, so none straddles a buffer's end."""
        return [range(first, min(first + BATCH, self.width)) for first in range(0, self.width, BATCH)]


async def fetch(k: ts.Dataflow, tiles: range, *sources: tuple[int, ts.Tensor, int]) -> None:
    """Read a batch from each source: a buffer, its tensor, and the first page of the row."""
    for cb, tensor, first in sources:
        await k.cb_reserve_back(cb, BATCH)
        for slot, tile in enumerate(tiles):
            source = k.get_page_noc_addr(first + tile, tensor)
            size = FIRST_ROW_BYTES if cb in (GAIN, BIAS) else TILE_BYTES
            k.noc_async_read(source, k.get_write_ptr(cb) + slot * TILE_BYTES, size)
    await k.noc_async_read_barrier()
    for cb, _, _ in sources:
        k.cb_push_back(cb, BATCH)


async def reader(k: ts.Dataflow, job: Job) -> None:
    await fetch(k, range(job.constants.pages), (CONSTANTS, job.constants, 0))
    affine = [(GAIN, job.gain, 0), (BIAS, job.bias, 0)]
    for row in job.rows(k.group):
        x = (X, job.x, row * job.width)
        for sources in ([x], affine) if job.resident else ([x], [x], [x, *affine]):
            for tiles in job.batches():
                await fetch(k, tiles, *sources)


async def pack(k: ts.Compute, cb: int, tiles: int = 1, pages: int = 1) -> None:
    k.tile_regs_commit()
    await k.cb_reserve_back(cb, pages)
    await k.tile_regs_wait()
    k.pack_tile_block(0, cb, tiles)
    k.tile_regs_release()
    k.cb_push_back(cb, pages)


async def wait_for_x(k: ts.Compute, job: Job, tiles: range) -> int:
    """Return where the batch starts in X."""
    first = tiles.start if job.resident else 0
    await k.cb_wait_front(X, first + BATCH)
    return first


async def find_mean(k: ts.Compute, job: Job) -> None:
    await k.tile_regs_acquire()
    for tiles in job.batches():
        first = await wait_for_x(k, job, tiles)
        for slot in range(len(tiles)):
            k.reduce_tile(X, CONSTANTS, first + slot, ONES, 0, op="sum", dim="row")
        if not job.resident:
            k.cb_pop_front(X, BATCH)
    k.div_unary_tile(0, job.x.shape[-1])
    await pack(k, MEAN)
    await k.cb_wait_front(MEAN, 1)


async def find_scale(k: ts.Compute, job: Job) -> None:
    """1 / sqrt(variance + epsilon), from centred values, so that a large mean cannot cancel it away."""
    await k.tile_regs_acquire()
    for tiles in job.batches():
        first = await wait_for_x(k, job, tiles)
        for slot, tile in enumerate(tiles):
            k.sub_tiles_bcast(X, MEAN, first + slot, 0, 1, dim="col")
            if tile == job.width - 1:  # the padding is no longer zero
                k.copy_tile(CONSTANTS, MASK, 2)
                k.mul_binary_tile(1, 2, 1)
            k.square_tile(1)
            k.add_binary_tile(0, 1, 0)
        if not job.resident:
            k.cb_pop_front(X, BATCH)
    await pack(k, SQUARES)

    await k.cb_wait_front(SQUARES, 1)
    await k.tile_regs_acquire()
    k.reduce_tile(SQUARES, CONSTANTS, 0, ONES, 0, op="sum", dim="row")
    k.cb_pop_front(SQUARES, 1)
    k.div_unary_tile(0, job.x.shape[-1])
    k.add_unary_tile(0, job.epsilon)
    k.rsqrt_tile(0)
    await pack(k, SCALE)
    await k.cb_wait_front(SCALE, 1)


async def apply(
    k: ts.Compute, operation: Callable[..., None], source: int, other: int, target: int, tiles: int
) -> None:
    """Combine a batch with each column's gain or bias, or else with each row's one statistic."""
    per_column = other in (GAIN, BIAS)
    inputs = (source, other) if per_column else (source,)
    for cb in inputs:
        await k.cb_wait_front(cb, BATCH)
    await k.tile_regs_acquire()
    for slot in range(tiles):
        operation(source, other, slot, slot if per_column else 0, slot, dim="row" if per_column else "col")
    for cb in inputs:
        k.cb_pop_front(cb, BATCH)
    await pack(k, target, tiles, BATCH)


async def normalise(k: ts.Compute, job: Job) -> None:
    """Each stage runs a batch behind the one before, so that the unpacker need not wait for the packer."""
    stages = [
        (k.sub_tiles_bcast, X, MEAN, CENTRED),
        (k.mul_tiles_bcast, CENTRED, SCALE, NORMALISED),
        (k.mul_tiles_bcast, NORMALISED, GAIN, GAINED),
        (k.add_tiles_bcast, GAINED, BIAS, OUT),
    ]
    batches = job.batches()
    for turn in range(len(batches) + len(stages) - 1):
        for lag, stage in enumerate(stages):
            if 0 <= turn - lag < len(batches):
                await apply(k, *stage, len(batches[turn - lag]))


async def compute(k: ts.Compute, job: Job) -> None:
    await k.cb_wait_front(CONSTANTS, BATCH)
    for _ in job.rows(k.group):
        await find_mean(k, job)
        await find_scale(k, job)
        await normalise(k, job)
        k.cb_pop_front(MEAN, 1)
        k.cb_pop_front(SCALE, 1)
    k.cb_pop_front(CONSTANTS, BATCH)


async def writer(k: ts.Dataflow, job: Job) -> None:
    for row in job.rows(k.group):
        for tiles in job.batches():
            await k.cb_wait_front(OUT, BATCH)
            for slot, tile in enumerate(tiles):
                k.noc_async_write_page(
                    row * job.width + tile, job.out, k.get_read_ptr(OUT) + slot * TILE_BYTES
                )
            await k.noc_async_write_barrier()
            k.cb_pop_front(OUT, BATCH)
