"""The reader and the writer. They bring operands in, and take partials and results out."""

import tilesim as ts

from .protocol import (
    COMPUTE_LIST,
    FETCH,
    INBOX,
    LEFT,
    LISTS,
    OUT,
    OUTBOX,
    READER_LIST,
    RIGHT,
    SEND,
    STORE,
    WRITER_LIST,
    Shape,
    Tensors,
    Work,
    list_pages,
)

_WORDS_AT_ONCE = 16


class _Words:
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


async def reader(k: ts.Dataflow, tensors: Tensors, shape: Shape, work: Work) -> None:
    if work.inbox:
        await k.cb_reserve_back(INBOX, work.inbox * shape.m * shape.n)
    words = await _fetch_lists(k, tensors.lists, work, READER_LIST, COMPUTE_LIST)
    with k.zone("operands"):
        await _fetch(k, words, tensors, shape, work)
    with k.zone("reduce"):
        await _collect(k, words, tensors, shape)
    words.close()


async def writer(k: ts.Dataflow, tensors: Tensors, shape: Shape, work: Work) -> None:
    words = await _fetch_lists(k, tensors.lists, work, WRITER_LIST)
    leaving = await words.next()
    for start in range(0, leaving, _WORDS_AT_ONCE):
        for word in await words.take(min(leaving - start, _WORDS_AT_ONCE)):
            await _emit(k, word, tensors.out, shape.m * shape.n)
    await k.noc_async_write_barrier()
    await k.noc_async_atomic_barrier()
    words.close()


async def _fetch_lists(k: ts.Dataflow, lists: ts.Tensor, work: Work, own: int, *others: int) -> _Words:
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
    return _Words(k, own, lengths[own])


async def _fetch(k: ts.Dataflow, words: _Words, tensors: Tensors, shape: Shape, work: Work) -> None:
    """Read this core's operands, a few blocks at a time, in the order of their first use."""
    filled = [0, 0]
    for _ in range(await words.next()):
        left_blocks, right_blocks, *slides = FETCH.unpack(await words.next())
        for operand in (LEFT, RIGHT):
            if slides[operand]:
                await _pad(k, operand, (work.windows[operand] - filled[operand]) * shape.tiles(operand))
                filled[operand] = 0
        pages = await words.take(left_blocks + right_blocks)
        wanted = [pair for pair in ((LEFT, pages[:left_blocks]), (RIGHT, pages[left_blocks:])) if pair[1]]
        for operand, pages in wanted:
            await k.cb_reserve_back(operand, len(pages) * shape.tiles(operand))
            _read_pages(k, pages, tensors.operands[operand], k.get_write_ptr(operand))
        await k.noc_async_read_barrier()
        for operand, pages in wanted:
            k.cb_push_back(operand, len(pages) * shape.tiles(operand))
            filled[operand] += len(pages)
    for operand in (LEFT, RIGHT):
        await _pad(k, operand, (work.windows[operand] - filled[operand]) * shape.tiles(operand))


def _read_pages(k: ts.Dataflow, pages: list[int], source: ts.Tensor, address: int) -> None:
    for slot, page in enumerate(pages):
        k.noc_async_read_page(page, source, address + slot * source.page_bytes)


async def _pad(k: ts.Dataflow, cb: int, pages: int) -> None:
    """Skip the unused end of a window, so that the next one starts at a boundary."""
    if pages:
        await k.cb_reserve_back(cb, pages)
        k.cb_push_back(cb, pages)


async def _collect(k: ts.Dataflow, words: _Words, tensors: Tensors, shape: Shape) -> None:
    """Publish the inbox: first the sums of earlier passes, then each round's partials once all are in."""
    tiles = shape.m * shape.n
    carried, rounds = await words.take(2)
    if carried:
        assert tensors.running
        _read_pages(k, await words.take(carried), tensors.running, k.get_write_ptr(INBOX))
        await k.noc_async_read_barrier()
        k.cb_push_back(INBOX, carried * tiles)
    for round_, count in enumerate(await words.take(rounds)):
        if count:
            await k.noc_semaphore_wait(k.get_semaphore(round_), count)
            k.cb_push_back(INBOX, count * tiles)


async def _emit(k: ts.Dataflow, word: int, out: ts.Tensor, tiles: int) -> None:
    """Store a finished block, or send a partial to the slot that another core keeps for it."""
    is_send, page = STORE.unpack(word)
    cb = OUTBOX if is_send else OUT
    await k.cb_wait_front(cb, tiles)
    if is_send:
        _, rank, round_, slot = SEND.unpack(word)
        core, size = k.group.core(rank), tiles * k.get_tile_size(OUTBOX)
        inbox = k.get_noc_addr(*core, k.buffer_address(INBOX, core))
        k.noc_async_write(k.get_read_ptr(cb), inbox + slot * size, size)
        # The increment takes the same route as the data, so it cannot arrive first.
        k.noc_semaphore_inc(k.get_noc_addr(*core, k.get_semaphore(round_)), 1)
    else:
        k.noc_async_write_page(page, out, k.get_read_ptr(cb))
    await k.noc_async_writes_flushed()
    k.cb_pop_front(cb, tiles)
