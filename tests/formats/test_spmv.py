import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import tilesim as ts
from tilesim.cli import main
from tilesim.kernels import spmv
from tilesim.kernels.spmv.choice import FORMATS, simulate
from tilesim.kernels.spmv.launch import multiply
from tilesim.kernels.spmv.plan import Planner
from tilesim.sparse import convert

from .strategies import compositions, matrices

SMALL = ts.load_device("wormhole", grid=[3, 2])
TIGHT = ts.load_device("wormhole", grid=[2, 1], l1_bytes=SMALL.l1_reserved_bytes + 72 * 1024)


def on_device(matrix, storage, *, device=SMALL, form="tree", format="bfloat16"):
    """Run with checks on. Small integers make the product exact, so it must equal SciPy's."""
    x = np.random.default_rng(0).integers(1, 9, matrix.shape[1]).astype(float)
    stored = convert(matrix, storage, lanes=32)
    rows, columns = (stored.arrays.get(order, slice(None)) for order in ("row_order", "column_order"))
    with ts.Session(device) as session:
        launched = multiply(session, stored, x[columns], format=format, form=form)
        assert np.array_equal(launched.y.read().ravel()[: matrix.shape[0]], (matrix @ x)[rows])
    return launched


def integers(shape, density):
    rng = np.random.default_rng(1)
    return sp.csr_array((rng.random(shape) < density) * rng.integers(1, 9, shape).astype(float))


def band(size, width):
    return sp.diags_array([1.0] * width, offsets=range(width), shape=(size, size), format="csr")


@settings(max_examples=60)
@given(
    matrices(largest=70),
    compositions(sizes=(2, 5, 16, 32)) | st.sampled_from(FORMATS),
    st.sampled_from(["owner", "tree"]),
    st.sampled_from(["bfloat16", "float16", "float32"]),
)
def test_any_composition_gives_scipys_product_on_the_device(matrix, storage, form, format):
    try:
        slots = convert(matrix, storage, lanes=32).arrays["A"].size
    except ts.InputError as error:
        assert error.code == "padding_explodes"
        return
    if slots < 30_000:
        on_device(matrix, storage, form=form, format=format)


@pytest.mark.parametrize("storage", FORMATS)
def test_each_format_on_a_whole_chip_and_in_the_same_cycles_without_values(storage):
    matrix, device = integers((150, 100), 0.05), ts.load_device("blackhole")
    timed = simulate(device, convert(matrix, storage, lanes=32), format="bfloat16", form="tree")
    assert on_device(matrix, storage, device=device).cycles == timed


def test_one_row_spans_every_core_and_the_tree_sums_it_sooner():
    row, device = integers((1, 32768), 1), ts.load_device("wormhole")
    owner, tree = (on_device(row, "csr", device=device, form=form) for form in ("owner", "tree"))
    assert tree.cores == 64
    assert tree.cycles < owner.cycles


@pytest.mark.parametrize("storage", ["csr", "ell", "bcsr", "make_dense, permute(k, i), coalesce(k, i)"])
def test_what_does_not_fit_in_l1_takes_passes(storage):
    assert on_device(integers((3000, 40), 0.005), storage, device=TIGHT).passes > 1


@pytest.mark.parametrize(
    ("storage", "format"), [("csr", "bfloat16"), ("ell", "float32"), ("bcsr", "float16")]
)
def test_an_x_too_wide_for_l1_is_gathered_from_dram(storage, format):
    on_device(integers((20, 40_000), 0.0005), storage, device=TIGHT, format=format)


def test_work_is_balanced_however_uneven_the_rows():
    matrix = sp.vstack([integers((1, 3000), 1), integers((60, 3000), 0.01)], format="csr")
    (only,) = Planner(convert(matrix, "csr"), 8, "tree", 2, 1 << 20).passes()
    sizes = [len(share.vectors) for share in only.shares]
    assert sum(sizes) == matrix.nnz
    assert max(sizes) < 1.05 * matrix.nnz / 8


def test_gathers_and_padding_cost_cycles():
    one_core = ts.load_device("wormhole", grid=[1, 1])
    even = band(256, 2)
    uneven = sp.vstack([integers((1, 256), 0.1), even[1:]], format="csr")
    # Each slot of ELL loads its column and its x, at 8 cycles each.
    assert on_device(uneven, "ell", device=one_core).cycles > 16 * 256 * np.diff(uneven.indptr).max()
    assert on_device(even, "ell", device=one_core).cycles < 16 * 256 * 6


def run(tmp_path, capsys, **params):
    params = {"sparse": {"pattern": "banded", "shape": [300, 200], "density": 0.03}} | params
    workload = {"workload": "spmv", "device": {"preset": "wormhole", "grid": [2, 2]}, "params": params}
    (tmp_path / "spmv.yaml").write_text(json.dumps(workload))
    status = main(["run", str(tmp_path / "spmv.yaml"), "--json", "--save", str(tmp_path / "y.npz")])
    return status, json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("storage", ["auto", "DIA", ["make_dense(slot)", {"compact_and_pad": "k"}]])
def test_the_workload_reorders_and_answers_in_the_users_order(tmp_path, capsys, storage):
    matrix, x = integers((50, 70), 0.1), np.arange(70.0)
    sp.save_npz(tmp_path / "a.npz", matrix)
    np.save(tmp_path / "x.npy", x)
    status, report = run(tmp_path, capsys, sparse="a.npz", dense="x.npy", storage=storage, reorder="rcm")
    assert (status, report["verified"]) == (0, True)
    assert np.array_equal(np.load(tmp_path / "y.npz")["result"], matrix @ x)


def test_auto_takes_the_fewest_cycles(tmp_path, capsys):
    each = [run(tmp_path, capsys, storage=storage)[1]["cycles"] for storage in FORMATS]
    assert run(tmp_path, capsys, storage="auto")[1]["cycles"] == min(each) < each[0]


@pytest.mark.parametrize("format", ["bfloat16", "float16", "float32"])
def test_one_dropped_entry_fails_verification(tmp_path, capsys, monkeypatch, format):
    assert run(tmp_path, capsys, format=format)[1]["verified"] is True

    def dropping(session, stored, x, **options):
        values = stored.arrays["A"].copy()
        values[100] = 0
        return multiply(session, replace(stored, arrays=stored.arrays | {"A": values}), x, **options)

    monkeypatch.setattr(spmv, "multiply", dropping)
    assert run(tmp_path, capsys, format=format)[0] == 1


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"storage": "dai"}, "Did you mean 'dia'?"),
        ({"storage": ["skew"]}, "must follow make_dense"),
        ({"format": "bfp8"}, "shares exponents"),
        ({"reorder": []}, "reorder"),
        ({"dense": 256}, "use sparse_matmul"),
        (
            {"storage": "dia", "sparse": {"shape": [9000, 9000], "density": 1e-4}},
            "nearly all of them padding",
        ),
    ],
)
def test_bad_input_is_explained(tmp_path, capsys, params, reason):
    status, report = run(tmp_path, capsys, **params)
    assert status == 2
    assert reason in report["error"]["message"]
