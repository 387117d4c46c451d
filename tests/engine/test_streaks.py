import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import tilesim as ts

sizes = st.integers(1, 2)


@given(
    sizes,
    sizes,
    st.integers(1, 9),
    st.sampled_from(["LoFi", "HiFi2", "HiFi4"]),
    st.sampled_from(["wormhole", "blackhole"]),
    st.integers(0, 900),
)
def test_a_streak_of_matmuls_is_exactly_its_calls(
    run_kernels, tmp_path_factory, rows, columns, depth, fidelity, chip, delay
):
    a, b = (
        np.random.default_rng(0).normal(size=shape) for shape in [(32 * rows, 32 * depth), (32 * depth, 96)]
    )

    async def reader(k, *tensors):
        for cb in (0, 1):
            await k.cb_reserve_back(cb, tensors[cb].pages)
            k.cb_push_back(cb, tensors[cb].pages)

    async def compute(k, *tensors):
        for cb in (0, 1):
            await k.cb_wait_front(cb, tensors[cb].pages)
        for turn in range(4):
            await k.tile_regs_acquire()
            if turn == 2:
                k.copy_tile(1, 0, 0)
            for step in [*range(depth), *range(turn % 2, depth)]:
                k.matmul_block(0, 1, step, step * 3, 0, False, columns, rows, depth)
            k.tile_regs_commit()
            await k.cb_reserve_back(16, rows * columns)
            await k.tile_regs_wait()
            for tile in range(rows * columns):
                k.pack_tile(tile, 16)
            k.tile_regs_release()
            k.cb_push_back(16, rows * columns)
        for cb in (0, 1):
            k.cb_pop_front(cb, tensors[cb].pages)

    async def writer(k, *tensors):
        for page in range(tensors[2].pages):
            await k.cb_wait_front(16, 1)
            k.spend(delay)
            k.noc_async_write_page(page, tensors[2], k.get_read_ptr(16))
            await k.noc_async_write_barrier()
            k.cb_pop_front(16, 1)

    def simulate(trace):  # a traced run takes each call by itself
        with ts.Session({"preset": chip, "grid": [1, 1]}, trace=trace) as session:
            tensors = [
                session.tensor(a, memory="l1"),
                session.tensor(b, memory="l1"),
                session.empty((4, 32 * rows, 32 * columns)),
            ]
            buffers = [
                ts.Buffer(0, tensor=tensors[0]),
                ts.Buffer(1, tensor=tensors[1]),
                ts.Buffer(16, rows * columns, "bfloat16"),
            ]
            kernels = {"reader": reader, "compute": compute, "writer": writer}
            return run_kernels(
                session, args=tensors, buffers=buffers, math_fidelity=fidelity, **kernels
            ), tensors[2].read()

    (fused, fused_values), (single, single_values) = (
        simulate(None),
        simulate(tmp_path_factory.getbasetemp() / "streak.trace"),
    )
    assert fused == single
    assert np.array_equal(fused_values, single_values)
