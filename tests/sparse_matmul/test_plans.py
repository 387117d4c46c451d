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
    assert long.summary.cycles - short.summary.cycles == pytest.approx(10 * 4 * 1000, rel=0.02)


@pytest.mark.parametrize("mode", ["sparse_x_dense", "dense_x_sparse", "sampled"])
def test_multicast_moves_each_block_to_or_from_dram_about_once(run, mode):
    options = {"mode": mode, "placement": "multicast", "grid": (4, 4), "values": False}
    found = run(sparse=pattern(1024, 1024, 0.25), dense=512, **options)
    blocks = 256 + 2 * 32 * 16  # the pattern's, and two dense matrices
    assert 1 <= found.summary.dram_bytes / (blocks * BLOCK_BYTES) < 1.25


def test_operands_in_l1_leave_dram_only_the_work_lists(run):
    found = run(sparse=pattern(256, 256, 0.3), dense=64, operands="l1", placement="block_group")
    assert not found.problem
    assert found.summary.dram_bytes < BLOCK_BYTES


def test_a_tree_beats_the_owner_on_a_long_k(run):
    options = {"sparse": pattern(32, 4096, 1), "dense": 32, "parts": 32, "grid": (8, 4), "operands": "l1"}
    owner, tree = run(**options, reduce="owner"), run(**options, reduce="tree")
    assert (owner.facts["reduce_rounds"], tree.facts["reduce_rounds"]) == (1, 5)
    assert not owner.problem and not tree.problem
    assert tree.summary.cycles < owner.summary.cycles


@pytest.mark.parametrize(
    ("product", "chosen"),
    [
        ({"sparse": pattern(384, 384, 0.3), "dense": 256}, "multicast"),
        ({"sparse": pattern(32, 32, 1), "dense": 4096, "mode": "sampled"}, "block_group"),  # which cuts K
    ],
)
def test_the_default_is_the_faster_plan_and_the_report_has_the_other(run, product, chosen):
    options = product | {"grid": None, "values": False}
    named = {name: run(**options, placement=name).summary.cycles for name in ("block_group", "multicast")}
    found = run(**options)
    other, own = found.outcome.tables["plans_compared"]
    assert (found.facts["placement"], own["placement"], own["outcome"]) == (chosen, chosen, "chosen")
    assert found.summary.cycles == own["cycles"] <= min(named.values())
    assert other["cycles"] is None
    assert other["estimated_cycles"] == pytest.approx(named[other["placement"]], rel=0.4)


def test_the_stated_block_does_not_change_the_default_plan(run):
    options = {"sparse": pattern(512, 512, 0.3) | {"block": 128}, "dense": 128, "values": False}
    assert len({run(**options, block=block).summary.cycles for block in (4, 32, 128, 512)}) == 1


def test_a_split_or_parts_without_a_placement_mean_block_group(run):
    facts = run(sparse=pattern(256, 256, 0.5), dense=64, parts=3, values=False).facts
    assert (facts["placement"], facts["parts"], facts["reorder"]) == ("block_group", 3, "none")


def test_the_default_gathers_a_shuffled_band_with_its_small_blocks_whole(run, files):
    order = np.random.default_rng(0).permutation(64)
    matrix = np.kron(np.eye(64)[order], np.ones((8, 8)))
    params, expected = files("sparse_x_dense", matrix, np.arange(512.0)[:, None] % 7 * np.ones(32))
    found = run(**params, block=8)
    np.testing.assert_array_equal(found.result, expected)
    assert (found.facts["tile_products"], found.facts["padding"]) == (16, 0.75)


def test_any_plans_are_timed_side_by_side(run, tmp_path):
    (tmp_path / "mine.py").write_text("def place(graph, device):\n    return graph.i % device.core_count\n")
    options = {"sparse": pattern(256, 256, 0.4), "dense": 64, "values": False}
    others = ["block_group", tmp_path / "mine.py", "direct"]
    *rows, _ = run(**options, compare=others).outcome.tables["plans_compared"]
    assert [row["placement"] for row in rows] == ["block_group", "mine.py", "direct"]
    assert [row["cycles"] for row in rows] == [
        run(**options, placement=each).summary.cycles for each in others
    ]


def test_the_report_gives_the_placements_bytes_and_the_blocks_fill(run, files):
    params, _ = files("sparse_x_dense", np.eye(256), np.ones((256, 64)))
    found = run(**params, placement="block_group")
    placement = sparse.place(sparse.BlockProduct(np.eye(8), 2), 6)
    assert found.facts["exact_bytes"] == placement.peak_bytes
    assert found.facts["estimated_bytes"] == round(placement.estimated_bytes)
    assert (found.facts["block_density"], found.facts["block_fill"]) == (1 / 8, 1 / 32)
    assert found.facts["padding"] == 31 / 32


def test_dense_is_advised_only_where_it_is_faster(run):
    def advice(density):
        found = run(
            sparse=pattern(512, 512, density), dense=512, grid=None, values=False, placement="block_group"
        )
        return " ".join(found.outcome.advice)

    with ts.Session("wormhole", values=False) as session:
        matmul.run(session, matmul.Params(m=512, k=512, n=512), np.random.default_rng(0))
        assert f"the matmul workload takes {session.summary().cycles:,} cycles" in advice(0.95)
    assert "dense" not in advice(0.01)


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("block: 0", "params.block"),
        ("placement: mine.py", "there is no file"),
        ("placement: block_group\n  schedule: direct", "leave out"),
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
