"""The one executor, as three kernels. They know a format only by its `row` and `column` subscripts.

The reader gathers the x that each slot of A needs, compute multiplies and sums, and the writer keeps y.
The reader pays a load for each index that changes, and a load and a store for each element, padding included.
Lanes that share a column, as in a block, need one copy for all 32. The layout of x makes the matrix unit sum
along the rows. Rows with several sums, or with parts on other cores, go back to compute for a float32 sum.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim.rowwise import pack
from tilesim.sparse import Subscript

from .groups import LANES, TILE_SLOTS, Group, cut, groups_of
from .memory import IndexArrays, Vector, receive_word, scratch, send_word
from .output import Output, serve_sum
from .plan import Share, bytes_of

A, X, ORDERS, X_WINDOW, READER_INDICES, WRITER_INDICES = range(6)
RESULTS = 16

# What the reader tells compute about a product.
ENDS_GROUP, ENDS_TILE, ENDS_SHARE = 1, 2, 4

ADDRESS_CYCLES = 2  # a shift and an add for each element of x, guessed


@dataclass(frozen=True)
class Product:
    """The executor's code, and its operands on the device."""

    lanes: int
    lanes_share_x: bool
    row: Subscript
    column: Subscript
    values: ts.Tensor
    indices: dict[str, ts.Tensor]
    x: ts.Tensor
    y: ts.Tensor
    zeros: ts.Tensor  # a tile in each core's L1


async def reader(k: ts.Dataflow, product: Product, share: Share, *_: object) -> None:
    per_tile = TILE_SLOTS // product.lanes
    room = await scratch(k, READER_INDICES)
    for_columns = IndexArrays(k, product.indices, share.column_arrays, room)
    for_rows = IndexArrays(k, product.indices, share.row_arrays, room + bytes_of(share.column_arrays))
    x = Vector(k, product.x, share.columns, await scratch(k, X_WINDOW))
    await k.cb_reserve_back(A, 1)
    k.noc_async_read_page(share.vectors.start // per_tile, product.values, k.get_write_ptr(A))
    await k.noc_async_read_barrier()
    k.cb_push_back(A, 1)

    for group in await _groups(product, share, for_rows):
        for piece in cut(group.vectors, per_tile):
            starts_tile = piece.start % per_tile == 0 and piece.start > share.vectors.start
            if starts_tile:
                await k.cb_reserve_back(A, 1)
                k.noc_async_read_page(piece.start // per_tile, product.values, k.get_write_ptr(A))
            x_at = group.x_at[piece.start - group.vectors.start :][: len(piece)]
            await _stage_x(k, product, piece, x_at, for_columns, x)
            if starts_tile:
                await k.noc_async_read_barrier()
                k.cb_push_back(A, 1)

            last = piece.stop == share.vectors.stop
            orders = ENDS_GROUP * (piece.stop == group.vectors.stop) | ENDS_SHARE * last
            await send_word(k, ORDERS, orders | ENDS_TILE * (last or piece.stop % per_tile == 0))


async def _stage_x(
    k: ts.Dataflow, product: Product, piece: range, x_at: NDArray[Any], indices: IndexArrays, x: Vector
) -> None:
    """Push a tile with the x of each slot of the piece."""
    await k.cb_reserve_back(X, 1)
    leaves_gaps = product.lanes == 1 or len(piece) < LANES
    if leaves_gaps:
        k.noc_async_read_page(k.group.rank, product.zeros, k.get_write_ptr(X))
    columns = await product.column.evaluate(np.arange(piece.start, piece.stop), indices)
    k.spend(ADDRESS_CYCLES * columns.size)
    if leaves_gaps:
        await k.noc_async_read_barrier()
    await x.gather(columns.ravel(), k.get_write_ptr(X), x_at.ravel())
    k.cb_push_back(X, 1)


async def compute(k: ts.Compute, product: Product, *_: object) -> None:
    left, right = (X, A) if product.lanes > 1 else (A, X)
    orders = ENDS_GROUP
    while not orders & ENDS_SHARE:
        if orders & ENDS_GROUP:
            await k.tile_regs_acquire()
        orders = await receive_word(k, ORDERS)
        await k.cb_wait_front(A, 1)
        await k.cb_wait_front(X, 1)
        k.matmul_tiles(left, right, 0, 0, 0)
        k.cb_pop_front(X, 1)
        if orders & ENDS_TILE:
            k.cb_pop_front(A, 1)
        if orders & ENDS_GROUP:
            await pack(k, RESULTS)
            await serve_sum(k)
    while await serve_sum(k):  # of what other cores send
        pass


async def writer(
    k: ts.Dataflow, product: Product, share: Share, work: ts.Tensor, actions: int, first_pass: bool
) -> None:
    indices = IndexArrays(k, product.indices, share.row_arrays, await scratch(k, WRITER_INDICES))
    y = Output(k, product.y, share.rows, product.zeros)
    await y.begin(work, actions, first_pass)
    for group in await _groups(product, share, indices):
        await k.cb_wait_front(RESULTS, 1)
        await y.add(group.rows, k.get_read_ptr(RESULTS), group.sums_at)
        k.cb_pop_front(RESULTS, 1)
    await y.finish()


async def _groups(product: Product, share: Share, indices: IndexArrays) -> Iterator[Group]:
    rows = await product.row.evaluate(np.arange(share.vectors.start, share.vectors.stop), indices)
    return groups_of(share.vectors, rows, product.lanes_share_x)
