"""Kernels that would hang the card."""

from .bench import AUX, IN, OUT, PAGE, at, everyone, fault, fetch, pack_out, signal


@fault("deadlock", "waits for 4 pages of buffer 0", "3 were pushed", "the reader returned at line")
def producer_stops_early(b, bug):
    async def writer(k):
        await k.cb_wait_front(IN, 4)  # here
        k.cb_pop_front(IN, 4)

    b.run(reader=b.feed(3 if bug else 4), writer=writer, pages=4)


@fault("deadlock", "3 more cores", "the reader returned")
def root_cause_comes_first_and_once(b, bug):
    async def compute(k):
        for _ in range(2):
            await k.cb_wait_front(IN, 1)  # here
            await k.tile_regs_acquire()
            k.copy_tile(IN, 0, 0)
            k.cb_pop_front(IN, 1)
            await pack_out(k)

    async def writer(k):
        await k.cb_wait_front(OUT, 2)  # and here
        k.cb_pop_front(OUT, 2)

    b.run(reader=b.feed(1 if bug else 2), compute=compute, writer=writer, cores=b.session.device.core_count)


@fault("deadlock", "cycle of waits", "room for 1 page in buffer 0", "1 page of buffer 1")
def buffers_filled_in_the_wrong_order(b, bug):
    async def reader(k):
        for cb in (IN, IN, IN, AUX):
            await k.cb_reserve_back(cb, 1)  # here
            k.cb_push_back(cb, 1)

    async def writer(k):
        for cb in (AUX, IN, IN, IN):
            await k.cb_wait_front(cb, 1)  # and here
            k.cb_pop_front(cb, 1)

    b.run(reader=reader, writer=writer, pages=2 if bug else 3)


@fault("deadlock", "semaphore 1", "it is 0", "returned at line")
def receivers_expect_more_blocks_than_a_sparse_sender_sends(b, bug):
    nonzero_blocks = [0, 2]

    async def reader(k):
        ready, valid, slot = k.get_semaphore(0), k.get_semaphore(1), k.get_write_ptr(IN)
        if k.group.rank == 0:
            k.noc_semaphore_set(valid, 1)
            for round_, block in enumerate(nonzero_blocks, 1):
                await k.noc_semaphore_wait_min(ready, 2 * round_)
                await fetch(k, block, b.src, slot)
                k.noc_async_write_multicast(slot, everyone(k, slot), PAGE, 2)
                k.noc_semaphore_set_multicast(valid, everyone(k, valid), 2)
                await k.noc_async_write_barrier()
            return
        for _ in range(3) if bug else nonzero_blocks:
            k.noc_semaphore_set(valid, 0)
            await signal(k, 0, ready)
            await k.noc_semaphore_wait(valid, 1)  # here

    b.run(reader=reader, cores=3)


@fault("deadlock", "cycle of waits", "semaphore 0")
def each_core_waits_for_the_other(b, bug):
    async def reader(k):
        semaphore = k.get_semaphore(0)
        if not bug:
            await signal(k, 1 - k.group.rank, semaphore)
        await k.noc_semaphore_wait_min(semaphore, 1)  # here
        k.noc_semaphore_inc(at(k, 1 - k.group.rank, k.get_semaphore(1)), 1)
        await k.noc_async_atomic_barrier()

    b.run(reader=reader, cores=2)


@fault("deadlock", "Nothing has waited for semaphore 0")
def waiting_on_the_wrong_semaphore(b, bug):
    async def reader(k):
        if k.group.rank:
            await signal(k, 0, k.get_semaphore(0))
        else:
            await k.noc_semaphore_wait(k.get_semaphore(int(bug)), 1)  # here

    b.run(reader=reader, cores=2)


@fault("deadlock", "cycle of waits. The compute kernel's packer waits for room")
def compute_forgets_to_pop_its_own_buffer(b, bug):
    async def compute(k):
        for _ in range(3):
            await k.cb_reserve_back(AUX, 1)  # here
            k.cb_push_back(AUX, 1)
            await k.cb_reserve_back(OUT, 1)
            k.cb_push_back(OUT, 1)
            await k.cb_wait_front(AUX, 1)
            await k.cb_wait_front(OUT, 1)  # and here
            k.cb_pop_front(OUT, 1)
            if not bug:
                k.cb_pop_front(AUX, 1)

    b.run(compute=compute)


@fault("deadlock", "Command 1 (case) cannot start")
def signal_from_a_command_that_is_held_back(b, bug):
    async def reader(k, sends):
        if k.group.rank == 0 and not sends:
            await k.noc_semaphore_wait(k.get_semaphore(0), 1)  # here
        elif k.group.rank == 1 and sends:
            await signal(k, 0, k.get_semaphore(0))

    run = b.load(reader=reader)
    run.submit("case", group=(0, 2), args=[False])
    run.submit("case", group=(0, 2), args=[True], exclusive=bug)


@fault("endless_poll", "unchanged, at 0")
def polling_another_core_that_never_signals(b, bug):
    async def reader(k):
        if k.group.rank:
            k.noc_semaphore_set(k.get_semaphore(0), int(not bug))
            return
        seen, copy = 0, k.get_write_ptr(IN)
        while not seen:
            k.noc_async_read(at(k, 1, k.get_semaphore(0)), copy, 4)
            await k.noc_async_read_barrier()
            seen = await k.load(copy)  # here

    b.run(reader=reader, cores=2)


@fault("endless_poll", "semaphore 1")
def polling_the_wrong_semaphore(b, bug):
    async def reader(k):
        if k.group.rank:
            await signal(k, 0, k.get_semaphore(0))
            return
        while not await k.load(k.get_semaphore(1 if bug else 0)):  # here
            pass

    b.run(reader=reader, cores=2)
