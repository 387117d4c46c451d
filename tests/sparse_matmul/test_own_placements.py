"""A user's own placement runs as it was given."""

import json

import numpy as np
import pytest

from tilesim.cli import main

BY_K = "def place(graph, device):\n    return (graph.k % 2) * 3\n"


@pytest.mark.parametrize("free_l1", [None, 40_000])
@pytest.mark.parametrize("mode", ["sparse_x_dense", "dense_x_sparse", "sampled"])
def test_only_the_functions_cores_multiply_even_over_several_passes(
    run, random_product, tmp_path, mode, free_l1
):
    (tmp_path / "mine.py").write_text(BY_K)
    params, expected = random_product(np.random.default_rng(0), mode, 200, 200, 70, 0.7)
    found = run(**params, placement=tmp_path / "mine.py", free_l1=free_l1, output_format="float32")
    np.testing.assert_array_equal(found.result, expected)
    assert (found.facts["placement"], found.facts["cores_used"]) == ("mine.py", 2)
    assert (found.facts["passes"] > 1) == bool(free_l1)


@pytest.mark.parametrize("options", ["", "--block 16 --reorder rcm", "--block 64x32 --dense-block 40"])
def test_a_saved_placement_is_edited_and_run(run, random_product, tmp_path, options):
    params, expected = random_product(np.random.default_rng(0), "sparse_x_dense", 100, 120, 40, 0.3, block=8)
    saved = tmp_path / "saved.json"
    assert main(f"place {params['sparse']} --cores 6 --dense 40 --save {saved} {options}".split()) == 0
    found = run(**params, placement=saved, output_format="float32")
    np.testing.assert_array_equal(found.result, expected)
    if not options:
        assert (
            found.summary.cycles
            == run(**params, placement="block_group", output_format="float32").summary.cycles
        )

    contents = json.loads(saved.read_text())
    contents["vertices"] = [vertex | {"core": 4} for vertex in contents["vertices"]]
    saved.write_text(json.dumps(contents))
    edited = run(**params, placement=saved, output_format="float32")
    np.testing.assert_array_equal(edited.result, expected)
    assert edited.facts["cores_used"] == 1 < found.facts["cores_used"]


def test_a_sweep_compares_a_file_with_the_built_in_plans(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(BY_K)
    (tmp_path / "job.yaml").write_text(
        "workload: sparse_matmul\ndevice: {preset: wormhole, grid: [2, 2]}\n"
        "params: {sparse: {shape: [128, 128], density: 0.5}, dense: 64}\n"
        "sweep: {params.placement: [mine.py, block_group, direct]}\n"
    )
    assert main(["sweep", str(tmp_path / "job.yaml"), "--workers", "1", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert {row["facts"]["placement"] for row in rows if row["verified"]} == {
        "mine.py",
        "block_group",
        "direct",
    }
