"""Placements of the user's own: functions, and files that `place` saved."""

import json

import numpy as np
import pytest
import scipy.sparse

import tilesim as ts
from tilesim import sparse
from tilesim.cli import main

# A is 2 x 3 blocks, and the dense dimension has two.
PRODUCT = sparse.BlockProduct(np.array([[1, 0, 1], [0, 1, 0]]), 2)
DEVICE = ts.load_device("wormhole", grid=(3, 2))

# As the first release that saved placements wrote it. It must always open.
VERSION_1 = """{
 "format": "tilesim-placement", "version": 1, "mode": "sparse_x_dense", "shape": [64, 96], "block": [32, 32],
 "dense_block": 32, "dense_blocks": 2, "cores": 6, "split": "col", "parts": 1,
 "vertices": [
  {"i": 0, "j": 0, "k": [0, 2], "core": 0},
  {"i": 0, "j": 1, "k": [0], "core": 1},
  {"i": 0, "j": 1, "k": [2], "core": 2},
  {"i": 1, "j": 1, "k": [1], "core": 5},
  {"i": 1, "j": 0, "k": [1], "core": 5}
 ]
}"""


def test_the_hypergraph_joins_each_block_to_its_vertices():
    fine, whole = sparse.Hypergraph(PRODUCT), sparse.Hypergraph(PRODUCT, parts=1)
    assert np.column_stack([fine.i, fine.j, fine.k]).tolist() == [
        [0, 0, 0], [0, 0, 2], [0, 1, 0], [0, 1, 2], [1, 0, 1], [1, 1, 1]
    ]  # fmt: skip
    assert whole.work.tolist() == [2, 2, 1, 1]
    assert whole.a.toarray().tolist() == [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1]]
    assert whole.b.toarray().argmax(axis=1).tolist() == [0, 1, 2, 3, 0, 1]
    assert (whole.c.toarray() == np.eye(4)).all()


@pytest.mark.parametrize(
    "function",
    [
        lambda graph, device: graph.i * 3 + graph.j,
        lambda graph, device: np.floor(graph.i * 3.0 + graph.j),
        lambda graph, device: zip(graph.j, graph.i, strict=True),
        lambda graph, device: np.column_stack([graph.j, graph.i]),
        lambda graph, device: dict(enumerate(graph.i * 3 + graph.j)),
    ],
)
def test_a_function_gives_cores_as_numbers_or_as_places(function):
    placement = sparse.place_with(function, PRODUCT, DEVICE)
    assert placement.vertex_core.tolist() == [0, 1, 3, 4]


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("return graph.k * 3", r"vertex 1 \(i = 0, j = 0, k = 2\) is on core 6, .* 0 to 5"),
        ("return graph.i - 1", r"vertex 0 .* core -1"),
        ("return graph.k / 2", r"vertex 4 .* core 0.5"),
        ("return [0, 0, None, 0, 0, 0]", r"vertex 2 .* core None"),
        ("return [0] * 4", r"vertex 4 \(i = 1, j = 0, k = 1\) has no core"),
        ("return [0] * 7", "there is no vertex 6"),
        ("pass", "must return a core for each vertex"),
        ("return graph.rows", r"mine.py:2: AttributeError"),
        ("return (", r"mine.py:2: SyntaxError"),
        ("return 0\ndef place(graph): ...", r"def place\(graph, device\)"),
    ],
)
def test_a_wrong_function_is_explained(tmp_path, body, told):
    (tmp_path / "mine.py").write_text(f"def place(graph, device):\n    {body}\n")
    with pytest.raises(ts.InputError, match=told):
        sparse.place_with(tmp_path / "mine.py", PRODUCT, DEVICE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens(tmp_path, encoding):
    (tmp_path / "saved.json").write_text(VERSION_1, encoding, newline="\r\n")
    placement = sparse.SavedPlacement(tmp_path / "saved.json").placement(PRODUCT, 6)
    assert placement.product_core.tolist() == [0, 0, 1, 2, 5, 5]
    assert placement.vertex_output.tolist() == [0, 1, 1, 3, 2]


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('"core": 2', '"core": 6', r"vertex 2 \(i = 0, j = 1, k = 2\) is on core 6"),
        ('"core": 2', '"core": -1', "vertex 2: core"),
        ('"core": 2', '"core": true', "vertex 2: core"),
        ('"core": 2', '"cor": 2', "vertex 2: core"),
        ('"k": [2]', '"k": [0]', "vertex 2 .* repeats a block product of vertex 1"),
        ('"k": [2]', '"k": [2, 1]', r"vertex 2 \(i = 0, j = 1, k = 1\) .* this matrix lacks"),
        ("[0, 2]", "[0]", "no vertex has the block product i = 0, j = 0, k = 2"),
        ('"version": 1', '"version": 2', "its version is 2"),
        ('"dense_blocks": 2', '"dense_blocks": 3', "dense dimension of up to 96"),
        ("5}\n", "5},\n", "not JSON.* line 10"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, old, new, told):
    (tmp_path / "saved.json").write_text(VERSION_1.replace(old, new))
    with pytest.raises(ts.InputError, match=told):
        sparse.SavedPlacement(tmp_path / "saved.json").placement(PRODUCT, 6)


@pytest.mark.parametrize(
    "options", ["--parts 3", "--block 16 --reorder rcm", "--method partition", "--method round_robin"]
)
def test_a_saved_placement_costs_what_it_did_and_stands_beside_others(tmp_path, monkeypatch, capsys, options):
    if "partition" in options:
        pytest.importorskip("mtkahypar")
    monkeypatch.chdir(tmp_path)
    scipy.sparse.save_npz("a.npz", sparse.generate("uniform", (200, 300), density=0.002, block=1))
    (tmp_path / "one.py").write_text("def all_on_one(graph, device):\n    return 0 * graph.i\n")

    def place(more):
        assert main(f"place a.npz --cores 6 --dense 64 --json {more}".split()) == 0
        return json.loads(capsys.readouterr().out)

    first, again = (
        place(f"{options} --save saved.json"),
        place("--method saved.json,one.py --device ipu_like"),
    )
    assert (again["core_bytes"], again["traffic_bytes"]) == (first["core_bytes"], first["traffic_bytes"])
    saved, alone = again["compared"]
    assert (saved["method"], saved["peak_bytes"], saved["fits"]) == ("saved.json", first["peak_bytes"], True)
    assert (alone["method"], alone["most_products"]) == ("one.py", first["products"])


@pytest.mark.parametrize("mode", ["sparse_x_dense", "dense_x_sparse", "sampled"])
def test_idle_blocks_are_counted_and_placed_alike(mode, monkeypatch):
    pattern = scipy.sparse.coo_array(([1, 1, 1], ([0, 40, 41], [0, 700, 2])), shape=(900, 800))
    product = sparse.BlockProduct(pattern, 3, mode=mode, c_bytes=1000)
    counted = sparse.place(product, 7)
    homed = sum(
        np.bincount(homes, minlength=7) * size
        for homes, size in ((counted.a_home, 2048), (counted.b_home, 2048), (counted.c_home, 1000))
    )
    assert (counted.resident_bytes == homed + 4096 * np.bincount(counted.vertex_core, minlength=7)).all()
    monkeypatch.setattr("tilesim.sparse.placement.homes._FEW_IDLE", 10**9)
    assert (sparse.place(product, 7).c_home == counted.c_home).all()
