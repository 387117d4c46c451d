"""How a product is cut among cores, and on each into blocks, subblocks and steps of K."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from tilesim.chip import Coordinates
from tilesim.program import Rect

Block = tuple[range, range]  # of tile rows and tile columns


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The blocks of out[m, n] = in0[m, k] @ in1[k, n], made by `plan_product`. Every size is in tiles.

    Core (x, y) owns `per_core` rows and columns of the output. It works on one `out_block` at a time,
    steps through K by `in0_block_w`, and holds a `subblock` in Dst. At an edge each of these is smaller.
    """

    m: int
    k: int
    n: int
    per_core: tuple[int, int]
    out_block: tuple[int, int]
    subblock: tuple[int, int]
    in0_block_w: int
    format: str
    math_fidelity: str
    fp32_dest_acc_en: bool
    multicast: bool
    in0_sharded: bool
    out_sharded: bool

    @property
    def group(self) -> Rect:
        """The cores that have work."""
        return Rect(0, 0, -(-self.n // self.per_core[1]), -(-self.m // self.per_core[0]))

    @property
    def in0_tiles(self) -> int:
        """The tiles in a whole block of in0."""
        return self.out_block[0] * self.in0_block_w

    @property
    def in1_tiles(self) -> int:
        """The tiles in a whole block of in1."""
        return self.in0_block_w * self.out_block[1]

    @property
    def out_tiles(self) -> int:
        """The tiles in a whole block of the output."""
        return self.out_block[0] * self.out_block[1]

    @cached_property
    def steps(self) -> list[range]:
        """The steps of K. None crosses from one core's shard of in0 to the next."""
        return [step for shard in cut(range(self.k), self._shard_k) for step in cut(shard, self.in0_block_w)]

    def blocks(self, core: Coordinates) -> list[Block]:
        """A core's output blocks, in order, as ranges of rows and columns.

        Every core has the same number, since it shares operands with the others; some may be empty.
        """
        x, y = core
        rows = _share(self.m, self.per_core[0], y, self.out_block[0])
        return list(product(rows, _share(self.n, self.per_core[1], x, self.out_block[1])))

    def subblocks(self, rows: range, columns: range) -> list[Block]:
        """An output block's subblocks, in order."""
        return list(product(cut(rows, self.subblock[0]), cut(columns, self.subblock[1])))

    def in0_shards(self) -> dict[Coordinates, list[int]]:
        """`shards` for in0 in L1: each core has its rows and a slice of K, in the order they are sent."""
        sent: dict[Coordinates, list[Block]] = {core: [] for core in self.group.cores}
        for y in range(self.group.height):
            for rows, step in product(_share(self.m, self.per_core[0], y, self.out_block[0]), self.steps):
                sent[self._holder(step), y].append((rows, step))
        return {core: _pages(blocks, self.k) for core, blocks in sent.items()}

    def out_shards(self) -> dict[Coordinates, list[int]]:
        """`shards` for the output in L1: each core has its own tiles, in the order they are made."""
        return {
            core: _pages((part for block in self.blocks(core) for part in self.subblocks(*block)), self.n)
            for core in self.group.cores
        }

    @property
    def _shard_k(self) -> int:
        return -(-self.k // self.group.width) if self.in0_sharded else self.k

    def _holder(self, step: range) -> int:
        """The column of cores that sends in0 for that step."""
        return step.start // self._shard_k

    @property
    def _partial_format(self) -> str:
        """Partial sums are kept as Dst holds them."""
        if self.fp32_dest_acc_en:
            return "float32"
        return "float16" if self.format == "float16" else "bfloat16"

    @property
    def _partials_lie_in_output(self) -> bool:
        one_block = self.out_block == self.per_core
        return self._partial_format == self.format and (one_block or not self.out_sharded)

    @property
    def _blocks_in_flight(self) -> int:
        return 1 if self.k <= min(self.in0_block_w, self._shard_k) and self.out_block == self.per_core else 2


def cut(whole: range, size: int) -> list[range]:
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def _share(length: int, per_core: int, position: int, size: int) -> list[range]:
    own = range(length)[position * per_core : (position + 1) * per_core]
    return [own[start : start + size] for start in range(0, per_core, size)]


def _pages(blocks: Iterable[Block], width: int) -> list[int]:
    return [row * width + column for rows, columns in blocks for row in rows for column in columns]
