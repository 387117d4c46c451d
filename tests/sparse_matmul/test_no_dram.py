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


def test_a_trace_with_no_dram_is_explained(tmp_path):
    async def reader(k, source):
        await k.cb_reserve_back(0, 1)
        k.noc_async_read_page(1, source, k.get_write_ptr(0))
        await k.noc_async_read_barrier()

    with ts.Session(SMALL_IPU, trace=tmp_path / "run.trace") as session:
        source = session.tensor(
            np.ones((2, 100_000)), "float32", "row_major", memory="l1", page_bytes=200_000
        )
        run = session.load(ts.Program("read", reader=reader, buffers=[ts.Buffer(0, 1, "float32", 200_000)]))
        run.wait(run.submit("read", group=(0, 1), args=[source]))
    assert main(["explain", str(tmp_path / "run.trace")]) == 0


@pytest.mark.parametrize("placement", ["auto", "block_group", "forward_both"])
@pytest.mark.parametrize("mode", ["sparse_x_dense", "sampled"])
def test_a_product_runs_from_the_cores_own_memory(run, random_product, mode, placement):
    params, expected = random_product(np.random.default_rng(0), mode, 200, 150, 20, 0.5)
    found = run(**params, device="ipu_like", placement=placement)
    np.testing.assert_array_equal(found.result, expected)
    assert found.summary.dram_bytes == 0 and not found.problem


@pytest.mark.parametrize("placement", ["auto", "block_group", "direct"])
def test_what_the_cores_cannot_hold_is_refused(run, placement):
    with pytest.raises(ts.InputError) as caught:
        run(
            sparse={"shape": [1024, 1024], "density": 1},
            dense=512,
            device="ipu_like",
            placement=placement,
            values=False,
        )
    assert caught.value.code == "l1_overflow"
