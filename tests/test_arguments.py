import numpy as np
import pytest
from scipy.sparse import eye_array

import tilesim as ts
from tilesim import blocked, expr, sparse

MATRIX = eye_array(64, format="csr")


@pytest.mark.parametrize("block", [16, (16, 16), [16, 16], np.array([16, 16]), np.int64(16)])
def test_a_block_is_a_side_or_both_sides_everywhere(block):
    assert sparse.to_blocks(MATRIX, block).grid == (4, 4)
    assert sparse.reorder_matrix(MATRIX, block=block).blocks_before == 4
    assert sparse.generate("uniform", (64, 64), density=0.25, block=block).nnz == 4 * 16 * 16


@pytest.mark.parametrize(
    ("call", "subject"),
    [
        (lambda: ts.Buffer(0, True, "bfloat16"), "The page count of buffer 0"),
        (lambda: ts.Buffer(0, 1.5, "bfloat16"), "The page count of buffer 0"),
        (lambda: sparse.place(sparse.BlockProduct(np.eye(2), 1), 0), "cores"),
        (lambda: sparse.to_blocks(MATRIX, (0, 4)), "Each side of block"),
        (lambda: sparse.reorder_matrix(MATRIX, block=(4, 4, 4)), "block"),
        (lambda: expr.matrix(np.ones(4), shape=4), "shape"),
        (lambda: blocked.plan_product(ts.load_device(), (4, 4, 4), subblock=2), "subblock"),
    ],
)
def test_a_bad_number_has_one_code_and_is_named(call, subject):
    with pytest.raises(ts.InputError, match=f"^{subject} must be") as refusal:
        call()
    assert refusal.value.code == "bad_value"
