"""Bytes that nothing wrote, or that are left from an earlier lap, and whether they reach a result."""

import numpy as np

from .bench import AUX, IN, OUT, PAGE, fault, fetch, pack_out, save


async def read_top_half(k, b, cb, page=0):
    await k.cb_reserve_back(cb, 1)
    k.noc_async_read(k.get_page_noc_addr(page, b.src), k.get_write_ptr(cb), PAGE // 2)
    await k.noc_async_read_barrier()
    k.cb_push_back(cb, 1)


@fault("uninitialised", "2,048 bytes in page 0 of dst", "buffer 0")
def page_pushed_without_being_filled(b, bug):
    async def reader(k):
        await k.cb_reserve_back(IN, 1)
        if not bug:
            await fetch(k, 0, b.src, k.get_write_ptr(IN))
        k.cb_push_back(IN, 1)  # and here

    async def compute(k):
        await k.cb_wait_front(IN, 1)
        await k.tile_regs_acquire()
        k.copy_tile(IN, 0, 0)  # here
        k.relu_tile(0)
        k.cb_pop_front(IN, 1)
        await pack_out(k)

    b.run(reader=reader, compute=compute, writer=b.drain(1, OUT))


@fault("uninitialised", "64 bytes in page 0")
def half_a_tile_is_fine_only_as_padding(b, bug):
    out = b.session.empty((17 if bug else 16, 32))

    async def reader(k):
        await read_top_half(k, b, IN)
        await b.feed(1, AUX)(k)

    async def compute(k):
        await k.cb_wait_front(IN, 1)
        await k.cb_wait_front(AUX, 1)
        await k.tile_regs_acquire()
        k.matmul_tiles(IN, AUX, 0, 0, 0)  # here
        k.cb_pop_front(IN, 1)
        k.cb_pop_front(AUX, 1)
        await pack_out(k)

    b.run(reader=reader, compute=compute, writer=b.drain(1, OUT, out), fp32_dest_acc_en=True)
    out.read()


@fault("uninitialised")
def reduce_sums_the_padding(b, bug):
    out = b.session.empty((16, 32))

    async def reader(k):
        await read_top_half(k, b, IN)
        await k.cb_reserve_back(AUX, 1)
        k.store(k.get_write_ptr(AUX), np.ones(1024), "bfloat16")
        k.cb_push_back(AUX, 1)

    async def compute(k):
        await k.cb_wait_front(IN, 1)
        await k.cb_wait_front(AUX, 1)
        await k.tile_regs_acquire()
        k.reduce_tile(IN, AUX, 0, 0, 0, dim="col" if bug else "row")  # here
        k.cb_pop_front(IN, 1)
        await pack_out(k)

    b.run(reader=reader, compute=compute, writer=b.drain(1, OUT, out))
    out.read()


@fault("uninitialised", "buffer 16")
def packer_accumulates_onto_nothing(b, bug):
    async def compute(k):
        await k.cb_reserve_back(OUT, 1)
        for turn in range(2):
            await k.tile_regs_acquire()
            k.fill_tile(0, 1.0)
            k.tile_regs_commit()
            await k.tile_regs_wait()
            k.pack_reconfig_l1_acc(bug or turn > 0)
            k.pack_tile(0, OUT, 0)  # here
            k.tile_regs_release()
        k.cb_push_back(OUT, 1)
        k.pack_reconfig_l1_acc(False)

    b.run(compute=compute, writer=b.drain(1, OUT))
    b.expect(b.dst, np.full((32, 32), 2))


@fault("uninitialised", "acts on a value")
def index_loaded_from_unwritten_scratch(b, bug):
    async def reader(k):
        k.store(k.get_write_ptr(IN), [1, 2])
        await k.load(k.get_write_ptr(IN) + (8 if bug else 4))  # here

    b.run(reader=reader)


@fault("uninitialised", "scratch")
def empty_tensor_as_an_input(b, bug):
    shape = (32, 32)
    given = b.session.empty(shape, name="scratch") if bug else b.session.tensor(np.zeros(shape))

    async def reader(k):
        k.noc_async_read_page(0, given, k.get_write_ptr(IN))  # here
        await k.noc_async_read_barrier()
        await save(k, 0, b.dst, k.get_write_ptr(IN))

    b.run(reader=reader)


@fault("uninitialised", "no kernel has written 2,048 bytes in page 1")
def output_page_never_written(b, bug):
    out = b.session.empty((64, 32))

    async def reader(k):
        await fetch(k, 0, b.src, k.get_write_ptr(IN))
        for page in range(1 if bug else 2):
            k.noc_async_write_page(page, out, k.get_write_ptr(IN))  # here
        await k.noc_async_write_barrier()

    b.run(reader=reader)
    out.read()


@fault("uninitialised")
def buffer_of_a_program_that_has_stopped(b, bug):
    async def reader(k, fills):
        if fills:
            await fetch(k, 0, b.src, k.get_write_ptr(IN))
        k.noc_async_write_page(0, b.dst, k.get_write_ptr(IN))  # here
        await k.noc_async_write_barrier()

    run = b.load(reader=reader)
    run.submit("case", group=(0, 1), args=[True])
    if bug:
        run.stop()
        run = b.load(reader=reader)
    run.wait(run.submit("case", group=(0, 1), args=[False]))


@fault("stale_data", "page 3 of dst")
def half_of_a_block_is_not_read_on_the_second_lap(b, bug):
    async def reader(k):
        for first in (0, 2):
            await k.cb_reserve_back(IN, 2)
            for page in range(1 if bug and first else 2):
                await fetch(k, first + page, b.src, k.get_write_ptr(IN) + page * PAGE)
            k.cb_push_back(IN, 2)  # and here

    async def writer(k):
        for page in range(4):
            await k.cb_wait_front(IN, 1)
            k.noc_async_write_page(page, b.dst, k.get_read_ptr(IN))  # here
            await k.noc_async_write_barrier()
            k.cb_pop_front(IN, 1)

    b.run(reader=reader, writer=writer)


@fault("stale_data", "64 bytes in page 1")
def short_last_tile_keeps_the_rows_of_the_one_before(b, bug):
    out = b.session.empty((49 if bug else 48, 32))

    async def reader(k):
        await b.feed(1)(k)
        await read_top_half(k, b, IN, 1)

    async def writer(k):
        for page in range(2):
            await k.cb_wait_front(IN, 1)
            k.noc_async_write_page(page, out, k.get_read_ptr(IN))  # here
            await k.noc_async_write_barrier()
            k.cb_pop_front(IN, 1)

    b.run(reader=reader, writer=writer, pages=1)
    b.expect(out, b.x[:48])
