"""What the host and the kernels agree on: buffers, arguments and the words of work lists.

A core's work is a series of passes, all in one launch. In a pass of sparse x dense, it has these lists:

    left     a LOAD for each window of sparse blocks, and after it the PIECES that its tiles need, if packed
    right    the rows of dense blocks that the pass needs, which come a window at a time
    compute  a GROUP for each LOAD, with a VERTEX for each strip in it, and that strip's RUNs

It follows them once for each of its columns of dense blocks. In a pass of a sampled product, the movers'
lists are the rows and columns of its outputs, and compute's is an OUTPUT for each. It follows those once
for each step of K.
"""

from typing import NamedTuple

import tilesim as ts

from ..lists import Listed, Word
from ..params import TILE

Core = tuple[int, int]

LEFT, RIGHT, GATHERED, TILIZED, SUMS = range(5)
LISTS = LEFT_LIST, RIGHT_LIST, COMPUTE_LIST = 5, 6, 7
OUT = 16
READY, ARRIVED = (0, 1), (2, 3)  # semaphores, for each operand
SEMAPHORES = 4

DST_TILES = 4  # with float32 accumulation
FACE = 16  # rows of a tile that lie together in memory

LOAD = Word(blocks=11, outputs=11, ends_window=1)  # `ends_window` is of the right operand
PIECES = Word(first=16, second=16)
GROUP = Word(blocks=11, vertices=11, ends_window=1)
# A vertex `resumes` if its slot of SUMS holds earlier windows' sum, and `continues` into the next group.
VERTEX = Word(runs=10, slot=11, resumes=1, continues=1)
RUN = Word(
    first=10, mask=22
)  # the next left blocks multiply right block `first`, and those after that are set
OUTPUT = Word(left=10, right=10)
MOST_BLOCKS = 1024  # in a window, or among a core's sums


class Tensors(NamedTuple):
    lists: ts.Tensor
    operands: tuple[ts.Tensor, ...]
    out: ts.Tensor


class Sizes(NamedTuple):
    """What is the same on every core. A block product is `m` x `k` by `k` x `n` tiles."""

    m: int
    k: int
    n: int
    windows: tuple[int, int]  # the blocks in each operand's
    sums: int  # the blocks that SUMS holds
    piece: int  # the columns of the sparse matrix that are packed together, or a whole tile's
    chunk_bytes: int  # about the most that is passed on at a time
    strides: tuple[int, int, int]  # between the pages of one step and the next, for each tensor
    is_sampled: bool
    is_flipped: bool = False  # the right operand's tiles go first in each tile product

    def tiles(self, operand: int) -> int:
        return self.k * (self.m if operand == LEFT else self.n)

    def chunk(self, block_bytes: int) -> int:
        """The blocks that are passed on at a time."""
        return max(1, self.chunk_bytes // block_bytes)

    @property
    def is_packed(self) -> bool:
        return self.piece < TILE

    @property
    def is_tilized(self) -> bool:
        """Whether dense blocks come in rows, since in a tile a piece thinner than a face is scattered."""
        return self.piece < FACE


class Link(NamedTuple):
    """How an operand passes through one core. With no `source` it is read from memory.

    It goes on to the `receivers` cores that lie from `first` to `last`, not counting this one.
    """

    source: Core | None
    receivers: int = 0
    first: Core = (0, 0)
    last: Core = (0, 0)


class Pass(NamedTuple):
    lists: tuple[Listed, Listed, Listed]
    steps: range  # the core's columns of dense blocks, or the steps of K
    left_pages: range  # of its sparse blocks
    outputs: range  # the pages of its results, before the step's offset


class Work(NamedTuple):
    """One core's arguments. The reader brings one operand, and the writer the other."""

    links: tuple[Link, Link]
    readers_operand: int
    passes: list[Pass]


def subblock(m: int, n: int) -> tuple[int, int]:
    """The piece of an m x n block that is in Dst at a time."""
    height = min(m, DST_TILES // min(n, 2))
    return height, min(n, DST_TILES // height)
