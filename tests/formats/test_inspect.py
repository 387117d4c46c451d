import json
import math

import numpy as np
import pytest
import scipy.sparse as sp

from tilesim.cli import main
from tilesim.cli.inspect_structure import picture_of

from .strategies import SLIDES


@pytest.fixture
def inspect(tmp_path, capsys):
    def run(matrix, *options):
        sp.save_npz(tmp_path / "a.npz", matrix)
        status = main(["inspect", str(tmp_path / "a.npz"), *options])
        out = capsys.readouterr().out
        return status, json.loads(out) if "--json" in options else out

    return run


def by_storage(report):
    return {row["storage"]: row for row in report["formats"]}


def test_the_structure_and_bytes_of_the_slides_matrix(inspect):
    status, report = inspect(SLIDES, "--json", "--block", "2")
    assert status == 0
    expected = {"shape": [4, 4], "nnz": 7, "sum": 28, "blocks": 2, "block_fill": 7 / 8, "longest_row": 2}
    assert {key: report[key] for key in expected} == expected
    formats = by_storage(report)
    assert formats["csr"]["stored_bytes"] == 7 * 2 + 7 * 4 + 5 * 4
    assert formats["dia"]["stored_bytes"] == 12 * 2 + 3 * 4
    assert formats["dia"]["padding"] == pytest.approx(5 / 12)


def test_converting_pays_once_the_cycles_saved_cover_the_inspector(inspect):
    _, report = inspect(
        sp.csr_array(np.ones((128, 128))), "--json", "--storage", "bcsr", "--device", "wormhole"
    )
    csr, bcsr = report["formats"]
    assert report["fastest"] == "bcsr"
    saved_seconds = (csr["cycles"] - bcsr["cycles"]) / 1e9
    assert bcsr["break_even_products"] == math.ceil(bcsr["inspector_seconds"] / saved_seconds)


@pytest.mark.parametrize("shape", [(1, 1), (40, 3), (100_000, 100_000)])
def test_a_matrix_with_no_entries(inspect, shape):
    status, report = inspect(sp.csr_array(shape), "--json")
    assert (status, report["shape"], report["nnz"], report["blocks"]) == (0, list(shape), 0, 0)
    assert inspect(sp.csr_array(shape))[0] == 0


def test_refused_formats_and_huge_values_leave_the_rest_of_the_report(inspect):
    n = 6000
    row = sp.csr_array((np.full(n, 1e300), (np.zeros(n, int), np.arange(n))), shape=(n, n))
    status, report = inspect(row, "--json", "--storage", "ell")
    csr, ell = report["formats"]
    assert status == 0
    assert csr["cycles"] > 0
    assert ell["stored_bytes"] is ell["cycles"] is None
    assert "padding" in ell["note"]


def test_the_report_shows_the_graph_within_80_columns(inspect):
    status, text = inspect(SLIDES, "--graph", "--no-simulate")
    assert status == 0
    assert "{[i, k, j] -> [i, k', j] | k' = k - i}" in text
    assert "S = set{[col(j) - i]}" in text
    assert max(map(len, text.splitlines())) <= 80


def test_the_picture_shades_cells_by_their_entries():
    pattern = np.zeros((40, 40))
    pattern[:2, :2] = pattern[39, 39] = 1
    lines, cell = picture_of(sp.csr_array(pattern), " .#")
    assert cell == (2, 2)
    assert [lines[0].rstrip(), lines[1].strip(), lines[-1]] == ["##", "", " " * 38 + ".."]


@pytest.mark.parametrize("options", [("--storage", "skew"), ("--format", "bfp8"), ("--device", "wormhol")])
def test_a_bad_option_is_refused(inspect, options):
    status, report = inspect(SLIDES, "--json", *options)
    assert status == 2
    assert options[1] in report["error"]["message"]
