"""The reader and the writer. They bring operands in, and take partials and results out."""

import tilesim as ts

from .lists import Words, fetch_lists
from .operands import fetch, read_pages, share
from .protocol import (
    COMPUTE_LIST,
    FIRST_ROUND,
    INBOX,
    OUT,
    OUTBOX,
    READER_LIST,
    SEND,
    STORE,
    WRITER_LIST,
    Shape,
    Tensors,
    Work,
)

_WORDS_AT_ONCE = 16


async def reader(k: ts.Dataflow, tensors: Tensors, shape: Shape, work: Work) -> None:
    if work.inbox:
        await k.cb_reserve_back(INBOX, work.inbox * shape.m * shape.n)
    words = await fetch_lists(k, tensors.lists, work, READER_LIST, COMPUTE_LIST)
    with k.zone("operands"):
        if work.reader_streams:
            await share(k, words, tensors, shape, work, work.reader_streams)
        else:
            await fetch(k, words, tensors, shape, work)
    with k.zone("reduce"):
        await _collect(k, words, tensors, shape)
    words.close()


async def writer(k: ts.Dataflow, tensors: Tensors, shape: Shape, work: Work) -> None:
    words = await fetch_lists(k, tensors.lists, work, WRITER_LIST)
    leaving = await words.next()
    if work.writer_streams:
        with k.zone("operands"):
            await share(k, words, tensors, shape, work, work.writer_streams)
    for start in range(0, leaving, _WORDS_AT_ONCE):
        for word in await words.take(min(leaving - start, _WORDS_AT_ONCE)):
            await _emit(k, word, tensors.out, shape.m * shape.n)
    await k.noc_async_write_barrier()
    await k.noc_async_atomic_barrier()
    words.close()


async def _collect(k: ts.Dataflow, words: Words, tensors: Tensors, shape: Shape) -> None:
    """Publish the inbox: first the sums of earlier passes, then each round's partials once all are in."""
    tiles = shape.m * shape.n
    carried, rounds = await words.take(2)
    if carried:
        assert tensors.running
        read_pages(k, await words.take(carried), tensors.running, k.get_write_ptr(INBOX))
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
