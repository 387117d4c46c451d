"""The two ways in which a kernel fills the operands' buffers: by its own reads, or by multicast."""

import tilesim as ts

from .lists import Words
from .protocol import FETCH, LEFT, RIGHT, Shape, Stream, Tensors, Work

_CHUNK_BYTES = 16384  # of one multicast
_CHUNKS_AHEAD = 2  # that a sender is reading while it sends one


async def fetch(k: ts.Dataflow, words: Words, tensors: Tensors, shape: Shape, work: Work) -> None:
    """Read this core's operands for itself, a few blocks at a time, in the order of their first use."""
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
            read_pages(k, pages, tensors.operands[operand], k.get_write_ptr(operand))
        await k.noc_async_read_barrier()
        for operand, pages in wanted:
            k.cb_push_back(operand, len(pages) * shape.tiles(operand))
            filled[operand] += len(pages)
    for operand in (LEFT, RIGHT):
        await _pad(k, operand, (work.windows[operand] - filled[operand]) * shape.tiles(operand))


async def share(
    k: ts.Dataflow, words: Words, tensors: Tensors, shape: Shape, work: Work, streams: tuple[Stream, ...]
) -> None:
    """Send one stream, or receive one or two. No slot is used twice in a pass, so there are no credits."""
    expected = []
    for stream in streams:
        cb, source, tiles = stream.operand, tensors.operands[stream.operand], shape.tiles(stream.operand)
        step = max(1, _CHUNK_BYTES // source.page_bytes)
        chunks = [min(step, stream.blocks - start) for start in range(0, stream.blocks, step)]
        await k.cb_reserve_back(cb, work.windows[cb] * tiles)
        if k.core[stream.axis] == stream.sender:
            await _send(k, words, source, stream, tiles, chunks)
        else:
            flag, size = k.get_semaphore(cb), step * source.page_bytes
            expected += [(n * size, flag, n, cb, chunk * tiles) for n, chunk in enumerate(chunks, 1)]
    for _, flag, number, cb, pages in sorted(expected):  # the two NoCs deliver bytes at one pace
        await k.noc_semaphore_wait_min(flag, number)
        k.cb_push_back(cb, pages)
    for operand, blocks, *_ in streams:
        await _pad(k, operand, (work.windows[operand] - blocks) * shape.tiles(operand))


def read_pages(k: ts.Dataflow, pages: list[int], source: ts.Tensor, address: int) -> int:
    """Start reading pages to consecutive addresses, and give the address after them."""
    for page in pages:
        k.noc_async_read_page(page, source, address)
        address += source.page_bytes
    return address


async def _send(
    k: ts.Dataflow, words: Words, source: ts.Tensor, stream: Stream, tiles: int, chunks: list[int]
) -> None:
    cb, receivers, (x, y) = stream.operand, stream.length - 1, k.core
    line = (x, 0, x, receivers) if stream.axis else (0, y, receivers, y)
    flag, landing, requested = k.get_semaphore(cb), k.get_write_ptr(cb), 0
    for number, chunk in enumerate(chunks):
        while requested < min(number + 1 + _CHUNKS_AHEAD, len(chunks)):
            k.noc_async_read_set_trid(1 + requested % (_CHUNKS_AHEAD + 1))
            landing = read_pages(k, await words.take(chunks[requested]), source, landing)
            requested += 1
        await k.noc_async_read_barrier_with_trid(1 + number % (_CHUNKS_AHEAD + 1))
        if receivers:
            await k.noc_async_writes_flushed()  # so that the last chunk's flag has left
            k.noc_semaphore_set(flag, number + 1)
            start, size = k.get_write_ptr(cb), chunk * source.page_bytes
            k.noc_async_write_multicast(
                start, k.get_noc_multicast_addr(*line, start), size, receivers, linked=True
            )
            k.noc_semaphore_set_multicast(flag, k.get_noc_multicast_addr(*line, flag), receivers)
            if number == len(chunks) - 1:
                await k.noc_async_write_barrier()
        k.cb_push_back(cb, chunk * tiles)


async def _pad(k: ts.Dataflow, cb: int, pages: int) -> None:
    """Skip the unused end of a window, so that the next one starts at a boundary."""
    if pages:
        await k.cb_reserve_back(cb, pages)
        k.cb_push_back(cb, pages)
