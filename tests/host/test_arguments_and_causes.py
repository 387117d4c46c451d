import numpy as np
import pytest

import tilesim as ts


def test_per_core_values_may_be_keyed_by_core(run_kernels):
    seen = {}

    async def reader(k, value):
        seen[k.core] = value

    values = {(0, 1): "below", (1, 0): "beside"}
    with ts.Session("wormhole") as session:
        run_kernels(session, reader=reader, group=[(1, 0), (0, 1)], args=[ts.PerCore(values)])
        with pytest.raises(ts.InputError, match=r"no value for core \(0, 0\)"):
            run_kernels(session, reader=reader, group=(0, 2), args=[ts.PerCore(values)])
    assert seen == values


@pytest.mark.parametrize("format", ["float16", "bfloat16"])
def test_a_fault_mentions_a_mismatch_of_formats(run_kernels, format):
    async def reader(k, source):
        k.noc_async_read_page(0, source, k.get_write_ptr(0))
        await k.noc_async_read_barrier()
        await k.cb_wait_front(0, 1)

    with pytest.raises(ts.KernelError) as caught, ts.Session("wormhole") as session:
        source = session.tensor(np.ones((32, 32)), format, name="x")
        run_kernels(session, reader=reader, args=[source], buffers=[ts.Buffer(0, 1, "bfloat16")])
    assert str(caught.value).count("x is float16, but its pages pass through buffer 0") == (
        format == "float16"
    )
