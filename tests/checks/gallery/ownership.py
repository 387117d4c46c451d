"""Pages that a kernel uses while it does not hold them, and sound ways to use a page again."""

import numpy as np

import tilesim as ts

from .bench import AUX, IN, OUT, PAGE, fault, fetch, idiom, pack_out, save


@fault("page_not_held", "get_write_ptr")
def producer_keeps_its_first_address(b, bug):
    async def reader(k):
        slot = k.get_write_ptr(IN)
        for page in range(3):
            await k.cb_reserve_back(IN, 1)
            k.noc_async_read_page(page, b.src, slot if bug else k.get_write_ptr(IN))  # here
            await k.noc_async_read_barrier()
            k.cb_push_back(IN, 1)  # and here

    b.run(reader=reader, writer=b.drain(3), pages=3)


@fault("page_not_held", "has popped already")
def page_sent_after_its_pop(b, bug):
    async def writer(k):
        await k.cb_wait_front(IN, 1)
        slot = k.get_read_ptr(IN)
        k.cb_pop_front(IN, int(bug))  # and here
        k.noc_async_write_page(0, b.dst, slot)  # here
        await k.noc_async_write_barrier()
        k.cb_pop_front(IN, int(not bug))

    b.run(reader=b.feed(1), writer=writer)


@fault("write_past_page", "32 bytes past the end of page 2", "page 14")
def write_longer_than_its_page(b, bug):
    table = b.session.tensor(np.zeros((30, 64)), "bfloat16", "row_major")

    async def reader(k):
        await fetch(k, 0, b.src, slot := k.get_write_ptr(IN))
        k.noc_async_write_page(2, table, slot, 96 if bug else 64, 64)  # here
        await k.noc_async_write_barrier()

    b.run(reader=reader)


@idiom
def one_write_fills_several_pages_of_a_shard(b):
    shards = b.session.empty((128, 32), shards={(1, 0): [0, 2], (2, 0): [1, 3]})

    async def reader(k):
        for page in range(2):
            await fetch(k, page, b.src, k.get_write_ptr(IN) + page * PAGE)
        k.noc_async_write(k.get_write_ptr(IN), k.get_page_noc_addr(0, shards), 2 * PAGE)
        await k.noc_async_write_barrier()

    b.run(reader=reader)


@idiom
def pages_pushed_again_to_reuse_them(b):
    async def reader(k):
        await b.feed(2)(k)
        for pages in (2, 1, 1):
            await k.cb_reserve_back(IN, pages)
            k.cb_push_back(IN, pages)

    b.run(reader=reader, writer=b.drain(6))
    b.expect(b.dst, np.tile(b.x[:64], (3, 1)))


@idiom
def constant_that_is_never_popped(b):
    async def writer(k):
        await k.cb_wait_front(IN, 1)
        for page in range(2):
            await save(k, page, b.dst, k.get_read_ptr(IN))

    b.run(reader=b.feed(1), writer=writer)


@fault("data_race", "unpack does not wait for pack", "pop, reserve, pack, push and wait")
def sum_packed_over_the_page_that_it_holds(b, bug):
    """The sound twin is Metalium's own way: pack in place, and then pop, reserve and push."""

    async def compute(k):
        await k.tile_regs_acquire()
        await pack_out(k, AUX)
        for _ in range(3):
            await k.cb_wait_front(IN, 1)
            await k.cb_wait_front(AUX, 1)
            await k.tile_regs_acquire()
            k.add_tiles(IN, AUX, 0, 0, 0)  # here
            k.tile_regs_commit()
            await k.tile_regs_wait()
            k.pack_tile(0, AUX, 0)  # and here
            k.tile_regs_release()
            k.cb_pop_front(IN, 1)
            if not bug:
                k.cb_pop_front(AUX, 1)
                await k.cb_reserve_back(AUX, 1)
                k.cb_push_back(AUX, 1)
        await k.cb_wait_front(AUX, 1)
        await k.tile_regs_acquire()
        k.copy_tile(AUX, 0, 0)
        await pack_out(k)
        k.cb_pop_front(AUX, 1)

    buffers = [ts.Buffer(index, 1, "bfloat16") for index in (IN, AUX, OUT)]
    b.run(reader=b.feed(3), compute=compute, writer=b.drain(1, OUT), buffers=buffers)
    b.expect(b.dst, b.x[:96].reshape(3, 32, 32).sum(axis=0))


@idiom
def scratch_page_that_is_pushed_and_never_waited_for(b):
    async def reader(k):
        await k.cb_reserve_back(AUX, 1)
        scratch = k.get_write_ptr(AUX)
        k.cb_push_back(AUX, 1)
        for page in range(2):
            await fetch(k, page, b.src, scratch)
            await save(k, page, b.dst, scratch)

    b.run(reader=reader)


@fault("page_not_held", "pushed with its old contents")
def second_lap_fills_the_wrong_free_page(b, bug):
    async def reader(k):
        for page in range(4):
            await k.cb_reserve_back(IN, 1)
            slot = k.buffer_address(IN) if bug and page == 3 else k.get_write_ptr(IN)
            k.noc_async_read_page(page, b.src, slot)  # here
            await k.noc_async_read_barrier()
            k.cb_push_back(IN, 1)  # and here
            await k.cb_wait_front(IN, 1)
            await save(k, page, b.dst, k.get_read_ptr(IN))
            k.cb_pop_front(IN, 1)

    b.run(reader=reader, pages=2)


@fault("page_not_held", "that core has pushed already")
def another_core_writes_over_a_pushed_page(b, bug):
    async def reader(k):
        flag, other = k.get_semaphore(0), k.group.core(1 - k.group.rank)
        if k.group.rank:
            await k.cb_reserve_back(IN, 1)
            await fetch(k, 0, b.src, k.get_write_ptr(IN))
            k.cb_push_back(IN, 1)  # and here
            k.noc_semaphore_inc(k.get_noc_addr(*other, flag), 1)
            await k.noc_semaphore_wait(flag, 1)
            await b.drain(1)(k)
        else:
            await k.noc_semaphore_wait(flag, 1)
            await fetch(k, 1, b.src, own := k.get_write_ptr(AUX))
            k.noc_async_write(own, k.get_noc_addr(*other, k.buffer_address(IN if bug else AUX)), PAGE)  # here
            k.noc_semaphore_inc(k.get_noc_addr(*other, flag), 1)
        await k.noc_async_full_barrier()

    b.run(reader=reader, cores=2)
