"""How one operand reaches a line of cores: a window at a time, read by one core and multicast to the rest."""

from collections.abc import Sequence

import tilesim as ts

from .protocol import ARRIVED, FETCHED, READY, Line, chunk_blocks

_CHUNKS_AHEAD = 4  # that the fetcher is reading while it passes one on


class Stream:
    """A window of `blocks` blocks lies at one address on every core, however few of them it fills.

    Each core tells its source when it has room for a window. The source then announces each chunk, so that
    compute can start on a window before all of it has come.
    """

    def __init__(self, k: ts.Dataflow, cb: int, source: ts.Tensor, line: Line, blocks: int) -> None:
        self._k, self._cb, self._source, self._line = k, cb, source, line
        self._tiles = source.page_bytes // k.get_tile_size(cb)
        self._window, self._step = blocks * self._tiles, chunk_blocks(source.page_bytes)
        self._ready, self._arrived, self._fetched = (
            k.get_semaphore(ids[cb]) for ids in (READY, ARRIVED, FETCHED)
        )
        self._is_fetcher, self._is_sender = k.core == line.fetcher, k.core == line.sender
        self._others = (line.last[0] - line.first[0]) + (line.last[1] - line.first[1])
        self._receivers = self._others if self._is_sender else int(self._is_fetcher)
        self._windows = self._count = self._landing = 0  # so far; `count` is of chunks
        self._chunks: list[Sequence[int]] = []

    async def open(self, pages: Sequence[int]) -> None:
        """Make room for a window of those pages, and set them on their way."""
        k, line = self._k, self._line
        self._chunks = [pages[start : start + self._step] for start in range(0, len(pages), self._step)]
        if not pages:
            return
        await k.cb_reserve_back(self._cb, self._window)
        self._windows += 1
        self._landing = k.get_write_ptr(self._cb)
        if self._is_fetcher:
            for number in range(_CHUNKS_AHEAD):
                self._read(number)
        else:
            source = line.fetcher if self._is_sender else line.sender
            k.noc_semaphore_inc(k.get_noc_addr(*source, self._ready), 1)

    async def deliver(self) -> None:
        """Hand the open window to its consumer, as it comes."""
        k, unpushed = self._k, self._window
        for number, chunk in enumerate(self._chunks):
            self._count += 1
            if self._is_fetcher:
                self._read(number + _CHUNKS_AHEAD)
                await k.noc_async_read_barrier_with_trid(_trid(number))
            else:
                await k.noc_semaphore_wait_min(
                    self._fetched if self._is_sender else self._arrived, self._count
                )
            if self._receivers:
                if not number:
                    await k.noc_semaphore_wait_min(self._ready, self._receivers * self._windows)
                await self._pass_on(k.get_write_ptr(self._cb), len(chunk) * self._source.page_bytes)
            pages = unpushed if chunk is self._chunks[-1] else len(chunk) * self._tiles
            k.cb_push_back(self._cb, pages)
            unpushed -= pages
        if self._receivers:
            await k.noc_async_writes_flushed()  # before the window can be filled again

    def _read(self, number: int) -> None:
        k, source = self._k, self._source
        if number < len(self._chunks):
            k.noc_async_read_set_trid(_trid(number))
            for page in self._chunks[number]:
                k.noc_async_read_page(page, source, self._landing)
                self._landing += source.page_bytes

    async def _pass_on(self, address: int, size: int) -> None:
        """A count takes the same route as its data, so it cannot arrive first."""
        k, line = self._k, self._line
        if self._is_sender:
            await k.noc_async_writes_flushed()  # so that the last count has left
            k.noc_semaphore_set(self._arrived, self._count)
            data, count = (
                k.get_noc_multicast_addr(*line.first, *line.last, at) for at in (address, self._arrived)
            )
            k.noc_async_write_multicast(address, data, size, self._others, linked=True)
            k.noc_semaphore_set_multicast(self._arrived, count, self._others)
        else:
            k.noc_async_write(address, k.get_noc_addr(*line.sender, address), size)
            k.noc_semaphore_inc(k.get_noc_addr(*line.sender, self._fetched), 1)


def _trid(chunk: int) -> int:
    return 1 + chunk % (_CHUNKS_AHEAD + 1)
