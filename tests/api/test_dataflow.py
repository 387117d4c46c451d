import numpy as np
import pytest

import tilesim as ts

SCRATCH = [ts.Buffer(0, 1, "uint32")]


@pytest.mark.parametrize("noc", [0, 1])
@pytest.mark.parametrize("loopback", [False, True])
def test_a_multicast_reaches_its_rectangle_and_no_further(run_kernels, noc, loopback):
    received = {}

    async def reader(k):
        source, target, flag = k.get_write_ptr(0), k.get_write_ptr(0) + 64, k.get_semaphore(0)
        inside = k.core in ts.Rect(1, 1, 3, 2).cores
        if k.core == (2, 1):
            suffix, count = ("_loopback_src", 6) if loopback else ("", 5)
            k.store(source, [7, 8, 9, 10])
            k.noc_semaphore_set(k.get_semaphore(1), 1)
            data, flags = (k.get_noc_multicast_addr(1, 1, 3, 2, address) for address in (target, flag))
            getattr(k, f"noc_async_write_multicast{suffix}")(source, data, 16, count, noc=noc)
            getattr(k, f"noc_semaphore_set_multicast{suffix}")(k.get_semaphore(1), flags, count, noc=noc)
            await k.noc_async_write_barrier(noc=noc)
            inside = loopback
        if inside:
            await k.noc_semaphore_wait(flag, 1)
            received[k.core] = list(await k.load(target, count=4))
        else:
            k.spend(5000)
            assert await k.load(flag) == 0

    with ts.Session("wormhole") as session:
        run_kernels(session, reader=reader, group=ts.Rect(0, 0, 5, 4), buffers=SCRATCH, semaphores=[0, 0])
    expected = [core for core in ts.Rect(1, 1, 3, 2).cores if loopback or core != (2, 1)]
    assert received == {core: [7, 8, 9, 10] for core in expected}


def test_increments_from_many_cores_add_up_and_wrap(run_kernels):
    async def writer(k):
        k.noc_semaphore_inc(k.get_noc_addr(0, 0, k.get_semaphore(0)), k.group.rank + 1)
        await k.noc_async_atomic_barrier()
        if k.group.rank == 0:
            await k.noc_semaphore_wait(k.get_semaphore(0), 50)

    with ts.Session() as session:
        result = run_kernels(session, writer=writer, group=(0, 10), semaphores=[2**32 - 5])
    assert (result.noc_bytes, result.dram_bytes) == (40, 0)


@pytest.mark.parametrize("values", [True, False])
def test_integers_steer_a_kernel_that_moves_floats(run_kernels, values):
    rows, order = np.arange(80.0).reshape(5, 16), [3, 0, 4, 1, 2]

    async def reader(k, indices, source, target):
        base = k.get_write_ptr(0)
        k.noc_async_read_page(0, indices, base)
        await k.noc_async_read_barrier()
        for position, row in enumerate(await k.gather(base, range(5))):
            k.noc_async_read(k.get_page_noc_addr(row, source), base + 64, 64)
            await k.noc_async_read_barrier()
            await k.copy_elements(base + 64, range(16), base + 128, range(15, -1, -1), "float32")
            k.noc_async_write(base + 128, k.get_page_noc_addr(position, target), 64)
            await k.noc_async_write_barrier()

    with ts.Session(values=values) as session:
        tensors = [session.tensor(order, "uint32", "row_major"), session.tensor(rows, "float32", "row_major")]
        tensors.append(session.empty(rows.shape, "float32", "row_major"))
        result = run_kernels(session, reader=reader, buffers=SCRATCH, args=tensors)
        np.testing.assert_array_equal(tensors[2].read(), rows[order, ::-1] if values else rows * np.nan)
    assert result.dram_bytes == 20 + 2 * 5 * 64


def test_timing_only_refuses_to_branch_on_what_it_skipped(run_kernels):
    async def reader(k, source):
        k.noc_async_read_page(0, source, k.get_write_ptr(0))
        await k.noc_async_read_barrier()
        if await k.load(k.get_write_ptr(0), "float32") > 0:
            k.spend(100)

    with pytest.raises(ts.KernelError) as raised, ts.Session(values=False) as session:
        run_kernels(session, reader=reader, buffers=SCRATCH, args=[session.tensor([1.0], "float32")])
    assert raised.value.code == "skipped_value"
    assert "k.load" in str(raised.value)


def test_a_tagged_barrier_waits_only_for_its_own_reads(run_kernels):
    passed = []

    async def reader(k, small, large):
        for trid, tensor in ((1, small), (2, large)):
            k.noc_async_read_set_trid(trid)
            k.noc_async_read_page(0, tensor, k.get_write_ptr(trid))
        for trid in (1, 2):
            await k.noc_async_read_barrier_with_trid(trid)
            passed.append((k.now, await k.load(k.get_write_ptr(trid))))

    with ts.Session("wormhole") as session:
        tensors = [session.tensor(np.full(n, n), "uint32", "row_major") for n in (8, 2048)]
        run_kernels(session, reader=reader, buffers=[ts.Buffer(i, 2, "uint32") for i in (1, 2)], args=tensors)
    (early, first), (late, second) = passed
    assert (first, second) == (8, 2048)
    assert late - early >= 8192 / 32 - 20


def test_saved_state_reaches_the_chosen_core(run_kernels):
    async def reader(k):
        base = k.get_write_ptr(0)
        k.store(base, [5, 6, 7, 8])
        k.noc_async_write_set_state(k.get_noc_addr(3, 2, 0))
        k.noc_async_write_with_state(base, base + 32, 16)
        await k.noc_async_write_barrier()
        k.noc_async_read_set_state(k.get_noc_addr(3, 2, 0))
        k.noc_async_read_with_state(base + 32, base + 64, 16)
        await k.noc_async_read_barrier()
        k.print("got", *await k.load(base + 64, count=4))
        assert await k.load(base + 76) == 8

    with ts.Session() as session:
        run_kernels(session, reader=reader, buffers=SCRATCH)


def test_without_checks_a_missing_barrier_leaves_stale_data(run_kernels):
    seen = []

    async def reader(k, source):
        k.noc_async_read_page(0, source, k.get_write_ptr(0))
        seen.append(await k.load(k.get_write_ptr(0)))
        await k.noc_async_read_barrier()
        seen.append(await k.load(k.get_write_ptr(0)))

    with ts.Session(checks=False) as session:
        run_kernels(
            session, reader=reader, buffers=SCRATCH, args=[session.tensor([42], "uint32", "row_major")]
        )
    assert seen == [0, 42]


def test_each_kernel_prints_with_its_core(run_kernels, capsys):
    async def kernel(k):
        with k.zone("greeting"):
            k.print("rank", k.group.rank, "of", k.group.size)

    with ts.Session() as session:
        run_kernels(session, compute=kernel, writer=kernel, group=[(4, 2)])
    lines = sorted(line.split(" ", 1)[1] for line in capsys.readouterr().out.splitlines())
    assert lines == ["core (4, 2) compute] rank 0 of 1", "core (4, 2) writer] rank 0 of 1"]


def test_a_semaphore_wait_sees_the_kernels_own_read_land(run_kernels):
    def cycles(wait_first):
        async def reader(k, word):
            k.noc_async_read(k.get_page_noc_addr(0, word), k.get_semaphore(0), 4)
            if wait_first:
                await k.noc_semaphore_wait(k.get_semaphore(0), 7)
            await k.noc_async_read_barrier()
            if not wait_first:
                await k.noc_semaphore_wait(k.get_semaphore(0), 7)

        with ts.Session("wormhole") as session:
            word = session.tensor([7], "uint32", "row_major")
            return run_kernels(session, reader=reader, semaphores=[0], args=[word]).cycles

    assert cycles(wait_first=True) == cycles(wait_first=False)
