import re

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import coo_array, csr_array, save_npz

from tilesim.errors import InputError
from tilesim.sparse.files import read_dense, read_matrix

shapes = st.tuples(st.integers(1, 8), st.integers(1, 8))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("numpy")


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
@given(
    arrays(st.sampled_from(["f8", "f4", "i1", "u8", "c8", "?"]), shapes, elements=st.booleans()),
    st.booleans(),
)
def test_what_save_npz_writes_reads_back(folder, layout, pattern, compressed):
    matrix = pattern * np.arange(1, pattern.size + 1).reshape(pattern.shape).astype(pattern.dtype)
    save_npz(folder / "m.npz", csr_array(matrix).asformat(layout), compressed=compressed)
    assert np.array_equal(read_matrix(folder / "m.npz").toarray(), matrix)


@given(
    arrays(st.sampled_from(["<f2", ">f4", "<f8", ">i2", "u1"]), shapes, elements=st.integers(0, 99)),
    st.sampled_from("CF"),
)
def test_what_save_writes_reads_back(folder, matrix, order):
    np.save(folder / "m.npy", np.asarray(matrix, order=order))
    np.savez_compressed(folder / "m.npz", weights=matrix)
    for path in (folder / "m.npy", folder / "m.npz"):
        assert np.array_equal(read_matrix(path).toarray(), matrix)
        dense = read_dense(path)
        assert np.array_equal(dense, matrix)
        assert dense.dtype == np.float64
        assert dense.flags.writeable


def test_rectangular_blocks_and_narrow_duplicates(folder):
    matrix = np.arange(24).reshape(4, 6) % 5
    save_npz(folder / "m.npz", csr_array(matrix).tobsr((2, 3)))
    assert np.array_equal(read_dense(folder / "m.npz"), matrix)
    save_npz(folder / "m.npz", coo_array((np.int8([100, 100]), ([0, 0], [0, 0]))))
    assert read_matrix(folder / "m.npz").sum() == 200


def test_a_vector_is_a_column_of_a_sparse_matrix(folder):
    np.save(folder / "v.npy", [1.0, 0, 3])
    save_npz(folder / "v.npz", coo_array(np.array([1.0, 0, 3])))
    assert read_dense(folder / "v.npy").tolist() == [1, 0, 3]
    for name in ("v.npy", "v.npz"):
        assert read_matrix(folder / name).toarray().tolist() == [[1], [0], [3]]


@pytest.mark.parametrize("read", [read_matrix, read_dense])
@pytest.mark.parametrize(
    ("array", "message"),
    [
        ([[1, 2], [np.nan, 4]], "at [1, 0], the value nan is not a finite"),
        ([[1, 1e5]], "at [0, 1], the value 100000.0 is beyond the range of float16"),
        ([[1j]], "is complex"),
        (np.zeros((2, 2, 2)), "(2, 2, 2)"),
        (np.array(["a"]), "wrong type"),
        (np.zeros(2, ml_dtypes.bfloat16), "save it as float32"),
    ],
)
def test_arrays_that_cannot_be_used(folder, read, array, message):
    np.save(folder / "m.npy", array)
    with pytest.raises(InputError, match=r"m\.npy: .*" + re.escape(message)):
        read(folder / "m.npy", format="float16")


def test_nothing_is_unpickled(tmp_path):
    class LeavesAMark:
        def __reduce__(self):
            return (tmp_path / "mark").touch, ()

    objects = np.array([LeavesAMark()])
    np.save(tmp_path / "m.npy", objects)
    np.savez(tmp_path / "m.npz", format=objects, shape=[1, 1])
    for name in ("m.npy", "m.npz"):
        with pytest.raises(InputError, match="pickled"):
            read_matrix(tmp_path / name)
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"indices": [0, 2]}, "indices[1] = 2 is out of range"),
        ({"indices": [-1, 0]}, "indices[0] = -1 is out of range"),
        ({"indices": [0.5, 1]}, "wrong type"),
        ({"indptr": [0, 5, 2]}, "must rise"),
        ({"indptr": [0, 2]}, "'indptr' should hold 3"),
        ({"shape": [2, 2, 2]}, "not a matrix's"),
        ({"format": b"lil"}, "'lil' is not one of"),
        ({"format": b"coo"}, "no 'row' array"),
        ({"format": b"bsr", "data": np.ones((2, 3, 3))}, "do not divide"),
    ],
)
def test_a_saved_matrix_is_not_trusted(folder, changes, message):
    identity = {"format": b"csr", "shape": [2, 2], "data": [1, 1], "indices": [0, 1], "indptr": [0, 1, 2]}
    np.savez(folder / "m.npz", **identity | changes)
    with pytest.raises(InputError, match=re.escape(message)):
        read_matrix(folder / "m.npz")


def test_several_arrays_are_not_guessed_between(folder):
    np.savez(folder / "m.npz", a=[1], b=[2])
    with pytest.raises(InputError, match="several arrays"):
        read_dense(folder / "m.npz")
