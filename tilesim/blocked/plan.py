"""How a product is cut among cores, and on each into blocks, subblocks and steps of K."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product

from tilesim.blocked.arrangements import Table
from tilesim.chip import Coordinates
from tilesim.program import Rect

Block = tuple[range, range]  # of tile rows and tile columns


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The blocks of out[m, n] = in0[m, k] @ in1[k, n], made by `plan_product`. Every size is in tiles.

    Each of `cores` owns `per_core` rows and columns of the output. It works on one `out_block` at a time,
    steps through K by `in0_block_w`, and holds a `subblock` in Dst. At an edge each of these is smaller.
    In a `batch`, rows are numbered through the whole stack of matrices.
    """

    m: int
    k: int
    n: int
    batch: int
    arrangement: str
    cores: Table  # by the row and the column of their shares
    holders: Table  # for each such row, the cores that send in0, in the order of K
    per_core: tuple[int, int]
    out_block: tuple[int, int]
    subblock: tuple[int, int]
    in0_block_w: int
    format: str
    operand_formats: tuple[str, str]
    bias_format: str | None
    math_fidelity: str
    fp32_dest_acc_en: bool
    packer_l1_acc: bool
    multicast: bool
    in0_sharded: bool
    in1_sharded: bool
    out_sharded: bool

    @cached_property
    def group(self) -> Rect:
        """The rectangle of cores that the program runs on. Some may have no work."""
        xs, ys = zip(*chain(*self.cores, *self.holders), strict=True)
        return Rect(0, 0, max(xs) + 1, max(ys) + 1)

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

    @property
    def shard_k(self) -> int:
        """The tiles of K that each of a row's holders sends."""
        return -(-self.k // len(self.holders[0]))

    @cached_property
    def steps(self) -> list[range]:
        """The steps of K. None crosses from one core's shard of in0 to the next."""
        return [step for shard in cut(range(self.k), self.shard_k) for step in cut(shard, self.in0_block_w)]

    def blocks(self, core: Coordinates) -> list[Block]:
        """A core's output blocks, in order, as ranges of rows and columns.

        Cores that share operands have the same number of them; some may be empty.
        """
        return [(rows, columns) for _, rows, columns in self._work(core)]

    def subblocks(self, rows: range, columns: range) -> list[Block]:
        """An output block's subblocks, in order."""
        return list(product(cut(rows, self.subblock[0]), cut(columns, self.subblock[1])))

    def in0_shards(self) -> dict[Coordinates, list[int]]:
        """`shards` for in0 in L1: each holder has its rows and a slice of K, in the order they are sent."""
        return {core: _pages(blocks, self.k) for core, blocks in self._held.items()}

    def in1_shards(self) -> dict[Coordinates, list[int]]:
        """`shards` for a stack of in1 in L1: each core has the matrices that it multiplies by."""
        matrices = cut(range(self.batch * self.k), self.k)
        return {
            core: _pages([(matrices[matrix], columns) for matrix, _, columns in self._work(core)], self.n)
            for core in self._places
        }

    def out_shards(self) -> dict[Coordinates, list[int]]:
        """`shards` for the output in L1: each core has its own tiles, in the order they are made.

        The cores beside the DRAM banks keep nothing, and spread their output over the holders of in0.
        """
        if self.arrangement == "dram_sharded":
            slices = zip(
                self.holders[0], cut(range(self.n), -(-self.n // len(self.holders[0]))), strict=False
            )
            return {core: _pages([(range(self.batch * self.m), own)], self.n) for core, own in slices}
        return {
            core: _pages((part for block in self.blocks(core) for part in self.subblocks(*block)), self.n)
            for core in self._places
        }

    @cached_property
    def _places(self) -> dict[Coordinates, tuple[int, int]]:
        return {core: (i, j) for i, row in enumerate(self.cores) for j, core in enumerate(row)}

    def _work(self, core: Coordinates) -> list[tuple[int, range, range]]:
        """Each block, after the number of its matrix in the stack."""
        if core not in self._places:
            return []
        i, j = self._places[core]
        columns = _share(range(self.n), self.per_core[1], j, self.out_block[1])
        return [(matrix, rows, each) for matrix, rows in self._rows(i) for each in columns]

    def _rows(self, i: int) -> list[tuple[int, range]]:
        height, matrices = self.per_core[0], cut(range(self.batch * self.m), self.m)
        if self.arrangement == "batched":
            owned = (
                range(max(i * height, each.start), min((i + 1) * height, each.stop)) for each in matrices
            )
            return [
                (matrix, rows) for matrix, own in enumerate(owned) for rows in cut(own, self.out_block[0])
            ]
        shares = (_share(each, height, i, self.out_block[0]) for each in matrices)
        return [(matrix, rows) for matrix, share in enumerate(shares) for rows in share]

    @cached_property
    def _held(self) -> dict[Coordinates, list[Block]]:
        held: dict[Coordinates, list[Block]] = {core: [] for core in chain(*self.holders)}
        for i in range(len(self.cores)):
            for (_, rows), step in product(self._rows(i), self.steps):
                held[self._holder(i, step)].append((rows, step))
        return held

    def _holder(self, i: int, step: range) -> Coordinates:
        """The core that sends in0 to a row of shares for that step."""
        return self.holders[i][step.start // self.shard_k]

    @property
    def _passes(self) -> int:
        """How many shares a core works through."""
        return 1 if self.arrangement == "batched" else self.batch

    @property
    def _has_one_block(self) -> bool:
        return self.out_block == self.per_core and self._passes == 1

    @property
    def _has_whole_rows(self) -> bool:
        """Whether a block is as wide as its share. One read of the bias then serves all of them."""
        return self.out_block[1] == self.per_core[1]

    @property
    def _in_place(self) -> tuple[bool, bool]:
        """Whether the buffers of in0 and in1 lie over their shards, which takes whole blocks used once."""
        height = self.out_block[0]
        is_even = not (self.m % height or self.per_core[0] % height or self.k % self.in0_block_w)
        fits = self.arrangement == "batched" and self._has_whole_rows and is_even
        return self.in0_sharded and fits, self.in1_sharded

    @property
    def _partial_format(self) -> str:
        """Partial sums are kept as Dst holds them."""
        if self.fp32_dest_acc_en:
            return "float32"
        return "float16" if self.format == "float16" else "bfloat16"

    @property
    def _partials_lie_in_output(self) -> bool:
        return self._partial_format == self.format and (self._has_one_block or not self.out_sharded)

    @property
    def _blocks_in_flight(self) -> tuple[int, int]:
        """Of in0 and of in1."""
        if self.k <= min(self.in0_block_w, self.shard_k) and self._has_one_block:
            return 1, 1
        return 2, 3 if self.arrangement == "dram_sharded" else 2


def cut(whole: range, size: int) -> list[range]:
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def _share(whole: range, per_core: int, position: int, size: int) -> list[range]:
    own = whole[position * per_core : (position + 1) * per_core]
    return [own[start : start + size] for start in range(0, per_core, size)]


def _pages(blocks: Iterable[Block], width: int) -> list[int]:
    return [row * width + column for rows, columns in blocks for row in rows for column in columns]
