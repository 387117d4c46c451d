"""What plans cost, what `auto` chooses, and what the report says."""

import json

import numpy as np
import pytest

import tilesim as ts
from tilesim import sparse
from tilesim.cli import main
from tilesim.kernels import matmul

BLOCK_BYTES = 2048
SLOW_MATH = {"compute": {"matmul_phase_cycles": 1000, "matmul_issue_cycles": 0}}


def pattern(rows, columns, density, name="uniform"):
    return {"pattern": name, "shape": [rows, columns], "density": density}


@pytest.mark.parametrize("placement", ["block_group", "multicast"])
def test_when_math_is_the_bottleneck_each_product_adds_its_four_phases(run, placement):
    options = {"dense": 32, "grid": (1, 1), "timing": SLOW_MATH, "placement": placement, "values": False}
    short, long = (run(sparse=pattern(32, 32 * products, 1), **options) for products in (16, 26))
    assert long.summary.cycles - short.summary.cycles == pytest.approx(10 * 4 * 1000, abs=100)


@pytest.mark.parametrize("mode", ["sparse_x_dense", "dense_x_sparse", "sampled"])
def test_multicast_moves_each_block_to_or_from_dram_once(run, mode):
    found = run(sparse=pattern(256, 256, 0.75), dense=128, mode=mode, placement="multicast", grid=(4, 4))
    blocks = 48 + 2 * 8 * 4  # the pattern's, and two dense matrices
    assert not found.problem
    assert 0 < found.summary.dram_bytes - blocks * BLOCK_BYTES < BLOCK_BYTES * 2  # the work lists


def test_operands_in_l1_leave_dram_only_the_work_lists(run):
    found = run(sparse=pattern(256, 256, 0.3), dense=64, operands="l1")
    assert not found.problem
    assert found.summary.dram_bytes < BLOCK_BYTES


def test_multicast_shares_out_a_row_that_holds_most_of_the_work(run, files):
    matrix = np.zeros((256, 2048))
    matrix[:32] = matrix[:, :32] = 1
    params, expected = files("sparse_x_dense", matrix, np.ones((2048, 128)))
    found = run(**params, placement="multicast", grid=(4, 4), timing=SLOW_MATH)
    np.testing.assert_array_equal(found.result, expected)
    even_share = (64 + 7) * 4 / 16 * 4000
    assert found.summary.cycles < 1.4 * even_share


def test_a_tree_beats_the_owner_on_a_long_k(run):
    options = {"sparse": pattern(32, 4096, 1), "dense": 32, "parts": 32, "grid": (8, 4), "operands": "l1"}
    owner, tree = run(**options, reduce="owner"), run(**options, reduce="tree")
    assert (owner.facts["reduce_rounds"], tree.facts["reduce_rounds"]) == (1, 5)
    assert not owner.problem and not tree.problem
    assert tree.summary.cycles < owner.summary.cycles


@pytest.mark.parametrize(
    ("product", "shares"),
    [
        ({"sparse": pattern(384, 384, 0.3), "dense": 256}, True),
        ({"sparse": pattern(32, 32, 1), "dense": 4096, "mode": "sampled"}, False),  # one output, so K is cut
    ],
)
def test_auto_runs_the_fastest_plan_that_it_lists(run, product, shares):
    options = product | {"grid": None}
    baseline, found = run(**options, values=False), run(**options, placement="auto")
    rows = found.outcome.tables["plans_compared"]
    assert (rows[0]["placement"], rows[0]["cycles"]) == ("block_group", baseline.summary.cycles)
    [chosen] = [row for row in rows if row["outcome"] == "chosen"]
    assert chosen["placement"] == found.facts["placement"]
    assert (chosen["placement"] == "multicast") == shares
    assert found.summary.cycles == chosen["cycles"] == min(row["cycles"] or np.inf for row in rows)
    assert not found.problem


def test_the_report_gives_the_placements_bytes_and_the_blocks_fill(run, files):
    params, _ = files("sparse_x_dense", np.eye(256), np.ones((256, 64)))
    found = run(**params)
    placement = sparse.place(sparse.BlockProduct(np.eye(8), 2), 6)
    assert found.facts["exact_bytes"] == placement.peak_bytes
    assert found.facts["estimated_bytes"] == round(placement.estimated_bytes)
    assert (found.facts["block_density"], found.facts["block_fill"]) == (1 / 8, 1 / 32)


def test_dense_is_advised_only_where_it_is_faster(run):
    def advice(density):
        found = run(sparse=pattern(512, 512, density), dense=512, grid=None, values=False)
        return " ".join(found.outcome.advice)

    with ts.Session("wormhole", values=False) as session:
        matmul.run(session, matmul.Params(m=512, k=512, n=512), np.random.default_rng(0))
        assert f"the matmul workload takes {session.summary().cycles:,} cycles" in advice(0.95)
    assert "dense" not in advice(0.01)


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("block: 48", "multiples of 32"),
        ("dense_right: 64", "mode sampled"),
        ("placement: multi", "multicast"),
    ],
)
def test_a_bad_parameter_is_explained(tmp_path, capsys, setting, complaint):
    file = tmp_path / "job.yaml"
    file.write_text(f"workload: sparse_matmul\nparams:\n  sparse: {pattern(64, 64, 1)}\n  {setting}\n")
    assert main(["run", str(file), "--json"]) == 2
    assert complaint in json.loads(capsys.readouterr().out)["error"]["message"]


def test_a_copy_of_the_workload_runs_and_saves_in_the_users_order(tmp_path, files, monkeypatch):
    rng = np.random.default_rng(0)
    matrix = rng.integers(1, 4, (70, 90)) * (rng.random((70, 90)) < 0.03)
    params, expected = files("dense_x_sparse", matrix, rng.integers(-3, 4, (5, 70)))
    monkeypatch.chdir(tmp_path)
    assert main(["new", "sparse_matmul", "mine"]) == 0
    [file] = tmp_path.rglob("*.yaml")
    settings = [f"--set=params.{key}={value}" for key, value in (params | {"reorder": "rcm"}).items()]
    assert main(["run", str(file), *settings, "--save", "out.npz"]) == 0
    np.testing.assert_array_equal(np.load("out.npz")["result"], expected)
