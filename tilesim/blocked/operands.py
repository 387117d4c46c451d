"""Where the blocks of a product's operands come from."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Self

from tilesim.api import Compute, Dataflow
from tilesim.blocked.plan import Plan, cut
from tilesim.chip import DeviceSpec
from tilesim.errors import InputError
from tilesim.numerics import TILE, format_named
from tilesim.program import Tensor

Move = Callable[[Dataflow, range, range, int, int], Awaitable[None]]
ComputeHook = Callable[[Compute, range, range], Awaitable[None]]

# What Metalium's readers spend on each tile's index and bounds, fitted to its matmul timings.
_INDEX_CYCLES = 16
_CLEARING_CYCLES = 4  # for each element of padding, which they set to zero one at a time


@dataclass(frozen=True)
class Feed:
    """Tiles that reach buffer `cb` of every core that needs them, a block at a time.

    `await read(k, rows, columns, address, noc)` starts the reads of those tiles, row by row, into L1
    from `address`. It runs only on the core that sends the block, and needs no barrier.

    An operand's `prepare` gets every bit of float32 tiles, and may then only copy them. To give them to the
    matrix unit instead, turn `unpack_to_dest` off.
    """

    cb: int
    format: str
    read: Move
    unpack_to_dest: bool = True

    @classmethod
    def of(cls, tensor: Tensor, cb: int) -> Self:
        """The tiles of a tiled matrix."""
        return cls(cb, tensor.format, partial(read_tiles, tensor))


@dataclass(frozen=True)
class Operand:
    """One side of a product, which is multiplied from buffer `cb`.

    Either `cb` is that of a feed, or `await prepare(k, rows, columns)` makes each block from the feeds'.
    It runs in compute, with the feeds' blocks waited for and `cb` reserved, and packs the tiles row by row.
    """

    cb: int
    format: str
    _: KW_ONLY
    feeds: Sequence[Feed]
    prepare: ComputeHook | None = None

    @classmethod
    def of(cls, tensor: Tensor, cb: int) -> Self:
        """A tiled matrix, as it is."""
        return cls(cb, tensor.format, feeds=[Feed.of(tensor, cb)])


async def read_tiles(
    tensor: Tensor, k: Dataflow, rows: range, columns: range, address: int, noc: int
) -> None:
    width, size = -(-tensor.shape[-1] // TILE), tensor.page_bytes
    for row in rows:
        k.spend(_INDEX_CYCLES * len(columns))
        for page in range(row * width + columns.start, row * width + columns.stop):
            k.noc_async_read_page(page, tensor, address, noc=noc)
            address += size


async def read_clearing_k(
    tensor: Tensor, k: Dataflow, rows: range, columns: range, address: int, noc: int
) -> None:
    """As `read_tiles`, for in0. Metalium cannot trust the padding of K, and takes the time to clear it."""
    padding = columns.stop * TILE - tensor.shape[-1]
    clears = padding > 0 and format_named(tensor.format).element_bytes
    for number, some in enumerate(cut(rows, 1) if clears else [rows]):
        await read_tiles(tensor, k, some, columns, address + number * len(columns) * tensor.page_bytes, noc)
        if clears:
            await k.noc_async_read_barrier(noc=noc)
            k.spend(_CLEARING_CYCLES * TILE * padding)


def bank_shards(device: DeviceSpec, tiles: tuple[int, int]) -> dict[int, list[int]]:
    """`shards` for a matrix of so many tiles in DRAM: each bank holds a run of its columns, row by row."""
    if not device.dram_banks:
        raise InputError("dram_overflow", f"{device.name} has no DRAM to shard a matrix over.")
    height, width = tiles
    runs = enumerate(cut(range(width), -(-width // device.dram_banks)))
    return {bank: [row * width + column for row in range(height) for column in run] for bank, run in runs}


async def read_from_bank(
    k: Dataflow, tensor: Tensor, cb: int, plan: Plan, steps: list[range], columns: range, noc: int
) -> None:
    """Bring a block for each step from one bank's shard, asking for the next before waiting for the last."""
    pages, size, slots = plan.in1_tiles, tensor.page_bytes, plan._blocks_in_flight[1]
    base = k.buffer_address(cb)
    for number, step in enumerate(steps):
        ahead = min(number, 1)
        await k.cb_reserve_back(cb, (1 + ahead) * pages)
        address = base + (k.get_write_ptr(cb) - base + ahead * pages * size) % (slots * pages * size)
        k.noc_async_read_set_trid(1 + number % 2, noc=noc)
        for rows in [step] if plan._has_whole_rows else cut(step, 1):
            source, length = rows.start * plan.n + columns.start, len(rows) * len(columns) * size
            k.noc_async_read(k.get_page_noc_addr(source, tensor), address, length, noc=noc)
            address += length
        if ahead:
            await k.noc_async_read_barrier_with_trid(2 - number % 2, noc=noc)
            k.cb_push_back(cb, pages)
    await k.noc_async_read_barrier(noc=noc)
    k.cb_push_back(cb, pages)


async def write_tiles(
    tensor: Tensor, k: Dataflow, rows: range, columns: range, address: int, noc: int
) -> None:
    width, size = -(-tensor.shape[-1] // TILE), tensor.page_bytes
    for row in rows:
        for page in range(row * width + columns.start, row * width + columns.stop):
            k.noc_async_write_page(page, tensor, address, noc=noc)
            address += size
