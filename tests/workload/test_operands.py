import numpy as np
import pytest

from tilesim.documents import Document, Origin, validate
from tilesim.errors import InputError
from tilesim.workload.operands import DenseOperand, SparseOperand
from tilesim.workload.params import Params


class Operands(Params):
    sparse: SparseOperand | None = None
    dense: DenseOperand = DenseOperand(size=4)


@pytest.fixture
def given(tmp_path):
    return lambda **params: validate(Operands, Document(params, {(): Origin("job.yaml")}, tmp_path))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_pattern_has_the_share_of_blocks_asked_for(given, rng):
    sparse = given(sparse={"pattern": "Power-Law", "shape": "128x128", "density": "25%"}).sparse
    assert sparse.load(rng).nnz == 4 * 32 * 32
    assert sparse.load(rng, block=64).nnz == 64 * 64
    assert given(sparse={"shape": [10, 10], "density": 0.07, "block": 1}).sparse.load(rng).nnz == 7


def test_files_are_found_beside_the_yaml(given, tmp_path, rng):
    (tmp_path / "m.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 1\n2 1 5\n")
    np.save(tmp_path / "x.npy", [[1, 2, 3], [4, 5, 6]])
    params = given(sparse="m.mtx", dense="x.npy")
    assert params.sparse.load(rng).toarray().tolist() == [[0, 0], [5, 0]]
    assert params.dense.load(rng, (2, None)).tolist() == [[1, 2, 3], [4, 5, 6]]
    assert params.model_dump(mode="json") == {
        "sparse": str(tmp_path / "m.mtx"),
        "dense": str(tmp_path / "x.npy"),
    }
    with pytest.raises(InputError, match=r"x.npy has shape \[2, 3\], not \[3, any\]"):
        params.dense.load(rng, (3, None))


@pytest.mark.parametrize(
    ("saved", "wanted", "got"), [((3,), (3, None), (3, 1)), ((3,), (None, 3), (1, 3)), ((3, 1), (3,), (3,))]
)
def test_a_vector_takes_the_shape_that_is_wanted(given, tmp_path, rng, saved, wanted, got):
    np.save(tmp_path / "v.npy", np.ones(saved))
    assert given(dense="v.npy").dense.load(rng, wanted).shape == got


@pytest.mark.parametrize("written", [16, 16.0, "16", {"size": 16}])
def test_a_size_is_the_free_dimension(given, rng, written):
    assert given(dense=written).dense.load(rng, (None, 5)).shape == (16, 5)


def test_a_huge_random_operand_is_refused_before_it_is_made(given, rng):
    with pytest.raises(InputError, match="limit tensor_bytes"):
        given(dense=2**20).dense.load(rng, (2**20, None))


@pytest.mark.parametrize(
    ("params", "told"),
    [
        ({"sparse": "absent.mtx"}, "sparse: There is no file"),
        ({"sparse": 3}, "sparse: expected a matrix file, or"),
        ({"sparse": {"shape": [4, 4]}}, "sparse: a pattern needs its density"),
        (
            {"sparse": {"shape": [4, 4], "densty": 1}},
            "sparse.densty: there is no such key. Did you mean 'density'",
        ),
        ({"sparse": {"shape": [4, 4], "density": 10}}, "sparse.density: expected at most 1"),
        ({"sparse": {"shape": [4, 4], "density": 1, "pattern": "bandd"}}, "Did you mean 'banded'"),
        ({"sparse": {"shape": [4, 2**40], "density": 1}}, "limit matrix_dimension"),
        ({"dense": 0}, "dense: expected more than 0"),
        ({"dense": 2.5}, "dense: expected a whole number"),
        ({"dense": True}, "dense: expected a whole number"),
        ({"dense": None}, "dense: expected a size"),
    ],
)
def test_a_bad_operand_is_explained(given, params, told):
    with pytest.raises(InputError) as refused:
        given(**params)
    assert told in refused.value.message
