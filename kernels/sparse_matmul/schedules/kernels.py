"""The kernels of the card's programs. A core makes one block of the result after another.

The reader brings the right operand on NoC 0, and the writer stores results on NoC 1. The writer brings the
left operand if sparse x dense forwards it, and otherwise the reader does.
Every tensor is interleaved a tile at a time, and each input buffer holds two blocks.
"""

from itertools import product
from typing import NamedTuple

import tilesim as ts
from tilesim.rowwise import pack

from ..lists import ComputeList, Listed, MoverList, Word, fetch_for_compute

LEFT, RIGHT, MASK, PARTIALS, UNMASKED = range(5)
LISTS = READER_LIST, WRITER_LIST, COMPUTE_LIST = 5, 6, 7
OUT = 16
# Fitted. The source waits once a block, but with so many reads queued the simulated NoC starves the top rows.
_READS_PER_BARRIER = 32

# A mover's list has a job for each block of the result: the number of its entries, its first page of the
# result, and then each entry's page and LINK for each operand. Compute's list has each job's number of steps.
LINK = Word(source=16, target=16)  # a rank plus one, or 0 for memory and for nobody


class Walk(NamedTuple):
    """A block of tiles in a tensor that has `pitch` of them to a row. Each step moves it by `stride`."""

    tensor: ts.Tensor
    height: int
    width: int
    pitch: int
    stride: int = 0


class Arguments(NamedTuple):
    lists: ts.Tensor
    mailboxes: ts.Tensor  # on each core and for each operand, a word for each rank
    operands: tuple[Walk, Walk]
    brought: tuple[tuple[int, ...], tuple[int, ...]]  # the operands of the reader, and of the writer
    mask: Walk | None
    out: Walk
    subblock: tuple[int, int]
    steps: int  # that one entry stands for
    is_flipped: bool  # the right operand's tiles go first in each tile product

    def subblocks(self) -> list[tuple[int, int]]:
        return list(
            product(range(0, self.out.height, self.subblock[0]), range(0, self.out.width, self.subblock[1]))
        )


async def reader(k: ts.Dataflow, args: Arguments, lists: tuple[Listed, ...]) -> None:
    words = await MoverList.fetch(k, args.lists, lists[0], READER_LIST)
    await fetch_for_compute(k, args.lists, lists[2], COMPUTE_LIST)
    while words.remaining:
        page = await _bring_job(k, args, words, args.brought[0])
        if args.mask:
            await k.cb_reserve_back(MASK, args.mask.height * args.mask.width)
            await _read(k, args.mask, page, k.get_write_ptr(MASK))
            k.cb_push_back(MASK, args.mask.height * args.mask.width)
    await k.noc_async_write_barrier()
    await k.noc_async_atomic_barrier()


async def writer(k: ts.Dataflow, args: Arguments, lists: tuple[Listed, ...]) -> None:
    words = await MoverList.fetch(k, args.lists, lists[1], WRITER_LIST)
    out, (height, width) = args.out, args.subblock
    while words.remaining:
        page = await _bring_job(k, args, words, args.brought[1])
        for row, column in args.subblocks():
            await k.cb_wait_front(OUT, height * width)
            for tile, (r, c) in enumerate(product(range(row, row + height), range(column, column + width))):
                address = k.get_read_ptr(OUT) + tile * out.tensor.page_bytes
                k.noc_async_write_page(page + r * out.pitch + c, out.tensor, address)
            await k.noc_async_write_barrier()
            k.cb_pop_front(OUT, height * width)
    await k.noc_async_atomic_barrier()


async def _bring_job(k: ts.Dataflow, args: Arguments, words: MoverList, operands: tuple[int, ...]) -> int:
    """Bring each block that one job needs of those operands, and give the first page of its result."""
    entries, result = await words.take(2)
    for _ in range(entries):
        places = [await words.take(2) for _ in operands]
        for step, (cb, (page, link)) in product(range(args.steps), zip(operands, places, strict=True)):
            await _bring(k, args, cb, page + step * args.operands[cb].stride, link)
    return result


async def _bring(k: ts.Dataflow, args: Arguments, cb: int, page: int, link: int) -> None:
    assert args.mailboxes.address
    walk, (source, target) = args.operands[cb], (rank - 1 for rank in LINK.unpack(link))
    arrived, mailboxes = k.get_semaphore(cb), args.mailboxes.address + cb * 4 * k.group.size
    tiles = walk.height * walk.width
    await k.cb_reserve_back(cb, tiles)
    address = k.get_write_ptr(cb)
    if source < 0:
        await _read(k, walk, page, address)
    else:  # tell the neighbour where to put the block
        k.noc_semaphore_set(arrived, 0)
        k.noc_semaphore_inc(k.get_noc_addr(*k.group.core(source), mailboxes + 4 * k.group.rank), address)
        await k.noc_semaphore_wait(arrived, 1)
    k.cb_push_back(cb, tiles)
    if target >= 0:
        mailbox, neighbour = mailboxes + 4 * target, k.group.core(target)
        await k.noc_semaphore_wait_min(mailbox, 1)
        room = k.get_noc_addr(*neighbour, await k.load(mailbox))
        k.noc_semaphore_set(mailbox, 0)
        k.noc_async_write(address, room, tiles * walk.tensor.page_bytes)
        k.noc_semaphore_inc(k.get_noc_addr(*neighbour, arrived), 1)
        await k.noc_async_writes_flushed()


async def _read(k: ts.Dataflow, walk: Walk, first: int, address: int) -> None:
    tensor, size = walk.tensor, walk.tensor.page_bytes
    pages = [first + row * walk.pitch + column for row in range(walk.height) for column in range(walk.width)]
    for start in range(0, len(pages), _READS_PER_BARRIER):
        for page in pages[start : start + _READS_PER_BARRIER]:
            k.noc_async_read_page(page, tensor, address)
            address += size
        await k.noc_async_read_barrier()


async def compute(k: ts.Compute, args: Arguments, lists: tuple[Listed, ...]) -> None:
    left, right = (walk.height * walk.width for walk in args.operands)
    async with ComputeList(k, lists[2], COMPUTE_LIST) as words:
        for _ in range(lists[2].length):
            steps = await words.next()
            for step in range(steps):
                await k.cb_wait_front(LEFT, left)
                await k.cb_wait_front(RIGHT, right)
                target = PARTIALS if step < steps - 1 else UNMASKED if args.mask else OUT
                for row, column in args.subblocks():
                    await _multiply(k, args, row, column, reloads=step > 0, target=target)
                k.cb_pop_front(LEFT, left)
                k.cb_pop_front(RIGHT, right)
            if args.mask:
                await _mask(k, args)


async def _multiply(
    k: ts.Compute, args: Arguments, row: int, column: int, reloads: bool, target: int
) -> None:
    (height, width), depth, across = args.subblock, args.operands[LEFT].width, args.out.width
    await k.tile_regs_acquire()
    if reloads:
        await k.cb_wait_front(PARTIALS, height * width)
        for tile in range(height * width):
            k.copy_tile(PARTIALS, tile, tile)
        k.cb_pop_front(PARTIALS, height * width)
    for dst, (r, c) in enumerate(product(range(row, row + height), range(column, column + width))):
        for inner in range(depth):
            if args.is_flipped:
                k.matmul_tiles(RIGHT, LEFT, inner * across + c, r * depth + inner, dst)
            else:
                k.matmul_tiles(LEFT, RIGHT, r * depth + inner, inner * across + c, dst)
    await pack(k, target, height * width)


async def _mask(k: ts.Compute, args: Arguments) -> None:
    """Multiply a finished block by the pattern's, which holds ones and zeros."""
    (height, width), tiles = args.subblock, args.out.height * args.out.width
    await k.cb_wait_front(MASK, tiles)
    for row, column in args.subblocks():
        for r, c in product(range(row, row + height), range(column, column + width)):
            await k.cb_wait_front(UNMASKED, 1)
            await k.tile_regs_acquire()
            k.copy_tile(UNMASKED, 0, 0)
            k.copy_tile(MASK, r * args.out.width + c, 1)
            k.mul_binary_tile(0, 1, 0)
            k.cb_pop_front(UNMASKED, 1)
            await pack(k, OUT, 1)
    k.cb_pop_front(MASK, tiles)
