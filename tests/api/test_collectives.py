from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilesim as ts
from tilesim.kernels import reduce

OWN, ARRIVED, OUT = 0, 1, 16
GRID = {"preset": "wormhole", "grid": [5, 4]}
groups = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3)), min_size=1, max_size=20, unique=True)
forms = st.sampled_from(["owner", "tree"])


async def read_page(k, page, tensor):
    await k.cb_reserve_back(OWN, 1)
    k.noc_async_read_page(page, tensor, k.get_write_ptr(OWN))
    await k.noc_async_read_barrier()
    k.cb_push_back(OWN, 1)


async def write_pages(k, cb, pages, tensor):
    await k.cb_wait_front(cb, len(pages))
    for slot, page in enumerate(pages):
        k.noc_async_write_page(page, tensor, k.get_read_ptr(cb) + slot * tensor.page_bytes)
    await k.noc_async_write_barrier()
    k.cb_pop_front(cb, len(pages))


def folded(values, form):
    """What `total = 2 * total + part` gives in rank order, which no other order would."""
    if form == "owner":
        return sum(value * 2**power for power, value in enumerate(reversed(values)))
    half = 2 ** ((len(values) - 1).bit_length() - 1)
    return values[0] if len(values) == 1 else 2 * folded(values[:half], form) + folded(values[half:], form)


@given(groups, st.lists(forms, min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_reduces_combine_in_rank_order_whatever_the_arrival_order(run_kernels, group, sequence, random):
    size = len(group)
    values = np.random.default_rng(size).integers(0, 8, (len(sequence), size, 32, 32))
    arrival = ts.Arrival(ARRIVED, 19)

    async def reader(k, source, _, delay):
        for turn, form in enumerate(sequence):
            k.spend(delay)
            await read_page(k, turn * size + k.group.rank, source)
            await k.reduce_arrive(arrival, form)

    async def compute(k, *_):
        def combine(page):
            k.left_shift_tile(0, 1)
            k.copy_tile(ARRIVED, page, 1)
            k.add_int_tile(0, 1, 0)

        for form in sequence:
            await k.cb_wait_front(OWN, 1)
            await k.tile_regs_acquire()
            k.copy_tile(OWN, 0, 0)
            k.cb_pop_front(OWN, 1)
            await k.reduce(arrival, form, combine)
            k.tile_regs_commit()
            await k.cb_reserve_back(OUT, 1)
            await k.tile_regs_wait()
            k.pack_tile(0, OUT)
            k.tile_regs_release()
            k.cb_push_back(OUT, 1)

    async def writer(k, _, target, __):
        for turn, form in enumerate(sequence):
            if k.group.rank:
                await k.reduce_emit(arrival, form, OUT, 1)
            else:
                await k.reduce_result(OUT, 1)
                await write_pages(k, OUT, [turn], target)

    with ts.Session(GRID) as session:
        source, target = session.tensor(values, "int32"), session.empty((len(sequence), 32, 32), "int32")
        buffers = [ts.Buffer(OWN, 1, "int32"), ts.Buffer(ARRIVED, 19, "int32"), ts.Buffer(OUT, 1, "int32")]
        args = [source, target, ts.PerCore(random.randrange(5000) for _ in group)]
        run_kernels(
            session,
            reader=reader,
            compute=compute,
            writer=writer,
            buffers=buffers,
            group=group,
            args=args,
            fp32_dest_acc_en=True,
        )
        assert np.array_equal(
            target.read(), [folded(list(v), form) for v, form in zip(values, sequence, strict=True)]
        )


@pytest.mark.parametrize("form", ["owner", "tree"])
@pytest.mark.parametrize("cores", [1, 2, 7, 130])
def test_the_reduce_workload_is_exact(cores, form):
    with ts.Session() as session:
        outcome = reduce.run(session, reduce.Params(cores=cores, form=form), np.random.default_rng(0))
        assert np.array_equal(outcome.result(), outcome.reference)
        assert outcome.verified()
        assert not replace(outcome, reference=outcome.reference + 1).verified()


@given(groups, st.integers(1, 10), st.integers(1, 2), st.integers(0, 12))
def test_a_broadcast_gives_every_rank_every_block(run_kernels, group, window, tiles, blocks):
    values = np.random.default_rng(blocks).integers(-8, 9, (blocks * tiles, 32, 32))
    arrival = ts.Arrival(ARRIVED, window * tiles, tiles)

    async def reader(k, source, _):
        async def fill(block, address):
            for tile in range(tiles):
                k.noc_async_read_page(block * tiles + tile, source, address + tile * source.page_bytes)
            await k.noc_async_read_barrier()

        await k.broadcast(arrival, blocks, fill)

    async def writer(k, _, target):
        for block in range(blocks):
            k.spend(k.group.rank % 3 * 700)
            first = (k.group.rank * blocks + block) * tiles
            await write_pages(k, ARRIVED, range(first, first + tiles), target)

    with ts.Session(GRID) as session:
        source, target = session.tensor(values), session.empty((len(group), *values.shape))
        buffers = [ts.Buffer(ARRIVED, arrival.pages, "bfloat16")]
        run_kernels(
            session, reader=reader, writer=writer, buffers=buffers, group=group, args=[source, target]
        )
        assert np.array_equal(target.read(), [values] * len(group))


def test_a_port_gathers_tiles_into_slots_command_after_command():
    values = np.random.default_rng(0).integers(-8, 9, (4, 32, 32))
    arrival = ts.Arrival(ARRIVED, 3)

    async def reader(k, source, _):
        await (read_page(k, k.group.rank, source) if k.group.rank else k.arrive(arrival, 5, 3))

    async def writer(k, _, target):
        if k.group.rank:
            await k.emit(arrival, OWN, 1, 0, 5, 3 - k.group.rank)
        else:
            await write_pages(k, ARRIVED, range(3), target)

    with ts.Session() as session:
        buffers = [ts.Buffer(OWN, 1, "bfloat16"), ts.Buffer(ARRIVED, 3, "bfloat16")]
        run = session.load(ts.Program("gather", reader=reader, writer=writer, buffers=buffers))
        targets = [session.empty((3, 32, 32)) for _ in range(2)]
        for sign, target in zip((1, -1), targets, strict=True):
            run.submit("gather", group=(0, 4), args=[session.tensor(sign * values), target], exclusive=True)
        assert np.array_equal([target.read() for target in targets], [values[:0:-1], -values[:0:-1]])


@pytest.mark.parametrize(
    ("pages", "exclusive", "code"), [(6, True, "arrival_pages"), (7, False, "not_exclusive")]
)
def test_the_common_mistakes_of_a_reduce_are_explained(run_kernels, pages, exclusive, code):
    async def reader(k):
        await k.reduce_arrive(ts.Arrival(ARRIVED, pages), "owner")

    with pytest.raises(ts.KernelError) as raised, ts.Session() as session:
        buffers = [ts.Buffer(ARRIVED, pages, "bfloat16")]
        run_kernels(session, reader=reader, buffers=buffers, group=(0, 8), exclusive=exclusive)
    assert (raised.value.code, raised.value.line) == (code, reader.__code__.co_firstlineno + 1)
    assert ("needs 7 arrival pages" if exclusive else "exclusive=True") in str(raised.value)
