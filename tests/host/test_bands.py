"""Tensors that are written, read and verified a band at a time."""

import numpy as np
import pytest

import tilesim as ts

DEVICE = {"preset": "wormhole", "grid": [3, 2]}
SHAPES = [(5,), (70_001,), (45, 70), (300, 333), (7, 33, 40), (100, 20, 40), (2, 300, 290), (2, 3, 5, 34)]
LAYOUTS = [("tile", None), ("tile", 7 * 4096), ("row_major", None), ("row_major", 1004)]


def counting(shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def recorded(array, asked):
    return ts.Banded(array.shape, lambda rows: asked.append(rows) or array[rows])


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(("layout", "page_bytes"), LAYOUTS)
def test_any_slice_of_a_tensor_is_numpys(shape, layout, page_bytes):
    array, asked = counting(shape), []
    with ts.Session(DEVICE) as session:
        tensor = session.tensor(recorded(array, asked), "int32", layout, page_bytes=page_bytes)
        for rows in np.s_[:, 1:2, 31:65, -3:, 4:2, 10**6 :]:
            np.testing.assert_array_equal(tensor.read(rows), array[rows], strict=True)
    assert [row for rows in asked for row in range(rows.start, rows.stop)] == list(range(shape[0]))


def test_no_band_is_made_for_skipped_values_or_a_tensor_that_does_not_fit():
    asked = []
    with ts.Session(DEVICE, values=False) as session:
        tensor = session.tensor(recorded(counting((64, 64)), asked))
        assert np.isnan(tensor.read(slice(3, 5))).sum() == 2 * 64
        with pytest.raises(ts.InputError, match="L1 overflows"):
            session.tensor(recorded(counting((2048, 2048)), asked), "int32", memory="l1")
    assert not asked


@pytest.mark.parametrize(
    ("band", "words"),
    [
        (lambda rows: np.zeros((4, 5)), r"Band 0:4 of a \(4, 4\) array has shape \(4, 5\)"),
        (lambda rows: np.full((4, 4), 0.5), "cannot hold 0.5"),
        (lambda rows: np.full((4, 4), 1j), "real numbers"),
    ],
)
def test_a_bad_band_is_named_and_keeps_no_memory(band, words):
    with ts.Session(DEVICE) as session:
        available = session.l1_available_bytes
        with pytest.raises(ts.InputError, match=words):
            session.tensor(ts.Banded((4, 4), band), "int32", memory="l1")
        assert session.l1_available_bytes == available


@pytest.mark.parametrize("rows", [3, slice(0, 4, 2), np.s_[:, :2]], ids=str)
def test_only_a_plain_slice_can_be_read(rows):
    with ts.Session(DEVICE) as session, pytest.raises(ts.InputError, match="slice of tensor 0's first axis"):
        session.tensor(np.ones((4, 4))).read(rows)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shape": 64}, "A shape lists sizes"),
        ({"shape": (32, 64), "shards": {(0, 0): [0.5, 1]}}, "exactly once"),
        ({"shape": (32, 64), "shards": {(0, 0): "01"}}, "exactly once"),
    ],
)
def test_a_bad_shape_or_page_is_named(options, words):
    with ts.Session(DEVICE) as session, pytest.raises(ts.InputError, match=words):
        session.empty(**options)


def test_verification_takes_each_band_once_and_misses_no_element():
    reference, asked = counting((2100, 1024)), []
    assert ts.Outcome(recorded(reference, asked), reference).verified()
    assert len(asked) > 1
    assert [row for rows in asked for row in range(rows.start, rows.stop)] == list(range(2100))
    for place in [(0, 0), (asked[1].start - 1, -1), (asked[1].start, 0), (-1, -1)]:
        result, bound = reference.copy(), np.zeros_like(reference)
        result[place] += 1
        banded = [recorded(array, []) for array in (result, reference, bound)]
        assert not ts.Outcome(*banded).verified()
        bound[place] = 1
        assert ts.Outcome(*banded).verified()
