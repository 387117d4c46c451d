import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from tilesim.errors import InputError
from tilesim.sparse.formats import convert, inspector, to_blocks
from tilesim.sparse.formats.compositions import FORMATS

from .strategies import SLIDES, compositions, matrices


def lists(stored):
    return {name: array.tolist() for name, array in stored.arrays.items()}


def test_the_slides_coo_arrays():
    assert lists(convert(SLIDES, "coo")) == {
        "A": [1, 5, 7, 2, 3, 6, 4],
        "row": [0, 0, 1, 1, 2, 2, 3],
        "col": [0, 1, 0, 1, 2, 3, 3],
    }


@pytest.mark.parametrize("storage", ["dia", ["make_dense", "skew", "compact_and_pad"]])
def test_the_slides_dia_arrays(storage):
    arrays = convert(SLIDES, storage).arrays
    assert set(arrays) == {"A", "offsets"}
    assert arrays["offsets"].tolist() == [-1, 0, 1]
    assert arrays["A"].reshape(4, 3).tolist() == [[0, 1, 5], [7, 2, 0], [0, 3, 6], [0, 4, 0]]


@pytest.mark.parametrize(
    ("storage", "expected"),
    [
        ("csr", {"A": [1, 5, 7, 2, 3, 6, 4], "index": [0, 2, 4, 6, 7], "col": [0, 1, 0, 1, 2, 3, 3]}),
        ("ell", {"A": [1, 5, 7, 2, 3, 6, 4, 0], "col": [0, 1, 0, 1, 2, 3, 3, 0]}),
        ("bcsr(2)", {"A": [1, 5, 7, 2, 3, 6, 0, 4], "index": [0, 1, 2], "block_col": [0, 1]}),
        ("block_diagonal(2)", {"A": [1, 5, 7, 2, 3, 6, 0, 4], "offsets": [0]}),
        (
            "sliced_ell(3)",
            {"A": [1, 7, 3, 5, 2, 6, 4, 0, 0], "index": [0, 2, 3], "col": [0, 0, 2, 1, 1, 3, 3, 0, 0]},
        ),
    ],
)
def test_other_formats_of_the_slides_matrix(storage, expected):
    assert lists(convert(SLIDES, storage)) == expected


@settings(max_examples=300)
@given(matrices(), compositions() | st.sampled_from(list(FORMATS)), st.sampled_from([1, 1, 2, 4]))
def test_any_legal_composition_converts_back_and_multiplies(matrix, storage, lanes):
    stored = convert(matrix, storage, lanes=lanes)
    x = np.arange(1.0, matrix.shape[1] + 1)
    assert np.array_equal(stored.to_csr().toarray(), matrix.toarray())
    assert np.array_equal(stored @ x, matrix @ x)


@settings(max_examples=60)
@given(matrices(), compositions())
def test_batches_do_not_change_the_arrays(matrix, storage):
    whole = lists(convert(matrix, storage))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inspector, "BATCH_ENTRIES", 3)
        assert lists(convert(matrix, storage)) == whole


@given(matrices())
def test_a_composition_gives_scipys_csc(matrix):
    arrays, csc = convert(matrix, "make_dense, permute(k, i), compact(i, per=k)").arrays, matrix.tocsc()
    assert np.array_equal(arrays["index"], csc.indptr)
    assert np.array_equal(arrays["row"], csc.indices)
    assert np.array_equal(arrays["A"], csc.data)


@given(matrices(), st.integers(1, 5), st.integers(1, 5))
def test_blocks_are_scipys(matrix, height, width):
    blocks = to_blocks(matrix, (height, width))
    padded = np.pad(matrix.toarray(), [(0, -matrix.shape[0] % height), (0, -matrix.shape[1] % width)])
    expected = sp.csr_array(padded).tobsr((height, width))
    expected.sort_indices()
    assert blocks.grid == (padded.shape[0] // height, padded.shape[1] // width)
    assert np.array_equal(blocks.rows, np.arange(blocks.grid[0]).repeat(np.diff(expected.indptr)))
    assert np.array_equal(blocks.columns, expected.indices)
    assert np.array_equal(blocks.values, expected.data)
    located = to_blocks(matrix, (height, width), values=False)
    assert located.values is None
    assert np.array_equal(located.columns, blocks.columns)


def test_unsorted_duplicates_are_summed_in_a_copy():
    matrix = sp.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3]), shape=(1, 2))
    assert convert(matrix, "ell").to_csr().toarray().tolist() == [[2, 5]]
    assert matrix.indices.tolist() == [1, 0, 1]


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("storage", ["ell", "dia", "block_diagonal"])
def test_exploding_padding_is_refused_before_it_is_allocated(storage):
    n = 50_000
    arrow = sp.csr_array((np.ones(n), (np.zeros(n, int), np.arange(n))), shape=(n, n))

    def refuse():
        with pytest.raises(InputError, match="for 50,000 non-zeros") as refusal:
            convert(arrow, storage)
        assert refusal.value.code == "padding_explodes"

    assert peak_bytes(refuse) < 10e6


def test_make_dense_builds_nothing_dense():
    n = 2**24
    corners = sp.csr_array(([1.0, 2.0], ([0, 63], [n - 1, 0])), shape=(64, n))
    assert peak_bytes(lambda: convert(corners, "dia")) < 1e6
    assert convert(corners, "dia").arrays["offsets"].tolist() == [-63, n - 1]
