"""Races and garbage are found to the byte: no sooner, and no later."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilesim as ts

DEVICE = ts.load_device("wormhole", grid=[2, 1])
SIZE = 1024


def code_of(action, **session_options):
    try:
        with ts.Session(DEVICE, **session_options) as session:
            action(session)
    except ts.KernelError as error:
        return error.code
    return None


spans = st.builds(lambda at, size: range(32 * at, 32 * at + size), st.integers(0, 29), st.integers(1, 70))
accesses = st.lists(st.tuples(st.sampled_from(["read", "write", "read"]), spans), max_size=12)


@settings(max_examples=120)
@given(accesses, accesses, st.sampled_from(["dram", "l1"]), st.integers(0, 1))
def test_two_cores_race_exactly_when_one_writes_a_byte_that_the_other_touches(first, second, memory, late):
    def touched(accesses, kinds):
        return {byte for kind, span in accesses if kind in kinds for byte in span}

    def action(session):
        shared = session.tensor(np.zeros(SIZE // 4), "uint32", "row_major", memory=memory)

        async def reader(k, accesses):
            k.spend(100_000 * (k.group.rank == late))
            local = k.get_write_ptr(0)
            k.store(local, np.zeros(SIZE // 4))
            for kind, span in accesses:
                remote = k.get_page_noc_addr(0, shared, span.start)
                if kind == "read":
                    k.noc_async_read(remote, local, len(span))
                    await k.noc_async_read_barrier()
                else:
                    k.noc_async_write(local, remote, len(span))
                    await k.noc_async_write_barrier()

        run = session.load(ts.Program("p", reader=reader, buffers=[ts.Buffer(0, 1, "uint32")]))
        run.submit("p", group=(0, 2), args=[ts.PerCore([first, second])])

    pairs = (first, second), (second, first)
    clash = any(touched(one, ["write"]) & touched(other, ["read", "write"]) for one, other in pairs)
    assert code_of(action) == ("data_race" if clash else None)


@pytest.mark.parametrize("page", [0, 1])
def test_an_early_read_is_remembered_among_thousands_of_later_ones(page):
    def action(session):
        shared = session.tensor(
            np.zeros((3, 32)), "uint32", "row_major", memory="l1", shards={(0, 0): range(3)}
        )

        async def reader(k):
            for wanted in [0] + [2] * 2100:
                k.noc_async_read_page(wanted, shared, k.get_write_ptr(0))
                await k.noc_async_read_barrier()

        async def writer(k):
            k.spend(10**7)
            await k.load(k.get_semaphore(0))  # which lets the reader finish first
            k.store(shared.address + page * shared.page_bytes, np.ones(32))

        buffers = [ts.Buffer(0, 1, "uint32")]
        run = session.load(ts.Program("p", reader=reader, writer=writer, buffers=buffers, semaphores=[0]))
        run.submit("p", group=(0, 1))

    assert code_of(action) == ("data_race" if page == 0 else None)


@pytest.mark.parametrize(("stores_late", "code"), [(False, None), (True, "data_race")])
def test_a_signal_orders_just_what_came_before_it_however_long_its_kernel_has_run(stores_late, code):
    async def reader(k):
        page, flag = k.get_write_ptr(0), k.get_semaphore(0)
        if k.group.rank:
            await k.noc_semaphore_wait(flag, 1)
            k.noc_async_read(k.get_noc_addr(0, 0, page), page, 128)
            await k.noc_async_read_barrier()
            return
        for _ in range(2**15 + 1):  # two ticks each, which passes what 16 bits can count
            await k.cb_reserve_back(1, 1)
            k.cb_push_back(1, 1)
            await k.cb_wait_front(1, 1)
            k.cb_pop_front(1, 1)
        k.store(page, np.ones(32))
        k.noc_semaphore_inc(k.get_noc_addr(1, 0, flag), 1)
        if stores_late:
            k.store(page, np.zeros(32))
        await k.noc_async_atomic_barrier()

    def action(session):
        buffers = [ts.Buffer(cb, 1, "uint32") for cb in (0, 1)]
        session.load(ts.Program("p", reader=reader, buffers=buffers, semaphores=[0])).submit(
            "p", group=(0, 2)
        )

    assert code_of(action) == code


@pytest.mark.parametrize("words", [16, 32])
@pytest.mark.parametrize(("piece", "code"), [(0, None), (1, "data_race"), (11, "data_race")])
def test_a_page_stored_in_pieces_keeps_the_history_of_each(words, piece, code):
    async def reader(k):
        for number in range(12):
            k.store(k.buffer_address(0) + 128 * number, [1] * words)
            if not number:
                k.noc_semaphore_set(k.get_semaphore(0), 1)
        await k.load(k.buffer_address(0), count=12 * 32)

    async def writer(k):
        await k.noc_semaphore_wait(k.get_semaphore(0), 1)
        k.spend(5000)
        await k.load(k.buffer_address(0) + 128 * piece, count=32)

    def action(session):
        program = ts.Program(
            "p", reader=reader, writer=writer, buffers=[ts.Buffer(0, 1, "uint32")], semaphores=[0]
        )
        session.load(program).submit("p", group=(0, 1))

    assert code_of(action) == code


def products(k, transpose=False):
    for step in range(3):
        k.matmul_tiles(0, 1, step, step, 0, transpose)


OPERATIONS = {
    "copy": lambda k: k.copy_tile(0, 1, 0),
    "transpose": lambda k: k.transpose_tile(0, 1, 0),
    "add": lambda k: k.add_tiles(0, 1, 1, 1, 0),
    "overwritten": lambda k: (k.copy_tile(0, 1, 0), k.copy_tile(1, 1, 0)),
    "vector unit": lambda k: (k.copy_tile(0, 1, 1), k.copy_tile(1, 1, 2), k.add_binary_tile(1, 2, 0)),
    "matmul": products,
    "matmul transposed": lambda k: products(k, transpose=True),
    **{
        f"bcast {d}": lambda k, d=d: k.mul_tiles_bcast(0, 1, 1, 1, 0, dim=d) for d in ("row", "col", "scalar")
    },
    **{f"reduce {d}": lambda k, d=d: k.reduce_tile(0, 1, 1, 1, 0, dim=d) for d in ("row", "col", "scalar")},
}
sides = st.sampled_from([0, 1, 15, 16, 17, 31])


@settings(max_examples=150)
@given(st.sampled_from(list(OPERATIONS)), st.integers(0, 1), sides, sides, sides, sides)
def test_garbage_is_reported_exactly_when_a_nan_in_its_place_would_show(name, cb, row, column, rows, columns):
    hole = 1024 + (row // 16 * 2 + column // 16) * 256 + row % 16 * 16 + column % 16  # in the second tile
    results = []

    def action(session, filler=None):
        out = session.empty((rows + 1, columns + 1), "float32")

        async def reader(k):
            for index in (0, 1):
                await k.cb_reserve_back(index, 3)
                start = k.get_write_ptr(index)
                k.store(start, np.ones(hole), "bfloat16")
                k.store(start + 2 * hole + 2, np.ones(3071 - hole), "bfloat16")
                if index != cb or filler:
                    k.store(start + 2 * hole, filler if index == cb else 1, "bfloat16")
                k.cb_push_back(index, 3)

        async def compute(k):
            for index in (0, 1):
                await k.cb_wait_front(index, 3)
            await k.tile_regs_acquire()
            OPERATIONS[name](k)
            k.tile_regs_commit()
            await k.cb_reserve_back(2, 1)
            await k.tile_regs_wait()
            k.pack_tile(0, 2)
            k.tile_regs_release()
            k.cb_push_back(2, 1)
            for index in (0, 1):
                k.cb_pop_front(index, 3)

        async def writer(k):
            await k.cb_wait_front(2, 1)
            k.noc_async_write_page(0, out, k.get_read_ptr(2))
            await k.noc_async_write_barrier()
            k.cb_pop_front(2, 1)

        buffers = [ts.Buffer(0, 3, "bfloat16"), ts.Buffer(1, 3, "bfloat16"), ts.Buffer(2, 1, "float32")]
        run = session.load(ts.Program("p", reader=reader, compute=compute, writer=writer, buffers=buffers))
        run.submit("p", group=(0, 1))
        results.append(out.read())

    assert code_of(lambda session: action(session, np.nan), checks=False) is None
    assert (code_of(action) != "uninitialised") == np.isfinite(results[0]).all()


@pytest.mark.parametrize("page", range(6))
def test_a_strided_unpack_races_only_with_writes_to_the_tiles_that_it_reads(page):
    def action(session):
        block = session.tensor(np.ones((32, 6 * 32)), page_bytes=6 * 2048)

        async def reader(k):
            await k.cb_reserve_back(0, 6)
            k.noc_async_read_page(0, block, address := k.get_write_ptr(0))
            await k.noc_async_read_barrier()
            k.cb_push_back(0, 6)
            k.spend(100_000)
            k.store(address + page * 2048, np.zeros(64))

        async def compute(k):
            await k.cb_wait_front(0, 6)
            await k.tile_regs_acquire()
            k.matmul_block(0, 0, 0, 0, 0, False, 1, 2, 3)  # tiles 0 and 3, times tile 0
            k.matmul_block(0, 0, 1, 0, 0, False, 1, 2, 3)  # tiles 1 and 4
            k.tile_regs_commit()
            await k.tile_regs_wait()
            k.tile_regs_release()
            k.cb_pop_front(0, 6)

        buffer = ts.Buffer(0, 6, "bf16", ignore="page_not_held")
        run = session.load(ts.Program("p", reader=reader, compute=compute, buffers=[buffer]))
        run.submit("p", group=(0, 1))

    assert code_of(action) == (None if page in (2, 5) else "data_race")


@pytest.mark.parametrize(("tiles", "code"), [(1, None), (2, "uninitialised")])
@pytest.mark.parametrize("source", ["dst", "l1"])
def test_packing_a_block_spoils_only_the_tiles_that_hold_or_are_added_to_garbage(source, tiles, code):
    def action(session):
        out = session.empty((32, 32 * tiles))

        async def reader(k):
            await k.cb_reserve_back(0, 1)
            k.cb_push_back(0, 1)

        async def compute(k):
            await k.cb_wait_front(0, 1)
            await k.cb_reserve_back(16, 2)
            await k.tile_regs_acquire()
            if source == "dst":
                k.copy_tile(0, 0, 1)
            k.tile_regs_commit()
            await k.tile_regs_wait()
            k.pack_tile(0, 16, index=0)
            k.pack_reconfig_l1_acc(source == "l1")
            k.pack_tile_block(0, 16, 2)
            k.pack_reconfig_l1_acc(False)
            k.tile_regs_release()
            k.cb_push_back(16, 2)
            k.cb_pop_front(0, 1)

        async def writer(k):
            await k.cb_wait_front(16, 2)
            for page in range(tiles):
                k.noc_async_write_page(page, out, k.get_read_ptr(16) + page * 2048)
            await k.noc_async_write_barrier()
            k.cb_pop_front(16, 2)

        buffers = [ts.Buffer(0, 1, "bf16"), ts.Buffer(16, 2, "bf16")]
        run = session.load(ts.Program("p", reader=reader, compute=compute, writer=writer, buffers=buffers))
        run.wait(run.submit("p", group=(0, 1)))

    assert code_of(action) == code
