"""Changes that cut pages apart, and put the result's pages together from the pieces."""

from collections.abc import Iterator
from itertools import groupby, product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim import paged

from .launch import FACE, IN, MAP, OUT, SCRATCH, TILE, element_bytes, in_tile, launch, positions
from .params import Params

Table = NDArray[
    np.int64
]  # a row for each piece: the input's page, the offsets in it and the result's, the size

_ENTRY_CYCLES = 16  # for a kernel to load an entry of the map again and branch on it
_PIECE_CYCLES = 16  # for the multiplications that give a piece's page and offset


def swap_with_rows(session: ts.Session, source: ts.Tensor, out: ts.Tensor) -> int:
    """Swap a tile's rows with the axis before them: each half row goes to another tile of the result."""
    size, (*stack, height, _) = element_bytes(source), source.shape
    grid, targets = paged.page_grid(source.shape), paged.page_grid(out.shape)
    grid, targets = (each.reshape(-1, *each.shape[-3:]) for each in (grid, targets))
    spare = -stack[-1] % TILE  # rows of padding in the result's last tiles
    work = paged.share_out(session.device, grid.ravel(), along_rows=True)
    padded = dict(zip(work, np.array_split(targets[:, :, -1].ravel(), len(work)), strict=True))
    stream = paged.Stream(source, IN, work)

    async def reader(k: ts.Dataflow, _: object) -> None:
        await paged.read_streams(k, [stream])
        if spare:
            await k.cb_reserve_back(SCRATCH, 1)
            k.store(k.get_write_ptr(SCRATCH), np.zeros(min(spare, FACE) * FACE * size, np.uint8), "uint8")
            k.cb_push_back(SCRATCH, 1)

    async def writer(k: ts.Dataflow, pages: list[int]) -> None:
        for page in pages:
            matrix, layer, band, column = map(int, np.unravel_index(page, grid.shape))
            await k.cb_wait_front(IN, 1)
            rows = range(band * TILE, min(band * TILE + TILE, height))
            for half, left in product((rows[:FACE], rows[FACE:]), (0, FACE)):
                for row in half:
                    k.spend(_PIECE_CYCLES)
                    address, target = (
                        k.get_read_ptr(IN) + in_tile(row, left) * size,
                        targets[matrix, row, layer // TILE, column],
                    )
                    k.noc_async_write_page(
                        int(target), out, address, FACE * size, in_tile(layer, left) * size
                    )
            await k.noc_async_write_barrier()
            k.cb_pop_front(IN, 1)
        if spare:
            await k.cb_wait_front(SCRATCH, 1)
            tops = {TILE - spare, max(TILE - spare, FACE)}
            for page, top, left in product(padded[k.core].tolist(), sorted(tops), (0, FACE)):
                length = (FACE - top % FACE) * FACE * size
                k.noc_async_write_page(page, out, k.get_read_ptr(SCRATCH), length, in_tile(top, left) * size)
            await k.noc_async_write_barrier()
            k.cb_pop_front(SCRATCH, 1)

    zeros = ts.Buffer(SCRATCH, 1, out.format, FACE * FACE * size, list(work), name="padding")
    return launch(session, work, reader, None, writer, [stream.buffer(), zeros])


def assemble(session: ts.Session, params: Params, inputs: list[ts.Tensor], out: ts.Tensor) -> int:
    tables = _tables(params, inputs, out)
    shards = params.output.shards(session.device, out.shape)
    if (
        shards
        and inputs[0].memory == "l1"
        and len(inputs) == 1
        and not (np.concatenate(tables)[:, 1:3] % 16).any()
    ):
        stride = -(-out.page_bytes // 16) * 16
        placed = {
            core: np.concatenate([tables[page] + (0, 0, slot * stride, 0) for slot, page in enumerate(pages)])
            for core, pages in shards.items()
        }
        return _fetch_pieces(session, placed, inputs[0], out)
    return _follow_map(
        session, tables, inputs, out, shards or paged.share_out(session.device, np.arange(out.pages))
    )


def reshard(session: ts.Session, params: Params, source: ts.Tensor, out: ts.Tensor) -> int:
    """From shards to shards. A piece is as many pages as lie together in both."""
    stride, places, placed = -(-out.page_bytes // 16) * 16, np.empty(out.pages, np.int64), {}
    for number, pages in enumerate((params.input.shards(session.device, source.shape) or {}).values()):
        places[pages] = number * 2 * out.pages + np.arange(len(pages))
    for core, pages in (params.output.shards(session.device, out.shape) or {}).items():
        starts = np.flatnonzero(np.r_[True, np.diff(places[pages]) != 1])
        lengths = (np.diff(np.r_[starts, len(pages)]) - 1) * stride + out.page_bytes
        placed[core] = np.stack([np.take(pages, starts), 0 * starts, starts * stride, lengths], axis=1)
    return _fetch_pieces(session, placed, source, out)


def _fetch_pieces(
    session: ts.Session, work: dict[tuple[int, int], Table], source: ts.Tensor, out: ts.Tensor
) -> int:
    """Both movers read half of a core's pieces straight into its shard."""

    def mover(half: int) -> Any:
        async def fetch(k: ts.Dataflow, pieces: Table) -> None:
            for page, offset, target, length in pieces[half::2].tolist():
                k.noc_async_read(
                    k.get_page_noc_addr(page, source, offset), k.buffer_address(OUT) + target, length
                )
            await k.noc_async_read_barrier()

        return fetch

    return launch(session, work, mover(0), None, mover(1), [ts.Buffer(OUT, tensor=out, name="out")])


def _follow_map(
    session: ts.Session, tables: list[Table], inputs: list[ts.Tensor], out: ts.Tensor, work: Any
) -> int:
    """A map in DRAM lists each page's pieces. The reader brings the pages that they are in, one at a time."""
    entries = max(map(len, tables))
    listed = np.stack([np.pad(table, [(0, entries - len(table)), (0, 0)]).ravel() for table in tables])
    plan = session.tensor(
        listed, "uint32", "row_major", memory=None if session.device.dram_banks else "l1", name="map"
    )
    homes = [(page, tensor) for tensor in inputs for page in range(tensor.pages)]

    async def by_page(k: ts.Dataflow, address: int) -> Iterator[tuple[int, Iterator[list[int]]]]:
        sizes = await k.gather(address, np.arange(3, 4 * entries, 4))
        pieces = await k.load(address, count=4 * int(np.count_nonzero(sizes)))
        return groupby(pieces.reshape(-1, 4).tolist(), key=lambda piece: piece[0])

    async def reader(k: ts.Dataflow, pages: list[int]) -> None:
        for page in pages:
            await k.cb_reserve_back(MAP, 1)
            k.noc_async_read_page(page, plan, k.get_write_ptr(MAP))
            await k.noc_async_read_barrier()
            needed = await by_page(k, k.get_write_ptr(MAP))
            k.cb_push_back(MAP, 1)
            for source, _ in needed:
                await k.cb_reserve_back(IN, 1)
                k.noc_async_read_page(*homes[source], k.get_write_ptr(IN))
                await k.noc_async_read_barrier()
                k.cb_push_back(IN, 1)

    async def writer(k: ts.Dataflow, pages: list[int]) -> None:
        made = k.buffer_address(OUT)
        for page in pages:
            await k.cb_wait_front(MAP, 1)
            for _, pieces in await by_page(k, k.get_read_ptr(MAP)):
                await k.cb_wait_front(IN, 1)
                for _, offset, target, length in pieces:
                    k.spend(_ENTRY_CYCLES)
                    await _copy(k, k.get_read_ptr(IN) + offset, made + target, length)
                await k.noc_async_write_barrier()
                k.cb_pop_front(IN, 1)
            k.noc_async_write_page(page, out, made)
            await k.noc_async_write_barrier()
            k.cb_pop_front(MAP, 1)

    sizes = {IN: max(tensor.page_bytes for tensor in inputs), MAP: plan.page_bytes, OUT: out.page_bytes}
    buffers = [
        ts.Buffer(cb, 1, "uint32" if cb == MAP else out.format, size, list(work))
        for cb, size in sizes.items()
    ]
    return launch(session, work, reader, None, writer, buffers)


async def _copy(k: ts.Dataflow, source: int, target: int, length: int) -> None:
    """Within L1: by the NoC, if the two addresses are aligned alike."""
    if (source - target) % 16:
        size, dtype = (1, "uint8") if (source | target | length) % 2 else (2, "uint16")
        await k.copy_elements(source, np.arange(length // size), target, np.arange(length // size), dtype)
    else:
        k.noc_async_write(source, k.get_noc_addr(*k.core, target), length)


def _tables(params: Params, inputs: list[ts.Tensor], out: ts.Tensor) -> list[Table]:
    """The pieces of each page of the result, in the order of the pages that they come from."""
    size, pages, offsets, first = element_bytes(out), [], [], 0
    if prod(out.shape) > 2**25:
        raise ts.InputError(
            "limit_exceeded", f"A change that cuts pages apart takes at most {2**25:,} elements."
        )
    for tensor in inputs:
        page, offset = np.divmod(positions(tensor) * size, tensor.page_bytes)
        pages.append(page + first)
        offsets.append(offset)
        first += tensor.pages
    page, offset = (params.change(each).ravel() for each in (pages, offsets))
    target_page, target = np.divmod(positions(out).ravel() * size, out.page_bytes)
    goes_on = (
        (np.diff(page) == 0)
        & (np.diff(target_page) == 0)
        & (np.diff(offset) == size)
        & (np.diff(target) == size)
    )
    starts = np.flatnonzero(np.r_[True, ~goes_on])
    table = np.stack(
        [page[starts], offset[starts], target[starts], np.diff(np.r_[starts, len(page)]) * size], axis=1
    )
    order = np.lexsort((page[starts], target_page[starts]))
    return np.split(table[order], np.cumsum(np.bincount(target_page[starts]))[:-1])
