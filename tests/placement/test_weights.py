"""Weights from .safetensors files, and magnitude pruning."""

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
from safetensors.numpy import save_file

import tilesim as ts
from tilesim import sparse

WEIGHT = np.array([[1, -9, 0, 2, 7], [1, 1, 0, 2, 0], [3, 3, -4, -4, 0.5]])


@pytest.fixture
def model(tmp_path):
    tensors = {
        "up.weight": WEIGHT.astype(ml_dtypes.bfloat16),
        "down.weight_orig": WEIGHT.astype(np.float16),
        "down.weight_mask": WEIGHT > 1,
        "tiny.weight": WEIGHT.astype(ml_dtypes.float8_e4m3fn),
        "conv.weight": np.ones((2, 2, 3, 3), np.float32),
        "nan.weight": np.full((2, 2), np.nan, np.float32),
    }
    save_file(tensors, tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def test_a_weight_is_read_by_name_or_as_the_only_matrix(model, tmp_path):
    assert (sparse.read_matrix(model, tensor="up.weight").toarray() == WEIGHT).all()
    assert (sparse.read_matrix(model, tensor="down.weight").toarray() == WEIGHT * (WEIGHT > 1)).all()
    save_file({"weight": WEIGHT, "bias": np.ones(3)}, tmp_path / "layer.bin")
    assert (sparse.read_matrix(tmp_path / "layer.bin").toarray() == WEIGHT).all()


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.coo_array])
def test_pruning_keeps_the_blocks_of_largest_magnitude(kind):
    # The sums of the 2x2 blocks are 12, 4, 7 and 6, 8, 0.5.
    kept = [[1, -9, 0, 0, 7], [1, 1, 0, 0, 0], [0, 0, -4, -4, 0]]
    assert sparse.prune(kind(WEIGHT), 0.5, block=2).toarray().tolist() == kept
    assert sparse.prune(kind(WEIGHT), 0.2).data.tolist() == [-9, 7, -4]
    assert sparse.prune(kind(WEIGHT), 0).nnz == 0
    assert (sparse.prune(kind(WEIGHT), 1, block=64).toarray() == WEIGHT).all()


def test_an_operand_prunes_by_the_workloads_block_unless_it_has_its_own(model):
    written = {"file": model, "tensor": "up.weight", "density": "17%"}
    assert ts.SparseOperand(**written).load(None, block=2).data.tolist() == [1, -9, 1, 1]
    assert ts.SparseOperand(**written, block=1).load(None, block=2).data.tolist() == [-9, 7, -4]


@pytest.mark.parametrize(
    ("tensor", "told"),
    [
        (None, "5 matrices, and you must name one"),
        ("up.wieght", r"none is called 'up.wieght'. Try 'up.weight' \(3 x 5\)"),
        ("tiny.weight", "is F8_E4M3"),
        ("conv.weight", "a matrix has two dimensions"),
        ("nan.weight", "not a finite number"),
    ],
)
def test_a_weight_that_cannot_be_used_is_explained(model, tensor, told):
    with pytest.raises(ts.InputError, match=told):
        sparse.read_matrix(model, tensor=tensor, density=0.5)


def test_a_file_that_is_cut_short_is_named(model):
    model.write_bytes(model.read_bytes()[:-5])
    with pytest.raises(ts.InputError, match=r"not a whole \.safetensors file"):
        sparse.read_matrix(model, tensor="up.weight")
