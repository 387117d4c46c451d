"""Changes between rows and tiles, and the lookup of rows by their numbers."""

from math import isqrt, prod
from typing import NamedTuple

import numpy as np

import tilesim as ts
from tilesim import paged

from .launch import FACE, IN, OUT, SCRATCH, TILE, element_bytes, launch, positions, through_dst

_WIDEST = 64  # tiles in a block
_WIDE = 32  # tiles in a row, past which Metalium cuts rows to busy more cores


class Block(NamedTuple):
    """Up to 32 `rows` of a row-major tensor, over the tile columns that `tiles` are in."""

    rows: range
    columns: range  # of elements
    tiles: list[int]


class Rows:
    """A kernel's way to the rows of a table: in order or, given `indices`, by the numbers there."""

    def __init__(self, table: ts.Tensor, indices: ts.Tensor | None) -> None:
        self._table, self._indices = table, indices
        self._places = positions(indices).ravel() * 4 if indices else None
        self._held: dict[tuple[int, int], int] = {}  # the page of indices that each core has

    def buffers(self, cores: list[tuple[int, int]]) -> list[ts.Buffer]:
        indices = self._indices
        return (
            [ts.Buffer(SCRATCH, 1, indices.format, indices.page_bytes, cores, name="indices")]
            if indices
            else []
        )

    async def address(self, k: ts.Dataflow, row: int, offset: int = 0) -> int:
        if self._indices and self._places is not None:
            page, place = divmod(int(self._places[row]), self._indices.page_bytes)
            if self._held.get(k.core) != page:
                self._held[k.core] = page
                k.noc_async_read_page(page, self._indices, k.buffer_address(SCRATCH))
                await k.noc_async_read_barrier()
            row = int(await k.load(k.buffer_address(SCRATCH) + place))
        return k.get_page_noc_addr(row, self._table, offset)


def look_up(session: ts.Session, table: ts.Tensor, indices: ts.Tensor, out: ts.Tensor) -> int:
    """A core takes at least as many indices as one aligned read of them brings."""
    least = FACE if indices.layout == "tile" else session.device.dram_read_alignment // 4
    runs = paged.share_out(session.device, np.arange(0, out.pages, least))
    work = {core: range(run[0], min(run[-1] + least, out.pages)) for core, run in runs.items()}
    rows, target = Rows(table, indices), paged.Stream(out, IN, work)

    async def reader(k: ts.Dataflow, own: range) -> None:
        for row in own:
            await k.cb_reserve_back(IN, 1)
            k.noc_async_read(await rows.address(k, row), k.get_write_ptr(IN), table.page_bytes)
            await k.noc_async_read_barrier()
            k.cb_push_back(IN, 1)

    async def writer(k: ts.Dataflow, _: range) -> None:
        await paged.write_stream(k, target, acknowledged=True)

    return launch(session, work, reader, None, writer, [target.buffer(), *rows.buffers(list(work))])


def tilize(session: ts.Session, source: ts.Tensor, indices: ts.Tensor | None, out: ts.Tensor) -> int:
    work, width, is_cut = _blocks(session.device, out.shape, may_cut=not indices)
    rows, size, is_padded = Rows(source, indices), element_bytes(source), _is_padded(out)
    pitch = width * TILE * size

    async def reader(k: ts.Dataflow, blocks: list[Block]) -> None:
        for block in blocks:
            await k.cb_reserve_back(IN, width)
            address, length = k.get_write_ptr(IN), len(block.columns) * size
            for row in block.rows:
                k.noc_async_read(await rows.address(k, row, block.columns.start * size), address, length)
                if is_cut and is_padded:
                    await k.noc_async_read_barrier()
                k.store(address + length, np.zeros(pitch - length, np.uint8), "uint8")
                address += pitch
            k.store(address, np.zeros((TILE - len(block.rows)) * pitch, np.uint8), "uint8")
            await k.noc_async_read_barrier()
            k.cb_push_back(IN, width)

    async def compute(k: ts.Compute, blocks: list[Block]) -> None:
        for _ in blocks:
            await k.cb_wait_front(IN, width)
            await k.cb_reserve_back(OUT, width)
            k.tilize_block(IN, width, OUT)
            k.cb_push_back(OUT, width)
            k.cb_pop_front(IN, width)

    async def writer(k: ts.Dataflow, blocks: list[Block]) -> None:
        await paged.write_stream(k, paged.Stream(out, OUT, {k.core: _tiles(blocks)}))

    buffers = _buffers(source, out, width, list(work)) + rows.buffers(list(work))
    return launch(session, work, reader, compute, writer, buffers, through_dst(source))


def untilize(session: ts.Session, source: ts.Tensor, out: ts.Tensor) -> int:
    work, width, is_cut = _blocks(session.device, source.shape, may_cut=True)
    size, waits_for_each_row = element_bytes(out), _is_padded(source) and not is_cut

    async def reader(k: ts.Dataflow, blocks: list[Block]) -> None:
        await paged.read_streams(k, [paged.Stream(source, IN, {k.core: _tiles(blocks)})])

    async def compute(k: ts.Compute, blocks: list[Block]) -> None:
        for _ in blocks:
            await k.cb_wait_front(IN, width)
            await k.cb_reserve_back(OUT, width)
            k.untilize_block(IN, width, OUT)
            k.cb_push_back(OUT, width)
            k.cb_pop_front(IN, width)

    async def writer(k: ts.Dataflow, blocks: list[Block]) -> None:
        for block in blocks:
            await k.cb_wait_front(OUT, width)
            for number, row in enumerate(block.rows):
                address = k.get_read_ptr(OUT) + number * width * TILE * size
                k.noc_async_write_page(
                    row, out, address, len(block.columns) * size, block.columns.start * size
                )
                if waits_for_each_row:
                    await k.noc_async_write_barrier()
            await k.noc_async_write_barrier()
            k.cb_pop_front(OUT, width)

    buffers = _buffers(source, out, width, list(work))
    return launch(session, work, reader, compute, writer, buffers, through_dst(source))


def _blocks(
    device: ts.DeviceSpec, shape: tuple[int, ...], may_cut: bool
) -> tuple[dict[tuple[int, int], list[Block]], int, bool]:
    """Each core's blocks, their width in tiles, and whether rows were cut to busy more cores."""
    grid, (height, length) = paged.page_grid(shape), shape[-2:]
    down, across = grid.shape[-2:]
    is_cut = may_cut and across > max(_WIDE, down) and prod(grid.shape[:-1]) < device.core_count
    wanted = min(_WIDEST, isqrt(down * across // device.core_count) + 1 if is_cut else across)
    width = max(size for size in range(1, wanted + 1) if across % size == 0)
    blocks = []
    for band, tiles in enumerate(grid.reshape(-1, across).tolist()):
        matrix, top = band // down * height, band % down * TILE
        rows = range(matrix + top, matrix + min(top + TILE, height))
        for left in range(0, across, width):
            blocks.append(
                Block(rows, range(length)[left * TILE : (left + width) * TILE], tiles[left : left + width])
            )
    shares = paged.share_out(device, np.arange(len(blocks)))
    return {core: [blocks[number] for number in own] for core, own in shares.items()}, width, is_cut


def _buffers(source: ts.Tensor, out: ts.Tensor, width: int, cores: list[tuple[int, int]]) -> list[ts.Buffer]:
    return [
        ts.Buffer(IN, width, source.format, cores=cores, unpack_to_dest=through_dst(source), name="input"),
        ts.Buffer(OUT, width, out.format, cores=cores, name="out"),
    ]


def _tiles(blocks: list[Block]) -> list[int]:
    return [tile for block in blocks for tile in block.tiles]


def _is_padded(tensor: ts.Tensor) -> bool:
    return any(side % TILE for side in tensor.shape[-2:])
