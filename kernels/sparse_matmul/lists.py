"""Work lists: the 32-bit words that tell a kernel what to do. It pays for every word that it reads."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

import tilesim as ts

PAGE_WORDS = 256
_MOST_IN_ARGUMENTS = 16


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


class Listed(NamedTuple):
    """A list of `length` words. They start at `page` of the lists' tensor or, if few, are `words`."""

    length: int
    page: int = 0
    words: Sequence[int] | None = None


class Lists:
    """The host's collection of every kernel's lists."""

    def __init__(self) -> None:
        self._words: list[int] = []

    def add(self, words: list[int]) -> Listed:
        if len(words) <= _MOST_IN_ARGUMENTS:
            return Listed(len(words), words=words)
        if words == list(rising := range(words[0], words[0] + len(words))):  # two words say as much
            return Listed(len(words), words=rising)
        listed = Listed(len(words), len(self._words) // PAGE_WORDS)
        self._words += [*words, *[0] * (-len(words) % PAGE_WORDS)]
        return listed

    def words_of(self, listed: Listed) -> Sequence[int]:
        start = listed.page * PAGE_WORDS
        return self._words[start : start + listed.length] if listed.words is None else listed.words

    @property
    def pages(self) -> int:
        return len(self._words) // PAGE_WORDS

    def tensor(self, session: ts.Session, memory: str) -> ts.Tensor:
        table = np.array(self._words, np.uint32).reshape(-1, PAGE_WORDS)
        return session.tensor(table, "uint32", "row_major", memory=memory, name="work lists")


def list_buffer(
    index: int, lists: Sequence[Listed], cores: list[tuple[int, int]], name: str, pages: int = 1
) -> ts.Buffer:
    """A buffer whose page holds any of those lists."""
    longest = max((listed.length for listed in lists if listed.words is None), default=1)
    return ts.Buffer(index, pages, "uint32", 64 * -(-longest // 16), cores, name=name)


async def _fetch(k: ts.Dataflow, lists: ts.Tensor, listed: Listed, cb: int) -> int:
    await k.cb_reserve_back(cb, 1)
    address = k.get_write_ptr(cb)
    for start in range(0, listed.length, PAGE_WORDS):
        source = k.get_page_noc_addr(listed.page + start // PAGE_WORDS, lists)
        k.noc_async_read(source, address + 4 * start, 4 * min(PAGE_WORDS, listed.length - start))
    await k.noc_async_read_barrier()
    return address


async def fetch_for_compute(k: ts.Dataflow, lists: ts.Tensor, listed: Listed, cb: int) -> None:
    if listed.words is None:
        await _fetch(k, lists, listed, cb)
        k.cb_push_back(cb, 1)


class MoverList:
    """A reader's or a writer's list, read from `position` on."""

    def __init__(self, k: ts.Dataflow, listed: Listed, address: int) -> None:
        self._k, self._listed, self._address = k, listed, address
        self.position = 0

    @staticmethod
    async def fetch(k: ts.Dataflow, lists: ts.Tensor, listed: Listed, cb: int) -> "MoverList":
        return MoverList(k, listed, await _fetch(k, lists, listed, cb) if listed.words is None else 0)

    @property
    def remaining(self) -> int:
        return self._listed.length - self.position

    async def take(self, count: int) -> list[int]:
        start, self.position = self.position, self.position + count
        if self._listed.words is not None or not count:
            return list((self._listed.words or ())[start : self.position])
        words: list[int] = (await self._k.load(self._address + 4 * start, count=count)).tolist()
        return words

    async def next(self) -> int:
        return (await self.take(1))[0]


class ComputeList:
    """The compute kernel's list, read from `position` on. A mover fetches it."""

    def __init__(self, k: ts.Compute, listed: Listed, cb: int) -> None:
        self._k, self._words, self._cb = k, listed.words, cb
        self.position = 0

    async def __aenter__(self) -> "ComputeList":
        if self._words is None:
            await self._k.cb_wait_front(self._cb, 1)
        return self

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._words is None and not error:
            self._k.cb_pop_front(self._cb, 1)

    async def next(self) -> int:
        self.position += 1
        if self._words is not None:
            return self._words[self.position - 1]
        word: int = await self._k.read_tile_value(self._cb, 0, self.position - 1)
        return word
