"""Masks as integers choose the same lanes as NumPy's arrays of booleans do."""

import numpy as np
import pytest

from tilesim.numerics import masks

AXES = {"row": 1, "col": 0, "scalar": (0, 1)}
RESULTS = {"row": np.s_[:, :1], "col": np.s_[:1, :], "scalar": np.s_[:1, :1]}


@pytest.fixture(params=[0, 0.01, 0.5, 0.99, 1])
def tile(request):
    return np.random.default_rng(0).random((32, 32)) < request.param


def test_a_mask_has_a_bit_for_each_place_in_order():
    assert masks.from_array(np.array([1, 0, 0, 1, 0, 0, 0, 0, 0, 1], bool)) == 0b1000001001
    assert masks.to_array(0b101, 4).tolist() == [True, False, True, False]
    assert masks.to_array(-1, 11).tolist() == [True] * 11


def test_transposing(tile):
    assert (masks.to_tile(masks.transposed(masks.from_array(tile))) == tile.T).all()


@pytest.mark.parametrize("dim", AXES)
@pytest.mark.parametrize(("reduced", "fold"), [(masks.reduced, np.any), (masks.wholly_reduced, np.all)])
def test_reducing(tile, dim, reduced, fold):
    expected = np.zeros_like(tile)
    expected[RESULTS[dim]] = fold(tile, AXES[dim], keepdims=True)
    assert (masks.to_tile(reduced(masks.from_array(tile), dim)) == expected).all()


@pytest.mark.parametrize(
    ("dim", "row", "part"),
    [(None, 0, ...), ("row", 0, 0), ("row", 7, 7), ("col", 0, np.s_[:, :1]), ("scalar", 0, (0, 0))],
)
def test_broadcasting(tile, dim, row, part):
    assert (masks.to_tile(masks.repeated(masks.from_array(tile), dim, row)) == tile[part]).all()


def test_a_corner():
    assert (masks.to_tile(masks.corner(3, 19)) == np.pad(np.ones((3, 19)), [(0, 29), (0, 13)])).all()
