import numpy as np
import pytest
import scipy.sparse as sp

from tilesim.errors import InputError
from tilesim.sparse.formats import convert, inspector
from tilesim.sparse.formats.compositions import compose
from tilesim.sparse.formats.describe import describe
from tilesim.sparse.formats.graph import inspector_graph
from tilesim.sparse.formats.layout import lay_out

from .strategies import SLIDES


def graph_of(storage, arrays=None):
    layout = lay_out(compose(storage))
    return inspector_graph(layout, arrays or layout.needed)


def test_dia_prints_as_its_relations_graph_and_executor():
    text = describe(compose("dia"))
    assert text["relations"][:2] == [
        "make_dense(column): {[i, j] -> [i, k, j] | 0 <= k < M and k = col(j)}",
        "skew(k, by=i): {[i, k, j] -> [i, k', j] | k' = k - i}",
    ]
    assert text["inspector"] == [
        "pass 1, over each entry [i, j]:",
        "  S = set{[col(j) - i]}",
        "c = order(S)",
        "offsets = invert(c)",
        "n = count(S)",
        "new = allocate(N*n)",
        "pass 2, over each entry [i, j]:",
        "  A' = map(new[i*n + c(col(j) - i)] <- A(j))",
    ]
    assert text["executor"][-1].strip() == "y[i] += A'[i*n + k] * x[offsets(k) + i]"


@pytest.mark.parametrize(
    ("storage", "passes"),
    [
        # ELL derives a set for each of three arrays, and two maps; the sets are one, and the maps fuse.
        ("ell", (5, 3, 3, 2)),
        # Of COO's set and two maps, only the rows need a pass: CSR has the rest already.
        ("coo", (6, 3, 1, 1)),
        ("dia", (3, 2, 2, 2)),
        ("bcsr", (4, 2, 2, 2)),
    ],
)
def test_passes_are_counted_before_and_after(storage, passes, monkeypatch):
    assert graph_of(storage).passes == passes
    walks, visit = [], inspector._Walk.visit
    monkeypatch.setattr(inspector._Walk, "visit", lambda walk, nodes: walks.append(visit(walk, nodes)))
    convert(SLIDES, storage)
    assert len(walks) == passes[-1]


def test_without_values_the_map_and_its_pass_are_dead():
    graph = graph_of("bcsr", ("index", "block_col"))
    assert [[node.op for node in stage.visitors] for stage in graph.stages] == [["set"], []]


@pytest.mark.parametrize(
    ("storage", "reason"),
    [
        ("permute(j, i)", "Step 1, permute(j, i), cannot be applied to [i, j]: the bounds of j are read"),
        ("tile(j, 4)", "not affine. Apply make_dense first"),
        ("skew", "must follow make_dense"),
        ("compact_and_pad", "no guard to replace"),
        ("make_dense", "guard in place"),
        ("make_dense, compact(k)", "guard in place"),
        ("make_dense, make_dense", "Step 2, make_dense"),
        ("coo, dia", "has replaced"),
        ("make_dense, skew(k, by=k)", "by itself"),
        ("make_dense, tile(kk, 2)", "no loop 'kk'. Did you mean 'k'?"),
        ("make_dense, tile(i, 2), compact_and_pad(k, per=ii)", "ii must be the loop just outside k"),
        ("make_dense, permute(k)", "each of i, k once"),
        ("bcsr(0)", "size must be from 1"),
        ("bcsr, permute(ii, i, kk, k)", "just those loops must stay outside"),
        ("dia, reorder_data", "before make_dense"),
        ("tile(i, 2), reorder_iterations", "before any loop is changed"),
        ("reorder_iterations(lenght)", "Did you mean 'length'?"),
        (["tile(i, 1)"] * 40, "at most 32"),
    ],
)
def test_an_illegal_composition_is_refused_with_the_reason(storage, reason):
    with pytest.raises(InputError) as refusal:
        compose(storage)
    assert refusal.value.code == "illegal_composition"
    assert reason in refusal.value.message


@pytest.mark.parametrize(
    ("storage", "reason"),
    [
        ("bscr", "Did you mean 'bcsr'?"),
        ("tile(i)", "missing a required argument: 'size'"),
        ("tile(4, i)", "loop must be a name"),
        ("bcsr(big)", "height must be a whole number"),
        ("tile(i, 2.5)", "Cannot read"),
        ("tile(i, 2", "Cannot read"),
        ([{"tile": ["i", 2], "skew": None}], "Cannot read"),
        (7, "Cannot read"),
    ],
)
def test_a_misspelt_storage_is_explained(storage, reason):
    with pytest.raises(InputError) as refusal:
        compose(storage)
    assert reason in refusal.value.message


@pytest.mark.parametrize(
    "storage",
    [
        "Sliced-ELL(2)",
        ["make-dense(slot)", "tile(i", "2)", "permute(ii", "k", "i)", "compact-and-pad(k", "per=ii)"],
        [
            {"make_dense": "slot"},
            {"tile": {"loop": "i", "size": 2.0}},
            {"permute": ["ii", "k", "i", "j"]},
            {"compact_and_pad": {"per": "ii"}},
        ],
    ],
)
def test_spellings_of_one_format(storage):
    assert compose(storage).space == compose("sliced_ell(2)").space


def test_reordering_recovers_a_shuffled_band():
    shuffle = np.random.default_rng(0).permutation(200)
    band = sp.diags_array([1.0, 2.0, 3.0], offsets=[-1, 0, 1], shape=(200, 200), format="csr")
    stored = convert(band[shuffle][:, shuffle], ["reorder_iterations(rcm)", "reorder_data(rcm)", "dia"])
    assert stored.arrays["offsets"].tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    ("storage", "lanes"),
    [("csr", 1), ("coo", 1), ("bcsr(4)", 1), ("ell", 32), ("dia", 32), ("bcsr(64)", 32), ("sliced_ell", 32)],
)
def test_lanes_are_consecutive_rows_where_a_dense_loop_allows(storage, lanes):
    stored = convert(sp.eye_array(70, format="csr"), storage, lanes=32)
    rows, _ = stored.row.on_host(np.arange(stored.arrays["A"].size // lanes), stored.arrays)
    assert stored.lanes == rows.shape[1] == lanes
    assert (np.diff(rows) == 1).all()
