"""Nothing is seen before it happens, and nothing depends on how a kernel's Python is written."""

import ast
import inspect
import random
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilesim as ts
from tilesim.engine.control import Chip, Command, Job, LoadedProgram
from tilesim.engine.memory import Node
from tilesim.engine.time import Observers, Place, Spend, Timeline, locate

DEVICE = ts.load_device("wormhole", grid=[2, 2])


def ending(cores=1, checks=True, max_cycles=None, **kernels):
    """The cycles, or else the fault's code."""
    try:
        with ts.Session(DEVICE, checks=checks) as session:
            args = [session.tensor(np.ones((24 * 32, 32))), session.tensor(np.zeros((24 * 32, 32)))]
            buffers = [ts.Buffer(index, 2, "bfloat16") for index in (0, 16)]
            run = session.load(ts.Program("p", buffers=buffers, semaphores=[0], **kernels))
            return run.wait(run.submit("p", group=(0, cores), args=args), max_cycles).cycles
    except ts.KernelError as error:
        return error.code


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(1, 30), st.integers(0, 12), st.integers(1, 4)), unique_by=lambda c: c[0])
)
def test_memory_at_each_cycle_holds_the_stores_made_by_then_in_whatever_order_they_ran(stores):
    node = Node(0, "node", 16)
    for time, address, size in stores:
        node.store(address, size, bytes([time] * size), time, now=0)
    for now in range(31):
        model = bytearray(16)
        for time, address, size in sorted(store for store in stores if store[0] <= now):
            model[address : address + size] = [time] * size
        assert (node.read(0, 16, now), node.read(5, 3, now)) == (model, model[5:8])


@pytest.mark.parametrize("how", ["store", "set", "copy", "pack"])
@pytest.mark.parametrize("looker", ["load", "gather", "remote read"])
def test_a_change_shows_from_its_own_cycle_on(how, looker):
    times = {}

    async def writer(k, src, dst):
        if k.group.rank == 0 and how != "pack":
            word = k.buffer_address(16)
            k.store(word + 64, 1)
            k.spend(5000)
            if how == "copy":
                await k.copy_elements(word, [16], word, [0])
            else:
                (k.store if how == "store" else k.noc_semaphore_set)(word, 1)
            times["changed"] = k.now

    async def compute(k, src, dst):
        if k.group.rank == 0 and how == "pack":
            k.spend(5000)
            await k.tile_regs_acquire()
            k.fill_tile(0, 1.0)
            k.tile_regs_commit()
            await k.tile_regs_wait()
            k.pack_tile(0, 16)
            times["changed"] = k.now
            k.tile_regs_release()

    async def reader(k, src, dst):
        word = k.buffer_address(16)
        while k.group.rank == (looker == "remote read"):
            if k.group.rank:
                k.noc_async_read(k.get_noc_addr(0, 0, word), word, 4)
                await k.noc_async_read_barrier()
            if await k.load(word) if looker != "gather" else (await k.gather(word, [3, 0]))[1]:
                times["seen"] = k.now
                return

    ending(2, checks=False, reader=reader, compute=compute, writer=writer)
    assert 0 < times["seen"] - times["changed"] < (400 if looker == "remote read" else 40)


def test_fractions_of_a_cycle_add_up():
    async def many(k, src, dst):
        for _ in range(1000):
            k.spend(0.4)

    async def one(k, src, dst):
        k.spend(400)

    assert ending(reader=many) == ending(reader=one)
    assert ending(compute=many) == ending(compute=one)


async def reader(k, src, dst):
    for page in range(k.group.rank, src.pages, k.group.size):
        await k.cb_reserve_back(0, 1)
        k.noc_async_read_page(page, src, k.get_write_ptr(0))
        await k.noc_async_read_barrier()
        k.cb_push_back(0, 1)


async def compute(k, src, dst):
    for _ in range(k.group.rank, src.pages, k.group.size):
        await k.cb_wait_front(0, 1)
        await k.tile_regs_acquire()
        k.copy_tile(0, 0, 0)
        k.tile_regs_commit()
        k.cb_pop_front(0, 1)
        await k.cb_reserve_back(16, 1)
        await k.tile_regs_wait()
        k.pack_tile(0, 16)
        k.tile_regs_release()
        k.cb_push_back(16, 1)


async def writer(k, src, dst):
    for page in range(k.group.rank, src.pages, k.group.size):
        await k.cb_wait_front(16, 1)
        k.noc_async_write_page(page, dst, k.get_read_ptr(16))
        await k.noc_async_write_barrier()
        k.cb_pop_front(16, 1)


async def flag_setter(k, src, dst):
    k.store(k.buffer_address(0), [0, 0])
    k.noc_semaphore_set(k.get_semaphore(0), 1)
    k.spend(300)
    k.store(k.buffer_address(0), 7)


async def poller(k, src, dst):
    await k.noc_semaphore_wait(k.get_semaphore(0), 1)
    while not await k.load(k.buffer_address(0)):
        pass


async def late_poller(k, src, dst):
    await k.noc_semaphore_wait(k.get_semaphore(0), 1)
    k.spend(1000)
    while not any(await k.load(k.buffer_address(0), count=2)):
        pass


async def late_loader(k, src, dst):
    await k.noc_semaphore_wait(k.get_semaphore(0), 1)
    k.spend(1000)
    k.store(k.buffer_address(16), 1 + await k.load(k.buffer_address(0)))


async def early_tester(k, src, dst):
    await k.noc_semaphore_wait(k.get_semaphore(0), 1)
    if await k.load(k.buffer_address(0)):
        k.spend(1)


PROGRAMS = [
    ({"reader": reader, "compute": compute, "writer": writer}, int),
    ({"reader": reader, "writer": writer}, "deadlock"),
    ({"reader": poller, "writer": flag_setter}, int),
    ({"reader": late_poller, "writer": flag_setter}, int),
    ({"reader": late_loader, "writer": flag_setter}, "data_race"),
    ({"reader": early_tester, "writer": flag_setter}, "data_race"),
]
DEAD_CODE = [
    "while False: pass",
    "if src is None: print(k.now)",
    "for _ in (): break",
    "if src is None: k.cb_push_back(0, 1); k.noc_semaphore_inc(0, 1); return",
    "def unused():\n  while k.now: k.cb_pop_front(0, 1)",
]


def with_dead_code(kernel, dice, folder):
    tree = ast.parse(textwrap.dedent(inspect.getsource(kernel)))
    bodies = [node.body for node in ast.walk(tree.body[0]) if isinstance(getattr(node, "body", None), list)]
    for body in dice.choices(bodies, k=3):
        body.insert(dice.randint(0, len(body)), ast.parse(dice.choice(DEAD_CODE)).body[0])
    path, names = folder / f"{kernel.__name__}_{dice.getrandbits(32)}.py", {}
    path.write_text(ast.unparse(tree))
    exec(compile(path.read_text(), path, "exec"), names)
    return names[kernel.__name__]


@pytest.mark.parametrize(("kernels", "expected"), PROGRAMS)
def test_dead_code_changes_no_cycle_and_no_verdict(kernels, expected, tmp_path):
    plain, dice = ending(4, **kernels), random.Random(0)
    assert expected in (plain, type(plain))
    for _ in range(8):
        assert ending(4, **{role: with_dead_code(f, dice, tmp_path) for role, f in kernels.items()}) == plain


@pytest.mark.parametrize("caught", [Exception, ts.KernelError, BaseException])
@pytest.mark.parametrize(
    ("role", "slip", "code"),
    [
        ("reader", lambda k, dst: k.noc_async_write_page(99, dst, k.get_write_ptr(0)), "out_of_bounds"),
        ("reader", lambda k, dst: k.cb_push_back(0, 1), "push_without_reserve"),
        ("reader", lambda k, dst: k.cb_push_back(0, 0.5), "bad_argument"),
        ("compute", lambda k, dst: k.tile_regs_commit(), "dst_order"),
    ],
)
def test_a_fault_stays_a_fault_whatever_the_kernel_catches(caught, role, slip, code):
    async def kernel(k, src, dst):
        for _ in range(2):
            try:  # noqa: SIM105
                slip(k, dst)
            except caught:
                pass

    assert ending(**{role: kernel}) == code


@pytest.mark.parametrize(
    ("value", "dtype", "holds"),
    [
        *((value, "uint32", False) for value in (2.7, 2**32 + 5, -1, 2**80, np.nan, [1, 0.5], "7", 1j)),
        *((value, "uint32", True) for value in (2.0, 2**32 - 1, True, np.arange(3.0))),
        *(
            (1e10, "float16", False),
            (1e39, "bfloat16", False),
            (np.inf, "float16", True),
            (0.1, "bfloat16", True),
        ),
        *((128, "int8", False), (-128, "int8", True)),
    ],
)
def test_a_store_is_refused_unless_its_type_holds_the_value(value, dtype, holds):
    async def reader(k, src, dst):
        k.store(k.get_write_ptr(0), value, dtype)

    assert (ending(reader=reader) != "bad_argument") == holds


@pytest.mark.parametrize(
    ("use", "is_sound"),
    [
        *((use, True) for use in (lambda a: a[0], lambda a: a[:2].sum(), lambda a: next(iter(a)), len)),
        *((use, True) for use in (lambda a: sum(a.tolist()[:2]), lambda a: a.copy().reshape(2, 2)[0].sum())),
        *(
            (use, False)
            for use in (lambda a: max(a.tolist()), lambda a: np.dot(a, a), lambda a: a.astype(float)[3])
        ),
        *((use, False) for use in (lambda a: a[2], sum, lambda a: a + 1, lambda a: a[1:].max(), np.sum)),
    ],
)
def test_only_the_written_part_of_a_loaded_array_may_be_used(use, is_sound):
    async def reader(k, src, dst):
        k.store(k.get_write_ptr(0), [7, 8])
        use(await k.load(k.get_write_ptr(0), count=4))

    assert (ending(reader=reader) != "uninitialised") == is_sound


@pytest.mark.parametrize("style", ["for", "same items", "while", "clock", "attribute"])
def test_a_finite_loop_of_loads_is_not_an_endless_poll(style, monkeypatch):
    monkeypatch.setattr("tilesim.engine.control.watchdog.GIVE_UP_AFTER", 500)

    tally = SimpleNamespace(loads=0)

    async def reader(k, src, dst):
        count, flag = 0, k.get_semaphore(0)
        for _ in {"for": range(2000), "same items": [0] * 2000}.get(style, ()):
            await k.load(flag)
        while (style == "while" and count < 2000) or (style == "clock" and k.now < 20_000):
            count += style == "while"
            await k.load(flag)
        while style == "attribute" and tally.loads < 2000:
            tally.loads += 1
            await k.load(flag)

    assert isinstance(ending(reader=reader), int)


@pytest.mark.parametrize("delay", [0, 5000])
@pytest.mark.parametrize(
    "is_up", [bool, lambda v: int(v) == 1, lambda v: np.equal(v, 1), lambda v: v in {1, 2}]
)
def test_a_poll_is_sound_however_its_test_is_written(is_up, delay):
    async def reader(k, src, dst):
        await k.noc_semaphore_wait(k.get_semaphore(0), 1)
        k.spend(delay)
        while not is_up(await k.load(k.buffer_address(0))):
            pass

    async def writer(k, src, dst):
        k.store(k.buffer_address(0), 0)
        k.noc_semaphore_set(k.get_semaphore(0), 1)
        k.spend(500)
        k.store(k.buffer_address(0), 1)

    assert isinstance(ending(reader=reader, writer=writer), int)


def test_a_poll_that_counts_its_tries_is_stopped_at_the_limit(monkeypatch):
    monkeypatch.setattr("tilesim.engine.control.watchdog.GIVE_UP_AFTER", 500)
    monkeypatch.setattr("tilesim.engine.control.watchdog.MOST_BY_ONE", 3000)

    async def reader(k, src, dst):
        tries = 0
        while not await k.load(k.get_semaphore(0)):
            tries += 1

    assert ending(reader=reader) == "endless_poll"


def test_two_chips_share_a_timeline_and_take_kernels_from_any_front_end():
    class Listing:
        pass

    locate.register(Listing, lambda code, offset: Place("kernel.s", offset))
    timeline, commands = Timeline(), []
    for cycles in (100, 700):

        def kernel(job, cycles=cycles):
            job.unit.perform(Spend(cycles))
            yield from ()

        chip = Chip(timeline, Observers(()), DEVICE, values=False)
        commands.append(Command(0, "p", LoadedProgram(ts.Program("p"), [], 0, None), chip.cores[:1], False))
        commands[-1].jobs.append(
            Job(commands[-1], chip.unit(chip.cores[0], "reader"), (Listing(), 3), kernel)
        )
        chip.submit(commands[-1])
    chip.run(None, None, None)
    assert [command.end - command.start for command in commands] == [100, 700]
    assert "kernel.s:3" in commands[0].jobs[0].unit.caller.whereabouts()
