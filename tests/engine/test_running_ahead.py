"""Kernels run ahead on their own clocks. Nothing that they, or the host, can observe may show it."""

import tracemalloc

import numpy as np
import pytest

import tilesim as ts

WORDS = [ts.Buffer(index=0, pages=1, format="uint32")]


def run(session, cores=1, max_cycles=None, **program):
    loaded = session.load(ts.Program("test", **program))
    return loaded.wait(loaded.submit("test", group=(0, cores)), max_cycles)


def test_a_word_set_in_a_page_is_there_when_the_page_is_pushed():
    seen = []

    async def reader(k):
        for value in (7, 8, 9):
            await k.cb_reserve_back(0, 1)
            k.noc_semaphore_set(k.get_write_ptr(0), value)
            k.cb_push_back(0, 1)

    async def compute(k):
        for _ in range(3):
            await k.cb_wait_front(0, 1)
            seen.append(await k.read_tile_value(0, 0, 0))
            k.cb_pop_front(0, 1)

    with ts.Session("wormhole") as session:
        run(session, reader=reader, compute=compute, buffers=WORDS)
    assert seen == [7, 8, 9]


@pytest.mark.parametrize("checks", [True, False])
def test_a_store_replaces_an_earlier_set(checks):
    seen = []

    async def reader(k):
        k.noc_semaphore_set(k.get_write_ptr(0), 1)
        k.store(k.get_write_ptr(0), 5)
        seen.append(await k.load(k.get_write_ptr(0)))

    with ts.Session("wormhole", checks=checks) as session:
        run(session, reader=reader, buffers=WORDS)
    assert seen == [5]


def test_a_flag_in_an_array_is_not_seen_before_it_is_stored():
    times = {}

    async def reader(k):
        k.store(k.get_write_ptr(0), [0, 0])
        k.noc_semaphore_set(k.get_semaphore(0), 1)
        k.spend(5000)
        k.store(k.get_write_ptr(0), [2, 1])
        times["stored"] = k.now

    async def writer(k):
        await k.noc_semaphore_wait(k.get_semaphore(0), 1)
        await k.noc_semaphore_wait(k.get_write_ptr(0) + 4, 1)
        times["seen"] = k.now

    with ts.Session("wormhole") as session:
        run(session, reader=reader, writer=writer, buffers=WORDS, semaphores=[0])
    assert times["seen"] > times["stored"]


def test_a_kernel_cannot_run_the_simulation_from_inside():
    async def reader(k):
        tensor.read()

    with (
        pytest.raises(ts.KernelError, match="only the host can") as raised,
        ts.Session("wormhole") as session,
    ):
        tensor = session.tensor(np.ones((32, 32)))
        run(session, cores=2, reader=reader)
    assert (raised.value.file, raised.value.line) == (__file__, reader.__code__.co_firstlineno + 1)


async def spends_for_ever(k):
    while True:
        k.spend(10)


async def reserves_for_ever(k):
    while True:
        await k.cb_reserve_back(0, 1)


@pytest.mark.parametrize(
    "kernels",
    [
        {"reader": spends_for_ever},
        {"writer": reserves_for_ever},
        {"compute": reserves_for_ever},
        {"compute": spends_for_ever},
    ],
)
def test_max_cycles_stops_a_loop_that_never_stalls(kernels):
    with pytest.raises(ts.KernelError) as raised, ts.Session("wormhole") as session:
        run(session, max_cycles=10_000, buffers=WORDS, **kernels)
    assert (raised.value.code, raised.value.file) == ("cycle_limit", __file__)


@pytest.mark.parametrize("role", ["reader", "compute"])
def test_max_cycles_is_no_limit_on_another_command(role):
    async def kernel(k, rounds):
        for _ in range(rounds):
            await k.cb_reserve_back(0, 1)
            k.spend(100)

    with ts.Session("wormhole") as session:
        loaded = session.load(ts.Program("test", buffers=WORDS, **{role: kernel}))
        long = loaded.submit("test", group=(0, 1), args=[2000])
        short = loaded.submit("test", group=(1, 1), args=[1])
        assert loaded.wait(short, max_cycles=10_000).cycles < 10_000
        assert loaded.wait(long).cycles > 200_000


def test_tracing_changes_no_cycle_of_a_kernel_that_packs_one_block_behind(tmp_path):
    depth, blocks, copies = 80, 3, 32

    async def reader(k):
        for _ in range(2 * blocks):
            await k.cb_reserve_back(0, depth)
            for tile in range(depth):
                k.noc_async_read_page(tile, source, k.get_write_ptr(0) + tile * source.page_bytes)
            await k.noc_async_read_barrier()
            k.cb_push_back(0, depth)

    async def pack(k):
        await k.cb_reserve_back(1, 1)
        await k.tile_regs_wait()
        k.pack_tile(0, 1)
        k.tile_regs_release()
        k.cb_push_back(1, 1)

    async def compute(k):
        for block in range(blocks):
            await k.tile_regs_acquire()
            for _ in range(2):
                await k.cb_wait_front(0, depth)
                for tile in range(depth):
                    k.matmul_tiles(0, 0, tile, tile, 0)
                k.cb_pop_front(0, depth)
            k.tile_regs_commit()
            if block:
                await pack(k)
        await pack(k)

    async def writer(k):
        for block in range(k.group.rank * blocks, (k.group.rank + 1) * blocks):
            await k.cb_wait_front(1, 1)
            for copy in range(copies):
                k.noc_async_write_page(block * copies + copy, result, k.get_read_ptr(1))
            await k.noc_async_write_barrier()
            k.cb_pop_front(1, 1)

    buffers = [ts.Buffer(index=i, pages=pages, format="bfloat16") for i, pages in enumerate([depth, 1])]
    cycles = []
    for trace in (None, tmp_path / "run.trace"):
        with ts.Session("wormhole", values=False, checks=False, trace=trace) as session:
            source = session.tensor(np.ones((32, 32 * depth)))
            result = session.empty((32 * 8 * blocks, 32 * copies))
            cycles.append(
                run(session, 8, reader=reader, compute=compute, writer=writer, buffers=buffers).cycles
            )
    assert cycles[0] == cycles[1]


def test_queued_writes_of_the_same_bytes_do_not_each_keep_a_copy():
    size, count, held = 32768, 200, []

    async def writer(k):
        tracemalloc.start()
        for call in range(count):
            source = k.get_write_ptr(0) + call % 2 * size
            k.noc_async_write(source, k.get_noc_addr(1, 0, source), size)
        held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        await k.noc_async_write_barrier()

    with ts.Session("wormhole", checks=False) as session:
        run(session, writer=writer, buffers=[ts.Buffer(0, 2, "uint32", page_bytes=size)])
    assert held[0] < count * size / 10
