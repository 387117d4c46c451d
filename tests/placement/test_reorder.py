import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from tilesim.errors import InputError
from tilesim.sparse import reorder_matrix


def count_blocks(matrix, side):
    return len({(row // side, column // side) for row, column in zip(*matrix.nonzero(), strict=True)})


def band(rows, columns):
    return np.abs(np.arange(rows)[:, None] * columns / rows - np.arange(columns)) < 3


@given(st.integers(1, 30), st.integers(1, 30), st.booleans(), st.sampled_from([0, 0.05, 0.3]))
def test_a_reordered_product_comes_back_in_the_users_order(rows, columns, square, density):
    rng, shape = np.random.default_rng(rows), (rows, rows if square else columns)
    matrix, x = rng.integers(1, 9, shape) * (rng.random(shape) < density), rng.integers(9, size=shape[1])
    for method in ("none", "rcm", "auto"):
        found = reorder_matrix(matrix, method, block=(4, 4))
        assert np.array_equal((found.matrix @ x[found.columns])[np.argsort(found.rows)], matrix @ x)
        assert (found.blocks_before, found.blocks_after) == (
            count_blocks(matrix, 4),
            count_blocks(found.matrix, 4),
        )
    assert found.blocks_after <= found.blocks_before


@pytest.mark.parametrize("shape", [(400, 400), (600, 300)])
def test_a_band_is_found_after_rows_and_columns_are_shuffled_apart(shape):
    rng = np.random.default_rng(0)
    shuffled = band(*shape)[rng.permutation(shape[0])][:, rng.permutation(shape[1])]
    found = reorder_matrix(shuffled)
    assert found.method == "rcm"
    assert found.blocks_after <= 1.2 * count_blocks(band(*shape), 32) < found.blocks_before / 3


def test_auto_leaves_a_matrix_that_cannot_gain():
    found = reorder_matrix(scipy.sparse.block_diag([np.ones((32, 32))] * 3))
    assert found.method == "none"
    assert found.rows.tolist() == found.columns.tolist() == list(range(96))


def test_real_matrices_gain_or_are_left(shared_data):
    graph, mesh = (scipy.io.mmread(shared_data / f"matrices/{name}.mtx") for name in ("ca-GrQc", "bcsstk13"))
    assert reorder_matrix(graph).blocks_after < 3200
    assert reorder_matrix(mesh, "rcm").blocks_after > reorder_matrix(mesh).blocks_after == 815


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="Did you mean 'rcm'"):
        reorder_matrix(np.eye(3), "rmc")
