"""Uses of the NoC that hang a card, or that send bytes astray."""

from .bench import AUX, IN, PAGE, at, everyone, fault, fetch, idiom


def close_link(k):
    k.noc_semaphore_set(k.get_semaphore(0), 1)
    k.noc_semaphore_set_multicast(k.get_semaphore(0), everyone(k, k.get_semaphore(0)), k.group.size - 1)


@fault("open_link", "The linked multicast")
def read_while_a_link_is_open(b, bug):
    async def reader(k):
        if k.group.rank:
            await k.noc_semaphore_wait(k.get_semaphore(0), 1)
            return
        await fetch(k, 0, b.src, slot := k.get_write_ptr(IN))
        k.noc_async_write_multicast(slot, everyone(k, slot), PAGE, 2, linked=True)  # and here
        await k.noc_async_writes_flushed()
        if not bug:
            close_link(k)
        k.noc_async_read_page(1, b.src, k.get_write_ptr(AUX))  # here
        await k.noc_async_full_barrier()

    b.run(reader=reader, cores=3)


@fault("open_link", "goes to other cores")
def link_carried_to_another_rectangle(b, bug):
    async def reader(k):
        if k.group.rank == 0:
            await fetch(k, 0, b.src, slot := k.get_write_ptr(IN))
            first, second = (k.get_noc_multicast_addr(x, 0, x, 0, slot) for x in (1, 2))
            k.noc_async_write_multicast(slot, first, PAGE, 1, linked=bug)  # and here
            k.noc_async_write_multicast(slot, second, PAGE, 1)  # here
            await k.noc_async_write_barrier()

    b.run(reader=reader, cores=3)


@fault("open_link", "returns")
def link_left_open(b, bug):
    async def reader(k):
        if k.group.rank == 0:
            await fetch(k, 0, b.src, slot := k.get_write_ptr(IN))
            k.noc_async_write_multicast(slot, everyone(k, slot), PAGE, 1, linked=bug)  # here
            await k.noc_async_write_barrier()

    b.run(reader=reader, cores=2)


@fault("multicast_to_self", "noc_async_write")
def loopback_with_no_other_receiver(b, bug):
    async def reader(k):
        if k.group.rank == 0:
            await fetch(k, 0, b.src, slot := k.get_write_ptr(IN))
            target = everyone(k, k.get_write_ptr(AUX))
            k.noc_async_write_multicast_loopback_src(slot, target, PAGE, k.group.size)  # here
            await k.noc_async_write_barrier()

    b.run(reader=reader, cores=1 if bug else 2)


@fault("multicast_outside_group", "core (2, 0)")
def rectangle_wider_than_the_group(b, bug):
    async def reader(k):
        if k.group.rank == 0:
            await fetch(k, 0, b.src, slot := k.get_write_ptr(IN))
            k.noc_async_write_multicast(slot, k.get_noc_multicast_addr(1, 0, 2, 0, slot), PAGE, 2)  # here
            await k.noc_async_write_barrier()

    b.run(reader=reader, cores=2 if bug else 3)


@fault("shared_noc", "dynamic_noc=True")
def both_kernels_on_one_noc(b, bug):
    async def reader(k):
        k.noc_async_read_page(0, b.src, k.get_write_ptr(IN))  # and here
        await k.noc_async_read_barrier()

    async def writer(k):
        k.noc_async_read_page(1, b.src, k.get_write_ptr(AUX), noc=int(not bug))  # here
        await k.noc_async_read_barrier(int(not bug))

    b.run(reader=reader, writer=writer)


@idiom
def both_kernels_on_one_noc_in_the_dynamic_mode(b):
    async def writer(k):
        k.noc_async_read_page(1, b.src, k.get_write_ptr(AUX), noc=0)
        await k.noc_async_read_barrier(0)

    b.run(reader=lambda k: fetch(k, 0, b.src, k.get_write_ptr(IN)), writer=writer, dynamic_noc=True)


@fault("state_clobbered", "noc_async_read_set_state again")
def plain_read_between_reads_with_state(b, bug):
    async def reader(k):
        slot, first = k.get_write_ptr(IN), k.get_page_noc_addr(0, b.src)
        k.noc_async_read_set_state(first)  # and here
        k.noc_async_read_page(1, b.src, k.get_write_ptr(AUX))  # and here
        if not bug:
            k.noc_async_read_set_state(first)
        k.noc_async_read_with_state(b.src.address, slot, PAGE)  # here
        await k.noc_async_read_barrier()

    b.run(reader=reader)


@fault("state_clobbered")
def multicast_between_writes_with_state(b, bug):
    async def reader(k):
        if k.group.rank:
            return
        await fetch(k, 0, b.src, slot := k.get_write_ptr(IN))
        k.noc_async_write_set_state(k.get_page_noc_addr(0, b.dst))
        if bug:
            k.noc_async_write_multicast(slot, everyone(k, slot), PAGE, 1)  # and here
        else:  # these have registers of their own
            await fetch(k, 1, b.src, k.get_write_ptr(AUX))
            k.noc_semaphore_inc(at(k, 1, k.get_semaphore(0)), 1)
        k.noc_async_write_with_state(slot, b.dst.address, PAGE)  # here
        await k.noc_async_full_barrier()

    b.run(reader=reader, cores=2)


@fault("unacknowledged", "noc_async_atomic_barrier")
def increment_unacknowledged_at_return(b, bug):
    async def reader(k):
        if k.group.rank:
            await k.noc_semaphore_wait(k.get_semaphore(0), 1)
            return
        k.noc_semaphore_inc(at(k, 1, k.get_semaphore(0)), 1)  # here
        if not bug:
            await k.noc_async_atomic_barrier()

    b.run(reader=reader, cores=2)


@fault(
    "source_in_use",
    "its own copy",
    "Wait at noc_async_write_barrier() after the transfer, which is on NoC 0.",
)
def loopback_flag_cleared_after_a_flush(b, bug):
    async def reader(k):
        flag = k.get_semaphore(0)
        if k.group.rank:
            await k.noc_semaphore_wait(k.get_semaphore(0), 1)
            return
        k.noc_semaphore_set(flag, 1)
        k.noc_semaphore_set_multicast_loopback_src(flag, everyone(k, flag), 2)  # and here
        await (k.noc_async_writes_flushed() if bug else k.noc_async_write_barrier())
        k.noc_semaphore_set(flag, 0)  # here
        await k.noc_async_write_barrier()

    b.run(reader=reader, cores=2)


@fault("trid_left_set", "noc_async_write_set_trid(0)")
def write_id_left_set_at_return(b, bug):
    async def writer(k):
        k.noc_async_write_set_trid(3)  # here
        if not bug:
            k.noc_async_write_set_trid(0)

    b.run(writer=writer)
