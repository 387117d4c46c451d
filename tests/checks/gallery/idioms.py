"""Sound kernels that a careless checker would reject."""

import numpy as np

import tilesim as ts

from .bench import AUX, IN, OUT, PAGE, at, everyone, fetch, idiom, pack_out, save, signal


def each_core_saves(b, tiles):
    """A writer, and a check, for every core receiving the first tiles of `src`."""
    out = b.session.empty((3 * tiles * 32, 32))

    async def writer(k):
        for page in range(tiles):
            await k.cb_wait_front(IN, 1)
            await save(k, k.group.rank * tiles + page, out, k.get_read_ptr(IN))
            k.cb_pop_front(IN, 1)

    return writer, lambda: b.expect(out, np.tile(b.x[: tiles * 32], (3, 1)))


@idiom
def matmul_multicast_of_data_then_flag_with_no_barrier(b):
    async def reader(k):
        ready, valid = k.get_semaphore(0), k.get_semaphore(1)
        for page in range(6):
            await k.cb_reserve_back(IN, 1)
            slot = k.get_write_ptr(IN)
            if k.group.rank == 0:
                k.noc_semaphore_set(valid, 1)
                await fetch(k, page, b.src, slot)
                await k.noc_semaphore_wait(ready, 2)
                k.noc_semaphore_set(ready, 0)
                k.noc_async_write_multicast(slot, everyone(k, slot), PAGE, 2, linked=True)
                k.noc_semaphore_set_multicast(valid, everyone(k, valid), 2)
            else:
                k.noc_semaphore_set(valid, 0)
                k.noc_semaphore_inc(at(k, 0, ready), 1)
                await k.noc_semaphore_wait(valid, 1)
            k.cb_push_back(IN, 1)
        await k.noc_async_writes_flushed()
        await k.noc_async_atomic_barrier()

    writer, check = each_core_saves(b, 6)
    b.run(reader=reader, writer=writer, cores=3)
    check()


@idiom
def senders_take_turns_with_loopback(b):
    async def reader(k):
        ready, valid, one = map(k.get_semaphore, range(3))
        for page in range(6):
            await k.cb_reserve_back(IN, 1)
            k.noc_semaphore_set(valid, 0)
            if k.group.rank == page % 3:
                await fetch(k, page, b.src, k.get_write_ptr(AUX))
                await k.noc_semaphore_wait(ready, 2)
                k.noc_semaphore_set(ready, 0)
                slots = everyone(k, k.get_write_ptr(IN))
                k.noc_async_write_multicast_loopback_src(k.get_write_ptr(AUX), slots, PAGE, 3)
                k.noc_semaphore_set_multicast_loopback_src(one, everyone(k, valid), 3)
            else:
                k.noc_semaphore_inc(at(k, page % 3, ready), 1)
            await k.noc_semaphore_wait(valid, 1)
            k.cb_push_back(IN, 1)
        await k.noc_async_write_barrier()
        await k.noc_async_atomic_barrier()

    writer, check = each_core_saves(b, 6)
    b.run(reader=reader, writer=writer, cores=3, semaphores=(0, 0, 1))
    check()


@idiom
def broadcast_twice(b):
    async def reader(k):
        for first in (0, 3):
            await k.broadcast(ts.Arrival(IN, 2), 3, lambda i, slot, n=first: fetch(k, n + i, b.src, slot))

    writer, check = each_core_saves(b, 6)
    b.run(reader=reader, writer=writer, cores=3)
    check()


@idiom
def tree_reduce_three_times_in_one_command(b):
    arrival = ts.Arrival(AUX, 2)

    async def reader(k):
        for _ in range(3):
            await b.feed(1)(k)
            await k.reduce_arrive(arrival, "tree")

    async def compute(k):
        for _ in range(3):
            await k.cb_wait_front(IN, 1)
            await k.tile_regs_acquire()
            k.copy_tile(IN, 0, 0)
            k.cb_pop_front(IN, 1)
            await k.reduce(arrival, "tree", lambda i: (k.copy_tile(AUX, i, 1), k.add_binary_tile(0, 1, 0)))
            await pack_out(k)

    async def writer(k):
        for _ in range(3 if k.group.rank else 0):
            await k.reduce_emit(arrival, "tree", OUT, 1)
        await b.drain(0 if k.group.rank else 3, OUT)(k)

    b.run(reader=reader, compute=compute, writer=writer, cores=4)
    b.expect(b.dst, np.tile(4 * b.x[:32], (3, 1)))


@idiom
def cumulative_waits(b):
    async def compute(k):
        await k.tile_regs_acquire()
        for tile in range(0, 4, 2):
            await k.cb_wait_front(IN, tile + 2)
            k.add_tiles(IN, IN, tile, tile + 1, 0, acc_to_dest=True)
        k.cb_pop_front(IN, 4)
        await pack_out(k)

    b.run(reader=b.feed(4), compute=compute, writer=b.drain(1, OUT), pages=4)
    b.expect(b.dst, b.x[:128].reshape(4, 32, 32).sum(axis=0))


@idiom
def buffer_as_scratch(b):
    async def writer(k):
        for page in range(3):
            await fetch(k, page, b.src, k.get_write_ptr(AUX))
            await save(k, page, b.dst, k.get_write_ptr(AUX))

    b.run(writer=writer)
    b.expect(b.dst, b.x[:96])


def stream(b, take):
    """Core 0 writes into pages that core 1 has reserved; `take` is how each side waits for its count."""

    async def reader(k):
        sent, credits = k.get_semaphore(0), k.get_semaphore(1)
        if k.group.rank:
            offered = 0
            for page in range(8):
                while offered < min(page + 2, 8):
                    await k.cb_reserve_back(IN, offered - page + 1)
                    k.noc_semaphore_inc(at(k, 0, credits), 1)
                    offered += 1
                await take(k, sent, page)
                k.cb_push_back(IN, 1)
            return
        for page in range(8):
            await fetch(k, page, b.src, k.get_write_ptr(AUX))
            await take(k, credits, page)
            k.noc_async_write(k.get_write_ptr(AUX), at(k, 1, k.buffer_address(IN) + page % 2 * PAGE), PAGE)
            k.noc_semaphore_inc(at(k, 1, sent), 1)
            await k.noc_async_writes_flushed()
        await k.noc_async_atomic_barrier()

    async def writer(k):
        await b.drain(8 * k.group.rank)(k)

    b.run(reader=reader, writer=writer, cores=2)
    b.expect(b.dst, b.x)


@idiom
def remote_write_into_reserved_pages_with_growing_counts(b):
    stream(b, lambda k, counter, taken: k.noc_semaphore_wait_min(counter, taken + 1))


@idiom
def counts_taken_with_a_negative_increment(b):
    async def take(k, counter, taken):
        await k.noc_semaphore_wait_min(counter, 1)
        await signal(k, k.group.rank, counter, -1 if taken % 2 else 2**32 - 1)

    stream(b, take)


@idiom
def counts_polled_with_loads(b):
    async def take(k, counter, taken):
        while await k.load(counter) <= taken:
            k.spend(500)

    stream(b, take)


def gather(b, initial, by, wait):
    async def reader(k):
        count, go, slots = k.get_semaphore(0), k.get_semaphore(1), k.get_write_ptr(IN)
        for round_ in range(3):
            if k.group.rank:
                slot = slots + (k.group.rank - 1) * PAGE
                await k.noc_semaphore_wait_min(go, round_)
                await fetch(k, 2 * round_ + k.group.rank - 1, b.src, slot)
                k.noc_async_write(slot, at(k, 0, slot), PAGE)
                k.noc_semaphore_inc(at(k, 0, count), by)
                continue
            await wait(k, count, (initial + 2 * by * (round_ + 1)) % 2**32)
            for page in range(2):
                await save(k, 2 * round_ + page, b.dst, slots + page * PAGE)
            k.noc_semaphore_set(go, round_ + 1)
            k.noc_semaphore_set_multicast(go, everyone(k, go), 2)
            await k.noc_async_write_barrier()
        await k.noc_async_write_barrier()
        await k.noc_async_atomic_barrier()

    b.run(reader=reader, cores=3, semaphores=(initial, 0))
    b.expect(b.dst, b.x[:192])


@idiom
def several_senders_counted_by_one_semaphore(b):
    gather(b, 0, 1, ts.Dataflow.noc_semaphore_wait_min)


@idiom
def count_down_through_zero(b):
    gather(b, 2, -1, ts.Dataflow.noc_semaphore_wait)


@idiom
def arrivals_counted_one_by_one_before_any_is_used(b):
    async def wait(k, count, total):
        for arrived in (total - 1, total):
            await k.noc_semaphore_wait_min(count, arrived)

    gather(b, 0, 1, wait)


@idiom
def start_barrier_polled_by_noc_reads(b):
    async def reader(k):
        started, slot, copy = k.get_semaphore(0), k.get_write_ptr(IN), k.get_write_ptr(AUX)
        await fetch(k, k.group.rank, b.src, slot)
        await signal(k, 0, started)
        while True:
            k.noc_async_read(at(k, 0, started), copy, 4)
            await k.noc_async_read_barrier()
            if await k.load(copy) == k.group.size:
                break
            k.spend(500)
        k.noc_async_read(at(k, (k.group.rank + 1) % 3, slot), slot + PAGE, PAGE)
        await k.noc_async_read_barrier()
        await save(k, (k.group.rank + 1) % 3, b.dst, slot + PAGE)

    b.run(reader=reader, cores=3)
    b.expect(b.dst, b.x[:96])


def flags_in_a_tensor(b, memory, look):
    shards = {(1, 0): [0]} if memory == "l1" else None
    flags = b.session.tensor(np.zeros(16), "uint32", "row_major", shards=shards)

    async def reader(k):
        slots, word = k.get_write_ptr(IN), k.get_write_ptr(AUX)
        for page in range(2):
            if k.group.rank == 0:
                await fetch(k, page, b.src, slots)
                k.noc_async_write(slots, at(k, 1, slots + page * PAGE), PAGE)
                await k.noc_async_write_barrier()
                k.store(word, page + 1)
                k.noc_async_write(word, k.get_page_noc_addr(0, flags), 4)
                await k.noc_async_write_barrier()
            else:
                while await look(k, flags, word) <= page:
                    k.spend(500)
                await save(k, page, b.dst, slots + page * PAGE)

    b.run(reader=reader, cores=2)
    b.expect(b.dst, b.x[:64])


@idiom
def flag_written_into_l1_and_polled(b):
    flags_in_a_tensor(b, "l1", lambda k, flags, word: k.load(flags.address))


@idiom
def flag_written_into_dram_and_polled(b):
    async def look(k, flags, word):
        await fetch(k, 0, flags, word)
        return await k.load(word)

    flags_in_a_tensor(b, "dram", look)


@idiom
def reader_signals_the_writer_with_local_sets(b):
    async def reader(k):
        for page in range(4):
            await fetch(k, page, b.src, k.buffer_address(AUX) + page * PAGE)
            k.noc_semaphore_set(k.get_semaphore(0), page + 1)

    async def writer(k):
        for page in range(4):
            await k.noc_semaphore_wait_min(k.get_semaphore(0), page + 1)
            await save(k, page, b.dst, k.buffer_address(AUX) + page * PAGE)

    b.run(reader=reader, writer=writer, pages=4)
    b.expect(b.dst, b.x[:128])


@idiom
def reader_and_writer_take_turns_on_a_word_of_a_buffer(b):
    def taking_turns(turn, move):
        async def kernel(k):
            word = k.buffer_address(AUX)
            if turn == 0:
                k.store(word, 0)
                k.noc_semaphore_set(k.get_semaphore(0), 1)
            await k.noc_semaphore_wait(k.get_semaphore(0), 1)
            for page in range(3):
                while await k.load(word) != turn:
                    k.spend(500)
                await move(k, page, b.dst if turn else b.src, k.buffer_address(IN))
                k.store(word, 1 - turn)

        return kernel

    b.run(reader=taking_turns(0, fetch), writer=taking_turns(1, save))
    b.expect(b.dst, b.x[:96])


@idiom
def counters_in_a_tensor_that_every_core_increments(b):
    counts = b.session.tensor(np.zeros(32), "uint32", "row_major", shards={(0, 0): [0]})
    saved = b.session.empty((32,), "uint32", "row_major")

    async def reader(k):
        for counter in range(k.group.rank + 1):
            k.noc_semaphore_inc(k.get_page_noc_addr(0, counts, 4 * counter), 1)
        k.noc_semaphore_inc(at(k, 0, k.get_semaphore(0)), 1)
        if k.group.rank == 0:
            await k.noc_semaphore_wait(k.get_semaphore(0), 3)
            await save(k, 0, saved, counts.address)
        await k.noc_async_atomic_barrier()

    b.run(reader=reader, cores=3)
    b.expect(saved, [3, 2, 1, 0])


@idiom
def senders_run_ahead_into_private_slots_on_one_growing_count(b):
    async def reader(k):
        count, slots = k.get_semaphore(0), k.get_write_ptr(IN)
        if k.group.rank == 0:
            for arrived in range(2, 9, 2):
                await k.noc_semaphore_wait_min(count, arrived)
            for page in range(8):
                await save(k, page, b.dst, slots + page * PAGE)
            return
        for page in range(k.group.rank - 1, 8, 2):
            await fetch(k, page, b.src, slots + page * PAGE)
            k.noc_async_write(slots + page * PAGE, at(k, 0, slots + page * PAGE), PAGE)
            k.noc_semaphore_inc(at(k, 0, count), 1)
        await k.noc_async_write_barrier()
        await k.noc_async_atomic_barrier()

    b.run(reader=reader, cores=3, pages=8)
    b.expect(b.dst, b.x)


@idiom
def semaphore_counts_on_through_commands_that_overlap(b):
    async def reader(k, page):
        slot = k.get_write_ptr(IN) + page * PAGE
        if k.group.rank:
            await k.noc_semaphore_wait_min(k.get_semaphore(0), page + 1)
            await save(k, page, b.dst, slot)
        else:
            await fetch(k, page, b.src, slot)
            k.noc_async_write(slot, at(k, 1, slot), PAGE)
            k.noc_semaphore_inc(at(k, 1, k.get_semaphore(0)), 1)
            await k.noc_async_writes_flushed()
        await k.noc_async_atomic_barrier()

    run = b.load(reader=reader, pages=4)
    for page in range(4):
        run.submit("case", group=(0, 2), args=[page])
    b.expect(b.dst, b.x[:128])


@idiom
def sharded_input_and_output_under_buffers(b):
    shards = {(0, 0): [0, 1]}
    given, out = b.session.tensor(b.x[:64], shards=shards), b.session.empty((64, 32), shards=shards)

    async def reader(k):
        k.cb_push_back(IN, 2)

    async def compute(k):
        await k.cb_wait_front(IN, 2)
        for tile in range(2):
            await k.tile_regs_acquire()
            k.copy_tile(IN, tile, 0)
            await pack_out(k)

    b.run(reader=reader, compute=compute, buffers=[ts.Buffer(IN, tensor=given), ts.Buffer(OUT, tensor=out)])
    b.expect(out, b.x[:64])


@idiom
def partial_sums_accumulated_in_an_alias_of_the_output(b):
    async def compute(k):
        for step in range(3):
            await k.cb_wait_front(IN, 1)
            await k.tile_regs_acquire()
            k.copy_tile(IN, 0, 0)
            k.cb_pop_front(IN, 1)
            k.pack_reconfig_l1_acc(step > 0)
            await pack_out(k, AUX)
            await k.cb_wait_front(AUX, 1)
            if step < 2:
                k.cb_pop_front(AUX, 1)
        k.pack_reconfig_l1_acc(False)
        await k.tile_regs_acquire()
        k.copy_tile(AUX, 0, 0)
        k.cb_pop_front(AUX, 1)
        await pack_out(k)

    buffers = [ts.Buffer(cb, 1, "bfloat16", alias=OUT if cb == AUX else None) for cb in (IN, AUX, OUT)]
    b.run(reader=b.feed(3), compute=compute, writer=b.drain(1, OUT), buffers=buffers)
    b.expect(b.dst, b.x[:96].reshape(3, 32, 32).sum(axis=0))


@idiom
def pages_left_for_a_later_command(b):
    program = ts.Program("fill", buffers=[ts.Buffer(IN, 2, "bfloat16")], **b.kernels(reader=b.feed(2)))
    program.add_handler("drain", **b.kernels(writer=b.drain(2)))
    run = b.session.load(program)
    run.wait(run.submit("fill", group=(0, 1)))
    run.submit("drain", group=(0, 1))
    b.expect(b.dst, b.x[:64])


@idiom
def page_zeroed_once_and_half_rewritten_each_lap(b):
    zeros = b.session.tensor(np.zeros((32, 32)))

    async def reader(k):
        await fetch(k, 0, zeros, k.get_write_ptr(IN))
        for page in range(3):
            await k.cb_reserve_back(IN, 1)
            k.noc_async_read(k.get_page_noc_addr(page, b.src), k.get_write_ptr(IN), PAGE // 2)
            await k.noc_async_read_barrier()
            k.cb_push_back(IN, 1)

    b.run(reader=reader, writer=b.drain(3), pages=1)
    b.expect(b.dst, b.x[:96] * (np.arange(96) % 32 < 16)[:, None])


@idiom
def rows_tilized_and_untilized_with_unwritten_padding(b):
    rows = b.session.tensor(b.x.reshape(-1, 64)[:5], layout="row_major")
    out = b.session.empty((5, 64), layout="row_major")

    async def reader(k):
        await k.cb_reserve_back(IN, 2)
        for row in range(5):
            await fetch(k, row, rows, k.get_write_ptr(IN) + row * 128)
        k.cb_push_back(IN, 2)

    async def compute(k):
        for convert, source, target in ((k.tilize_block, IN, AUX), (k.untilize_block, AUX, OUT)):
            await k.cb_wait_front(source, 2)
            await k.cb_reserve_back(target, 2)
            convert(source, 2, target)
            k.cb_push_back(target, 2)
            k.cb_pop_front(source, 2)

    async def writer(k):
        await k.cb_wait_front(OUT, 2)
        for row in range(5):
            await save(k, row, out, k.get_read_ptr(OUT) + row * 128)
        k.cb_pop_front(OUT, 2)

    b.run(reader=reader, compute=compute, writer=writer)
    b.expect(out, b.x.reshape(-1, 64)[:5])


@idiom
def two_kernels_scatter_into_one_page(b):
    async def kernel(k, parity):
        own = k.buffer_address(IN) + parity * PAGE
        await fetch(k, 0, b.src, own)
        lanes = np.arange(parity, 1024, 2)
        await k.copy_elements(own, lanes, k.buffer_address(AUX), lanes, "bfloat16")
        await signal(k, 0, k.get_semaphore(0))

    async def reader(k):
        await kernel(k, 0)

    async def writer(k):
        await kernel(k, 1)
        await k.noc_semaphore_wait(k.get_semaphore(0), 2)
        await save(k, 0, b.dst, k.buffer_address(AUX))

    b.run(reader=reader, writer=writer)
    b.expect(b.dst, b.x[:32])


@idiom
def commands_ordered_by_the_host_or_behind_an_exclusive_one(b):
    async def reader(k):
        await fetch(k, 0, b.src, k.get_write_ptr(IN))
        await save(k, 0, b.dst, k.get_write_ptr(IN))

    run, idle = b.load(reader=reader), b.load(reader=b.feed(0))
    run.submit("case", group=(0, 1))
    b.dst.read()
    run.submit("case", group=(1, 1))
    idle.submit("case", group=(1, 2), exclusive=True)
    run.wait(run.submit("case", group=(2, 1)))
    b.expect(b.dst, b.x[:32])
