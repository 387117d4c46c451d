"""How one operand reaches the cores that share it: one reads a window, and passes it on as it comes."""

from collections.abc import Sequence

import tilesim as ts

from .protocol import ARRIVED, READY, Link, Sizes

_CHUNKS_AHEAD = 4  # that a core is reading while it passes one on


class Stream:
    """A window lies at one address on every core, and takes the same room however few blocks it has.

    Each core tells its source when it has room for a window. The source then announces each chunk, so that
    compute can start on a window before all of it has come.
    """

    def __init__(self, k: ts.Dataflow, cb: int, tensor: ts.Tensor, link: Link, sizes: Sizes) -> None:
        self._k, self._cb, self._tensor, self._link = k, cb, tensor, link
        self._tiles = sizes.tiles(cb)
        self._window, self._step = sizes.windows[cb] * self._tiles, sizes.chunk(tensor.page_bytes)
        self._ready, self._arrived = k.get_semaphore(READY[cb]), k.get_semaphore(ARRIVED[cb])
        self._windows = self._count = self._landing = 0  # so far; `count` is of chunks
        self._chunks: list[Sequence[int]] = []

    async def open(self, pages: Sequence[int]) -> None:
        """Make room for a window of those pages, and set them on their way."""
        k = self._k
        self._chunks = [pages[start : start + self._step] for start in range(0, len(pages), self._step)]
        if not pages:
            return
        await k.cb_reserve_back(self._cb, self._window)
        self._windows += 1
        self._landing = k.get_write_ptr(self._cb)
        if self._link.source:
            k.noc_semaphore_inc(k.get_noc_addr(*self._link.source, self._ready), 1)
        else:
            for number in range(_CHUNKS_AHEAD):
                self._read(number)

    async def deliver(self) -> None:
        """Hand the open window to its consumer, as it comes."""
        k, (source, receivers, _, _), unpushed = self._k, self._link, self._window
        for number, chunk in enumerate(self._chunks):
            self._count += 1
            if source:
                await k.noc_semaphore_wait_min(self._arrived, self._count)
            else:
                self._read(number + _CHUNKS_AHEAD)
                await k.noc_async_read_barrier_with_trid(_trid(number))
            if receivers:
                if not number:
                    await k.noc_semaphore_wait_min(self._ready, receivers * self._windows)
                await self._pass_on(k.get_write_ptr(self._cb), len(chunk) * self._tensor.page_bytes)
            pages = unpushed if chunk is self._chunks[-1] else len(chunk) * self._tiles
            k.cb_push_back(self._cb, pages)
            unpushed -= pages
        if receivers:
            await k.noc_async_writes_flushed()  # before the window can be filled again

    def _read(self, number: int) -> None:
        k, tensor = self._k, self._tensor
        if number < len(self._chunks):
            k.noc_async_read_set_trid(_trid(number))
            for page in self._chunks[number]:
                k.noc_async_read_page(page, tensor, self._landing)
                self._landing += tensor.page_bytes

    async def _pass_on(self, address: int, size: int) -> None:
        """A count takes the same route as its data, so it cannot arrive first."""
        k, (_, receivers, first, last) = self._k, self._link
        if first == last:
            k.noc_async_write(address, k.get_noc_addr(*first, address), size)
            k.noc_semaphore_inc(k.get_noc_addr(*first, self._arrived), 1)
            return
        await k.noc_async_writes_flushed()  # so that the last count has left
        k.noc_semaphore_set(self._arrived, self._count)
        data, count = (k.get_noc_multicast_addr(*first, *last, at) for at in (address, self._arrived))
        k.noc_async_write_multicast(address, data, size, receivers, linked=True)
        k.noc_semaphore_set_multicast(self._arrived, count, receivers)


def _trid(chunk: int) -> int:
    return 1 + chunk % (_CHUNKS_AHEAD + 1)
