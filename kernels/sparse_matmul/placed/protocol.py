"""What the host and the kernels agree on: buffers, semaphores, arguments and the words of work lists.

Each kernel of each core follows a list of 32-bit words, which it fetches from DRAM.

    reader   its operands; the running sums that it loads; how many partials arrive in each round
    compute  one SUM for each block that it makes, followed by its RUNs and PICKS, or its TERMs
    writer   how many blocks leave the core; a STORE or SEND for each block
"""

from typing import NamedTuple

import tilesim as ts

from ..lists import Word

LEFT, RIGHT, KEPT, INBOX, CARRY = 0, 1, 2, 3, 7
READER_LIST, COMPUTE_LIST, WRITER_LIST = LISTS = 4, 5, 6
OUT, OUTBOX = 16, 17

ROUNDS = 14  # of a reduce. Each has a semaphore that counts its partials.

LIST_PAGE_WORDS = 16
LIST_PAGE_BYTES = 4 * LIST_PAGE_WORDS


# An operand's buffer is a window of blocks. To `slide` is to drop that window and start on the next.
FETCH = Word(left_blocks=8, right_blocks=8, slide_left=1, slide_right=1)  # the blocks' pages follow
# A vertex that outgrows a window is made in pieces. Each but the first `resumes` from the sum in CARRY.
SUM = Word(words=23, target=5, of_partials=1, resumes=1, slide_left=1, slide_right=1)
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


class Work(NamedTuple):
    """One core's arguments. Sizes are in blocks, and pairs are for the left and the right operand."""

    list_words: tuple[int, int, int]
    windows: tuple[int, int]
    kept: int
    inbox: int


def list_pages(words: int) -> int:
    return -(-words // LIST_PAGE_WORDS)
