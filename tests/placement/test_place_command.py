import json
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from tilesim.cli import main

IRREGULAR = np.array([[1, 0, 0, 1], [1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0], [1, 0, 0, 1]])
WORKED = "--cores 3 --dense 64 --split col --parts 2"


@pytest.fixture
def place(tmp_path, capsys, monkeypatch):
    """Runs the command on a matrix with one entry in each block of `pattern`."""
    monkeypatch.setenv("COLUMNS", "80")

    def run(pattern, options, block=(32, 32)):
        path = tmp_path / "[weights].mtx"
        corner = scipy.sparse.coo_array(([1.0], ([0], [0])), shape=block)
        scipy.io.mmwrite(path, scipy.sparse.kron(pattern, corner, format="coo"), symmetry="general")
        status = main(["place", str(path), *options.split()])
        printed = capsys.readouterr()
        return status, json.loads(printed.out) if "--json" in options else printed.out, printed.err

    return run


@pytest.mark.parametrize(("pattern", "mode"), [(IRREGULAR.T, ""), (IRREGULAR, "--mode dense-x-sparse")])
def test_json_gives_the_worked_example(place, pattern, mode):
    status, found, _ = place(pattern, f"{WORKED} {mode} --json")
    assert (status, found["split"], found["parts"]) == (0, "col", 2)
    assert (found["peak_bytes"], found["traffic_bytes"]) == (47_104, 34_816)
    assert found["estimated_bytes"] == pytest.approx(4096 * 8 / 3 * 2 + 2048 * 14 / 3 + 2048 * 7 / 4 / 2)
    assert [estimate["split"] for estimate in found["estimates"]] == ["col", "row"]
    assert found["core_products"] == [5, 5, 4]


def test_block_shape_and_element_sizes_set_the_weights(place):
    # Blocks of 64x16 by 16x8 weigh 2048 and 256 bytes, partials 2048 and outputs 1024.
    options = "--mode sampled --block 64x8 --dense-block 16 --dense 1024 --cores 130 --json"
    pattern = (np.arange(32 * 32) % 4 == 0).reshape(32, 32)
    for sizes in ("", "--format 2 --partial-format fp32 --output-format BF16"):
        row = place(pattern, f"{options} {sizes}", block=(64, 8))[1]["estimates"][1]
        assert (row["parts"], row["multiply_bytes"], row["reduce_bytes"]) == pytest.approx(
            (6, 78307.12, 26214.4)
        )


def test_overheads_reach_the_estimate(place):
    options = (
        "--cores 16 --dense 128 --split col --parts 2 --multiply-overhead 100 --reduce-overhead 7 --json"
    )
    column = place(np.ones((4, 4)), options)[1]["estimates"][0]
    assert (column["multiply_bytes"], column["reduce_bytes"]) == (20_680, 10_247)


def test_the_map_shows_each_slice_and_the_homes(place):
    options = f"{WORKED} --mode dense_x_sparse --map"
    text = place(IRREGULAR, options)[1]
    assert "[weights].mtx" in text
    assert "47,104 bytes" in text
    assert "slice 1 of 2\n0  1  .  1\n0+ 1  .  1\n" in text
    assert "slice 2 of 2\n2  .  .  2\n2  .  .  2\n" in text
    assert "of B\n0  .  .  1\n0  1  .  .\n1  .  .  .\n.  .  .  .\n2  .  .  2\n" in text
    found = place(IRREGULAR, f"{options} --json")[1]["map"]
    assert found["b"] == np.column_stack([np.argwhere(IRREGULAR), [0, 1, 0, 1, 1, 2, 2]]).tolist()
    assert found["vertices"][:3] == [[0, 0, 0], [1, 0, 0], [1, 0, 1]]


@pytest.mark.parametrize("method", ["block-group", "round_robin", "partition"])
@pytest.mark.parametrize("pattern", [np.eye(70), np.zeros((2, 3))], ids=["wide", "empty"])
def test_the_report_fits_80_columns(place, method, pattern):
    if method == "partition":
        pytest.importorskip("mtkahypar")
    status, text, _ = place(pattern, f"--cores 1472 --dense 32 --method {method} --map")
    assert status == 0
    assert max(map(len, text.splitlines())) <= 80
    assert "…" not in text
    assert "\x1b" not in text


def test_reordering_gathers_scattered_entries(place):
    found = place(np.eye(32)[::-1], "--reorder auto --json")[1]
    assert found["reorder"] == "rcm"
    assert found["blocks"] < 32


def test_too_many_parts_are_capped_with_a_note(place):
    _, found, errors = place(np.eye(3), "--parts 9 --json")
    assert found["parts"] == 3
    assert "--parts 9 became 3" in errors


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("--method blockgroup", "unknown_method"),
        ("--mode dsd", "unknown_mode"),
        ("--block 32x", "bad_value"),
        ("--format bfloat61", "unknown_format"),
        ("--format 0", "bad_value"),
        ("--cores 0", "usage"),
        ("--dense 99999999999", "limit_exceeded"),
    ],
)
def test_bad_options_exit_with_2(place, options, code):
    status, found, errors = place(np.eye(2), f"{options} --json")
    assert (status, found["error"]["code"]) == (2, code)
    assert errors.count("\n") == 1


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, tilesim.sparse, tilesim.cli.place; print({'scipy', 'mtkahypar'} & set(sys.modules))"
    found = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert found.stdout == "set()\n"
