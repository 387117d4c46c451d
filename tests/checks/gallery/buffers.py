"""Circular buffers and Dst."""

import tilesim as ts

from .bench import AUX, IN, OUT, PAGE, fault, fetch, pack_out, save


@fault("push_without_reserve", "1 page of buffer 0", "0 were reserved")
def push_without_reserve(b, bug):
    async def reader(k):
        if not bug:
            await k.cb_reserve_back(IN, 1)
        await fetch(k, 0, b.src, k.get_write_ptr(IN))
        k.cb_push_back(IN, 1)  # here

    b.run(reader=reader, writer=b.drain(1))


@fault("pop_without_wait", "2 pages", "1 was waited for")
def waits_do_not_add_up(b, bug):
    async def writer(k):
        await k.cb_wait_front(IN, 1)  # and here
        await k.cb_wait_front(IN, 1 if bug else 2)
        k.cb_pop_front(IN, 2)  # here

    b.run(reader=b.feed(2), writer=writer)


@fault("tile_index", "page 1", "1 was waited for")
def tile_beyond_the_wait(b, bug):
    async def compute(k):
        await k.cb_wait_front(IN, 1 if bug else 2)  # and here
        await k.tile_regs_acquire()
        k.add_tiles(IN, IN, 0, 1, 0)  # here
        await pack_out(k)
        k.cb_pop_front(IN, 2)

    b.run(reader=b.feed(2), compute=compute, writer=b.drain(1, OUT))
    b.expect(b.dst, b.x[:32] + b.x[32:64])


@fault("pack_without_reserve", "page 16", "16 were reserved")
def sixteen_tiles_reserved_and_thirty_two_packed(b, bug):
    async def compute(k):
        await k.cb_reserve_back(OUT, 16 if bug else 32)  # and here
        for _ in range(4):
            await k.tile_regs_acquire()
            k.tile_regs_commit()
            await k.tile_regs_wait()
            for tile in range(8):
                k.pack_tile(tile, OUT)  # here
            k.tile_regs_release()
        k.cb_push_back(OUT, 32)

    async def writer(k):
        await k.cb_wait_front(OUT, 32)
        k.cb_pop_front(OUT, 32)

    b.run(compute=compute, writer=writer, pages=32)


@fault("request_too_large", "3 pages of buffer 0, which has 2")
def request_larger_than_the_buffer(b, bug):
    async def reader(k):
        await k.cb_reserve_back(IN, 3 if bug else 2)  # here

    b.run(reader=reader)


@fault("straddled_wrap", "starts at page 2", "has 3")
def push_over_the_end(b, bug):
    async def reader(k):
        for _ in range(2):
            await k.cb_reserve_back(IN, 2)
            k.cb_push_back(IN, 2)  # here

    async def writer(k):
        for _ in range(2):
            await k.cb_wait_front(IN, 2)
            k.cb_pop_front(IN, 2)

    b.run(reader=reader, writer=writer, pages=3 if bug else 4)


@fault("two_producers", "buffer 0")
def two_producers(b, bug):
    async def reader(k):
        await k.cb_reserve_back(IN, 1)
        k.noc_async_read_page(0, b.src, k.get_write_ptr(IN))  # here
        await k.noc_async_read_barrier()
        k.cb_push_back(IN, 1)  # here

    async def writer(k):
        cb = IN if bug else AUX
        await k.cb_reserve_back(cb, 1)
        k.noc_async_read_page(1, b.src, k.get_write_ptr(cb))  # here
        await k.noc_async_read_barrier()
        k.cb_push_back(cb, 1)  # here

    async def compute(k):
        for cb in (IN, IN if bug else AUX):
            await k.cb_wait_front(cb, 1)
            k.cb_pop_front(cb, 1)

    b.run(reader=reader, compute=compute, writer=writer)


@fault("two_consumers", "buffer 0")
def two_consumers(b, bug):
    async def compute(k):
        for _ in range(1 if bug else 0):
            await k.cb_wait_front(IN, 1)
            k.cb_pop_front(IN, 1)  # here

    async def writer(k):
        for _ in range(1 if bug else 2):
            await k.cb_wait_front(IN, 1)
            k.cb_pop_front(IN, 1)  # here

    b.run(reader=b.feed(2), compute=compute, writer=writer)


@fault("pages_left", "1 page left in buffer 0", "3 were pushed and 2 popped")
def last_tile_never_popped(b, bug):
    async def writer(k):
        for page in range(3):
            await k.cb_wait_front(IN, 1)  # here
            await save(k, page, b.dst, k.get_read_ptr(IN))
            if page < 2 or not bug:
                k.cb_pop_front(IN, 1)  # and here

    b.run(reader=b.feed(3), writer=writer)


@fault("unknown_buffer", "no buffer 7")
def buffer_that_does_not_exist(b, bug):
    async def reader(k):
        await k.cb_reserve_back(7 if bug else IN, 1)  # here

    b.run(reader=reader)


@fault("l1_overflow", "1,721,472", "1,499,136")
def buffers_larger_than_l1(b, bug):
    sizes = [PAGE * 420, PAGE * 420, 1152] if bug else [PAGE * 420]
    buffers = [ts.Buffer(index, 1, "bfloat16", page_bytes=size) for index, size in enumerate(sizes)]
    b.run(reader=b.feed(0), buffers=buffers)


@fault("dst_index", "Dst tile 4", "4 tiles")
def five_dst_tiles_with_float32_accumulation(b, bug):
    async def compute(k):
        await k.tile_regs_acquire()
        for tile in range(5):
            k.fill_tile(tile, 1.0)  # here
        await pack_out(k)

    b.run(compute=compute, writer=b.drain(1, OUT), fp32_dest_acc_en=bug)


@fault("dst_index", "Dst tile 8")
def ninth_dst_tile(b, bug):
    async def compute(k):
        await k.tile_regs_acquire()
        k.fill_tile(8 if bug else 7, 1.0)  # here
        await pack_out(k)

    b.run(compute=compute, writer=b.drain(1, OUT))


@fault("dst_order", "has not acquired")
def math_without_acquire(b, bug):
    async def compute(k):
        if not bug:
            await k.tile_regs_acquire()
        k.fill_tile(0, 1.0)  # here
        await pack_out(k)

    b.run(compute=compute, writer=b.drain(1, OUT))


@fault("dst_order", "has not waited")
def pack_without_wait(b, bug):
    async def compute(k):
        await k.cb_reserve_back(OUT, 1)
        await k.tile_regs_acquire()
        k.tile_regs_commit()
        if not bug:
            await k.tile_regs_wait()
        k.pack_tile(0, OUT)  # here
        k.tile_regs_release()

    b.run(compute=compute)


@fault("dst_order", "no tile_regs_commit")
def wait_without_commit(b, bug):
    async def compute(k):
        await k.tile_regs_acquire()  # and here
        if not bug:
            k.tile_regs_commit()
        await k.tile_regs_wait()  # here
        k.tile_regs_release()

    b.run(compute=compute)


@fault("dst_order", "no tile_regs_release")
def release_forgotten(b, bug):
    async def compute(k):
        for _ in range(2):
            await k.tile_regs_acquire()
            k.tile_regs_commit()
            await k.tile_regs_wait()  # here
            if not bug:
                k.tile_regs_release()

    b.run(compute=compute)
