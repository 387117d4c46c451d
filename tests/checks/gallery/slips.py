"""Slips of Python, and misused collectives."""

import asyncio

import tilesim as ts

from .bench import AUX, IN, OUT, fault


@fault("missing_await")
def forgotten_await(b, bug):
    async def reader(k):
        k.noc_async_read_page(0, b.src, k.get_write_ptr(IN))
        barrier = k.noc_async_read_barrier()  # here
        if not bug:
            await barrier
        k.spend(1)

    b.run(reader=reader)


@fault("missing_await")
def forgotten_await_on_the_last_line_of_compute(b, bug):
    async def compute(k):
        reserved = k.cb_reserve_back(OUT, 1)  # here
        if not bug:
            await reserved

    b.run(compute=compute)


@fault("missing_await", "helper")
def forgotten_await_on_a_helper(b, bug):
    async def helper(k):
        await k.cb_reserve_back(IN, 1)

    async def reader(k):
        if bug:
            helper(k)  # here
        else:
            await helper(k)
        k.spend(1)

    b.run(reader=reader)


@fault("request_too_large", "called from")
def fault_in_a_helper_names_its_caller(b, bug):
    async def helper(k, pages):
        await k.cb_reserve_back(IN, pages)  # here

    async def reader(k):
        await helper(k, 1)
        await helper(k, 3 if bug else 2)  # and here

    b.run(reader=reader)


@fault("not_a_kernel", "async def")
def plain_function(b, bug):
    def plain(k):  # here
        k.spend(1)

    b.run(reader=plain if bug else b.feed(0))


@fault("not_a_kernel", "generator")
def generator(b, bug):
    def yielding(k):  # here
        yield k.cb_reserve_back(IN, 1)

    b.run(reader=yielding if bug else b.feed(0))


@fault("foreign_await")
def asyncio_sleep(b, bug):
    async def reader(k):
        await (asyncio.sleep(0) if bug else k.noc_async_read_barrier())  # here

    b.run(reader=reader)


@fault("wrong_kernel", "tile_regs_acquire", "compute kernel")
def compute_call_in_a_reader(b, bug):
    async def reader(k):
        await (k.tile_regs_acquire() if bug else k.noc_async_read_barrier())  # here

    b.run(reader=reader)


@fault("unknown_call", "Did you mean 'cb_reserve_back'")
def misspelt_call(b, bug):
    async def reader(k):
        await (k.cb_reserve_bak if bug else k.cb_reserve_back)(IN, 1)  # here

    b.run(reader=reader)


@fault("kernel_exception", "ZeroDivisionError")
def exception_in_a_kernel(b, bug):
    async def compute(k):
        k.spend(8 // (k.group.rank if bug else k.group.size))  # here

    b.run(compute=compute)


@fault("bad_argument", "NoC 2")
def third_noc(b, bug):
    async def reader(k):
        await k.noc_async_read_barrier(noc=2 if bug else 1)  # here

    b.run(reader=reader)


@fault("arrival_pages", "2 arrival pages")
def too_few_arrival_pages(b, bug):
    arrival = ts.Arrival(AUX, 1 if bug else 2)

    async def reader(k):
        await b.feed(1)(k)
        if k.group.rank == 0:
            await k.arrive(arrival, 0, 2)  # here

    async def writer(k):
        if k.group.rank:
            await k.emit(arrival, IN, 1, 0, 0, k.group.rank - 1)  # here
        else:
            await b.drain(1)(k)
            await b.drain(2, AUX)(k)

    b.run(reader=reader, writer=writer, cores=3)


@fault("not_exclusive", "exclusive=True")
def collective_in_a_command_that_is_not_exclusive(b, bug):
    async def reader(k):
        await k.reduce_arrive(ts.Arrival(AUX, 1), "tree")  # here

    run = b.load(reader=reader)
    run.wait(run.submit("case", group=(0, 1), exclusive=not bug))
