import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilesim as ts

SMALL = {"preset": "wormhole", "grid": [3, 2]}
FORMATS = ["float32", "bfloat16", "float16", "bfloat8_b", "bfloat4_b", "int32", "uint32"]


@given(
    st.lists(st.integers(0, 70), max_size=3),
    st.sampled_from(FORMATS),
    st.sampled_from(["tile", "row_major"]),
    st.sampled_from(["dram", "l1"]),
)
def test_a_tensor_reads_back_what_it_was_given(shape, format, layout, memory):
    values = np.random.default_rng(0).integers(0, 8, shape)
    with ts.Session(SMALL) as session:
        tensor = session.tensor(values, format, "tile" if format.endswith("_b") else layout, memory=memory)
        assert np.array_equal(tensor.read(), values)


def test_pages_follow_the_layout():
    x = np.zeros((40, 70))
    with ts.Session(SMALL) as session:
        tensors = [
            session.tensor(x),
            session.tensor(x, "bfloat8_b"),
            session.tensor(x, "bfloat16", page_bytes=8192),
            session.tensor(x, "float32", "row_major"),
            session.tensor(x, "uint32", "row_major", page_bytes=1024),
        ]
    assert [(t.pages, t.page_bytes) for t in tensors] == [
        (6, 2048),
        (6, 1088),
        (2, 8192),
        (40, 280),
        (11, 1024),
    ]


def test_shards_put_pages_on_the_cores_named(run_kernels):
    found = {}

    async def reader(k):
        found[k.core] = await k.load(k.get_read_ptr(0))

    with ts.Session(SMALL) as session:
        rows = np.arange(3).repeat(4).reshape(3, 4)
        tensor = session.tensor(rows, "uint32", "row_major", shards={(1, 0): [2, 0], (2, 1): [1]})
        result = run_kernels(
            session, reader=reader, buffers=[ts.Buffer(0, tensor=tensor)], group=[(1, 0), (2, 1)]
        )
        assert np.array_equal(tensor.read(), rows)
    assert found == {(1, 0): 2, (2, 1): 1}
    assert [core.l1_peak_bytes for core in result.cores] == [32, 16]


def test_l1_is_accounted_by_core_and_even_buffers_share_an_address(run_kernels):
    addresses = {}

    async def reader(k):
        addresses[k.core] = [k.buffer_address(index) for index in (1, 2)]

    buffers = [
        ts.Buffer(0, {(0, 0): 5, (1, 0): 1}, "bfloat16", name="uneven"),
        ts.Buffer(1, 2, "float32"),
        ts.Buffer(2, 3, "bfloat16", alias=1),
    ]
    with ts.Session(SMALL) as session:
        run_kernels(session, reader=reader, buffers=buffers, group=(0, 3))
        cores = session.summary().cores
    assert [core.l1_peak_bytes for core in cores] == [8192 + 10240, 8192 + 2048, 8192, 8192, 8192, 8192]
    assert cores[0].l1_contents == {"buffer 0 (uneven)": 10240, "buffer 1": 8192}
    assert len({address for pair in addresses.values() for address in pair}) == 1


def test_an_overflow_names_the_core_and_frees_what_it_took():
    with ts.Session("wormhole") as session:
        whole = ts.Program(
            "whole", buffers=[ts.Buffer(0, 1, "uint32", page_bytes=session.device.l1_free_bytes)]
        )
        tensor = session.tensor(np.zeros((32, 32)), shards={(2, 3): [0]}, name="weights")
        with pytest.raises(ts.InputError, match=r"(?s)core \(2, 3\).*buffer 0.*2,048  weights") as raised:
            session.load(whole)
        assert raised.value.code == "l1_overflow"
        assert session.l1_available_bytes == session.device.l1_free_bytes - 2048
        tensor.free()
        session.load(whole).stop()
        session.load(whole)


def test_buffers_and_semaphores_keep_their_state_between_handlers():
    seen = []

    async def put(k, value):
        await k.cb_reserve_back(0, 1)
        k.store(k.get_write_ptr(0), value)
        k.cb_push_back(0, 1)
        k.noc_semaphore_set(k.get_semaphore(0), await k.load(k.get_semaphore(0)) + 1)

    async def take(k):
        await k.cb_wait_front(0, 1)
        seen.append((await k.load(k.get_read_ptr(0)), await k.load(k.get_semaphore(0))))
        k.cb_pop_front(0, 1)

    program = ts.Program("put", reader=put, buffers=[ts.Buffer(0, 2, "uint32")], semaphores=[10])
    program.add_handler("take", writer=take)
    with ts.Session(SMALL) as session:
        run = session.load(program)
        for handler, args in [("put", [4]), ("put", [5]), ("take", []), ("take", [])]:
            run.submit(handler, group=(0, 1), args=args, exclusive=True)
    assert seen == [(4, 12), (5, 12)]


async def idle(k, *args):
    pass


def submit(session, **changes):
    run = session.load(ts.Program("idle", reader=idle))
    run.submit(**{"handler": "idle", "group": (0, 2)} | changes)


def load(session, *buffers):
    session.load(ts.Program("p", buffers=buffers))


BAD_INPUT = {
    "Did you mean 'idle'": lambda s: submit(s, handler="idel"),
    "the device has 6": lambda s: submit(s, group=(4, 3)),
    "outside the 3x2 grid": lambda s: submit(s, group=ts.Rect(2, 0, 2, 1)),
    "twice": lambda s: submit(s, group=[(0, 0), (0, 0)]),
    "must be .first, count.": lambda s: submit(s, group=3),
    "3 values for 2 cores": lambda s: submit(s, args=[ts.PerCore([1, 2, 3])]),
    "another session": lambda s: submit(s, args=[ts.Session(SMALL).empty((1,))]),
    "Did you mean 'row_major'": lambda s: s.tensor([1], layout="rowmajor"),
    "only in the tile layout": lambda s: s.tensor([1], "bfloat8_b", "row_major"),
    "real numbers": lambda s: s.tensor([1j]),
    "exactly once": lambda s: s.tensor(np.zeros((64, 32)), shards={(0, 0): [0, 0]}),
    "tensor_bytes": lambda s: s.empty((10**6, 10**6)),
    "Two buffers": lambda s: load(s, ts.Buffer(0, 1, "int32"), ts.Buffer(0, 1, "int32")),
    "past the 32": lambda s: load(s, ts.Buffer(32, 1, "int32")),
    "alias of buffer 5": lambda s: load(s, ts.Buffer(0, 1, "int32", alias=5)),
    "at least 1, not 0": lambda s: ts.Buffer(0, 0, "int32"),
    "a core has 16": lambda s: ts.Program("p", semaphores=[0] * 17),
}


@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input_is_explained(message):
    with ts.Session(SMALL) as session, pytest.raises(ts.InputError, match=message):
        BAD_INPUT[message](session)


def test_a_fault_is_raised_once_and_survives_pickling(run_kernels):
    async def reader(k):
        raise ValueError("mine")

    with ts.Session(SMALL) as session, pytest.raises(ts.KernelError) as raised:
        run_kernels(session, reader=reader, group=[(2, 1)])
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, copy.core, copy.line) == (
        "kernel_exception",
        (2, 1),
        reader.__code__.co_firstlineno + 1,
    )
    assert str(copy) == str(raised.value)
    assert isinstance(raised.value.__cause__, ValueError)
