"""Semaphores that lose a signal, or promise more than they can."""

from .bench import IN, PAGE, at, everyone, fault, fetch, save, signal


@fault("lost_increment", "sets semaphore 0 on core (0, 0) to 0")
def reset_erases_a_remote_increment(b, bug):
    async def reader(k):
        count, turn = k.get_semaphore(0), k.get_semaphore(1)
        for round_ in range(2):
            if k.group.rank:
                await k.noc_semaphore_wait_min(turn, round_)
                k.noc_semaphore_inc(at(k, 0, count), 1)  # and here
                await k.noc_async_atomic_barrier()
                continue
            await k.noc_semaphore_wait_min(count, 1)
            if bug:
                await signal(k, 1, turn)
            k.noc_semaphore_set(count, 0)  # here
            if not bug:
                await signal(k, 1, turn)

    b.run(reader=reader, cores=2)


@fault("lost_increment")
def semaphore_cleared_at_the_start(b, bug):
    async def reader(k):
        if k.group.rank:
            k.noc_semaphore_inc(at(k, 0, k.get_semaphore(0)), 1)  # and here
            await k.noc_async_atomic_barrier()
            return
        if bug:
            k.noc_semaphore_set(k.get_semaphore(0), 0)  # here
        await k.noc_semaphore_wait(k.get_semaphore(0), 1)

    b.run(reader=reader, cores=2)


@fault("lost_flag", "to 0", "to 1")
def flag_cleared_after_asking_for_data(b, bug):
    async def reader(k):
        ready, valid = k.get_semaphore(0), k.get_semaphore(1)
        if k.group.rank == 0:
            k.noc_semaphore_set(valid, 1)
            await k.noc_semaphore_wait(ready, 1)
            k.noc_semaphore_set_multicast(valid, everyone(k, valid), 1)  # and here
            await k.noc_async_write_barrier()
            return
        if bug:
            await signal(k, 0, ready)
        k.noc_semaphore_set(valid, 0)  # here
        if not bug:
            await signal(k, 0, ready)
        await k.noc_semaphore_wait(valid, 1)

    b.run(reader=reader, cores=2)


@fault("source_in_use", "changes semaphore 0 on core (0, 0) to 0")
def sender_clears_the_semaphore_that_it_is_multicasting_from(b, bug):
    async def reader(k):
        valid = k.get_semaphore(0)
        if k.group.rank:
            await k.noc_semaphore_wait(valid, 1)
            return
        k.noc_semaphore_set(valid, 1)
        k.noc_semaphore_set_multicast(valid, everyone(k, valid), 2)  # and here
        if not bug:
            await k.noc_async_writes_flushed()
        k.noc_semaphore_set(valid, 0)  # here
        await k.noc_async_write_barrier()

    b.run(reader=reader, cores=3)


@fault("missed_value", "to equal 1", "noc_semaphore_wait_min")
def count_runs_past_an_exact_wait(b, bug):
    async def reader(k):
        count = k.get_semaphore(0)
        for round_ in (1, 2):
            if k.group.rank:
                k.spend(200_000)
                k.noc_semaphore_inc(at(k, 0, count), 1)  # and here
                await k.noc_async_atomic_barrier()
            elif bug:
                await k.noc_semaphore_wait(count, round_)  # here
            else:
                await k.noc_semaphore_wait_min(count, round_)

    b.run(reader=reader, cores=2)


@fault("data_race", "buffer 0 on core (0, 0)")
def wait_that_either_sender_can_end(b, bug):
    async def reader(k):
        slots, count = k.get_write_ptr(IN), k.get_semaphore(0)
        if k.group.rank:
            slot = slots + (k.group.rank - 1) * PAGE
            await fetch(k, k.group.rank - 1, b.src, slot)
            k.noc_async_write(slot, at(k, 0, slot), PAGE)  # here
            await k.noc_async_write_barrier()
            await signal(k, 0, count)
            return
        for page in range(2):
            await k.noc_semaphore_wait_min(count, page + 1 if bug else 2)
            k.noc_async_write_page(page, b.dst, slots + page * PAGE)  # here
            await k.noc_async_write_barrier()

    b.run(reader=reader, cores=3)
    b.expect(b.dst, b.x[:64])


@fault("data_race", "buffer 0 on core (1, 0)")
def flag_left_valid_from_the_last_round(b, bug):
    async def reader(k):
        ready, valid, slot = k.get_semaphore(0), k.get_semaphore(1), k.get_write_ptr(IN)
        for page in range(2):
            if k.group.rank == 0:
                k.noc_semaphore_set(valid, 1)
                await k.noc_semaphore_wait_min(ready, page + 1)
                await fetch(k, page, b.src, slot)
                k.noc_async_write_multicast(slot, everyone(k, slot), PAGE, 1)  # here
                k.noc_semaphore_set_multicast(valid, everyone(k, valid), 1)
            else:
                if not bug:
                    k.noc_semaphore_set(valid, 0)
                await signal(k, 0, ready)
                await k.noc_semaphore_wait(valid, 1)
                k.noc_async_write_page(page, b.dst, slot)  # here
            await k.noc_async_write_barrier()

    b.run(reader=reader, cores=2)
    b.expect(b.dst, b.x[:64])


@fault("unknown_semaphore", "no semaphore 2")
def semaphore_that_does_not_exist(b, bug):
    async def reader(k):
        k.get_semaphore(2 if bug else 1)  # here

    b.run(reader=reader)


@fault("out_of_bounds", "firmware", "get_semaphore")
def semaphore_id_for_its_address(b, bug):
    async def reader(k):
        k.noc_semaphore_set(0 if bug else k.get_semaphore(0), 1)  # here
        await fetch(k, 0, b.src, k.get_write_ptr(IN))
        await save(k, 0, b.dst, k.get_write_ptr(IN))

    b.run(reader=reader)
