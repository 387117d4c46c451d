"""How operands reach a core: which slot each block lands in, and the words that bring it there."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tilesim import sparse

from ..problem import Ints
from .protocol import BOTH_RISE, FETCH, LEFT, MOST_SLOTS, PICKS, RIGHT, RUN

_PICKS = 3
_FETCH_BYTES = 32768  # read between two barriers
_LONGEST_RUN = 8  # compute waits for a whole run's operands before it starts on them


class Vertex(NamedTuple):
    """Products that a core sums into one partial of block `output`, as the pages of their operands."""

    output: int
    left: list[int]
    right: list[int]


class Multiply(NamedTuple):
    """A vertex as compute sees it, or a piece of one that `continues` in the next."""

    vertex: Vertex
    words: list[int]
    slides: tuple[bool, bool]
    continues: bool


@dataclass
class Feed:
    """One core's operands. Each has a buffer of `blocks` blocks, which holds one or two `windows`."""

    windows: tuple[int, int] = (0, 0)
    blocks: tuple[int, int] = (0, 0)
    multiplies: list[Multiply] = field(default_factory=list)
    reader_words: list[int] = field(default_factory=list)
    fetched_bytes: int = 0


def vertices_by_core(placement: sparse.Placement, left_pages: Ints, right_pages: Ints) -> list[list[Vertex]]:
    left = left_pages[placement.products.a_block].tolist()
    right = right_pages[placement.products.b_block].tolist()
    starts = placement.vertex_start.tolist()
    found: list[list[Vertex]] = [[] for _ in range(placement.cores)]
    cores, outputs = placement.vertex_core.tolist(), placement.vertex_output.tolist()
    for core, output, start, end in zip(cores, outputs, starts, starts[1:], strict=False):
        found[core].append(Vertex(output, left[start:end], right[start:end]))
    return found


def feed_of(vertices: list[Vertex], sizes: tuple[int, int], budget: int) -> Feed:
    """A core reads its operands, of `sizes` bytes a block, into `budget` bytes of L1.

    An operand whose blocks all fit is read once. Otherwise it passes through two windows in turn,
    and a block is read once for each window that needs it.
    """
    if not vertices:
        return Feed(reader_words=[0])
    (left_window, left_blocks), (right_window, right_blocks) = _windows(vertices, sizes, budget)
    feed = Feed((left_window, right_window), (left_blocks, right_blocks))
    slots: tuple[dict[int, int], dict[int, int]] = {}, {}
    fetches = _Fetches(sizes)
    for vertex, continues in _cut(vertices, min(feed.windows)):
        slides = (
            _slide(slots[LEFT], vertex.left, left_window),
            _slide(slots[RIGHT], vertex.right, right_window),
        )
        if any(slides):
            fetches.start(slides)
        for pair in zip(vertex.left, vertex.right, strict=True):
            for operand, page in enumerate(pair):
                if page not in slots[operand]:
                    slots[operand][page] = len(slots[operand])
                    fetches.add(operand, page)
        feed.multiplies.append(Multiply(vertex, _product_words(vertex, *slots), slides, continues))
    feed.reader_words, feed.fetched_bytes = fetches.words(), fetches.total_bytes
    return feed


def _windows(vertices: list[Vertex], sizes: tuple[int, int], budget: int) -> Iterator[tuple[int, int]]:
    """The blocks in a window and in the buffer, for each operand. Each may take half of what is spare."""
    needed = len({p for v in vertices for p in v.left}), len({p for v in vertices for p in v.right})
    spare = budget - sum(sizes)
    for operand, other in ((LEFT, RIGHT), (RIGHT, LEFT)):
        share = max(spare // 2, spare - (needed[other] - 1) * sizes[other], 0)
        room = min(1 + share // sizes[operand], MOST_SLOTS)
        if needed[operand] <= room or room == 1:
            yield (min(needed[operand], room),) * 2
        else:
            yield room // 2, room // 2 * 2


def _cut(vertices: list[Vertex], longest: int) -> Iterator[tuple[Vertex, bool]]:
    for output, left, right in vertices:
        for start in range(0, len(left), longest):
            stop = start + longest
            yield Vertex(output, left[start:stop], right[start:stop]), stop < len(left)


def _slide(slots: dict[int, int], pages: list[int], window: int) -> bool:
    """Empty the window if the pages would overflow it."""
    is_full = len(slots) + sum(page not in slots for page in pages) > window
    if is_full:
        slots.clear()
    return is_full


def _product_words(vertex: Vertex, left_slots: dict[int, int], right_slots: dict[int, int]) -> list[int]:
    slots = [left_slots[page] for page in vertex.left], [right_slots[page] for page in vertex.right]
    # How many products, from each one on, have an operand's slot one above the last one's.
    rising = [0] * (len(vertex.left) + 1), [0] * (len(vertex.left) + 1)
    for listed, counts in zip(slots, rising, strict=True):
        for n in range(len(listed) - 1, 0, -1):
            if listed[n] == listed[n - 1] + 1:
                counts[n] = counts[n + 1] + 1
    words, n = [], 0
    while n < len(vertex.left):
        run = min(1 + rising[LEFT][n + 1], 1 + rising[RIGHT][n + 1], _LONGEST_RUN)
        operand = LEFT if rising[LEFT][n] >= rising[RIGHT][n] else RIGHT
        picked = slots[1 - operand][n : n + min(rising[operand][n], _PICKS)]
        if len(picked) > run:
            words.append(PICKS.pack(operand, *(slot + 1 for slot in picked), *[0] * (_PICKS - len(picked))))
        else:
            words.append(RUN.pack(BOTH_RISE, slots[LEFT][n], slots[RIGHT][n], run))
        n += max(len(picked), run)
    return words


class _Fetches:
    """A reader's steps, each a few pages of either operand."""

    def __init__(self, sizes: tuple[int, int]) -> None:
        self._sizes = sizes
        self._steps: list[tuple[tuple[bool, bool], tuple[list[int], list[int]]]] = []
        self.total_bytes = 0
        self.start((False, False))

    def start(self, slides: tuple[bool, bool]) -> None:
        self._steps.append((slides, ([], [])))
        self._step_ends = self.total_bytes + _FETCH_BYTES

    def add(self, operand: int, page: int) -> None:
        if self.total_bytes >= self._step_ends:
            self.start((False, False))
        self._steps[-1][1][operand].append(page)
        self.total_bytes += self._sizes[operand]

    def words(self) -> list[int]:
        words = [len(self._steps)]
        for slides, (left, right) in self._steps:
            words += [FETCH.pack(len(left), len(right), *slides), *left, *right]
        return words
