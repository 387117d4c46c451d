"""What the host and the kernels agree on: buffers, semaphores, arguments and the words of work lists.

Each kernel of each core follows a list of 32-bit words, which it fetches from DRAM.

    reader   its operands; the running sums that it loads; how many partials arrive in each round
    compute  one SUM for each block that it makes, followed by its RUNs and PICKS, or its TERMs
    writer   how many blocks leave the core; the pages that it multicasts; a STORE or SEND for each block
"""

from itertools import accumulate
from typing import NamedTuple

import tilesim as ts

LEFT, RIGHT, KEPT, INBOX = 0, 1, 2, 3
READER_LIST, COMPUTE_LIST, WRITER_LIST = LISTS = 4, 5, 6
OUT, OUTBOX = 16, 17

# Semaphores LEFT and RIGHT count the chunks of a multicast. After them comes a counter for each round.
FIRST_ROUND = 2
ROUNDS = 14

LIST_PAGE_WORDS = 16
LIST_PAGE_BYTES = 4 * LIST_PAGE_WORDS


class Word:
    """The layout of a word: named fields of so many bits, from the lowest up."""

    def __init__(self, **bits: int) -> None:
        self.limits: dict[str, int] = {name: 2**width for name, width in bits.items()}
        self._shifts = [0, *accumulate(bits.values())][:-1]
        self._fields = [
            (shift, limit - 1) for shift, limit in zip(self._shifts, self.limits.values(), strict=True)
        ]

    def pack(self, *values: int) -> int:
        return sum([value << shift for value, shift in zip(values, self._shifts, strict=True)])

    def unpack(self, word: int) -> list[int]:
        return [word >> shift & mask for shift, mask in self._fields]


# An operand's buffer is a window of blocks. To `slide` is to drop that window and start on the next.
FETCH = Word(left_blocks=8, right_blocks=8, slide_left=1, slide_right=1)  # the blocks' pages follow
SUM = Word(words=24, target=5, of_partials=1, slide_left=1, slide_right=1)
# Compute stalls for every word, so a word names several products, by the slots of their operands.
# In a RUN both slots rise by one each time. In PICKS one goes on rising, and the other is given, plus one.
RUN = Word(kind=2, left_slot=10, right_slot=10, products=8)
PICKS = Word(kind=2, first=10, second=10, third=10)
BOTH_RISE = 2  # a RUN's kind; that of PICKS is the operand that rises
MOST_SLOTS = 2**10 - 1
TERM = Word(slot=24, buffer=5)
STORE = Word(is_send=1, page=31)
SEND = Word(is_send=1, rank=14, round=4, slot=13)


class Tensors(NamedTuple):
    lists: ts.Tensor  # a page for each kernel of each rank
    operands: tuple[ts.Tensor, ...]
    running: ts.Tensor | None  # the sums of earlier passes over K
    out: ts.Tensor


class Shape(NamedTuple):
    """A block product's size in tiles."""

    m: int
    k: int
    n: int

    def tiles(self, operand: int) -> int:
        return self.k * (self.m if operand == LEFT else self.n)


class Stream(NamedTuple):
    """An operand's blocks, multicast to the first `length` cores along `axis` by the one at `sender`."""

    operand: int
    blocks: int
    axis: int
    length: int
    sender: int


class Work(NamedTuple):
    """One core's arguments. Sizes are in blocks, and pairs are for the left and the right operand."""

    list_words: tuple[int, int, int]
    windows: tuple[int, int]
    reader_streams: tuple[Stream, ...]
    writer_streams: tuple[Stream, ...]
    kept: int
    inbox: int


def list_pages(words: int) -> int:
    return -(-words // LIST_PAGE_WORDS)
