"""A reader's or a writer's view of its work list."""

import tilesim as ts

from .protocol import LISTS, Work, list_pages


class Words:
    """A list in L1, read from the front."""

    def __init__(self, k: ts.Dataflow, cb: int, length: int) -> None:
        self._k = k
        self._cb = cb
        self._pages = list_pages(length)
        self._address = k.get_read_ptr(cb)

    async def take(self, count: int) -> list[int]:
        if not count:
            return []
        words: list[int] = (await self._k.load(self._address, count=count)).tolist()
        self._address += 4 * count
        return words

    async def next(self) -> int:
        return (await self.take(1))[0]

    def close(self) -> None:
        self._k.cb_pop_front(self._cb, self._pages)


async def fetch_lists(k: ts.Dataflow, lists: ts.Tensor, work: Work, own: int, *others: int) -> Words:
    """Bring this kernel's list from DRAM into buffer `own`, along with any for a kernel that cannot."""
    lengths = {cb: work.list_words[LISTS.index(cb)] for cb in (own, *others)}
    lengths = {cb: length for cb, length in lengths.items() if length}
    for cb, length in lengths.items():
        await k.cb_reserve_back(cb, list_pages(length))
        source = k.get_page_noc_addr(len(LISTS) * k.group.rank + LISTS.index(cb), lists)
        k.noc_async_read(source, k.get_write_ptr(cb), 4 * length)
    await k.noc_async_read_barrier()
    for cb, length in lengths.items():
        k.cb_push_back(cb, list_pages(length))
    await k.cb_wait_front(own, list_pages(lengths[own]))
    return Words(k, own, lengths[own])
