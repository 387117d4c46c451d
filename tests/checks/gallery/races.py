"""Bytes that two kernels, or a kernel and its own transfer, use in no certain order."""

import numpy as np

from .bench import AUX, IN, PAGE, at, everyone, fault, fetch, signal


@fault("missing_read_barrier", "pushes pages of buffer 0")
def push_before_the_read_barrier(b, bug):
    async def reader(k):
        await k.cb_reserve_back(IN, 1)
        k.noc_async_read_page(0, b.src, k.get_write_ptr(IN))  # and here
        if not bug:
            await k.noc_async_read_barrier()
        k.spend(50_000)
        k.cb_push_back(IN, 1)  # here
        await k.noc_async_read_barrier()

    b.run(reader=reader, writer=b.drain(1))


@fault("missing_read_barrier", "bytes 0 to 3 of buffer 0")
def load_before_the_read_barrier(b, bug):
    indices = b.session.tensor(np.arange(8), "uint32", "row_major")

    async def reader(k):
        k.noc_async_read_page(0, indices, k.get_write_ptr(IN))  # and here
        k.spend(50_000)
        if not bug:
            await k.noc_async_read_barrier()
        await k.load(k.get_write_ptr(IN))  # here

    b.run(reader=reader)


@fault("missing_read_barrier")
def barrier_for_another_transaction_id(b, bug):
    async def reader(k):
        for trid in (1, 2):
            k.noc_async_read_set_trid(trid)
            k.noc_async_read_page(trid, b.src, k.get_write_ptr(IN) + (trid - 1) * PAGE)  # and here
        await k.noc_async_read_barrier_with_trid(2 if bug else 1)
        k.noc_async_write_page(0, b.dst, k.get_write_ptr(IN))  # here
        await k.noc_async_write_barrier()
        await k.noc_async_read_barrier()

    b.run(reader=reader)


@fault("wrong_noc", "on NoC 1", "noc_async_read_barrier(noc=1)")
def barrier_on_the_wrong_noc(b, bug):
    async def reader(k):
        await k.cb_reserve_back(IN, 1)
        k.noc_async_read_page(0, b.src, k.get_write_ptr(IN), noc=1)  # and here
        await k.noc_async_read_barrier(noc=0 if bug else 1)
        k.cb_push_back(IN, 1)  # here

    b.run(reader=reader, writer=b.drain(1), dynamic_noc=True)


@fault("source_in_use", "pops pages of buffer 0")
def slot_popped_under_an_outgoing_write(b, bug):
    async def writer(k):
        for page in range(4):
            await k.cb_wait_front(IN, 1)
            k.noc_async_write_page(page, b.dst, k.get_read_ptr(IN))  # and here
            if not bug:
                await k.noc_async_writes_flushed()
            k.cb_pop_front(IN, 1)  # here
        await k.noc_async_write_barrier()

    b.run(reader=b.feed(4), writer=writer)
    b.expect(b.dst, b.x[:128])


@fault("source_in_use")
def scratch_reused_under_an_outgoing_write(b, bug):
    async def reader(k):
        for page in range(2):
            k.noc_async_read_page(page, b.src, k.get_write_ptr(IN))  # here
            await k.noc_async_read_barrier()
            k.noc_async_write_page(page, b.dst, k.get_write_ptr(IN))  # and here
            if not bug:
                await k.noc_async_writes_flushed()
        await k.noc_async_write_barrier()

    b.run(reader=reader)


@fault("missing_write_barrier", "of dst")
def read_back_on_the_other_noc(b, bug):
    async def reader(k):
        await fetch(k, 0, b.src, k.get_write_ptr(IN))
        k.noc_async_write_page(0, b.dst, k.get_write_ptr(IN))  # and here
        k.noc_async_read_page(0, b.dst, k.get_write_ptr(AUX), noc=int(bug))  # here
        await k.noc_async_read_barrier(noc=int(bug))
        await k.noc_async_write_barrier()

    b.run(reader=reader)


@fault("data_race", "bytes 0 to 2,047 of dst", "semaphore")
def two_cores_write_one_page(b, bug):
    async def reader(k):
        await fetch(k, k.group.rank, b.src, k.get_write_ptr(IN))
        k.noc_async_write_page(0 if bug else k.group.rank, b.dst, k.get_write_ptr(IN))  # here
        await k.noc_async_write_barrier()

    b.run(reader=reader, cores=2)


@fault("data_race", "bytes 1,024 to 1,039 of buffer 1")
def remote_writes_overlap_by_sixteen_bytes(b, bug):
    async def reader(k):
        await fetch(k, 0, b.src, k.get_write_ptr(IN))
        target = at(k, 0, k.get_write_ptr(AUX) + k.group.rank * 1024)
        k.noc_async_write(k.get_write_ptr(IN), target, 1040 if bug else 1024)  # here
        await k.noc_async_write_barrier()

    b.run(reader=reader, cores=2)


@fault("data_race", "of dst")
def page_read_from_dram_with_no_signal(b, bug):
    async def reader(k):
        slot = k.get_write_ptr(IN)
        if k.group.rank == 0:
            await fetch(k, 0, b.src, slot)
            k.noc_async_write_page(0, b.dst, slot)  # here
            await k.noc_async_write_barrier()
            await signal(k, 1, k.get_semaphore(0))
            return
        if not bug:
            await k.noc_semaphore_wait(k.get_semaphore(0), 1)
        k.noc_async_read_page(0, b.dst, slot)  # here
        await k.noc_async_read_barrier()

    b.run(reader=reader, cores=2)


@fault("data_race", "bytes 0 to 3 of buffer 1", "push and a wait")
def word_passed_between_reader_and_writer(b, bug):
    async def reader(k):
        await k.cb_reserve_back(IN, 1)
        k.store(k.buffer_address(AUX), 7)  # here
        k.cb_push_back(IN, 1)

    async def writer(k):
        if not bug:
            await k.cb_wait_front(IN, 1)
        await k.load(k.buffer_address(AUX))  # here
        await k.cb_wait_front(IN, 1)
        k.cb_pop_front(IN, 1)

    b.run(reader=reader, writer=writer)


@fault("data_race", "exclusive=True", "command 0", "command 1")
def second_command_reads_what_the_first_writes(b, bug):
    async def writer(k):
        await fetch(k, 0, b.src, k.get_write_ptr(IN))
        k.noc_async_write_page(0, b.dst, k.get_write_ptr(IN))  # here
        await k.noc_async_write_barrier()

    async def reader(k):
        k.noc_async_read_page(0, b.dst, k.get_write_ptr(AUX))  # here
        await k.noc_async_read_barrier()

    first, second = b.load(writer=writer), b.load(reader=reader)
    first.submit("case", group=(0, 1))
    second.wait(second.submit("case", group=(0, 1), exclusive=not bug))


@fault("data_race", "command 0", "command 2")
def host_waits_for_the_wrong_command(b, bug):
    async def reader(k, page):
        k.spend(100_000 * page)
        await fetch(k, 0, b.src, k.get_write_ptr(IN))
        k.noc_async_write_page(page, b.dst, k.get_write_ptr(IN))  # here
        await k.noc_async_write_barrier()

    run = b.load(reader=reader)
    quick, slow = (run.submit("case", group=(page, 1), args=[page]) for page in (0, 1))
    run.wait(quick if not bug else slow)
    run.wait(run.submit("case", group=(2, 1), args=[0], exclusive=True))


@fault("data_race", "buffer 0 on core (1, 0)")
def sender_overwrites_a_slot_with_no_credit(b, bug):
    async def reader(k):
        slot, sent, credit = k.get_write_ptr(IN), k.get_semaphore(0), k.get_semaphore(1)
        for page in range(2):
            if k.group.rank == 0:
                await fetch(k, page, b.src, slot)
                if not bug:
                    await k.noc_semaphore_wait_min(credit, page)
                k.noc_async_write(slot, at(k, 1, slot), PAGE)  # here
                await k.noc_async_write_barrier()
                await signal(k, 1, sent)
            else:
                await k.noc_semaphore_wait_min(sent, page + 1)
                k.noc_async_write_page(page, b.dst, slot)  # here
                await k.noc_async_write_barrier()
                await signal(k, 0, credit)

    b.run(reader=reader, cores=2)
    b.expect(b.dst, b.x[:64])


@fault("flag_overtakes_data", "same NoC")
def flag_on_the_other_noc(b, bug):
    async def reader(k):
        slot, flag = k.get_write_ptr(IN), k.get_semaphore(0)
        if k.group.rank:
            await k.noc_semaphore_wait(flag, 1)
            k.noc_async_write_page(0, b.dst, slot)  # here
        else:
            await fetch(k, 0, b.src, slot)
            k.noc_async_write(slot, at(k, 1, slot), PAGE)  # and here
            k.noc_semaphore_inc(at(k, 1, flag), 1, noc=int(bug))
        await k.noc_async_write_barrier()
        await k.noc_async_atomic_barrier(int(bug))

    b.run(reader=reader, cores=2)
    b.expect(b.dst, b.x[:32])


@fault("flag_overtakes_data")
def unicast_flag_after_multicast_data_and_a_flush(b, bug):
    async def reader(k):
        slot, flag = k.get_write_ptr(IN), k.get_semaphore(0)
        if k.group.rank:
            await k.noc_semaphore_wait(flag, 1)
            k.noc_async_write_page(0, b.dst, slot)  # here
        else:
            await fetch(k, 0, b.src, slot)
            k.noc_async_write_multicast(slot, everyone(k, slot), PAGE, 1)  # and here
            await (k.noc_async_writes_flushed() if bug else k.noc_async_write_barrier())
            k.noc_semaphore_inc(at(k, 1, flag), 1)
        await k.noc_async_write_barrier()
        await k.noc_async_atomic_barrier()

    b.run(reader=reader, cores=2)
    b.expect(b.dst, b.x[:32])


@fault("data_race")
def flag_sent_before_the_data(b, bug):
    async def reader(k):
        slot, flag = k.get_write_ptr(IN), k.get_semaphore(0)
        if k.group.rank:
            await k.noc_semaphore_wait(flag, 1)
            k.noc_async_write_page(0, b.dst, slot)  # here
        else:
            await fetch(k, 0, b.src, slot)
            if bug:
                await signal(k, 1, flag)
            k.noc_async_write(slot, at(k, 1, slot), PAGE)  # here
            if not bug:
                await signal(k, 1, flag)
        await k.noc_async_write_barrier()

    b.run(reader=reader, cores=2)
