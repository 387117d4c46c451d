"""Where the blocks of a product's operands come from."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Self

from tilesim.api import Compute, Dataflow
from tilesim.numerics import TILE
from tilesim.program import Tensor

Move = Callable[[Dataflow, range, range, int, int], Awaitable[None]]
ComputeHook = Callable[[Compute, range, range], Awaitable[None]]

# What Metalium's readers spend on each tile's index and bounds, fitted to its matmul timings.
_INDEX_CYCLES = 16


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


async def write_tiles(
    tensor: Tensor, k: Dataflow, rows: range, columns: range, address: int, noc: int
) -> None:
    width, size = -(-tensor.shape[-1] // TILE), tensor.page_bytes
    for row in rows:
        for page in range(row * width + columns.start, row * width + columns.stop):
            k.noc_async_write_page(page, tensor, address, noc=noc)
            address += size
