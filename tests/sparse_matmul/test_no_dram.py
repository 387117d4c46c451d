"""A chip with no DRAM."""

import numpy as np
import pytest

import tilesim as ts
from tilesim.cli import main

SMALL_IPU = {"preset": "ipu_like", "grid": [3, 2]}


@pytest.mark.parametrize("workload", ["matmul", "stencil"])
def test_a_workload_that_needs_dram_is_told_that_there_is_none(tmp_path, capsys, workload):
    (tmp_path / "job.yaml").write_text(f"{{workload: {workload}, device: {SMALL_IPU}}}")
    assert main(["run", str(tmp_path / "job.yaml")]) == 2
    assert "ipu_like has no DRAM" in capsys.readouterr().err


def test_a_core_sends_four_bytes_a_cycle_and_the_trace_is_explained(tmp_path):
    async def reader(k, source):
        await k.cb_reserve_back(0, 1)
        k.noc_async_read_page(1, source, k.get_write_ptr(0))
        await k.noc_async_read_barrier()

    with ts.Session(SMALL_IPU, trace=tmp_path / "run.trace") as session:
        source = session.tensor(
            np.ones((2, 100_000)), "float32", "row_major", memory="l1", page_bytes=200_000
        )
        run = session.load(ts.Program("read", reader=reader, buffers=[ts.Buffer(0, 1, "float32", 200_000)]))
        result = run.wait(run.submit("read", group=(0, 1), args=[source]))
    assert result.cores[0].kernels["reader"]["reads"] == pytest.approx(200_000 / 4, rel=0.02)
    assert main(["explain", str(tmp_path / "run.trace")]) == 0
