"""The reader and the writer. They bring operands in, and take partials and results out."""

import tilesim as ts

from .protocol import (
    COMPUTE_LIST,
    FETCH,
    FIRST_ROUND,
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
    Line,
    Shape,
    Tensors,
    Work,
    list_pages,
)

CHUNK_BYTES = 16384  # of one multicast
CHUNKS_AHEAD = 2  # that a sender is reading while it sends one
_WORDS_AT_ONCE = 16


async def reader(k: ts.Dataflow, tensors: Tensors, shape: Shape, work: Work) -> None:
    if not any(work.list_words):
        return
    if work.inbox:
        await k.cb_reserve_back(INBOX, work.inbox * shape.m * shape.n)
    words = await _fetch_lists(k, tensors.lists, work, READER_LIST, COMPUTE_LIST)
    with k.zone("operands"):
        if work.lines:
            await _share(k, words, tensors.left, LEFT, shape, work.windows[LEFT], work.lines[LEFT])
        else:
            await _fetch(k, words, tensors, shape, work)
    with k.zone("reduce"):
        await _collect(k, words, tensors, shape)
    words.close()


async def writer(k: ts.Dataflow, tensors: Tensors, shape: Shape, work: Work) -> None:
    if not work.list_words[2]:
        return
    words = await _fetch_lists(k, tensors.lists, work, WRITER_LIST)
    if work.lines:
        with k.zone("operands"):
            await _share(k, words, tensors.right, RIGHT, shape, work.windows[RIGHT], work.lines[RIGHT])
    while words.left:
        for word in await words.take(min(words.left, _WORDS_AT_ONCE)):
            await _emit(k, word, tensors.out, shape.m * shape.n)
    await k.noc_async_write_barrier()
    await k.noc_async_atomic_barrier()
    words.close()


class _Words:
    """A kernel's own list, read from the front."""

    def __init__(self, k: ts.Dataflow, cb: int, length: int) -> None:
        self._k = k
        self._cb = cb
        self._pages = list_pages(length)
        self._address = k.get_read_ptr(cb)
        self.left = length

    async def take(self, count: int) -> list[int]:
        if not count:
            return []
        words: list[int] = (await self._k.load(self._address, count=count)).tolist()
        self._address += 4 * count
        self.left -= count
        return words

    async def next(self) -> int:
        return (await self.take(1))[0]

    def close(self) -> None:
        self._k.cb_pop_front(self._cb, self._pages)


async def _fetch_lists(k: ts.Dataflow, lists: ts.Tensor, work: Work, own: int, *others: int) -> _Words:
    lengths = {
        cb: length
        for cb, length in zip(LISTS, work.list_words, strict=True)
        if cb in (own, *others) and length
    }
    for cb, length in lengths.items():
        await k.cb_reserve_back(cb, list_pages(length))
        source = k.get_page_noc_addr(len(LISTS) * k.group.rank + LISTS.index(cb), lists)
        k.noc_async_read(source, k.get_write_ptr(cb), 4 * length, noc=0)
    await k.noc_async_read_barrier(noc=0)
    for cb, length in lengths.items():
        k.cb_push_back(cb, list_pages(length))
    await k.cb_wait_front(own, list_pages(lengths[own]))
    return _Words(k, own, lengths[own])


async def _fetch(k: ts.Dataflow, words: _Words, tensors: Tensors, shape: Shape, work: Work) -> None:
    """Read this core's operands for itself, a few blocks at a time, in the order of their first use."""
    sources = tensors.left, tensors.right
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
            _read(k, pages, sources[operand], k.get_write_ptr(operand))
        await k.noc_async_read_barrier()
        for operand, pages in wanted:
            k.cb_push_back(operand, len(pages) * shape.tiles(operand))
            filled[operand] += len(pages)
    for operand in (LEFT, RIGHT):
        await _pad(k, operand, (work.windows[operand] - filled[operand]) * shape.tiles(operand))


async def _share(
    k: ts.Dataflow, words: _Words, source: ts.Tensor, cb: int, shape: Shape, window: int, line: Line
) -> None:
    """Fill a window that a whole line of cores shares. It is never reused, so the sender needs no credits."""
    blocks, step, tiles = await words.next(), max(1, CHUNK_BYTES // source.page_bytes), shape.tiles(cb)
    chunks = [min(step, blocks - start) for start in range(0, blocks, step)]
    await k.cb_reserve_back(cb, window * tiles)
    if k.core[line.axis] == line.sender:
        await _send_chunks(k, words, source, cb, tiles, chunks, line)
    else:
        flag = k.get_semaphore(cb)
        for number, chunk in enumerate(chunks):
            await k.noc_semaphore_wait_min(flag, number + 1)
            k.cb_push_back(cb, chunk * tiles)
    await _pad(k, cb, (window - blocks) * tiles)


async def _send_chunks(
    k: ts.Dataflow, words: _Words, source: ts.Tensor, cb: int, tiles: int, chunks: list[int], line: Line
) -> None:
    flag, address, requested = k.get_semaphore(cb), k.get_write_ptr(cb), 0
    # NoC 0 runs towards higher coordinates and NoC 1 towards lower, so neither half goes round the torus.
    halves = enumerate((range(line.sender + 1, line.length), range(line.sender)))
    reaches = [(noc, _corners(k.core, line.axis, half), len(half)) for noc, half in halves if half]
    for number, chunk in enumerate(chunks):
        while requested < min(number + 1 + CHUNKS_AHEAD, len(chunks)):
            k.noc_async_read_set_trid(1 + requested % (CHUNKS_AHEAD + 1), noc=0)
            address = _read(k, await words.take(chunks[requested]), source, address)
            requested += 1
        await k.noc_async_read_barrier_with_trid(1 + number % (CHUNKS_AHEAD + 1), noc=0)
        for noc, _, _ in reaches:
            await k.noc_async_writes_flushed(noc=noc)  # the last chunk's flag has left
        k.noc_semaphore_set(flag, number + 1)
        start = k.get_write_ptr(cb)
        for noc, corners, cores in reaches:
            target = k.get_noc_multicast_addr(*corners, start)
            k.noc_async_write_multicast(start, target, chunk * source.page_bytes, cores, True, noc=noc)
            k.noc_semaphore_set_multicast(flag, k.get_noc_multicast_addr(*corners, flag), cores, noc=noc)
        if number == len(chunks) - 1:
            for noc, _, _ in reaches:
                await k.noc_async_write_barrier(noc=noc)
        k.cb_push_back(cb, chunk * tiles)


async def _collect(k: ts.Dataflow, words: _Words, tensors: Tensors, shape: Shape) -> None:
    """Publish the inbox: first the sums of earlier passes, then each round's partials once all are in."""
    tiles = shape.m * shape.n
    carried, rounds = await words.take(2)
    if carried:
        assert tensors.running
        _read(k, await words.take(carried), tensors.running, k.get_write_ptr(INBOX))
        await k.noc_async_read_barrier()
        k.cb_push_back(INBOX, carried * tiles)
    for round_, count in enumerate(await words.take(rounds)):
        if count:
            await k.noc_semaphore_wait(k.get_semaphore(FIRST_ROUND + round_), count)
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
        k.noc_semaphore_inc(k.get_noc_addr(*core, k.get_semaphore(FIRST_ROUND + round_)), 1)
    else:
        k.noc_async_write_page(page, out, k.get_read_ptr(cb))
    await k.noc_async_writes_flushed()
    k.cb_pop_front(cb, tiles)


def _read(k: ts.Dataflow, pages: list[int], source: ts.Tensor, address: int) -> int:
    """Start reading pages to consecutive addresses, and give the address after them."""
    for page in pages:
        k.noc_async_read_page(page, source, address, noc=0)
        address += source.page_bytes
    return address


async def _pad(k: ts.Dataflow, cb: int, pages: int) -> None:
    """Skip the unused end of a window, so that the next one starts at a boundary."""
    if pages:
        await k.cb_reserve_back(cb, pages)
        k.cb_push_back(cb, pages)


def _corners(core: tuple[int, int], axis: int, span: range) -> tuple[int, int, int, int]:
    x, y = core
    return (x, span[0], x, span[-1]) if axis else (span[0], y, span[-1], y)
