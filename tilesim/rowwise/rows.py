"""How a tensor's rows of tiles are shared among cores, and cut into the blocks that Dst holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple, Self

from tilesim.chip import Coordinates, DeviceSpec
from tilesim.errors import InputError
from tilesim.numerics import TILE
from tilesim.program import Group, Rect


class Source(NamedTuple):
    """An operand for each tile of a block: page `first` of a buffer, and then every `step` pages."""

    cb: int
    first: int = 0
    step: int = 0
    pages: int = 1  # to wait for
    pops: bool = False


class Block(NamedTuple):
    """Neighbouring tiles of one row. A short block still takes `size` pages, so none straddles a wrap."""

    tiles: range  # the tensor's pages
    size: int
    row: int = 0  # among the rows that the core holds at once
    offset: int = 0  # among the pages that it holds of that row
    start: int = 0  # among all the pages that it holds
    is_ragged: bool = False  # its last tile has padding at the right

    def streamed(self, cb: int) -> Source:
        """The block is at the buffer's front, and is popped after use."""
        return Source(cb, 0, 1, self.size, pops=True)

    def held(self, cb: int) -> Source:
        """The block stays in the buffer, behind those before it."""
        return Source(cb, self.start, 1, self.start + self.size)

    def by_row(self, cb: int) -> Source:
        """The buffer holds a tile for each row."""
        return Source(cb, self.row, 0, self.row + 1)

    def by_column(self, cb: int) -> Source:
        """The buffer holds a tile for each column."""
        return Source(cb, self.offset, 1, self.offset + self.size)


@dataclass(frozen=True)
class Rows:
    """A tensor of `shape`, on `cores`, in blocks of up to `block` tiles.

    A core holds a whole row at a time if it is `resident`, and otherwise a block. `shard` is the rows and
    columns of tiles in each core's L1, if the tensor lies there. Cores that share a row are `parts` in a run.
    """

    shape: tuple[int, ...]
    cores: Sequence[Coordinates]
    block: int
    shard: tuple[int, int] | None = None
    resident: bool = True

    @classmethod
    def plan(
        cls,
        device: DeviceSpec,
        shape: tuple[int, ...],
        fp32_dest_acc_en: bool,
        cores: int | None = None,
        shard_shape: tuple[int, int] | None = None,
    ) -> Self:
        """Give each of at most `cores` cores some whole rows, or else each a shard of that many values."""
        rows = cls(shape, (), 4 if fp32_dest_acc_en else 8)
        if not shard_shape:
            used = device.cores[: min(rows.count, cores or rows.count)]
            return replace(rows, cores=used, block=min(rows.block, rows.width))
        height, width = (-(-side // TILE) for side in shard_shape)
        if rows.count % height or rows.width % width:
            problem = f"Shards of {height}x{width} tiles do not divide the input's {rows.count}x{rows.width}."
            raise InputError("bad_value", f"{problem} Change shard_shape.")
        block = max(size for size in range(1, rows.block + 1) if width % size == 0)
        return cls(shape, _teams(device, rows.count // height, rows.width // width), block, (height, width))

    @property
    def count(self) -> int:
        """The tensor's rows of tiles."""
        *stack, rows, _ = (1, *self.shape)
        return prod(stack) * -(-rows // TILE)

    @property
    def width(self) -> int:
        """The tiles in a row."""
        return -(-self.shape[-1] // TILE)

    @property
    def parts(self) -> int:
        """How many cores share a row."""
        return self.width // self.shard[1] if self.shard else 1

    @property
    def height(self) -> int:
        """How many rows a core holds at once."""
        return self.shard[0] if self.shard and self.parts > 1 else 1

    @property
    def row_pages(self) -> int:
        """The pages that a core holds of each of those."""
        return -(-self.width // self.parts // self.block) * self.block if self.resident else self.block

    def placement(self, memory: str) -> dict[str, Any]:
        """The options of `Session.tensor` for a tensor of this shape: its shards, or else `memory`."""
        if not self.shard:
            return {"memory": memory}
        turns = {core: self._turns(rank, len(self.cores)) for rank, core in enumerate(self.cores)}
        return {"shards": {core: [p for (s,) in turns[core] for b in s for p in b.tiles] for core in turns}}

    def turns(self, group: Group) -> Iterator[list[list[Block]]]:
        """For each row, or rows, that a core takes in turn: the spans of blocks that it holds at once."""
        return self._turns(group.rank, group.size)

    def _turns(self, rank: int, size: int) -> Iterator[list[list[Block]]]:
        (team, part), width = divmod(rank, self.parts), self.width // self.parts
        each, extra = divmod(self.count, size // self.parts)
        first = team * each + min(team, extra)
        is_ragged = self.shape[-1] % TILE > 0 and part == self.parts - 1
        for top in range(first, first + each + (team < extra), self.height):
            blocks = []
            for row in range(self.height):
                tiles = range((top + row) * self.width + part * width, (top + row + 1) * self.width)[:width]
                for left in range(0, width, self.block):
                    offset, is_last = left * self.resident, left + self.block >= width
                    places = row, offset, row * self.row_pages + offset
                    blocks.append(
                        Block(tiles[left:][: self.block], self.block, *places, is_ragged and is_last)
                    )
            yield [blocks] if self.resident else [[block] for block in blocks]


def _teams(device: DeviceSpec, teams: int, parts: int) -> list[Coordinates]:
    """Cores for so many shards. Those that share rows form a rectangle, which one multicast reaches."""
    across, down = device.grid
    for width in range(min(parts, across), 0, -1):
        height = parts // width
        places = [(x, y) for y in range(down // height) for x in range(across // width)]
        if parts % width == 0 and teams <= len(places):
            rectangles = (Rect(x * width, y * height, width, height) for x, y in places[:teams])
            return [core for rectangle in rectangles for core in rectangle.cores]
    raise InputError(
        "bad_value",
        f"{teams}x{parts} shards do not fit the {across}x{down} cores of {device.name}, with a rectangle of "
        "cores for each row of shards. Change shard_shape.",
    )
