"""One pass: a placed region, with every core's work lists and the L1 that they need."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import tilesim as ts
from tilesim import sparse

from ..problem import Ints, tile_bytes
from .blocking import Blocking
from .feeds import Feed, feed_of, vertices_by_core
from .protocol import (
    CARRY,
    INBOX,
    KEPT,
    LEFT,
    LIST_PAGE_BYTES,
    LIST_PAGE_WORDS,
    LISTS,
    MOST_SLOTS,
    OUT,
    OUTBOX,
    RIGHT,
    SEND,
    Shape,
    Work,
    list_pages,
)
from .reduction import Sums, plan_sums, taking_part
from .regions import Region

_LEAVING_BLOCKS = 2  # so that compute packs one while the writer sends another


@dataclass(frozen=True)
class Allocation:
    """A buffer, with its pages on each core."""

    index: int
    name: str
    format: str
    page_bytes: int
    pages: Ints


@dataclass(frozen=True, eq=False)
class Pass:
    blocking: Blocking
    device: ts.DeviceSpec
    region: Region
    placement: sparse.Placement
    feeds: list[Feed]
    sums: list[Sums]

    @property
    def out_format(self) -> str:
        params = self.blocking.params
        return params.result_format if self.region.ends_sums else params.partial_format

    @cached_property
    def lists(self) -> dict[int, tuple[list[int], list[int], list[int]]]:
        """The words of the reader, the compute kernel and the writer, for each core that takes part."""
        lists = {}
        for core in taking_part(self.feeds, self.placement.c_home.tolist()):
            feed, sums = self.feeds[core], self.sums[core]
            writer = [len(sums.writer_words), *sums.writer_words]
            lists[core] = feed.reader_words + sums.reader_words, sums.compute_words, writer
        return lists

    @property
    def list_words(self) -> int:
        """The room that each list takes in their tensor."""
        longest = max(len(words) for kernels in self.lists.values() for words in kernels)
        return list_pages(longest) * LIST_PAGE_WORDS

    def work(self, core: int) -> Work:
        (reader, compute, writer), feed, sums = self.lists[core], self.feeds[core], self.sums[core]
        lengths = len(reader), len(compute), len(writer)
        return Work(lengths, feed.windows, sums.kept, sums.inbox)

    @property
    def spare_bytes(self) -> Ints:
        """The L1 that each core has left, which is negative where the pass does not fit."""
        return self._spare(self.allocations())

    @property
    def is_addressable(self) -> bool:
        """Whether every slot's number fits its field."""
        most_inbox = max(sums.inbox for sums in self.sums)
        return most_inbox <= SEND.limits["slot"] and max(max(f.windows) for f in self.feeds) <= MOST_SLOTS

    def allocations(self) -> list[Allocation]:
        params, shape = self.blocking.params, Shape(*self.blocking.tiles)

        def blocks(index: int, name: str, format: str, counts: Iterable[int]) -> Allocation:
            tiles = shape.tiles(index) if index in (LEFT, RIGHT) else shape.m * shape.n
            return Allocation(index, name, format, tile_bytes(format), np.fromiter(counts, np.int64) * tiles)

        pages = np.zeros((self.device.core_count, len(LISTS)), np.int64)
        for core, lists in self.lists.items():
            pages[core] = [list_pages(len(words)) for words in lists]
        names = "reader's list", "compute's list", "writer's list"
        return [
            blocks(LEFT, "left operand", params.format, (feed.blocks[LEFT] for feed in self.feeds)),
            blocks(RIGHT, "right operand", params.format, (feed.blocks[RIGHT] for feed in self.feeds)),
            blocks(CARRY, "sum so far", params.partial_format, (2 * _is_cut(feed) for feed in self.feeds)),
            blocks(KEPT, "own partials", params.partial_format, (sums.kept for sums in self.sums)),
            blocks(INBOX, "arriving partials", params.partial_format, (sums.inbox for sums in self.sums)),
            blocks(
                OUTBOX,
                "leaving partials",
                params.partial_format,
                (min(s.sent, _LEAVING_BLOCKS) for s in self.sums),
            ),
            blocks(
                OUT, "results", self.out_format, (min(sums.stored, _LEAVING_BLOCKS) for sums in self.sums)
            ),
            *(
                Allocation(index, name, "uint32", LIST_PAGE_BYTES, counts)
                for index, name, counts in zip(LISTS, names, pages.T, strict=True)
            ),
        ]

    def _spare(self, allocations: list[Allocation]) -> Ints:
        sizes = [each.pages * each.page_bytes for each in allocations]
        sizes.sort(key=lambda size: (not _is_even(size), -np.count_nonzero(size)))  # as the loader does
        return self.device.l1_free_bytes - self._stacked(sizes) - self._stacked(self._homed_bytes())

    def _homed_bytes(self) -> list[Ints]:
        if not self.blocking.problem.is_in_l1:
            return []
        placement, product = self.placement, self.placement.product
        homes = [(placement.a_home, product.a_bytes), (placement.b_home, product.b_bytes)]
        if self.region.is_whole:
            homes.append((placement.c_home, product.c_bytes))
        if not self.device.dram_banks:
            homes.append((np.array(list(self.lists)), len(LISTS) * self.list_words * 4))
        return [np.bincount(home, minlength=placement.cores) * size for home, size in homes]

    def _stacked(self, sizes: list[Ints]) -> Ints:
        """How far allocations reach on each core. One of a single size has one address, which leaves gaps."""
        reach, alignment = np.zeros(self.device.core_count, np.int64), self.device.dram_read_alignment
        for size in sizes:
            if _is_even(size):
                reach[size > 0] = reach[size > 0].max()
            reach += -(-size // alignment) * alignment
        return reach + alignment


def schedule(
    blocking: Blocking,
    device: ts.DeviceSpec,
    region: Region,
    placement: sparse.Placement,
    form: str,
) -> Pass:
    """The pass that runs a placement, which may overflow L1."""
    product, left_pages, right_pages, out_pages = region.part
    if blocking.problem.is_in_l1:  # each pass has tensors of its own
        left_pages, right_pages = np.arange(len(left_pages)), np.arange(len(right_pages))
    vertices = vertices_by_core(placement, left_pages, right_pages)
    sizes = product.a_bytes, product.b_bytes

    def fed_by(feeds: list[Feed]) -> Pass:
        sums = plan_sums(feeds, placement.c_home.tolist(), out_pages.tolist(), form, not region.starts_sums)
        return Pass(blocking, device, region, placement, feeds, sums)

    # Narrower windows make for longer lists and more partials, so the room for them is found by trial.
    narrowest = max(sum(sizes), device.l1_free_bytes // 8)
    feeds = [feed_of(listed, sizes, device.l1_free_bytes) for listed in vertices]
    while True:
        trial = fed_by(feeds)
        spare = trial.spare_bytes
        budgets = {
            core: int(np.dot(feeds[core].blocks, sizes) + spare[core]) - device.l1_free_bytes // 64
            for core in np.flatnonzero(spare < 0).tolist()
        }
        if not budgets or min(budgets.values()) < narrowest:
            return trial
        feeds = [feed_of(vertices[c], sizes, budgets[c]) if c in budgets else f for c, f in enumerate(feeds)]


def _is_cut(feed: Feed) -> bool:
    return any(multiply.continues for multiply in feed.multiplies)


def _is_even(sizes: Ints) -> bool:
    return len(np.unique(sizes[sizes > 0])) == 1
