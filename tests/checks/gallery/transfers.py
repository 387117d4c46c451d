"""NoC calls with bad addresses or counts, or that are left in flight."""

import tilesim as ts

from .bench import AUX, IN, PAGE, at, everyone, fault, fetch


@fault("in_flight", "2 transfers", "noc_async_write_barrier")
def kernel_exits_with_writes_in_flight(b, bug):
    async def reader(k):
        await fetch(k, 0, b.src, k.get_write_ptr(IN))
        for page in range(2):
            k.noc_async_write_page(page, b.dst, k.get_write_ptr(IN))  # here
        k.spend(50_000)
        if not bug:
            await k.noc_async_write_barrier()

    b.run(reader=reader)


@fault("in_flight", "noc_async_write_barrier")
def write_to_dram_that_is_only_flushed(b, bug):
    async def reader(k):
        await fetch(k, 0, b.src, k.get_write_ptr(IN))
        k.noc_async_write_page(0, b.dst, k.get_write_ptr(IN))  # here
        await (k.noc_async_writes_flushed() if bug else k.noc_async_write_barrier())

    b.run(reader=reader)


@fault("in_flight", "noc_async_read_barrier")
def kernel_exits_with_a_read_in_flight(b, bug):
    async def reader(k):
        k.noc_async_read_page(0, b.src, k.get_write_ptr(IN))  # here
        if not bug:
            await k.noc_async_read_barrier()

    b.run(reader=reader)


@fault("in_flight", "noc_async_atomic_barrier")
def increment_that_nobody_waits_for(b, bug):
    async def reader(k):
        k.noc_semaphore_inc(k.get_noc_addr(1, 0, k.get_semaphore(0)), 1)  # here
        if not bug:
            await k.noc_async_atomic_barrier()

    b.run(reader=reader)


@fault("in_flight", "a semaphore multicast is a write")
def atomic_barrier_after_a_semaphore_multicast(b, bug):
    async def reader(k):
        valid = k.get_semaphore(0)
        if k.group.rank:
            await k.noc_semaphore_wait(valid, 1)
            return
        k.noc_semaphore_set(valid, 1)
        k.noc_semaphore_set_multicast(valid, everyone(k, valid), 2)  # here
        await (k.noc_async_atomic_barrier() if bug else k.noc_async_write_barrier())

    b.run(reader=reader, cores=3)


@fault("multicast_count", "reaches 0 cores")
def multicast_to_zero_cores(b, bug):
    async def reader(k):
        slot, others = k.get_write_ptr(IN), k.group.size - 1
        await fetch(k, 0, b.src, slot)
        if bug or others:
            k.noc_async_write_multicast(slot, everyone(k, slot), PAGE, others)  # here
            await k.noc_async_write_barrier()

    b.run(reader=reader)


@fault("multicast_count", "reaches 2 cores", "num_dests is 3")
def multicast_counts_its_sender(b, bug):
    async def reader(k):
        slot = k.get_write_ptr(IN)
        if k.group.rank == 0:
            await fetch(k, 0, b.src, slot)
            k.noc_async_write_multicast(slot, everyone(k, slot), PAGE, 3 if bug else 2)  # here
            await k.noc_async_write_barrier()

    b.run(reader=reader, cores=3)


@fault("misaligned", "is 0 past a multiple of 32", "is 16")
def source_and_destination_aligned_differently(b, bug):
    async def reader(k):
        source = k.get_page_noc_addr(0, b.src, 0 if bug else 16)
        k.noc_async_read(source, k.get_write_ptr(IN) + 16, 64)  # here
        await k.noc_async_read_barrier()

    b.run(reader=reader)


@fault("misaligned", "multiple of 16")
def write_between_cores_at_an_odd_offset(b, bug):
    async def reader(k):
        await fetch(k, 0, b.src, k.get_write_ptr(IN))
        target = at(k, 0, k.get_write_ptr(AUX) + (4 if bug else 16))
        k.noc_async_write(k.get_write_ptr(IN), target, 64)  # here
        await k.noc_async_write_barrier()

    b.run(reader=reader)


@fault("out_of_bounds", "1,024 bytes past the end of buffer 0")
def read_runs_over_into_the_next_buffer(b, bug):
    async def reader(k):
        k.noc_async_read_page(0, b.src, k.get_write_ptr(IN) + (1024 if bug else 0))  # here
        await k.noc_async_read_barrier()

    b.run(reader=reader, pages=1)


@fault("out_of_bounds", "past the end of src")
def read_runs_over_into_the_next_tensor(b, bug):
    async def reader(k):
        k.noc_async_read(k.get_page_noc_addr(7, b.src), k.get_write_ptr(IN), PAGE + 64 * bug)  # here
        await k.noc_async_read_barrier()

    b.run(reader=reader)


@fault("out_of_bounds", "no page 8 in src")
def page_past_the_tensor(b, bug):
    async def reader(k):
        k.noc_async_read_page(8 if bug else 7, b.src, k.get_write_ptr(IN))  # here
        await k.noc_async_read_barrier()

    b.run(reader=reader)


@fault("out_of_bounds", "L1")
def store_past_l1(b, bug):
    async def reader(k):
        k.store(b.session.device.l1_bytes if bug else k.get_write_ptr(IN), 1)  # here

    b.run(reader=reader)


@fault("out_of_bounds", "core (1, 0)", "no buffer")
def write_to_a_core_that_lacks_the_buffer(b, bug):
    async def reader(k):
        await fetch(k, 0, b.src, k.get_write_ptr(IN))
        k.noc_async_write(k.get_write_ptr(IN), k.get_noc_addr(1, 0, k.get_write_ptr(IN)), PAGE)  # here
        await k.noc_async_write_barrier()

    b.run(reader=reader, buffers=[ts.Buffer(IN, 1, "bfloat16", cores=(0, 1 if bug else 2))])


@fault("no_such_core", "(0, 99)")
def core_that_does_not_exist(b, bug):
    async def reader(k):
        k.get_noc_addr(0, 99 if bug else 0, k.get_write_ptr(IN))  # here

    b.run(reader=reader)


@fault("bad_noc_address", "order of the arguments")
def source_and_destination_swapped(b, bug):
    async def reader(k):
        ends = k.get_page_noc_addr(0, b.src), k.get_write_ptr(IN)
        k.noc_async_read(*(ends[::-1] if bug else ends), PAGE)  # here
        await k.noc_async_read_barrier()

    b.run(reader=reader)
