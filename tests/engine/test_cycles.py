"""Cases small enough to work out on paper, from a device's constants."""

import numpy as np
import pytest

import tilesim as ts

FREE_CALLS = ts.load_device("blackhole", dataflow={"buffer_cycles": 0, "semaphore_cycles": 0})
BUFFERS = [ts.Buffer(index, 4, "bfloat16") for index in (0, 1, 16)]


def test_a_command_takes_its_launch_plus_its_slowest_kernel(run_kernels):
    async def reader(k, cycles):
        k.spend(cycles)

    def cycles_of(work):
        with ts.Session() as session:
            return run_kernels(session, reader=reader, group=(0, 3), args=[ts.PerCore(work)])

    idle, busy = cycles_of([0, 0, 0]), cycles_of([10, 700, 30])
    assert busy.cycles - idle.cycles == 700
    assert busy.microseconds == pytest.approx(busy.cycles / 1350)
    assert [core.kernels["reader"] for core in busy.cores] == [{"work": 10}, {"work": 700}, {"work": 30}]


@pytest.mark.parametrize(
    ("pages", "pushed_at"), [(1, [10, 120, 230, 340]), (2, [10, 20, 120, 220]), (4, [10, 20, 30, 40])]
)
def test_a_full_buffer_holds_back_its_producer(run_kernels, pages, pushed_at):
    times = []

    async def reader(k):
        start = k.now
        for _ in range(4):
            await k.cb_reserve_back(0, 1)
            k.spend(10)
            k.store(k.get_write_ptr(0), [])
            k.cb_push_back(0, 1)
            times.append(k.now - start)

    async def writer(k):
        for _ in range(4):
            await k.cb_wait_front(0, 1)
            k.spend(100)
            k.cb_pop_front(0, 1)

    with ts.Session(FREE_CALLS) as session:
        run_kernels(session, reader=reader, writer=writer, buffers=[ts.Buffer(0, pages, "bfloat16")])
    assert times == pushed_at


def test_a_semaphore_is_set_at_its_kernels_own_time(run_kernels):
    seen = []

    async def reader(k):
        k.spend(5000)
        k.noc_semaphore_set(k.get_semaphore(0), 1)

    async def writer(k):
        start = k.now
        await k.noc_semaphore_wait(k.get_semaphore(0), 1)
        seen.append(k.now - start)

    with ts.Session(FREE_CALLS) as session:
        result = run_kernels(session, reader=reader, writer=writer, semaphores=[0])
    assert seen == [5000]
    assert result.cores[0].kernels["writer"] == {"work": 0, "semaphore": 5000}


def test_each_loaded_or_stored_word_costs_cycles(run_kernels):
    costs = []

    async def reader(k):
        start = k.now
        k.store(k.get_write_ptr(0), range(10))
        costs.append(k.now - start)
        assert list(await k.load(k.get_write_ptr(0), count=10)) == list(range(10))
        costs.append(k.now - start)

    with ts.Session(ts.load_device("wormhole", dataflow={"load_cycles": 8, "store_cycles": 5})) as session:
        run_kernels(session, reader=reader, buffers=BUFFERS)
    assert costs == [50, 130]


@pytest.mark.parametrize(("fidelity", "phases"), [("HiFi3", 3), ("HiFi4", 4)])
def test_a_math_bound_product_takes_sixteen_cycles_a_phase(run_kernels, fidelity, phases):
    async def compute(k, products):
        await k.cb_reserve_back(0, 1)
        k.cb_push_back(0, 1)
        await k.cb_wait_front(0, 1)
        await k.tile_regs_acquire()
        for _ in range(products):
            k.matmul_tiles(0, 0, 0, 0, 0)
        k.tile_regs_commit()
        k.cb_pop_front(0, 1)
        await k.tile_regs_wait()
        k.tile_regs_release()

    def cycles_of(products):
        with ts.Session(ts.load_device("blackhole", compute={"matmul_issue_cycles": 0})) as session:
            tile = session.tensor(np.ones((32, 32)), memory="l1")
            buffers = [ts.Buffer(0, tensor=tile)]
            return run_kernels(
                session, compute=compute, args=[products], buffers=buffers, math_fidelity=fidelity
            ).cycles

    assert cycles_of(300) - cycles_of(200) == 100 * 16 * phases


def test_a_compute_kernel_reads_the_time_after_its_wait(run_kernels):
    waited = []

    async def reader(k):
        await k.cb_reserve_back(0, 1)
        k.spend(9000)
        k.cb_push_back(0, 1)

    async def compute(k):
        start = k.now
        await k.cb_wait_front(0, 1)
        waited.append(k.now - start)
        k.cb_pop_front(0, 1)

    with ts.Session(FREE_CALLS) as session:
        run_kernels(session, reader=reader, compute=compute, buffers=BUFFERS)
    assert waited == [9000 + FREE_CALLS.compute.buffer_cycles]


@pytest.mark.parametrize("reads_clock", [False, True])
def test_a_wait_blocks_only_its_own_stage(run_kernels, reads_clock):
    """Compute waits for its next input before it packs its last result, on which that input depends."""

    async def reader(k):
        for _ in range(3):
            await k.cb_reserve_back(0, 1)
            k.cb_push_back(0, 1)
            await k.cb_wait_front(16, 1)
            k.cb_pop_front(16, 1)

    async def compute(k, on_step):
        await k.cb_wait_front(0, 1)
        for step in range(3):
            on_step(k)
            await k.tile_regs_acquire()
            k.fill_tile(0, step)
            k.cb_pop_front(0, 1)
            if step < 2:
                await k.cb_wait_front(0, 1)
            k.tile_regs_commit()
            await k.cb_reserve_back(16, 1)
            await k.tile_regs_wait()
            k.pack_tile(0, 16)
            k.tile_regs_release()
            k.cb_push_back(16, 1)

    async def without_clock(k):
        await compute(k, lambda k: None)

    async def with_clock(k):
        await compute(k, lambda k: k.now)

    results = []
    for kernel in (without_clock, with_clock if reads_clock else without_clock):
        with ts.Session() as session:
            results.append(run_kernels(session, reader=reader, compute=kernel, buffers=BUFFERS))
    assert results[0] == results[1]


def test_commands_overlap_unless_they_share_cores():
    async def reader(k, cycles, _):
        k.spend(cycles)

    async def writer(k, _, cycles):
        k.spend(cycles)

    def gap_between_ends(group, exclusive):
        with ts.Session() as session:
            run = session.load(ts.Program("p", reader=reader, writer=writer))
            run.wait(run.submit("p", group=(0, 2), args=[0, 0]))
            first = run.submit("p", group=(0, 1), args=[100, 10_000])
            second = run.submit("p", group=group, args=[10_000, 50], exclusive=exclusive)
            results = run.wait(first), run.wait(second)
            return results[1].end_cycle - results[0].end_cycle, results[1].cycles

    assert gap_between_ends((1, 1), exclusive=True)[0] == 0
    assert gap_between_ends((0, 1), exclusive=False)[0] == 100  # its reader runs beside the first writer
    gap, cycles = gap_between_ends((0, 1), exclusive=True)
    assert gap == cycles > 10_000


def test_max_cycles_stops_a_kernel_that_never_ends(run_kernels):
    async def reader(k):
        while True:
            await k.noc_async_read_barrier()

    async def compute(k):
        while True:
            await k.tile_regs_acquire()
            k.tile_regs_commit()
            await k.tile_regs_wait()
            k.tile_regs_release()

    for kernels in ({"reader": reader}, {"compute": compute}):
        with pytest.raises(ts.KernelError) as raised, ts.Session() as session:
            run_kernels(session, max_cycles=20_000, **kernels)
        assert (raised.value.code, raised.value.file) == ("cycle_limit", __file__)


@pytest.mark.parametrize("checks", [False, True])
def test_a_deadlock_names_each_blocked_line(run_kernels, checks):
    async def reader(k):
        await k.noc_semaphore_wait(k.get_semaphore(0), 7)

    async def compute(k):
        await k.cb_wait_front(1, 3)

    with pytest.raises(ts.KernelError) as raised, ts.Session(checks=checks) as session:
        run_kernels(session, reader=reader, compute=compute, buffers=BUFFERS, semaphores=[0], group=(0, 20))
    assert raised.value.code == "deadlock"
    assert "noc_semaphore_wait(k.get_semaphore(0), 7)" in str(raised.value)
    assert "cb_wait_front(1, 3)" in str(raised.value)


@pytest.mark.parametrize(
    ("second", "cycles"),
    [
        (lambda k: k.copy_tile(0, 0, 0), 0),
        (lambda k: k.transpose_tile(0, 0, 0), 300),
        (lambda k: k.copy_tile(1, 0, 0), 500),
        (lambda k: k.transpose_tile(1, 0, 0), 500),
    ],
    ids=["no change", "operation", "format", "both"],
)
def test_the_unpacker_waits_once_for_a_new_format_and_operation(run_kernels, second, cycles):
    async def compute(k):
        await k.tile_regs_acquire()
        k.copy_tile(0, 0, 0)
        second(k)
        k.tile_regs_commit()
        await k.tile_regs_wait()
        k.tile_regs_release()

    costs = {"unpack_copy_cycles": 100, "operation_change_cycles": 300, "unpack_reconfig_cycles": 500}
    buffers = [ts.Buffer(0, 1, "bfloat16"), ts.Buffer(1, 1, "bfloat8_b")]
    with ts.Session(ts.load_device("blackhole", compute=costs), checks=False) as session:
        result = run_kernels(session, compute=compute, buffers=buffers)
    assert result.cores[0].kernels["unpack"]["work"] == 2 * 100 + cycles
