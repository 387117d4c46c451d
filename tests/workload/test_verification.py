import numpy as np
import pytest
from scipy.sparse import csr_array

from tilesim.errors import InputError
from tilesim.workload.verification import as_numbers, verify


def judged(*values):
    return verify(*(as_numbers(value, "value") for value in values))


def test_the_bound_holds_on_both_sides():
    assert not judged([1.0, 2.5], [1.0, 2.0], 0.5).problem
    assert "1 of 2 values are wrong" in judged([1.0, 2.5], [1.0, 2.0], 0.499).problem


def test_each_element_has_its_own_bound():
    verdict = judged([[10, 0], [0, 1]], np.zeros((2, 2)), [[20, 0], [0, 0.5]])
    assert "at [1, 1], is 1 and should be 0 within 0.5" in verdict.problem
    assert (verdict.max_error, verdict.tolerance_used) == (10, 2)


@pytest.mark.parametrize(
    "values",
    [(np.nan, 1, np.inf), (1, np.nan, np.inf), (np.nan, np.nan, 1), (1, 1, np.nan), (np.inf, 1, np.inf)],
)
def test_nan_and_overflow_never_pass(values):
    assert judged(*values).problem


def test_an_error_far_into_a_large_result_is_found():
    result = np.zeros((700, 700), np.float32)
    result[699, 3] = 1
    assert "at [699, 3]" in judged(result, np.zeros_like(result), 0).problem


def test_shapes_must_match_without_broadcasting():
    assert "shape (2, 1)" in judged(np.ones((2, 1)), np.ones(2), 0).problem
    with pytest.raises(InputError, match="does not fit"):
        judged(np.ones(2), np.ones(2), np.ones(3))


@pytest.mark.parametrize("kind", [csr_array, np.array])
def test_sparse_results_are_compared_where_either_has_a_value(kind):
    reference = csr_array([[0.0, 2.0], [0.0, 0.0]])
    assert not judged(kind([[0, 2.1], [0, 0]]), reference, reference * 0.1).problem
    assert "at [1, 0]" in judged(kind([[0, 2], [0.1, 0]]), reference, reference * 0.1).problem
    assert "at [0, 1]" in judged(kind([[0.0, 0], [0, 0]]), reference, 1).problem
    assert not judged(kind([[0.0]]), csr_array([[0.0]]), 0).problem


def test_a_result_that_is_not_numbers_is_refused():
    with pytest.raises(InputError, match="must be real numbers"):
        judged(None, 1, 0)
    with pytest.raises(InputError, match="must be one array"):
        judged((np.ones((2, 3)), np.ones(2)), 1, 0)


def test_the_message_names_the_rows_and_columns_that_are_wrong():
    result = np.zeros((100, 100))
    result[[31, 32, 63], 10:] = 1
    assert (
        "270 of 10,000 values are wrong, all within [31:33 or 63, 10:100]."
        in judged(result, 0 * result, 0).problem
    )
    assert "all within" not in judged(np.eye(100), 0 * result, 0).problem


def test_where_no_error_is_allowed_the_worst_is_the_largest():
    assert "at [1], is 9 and should be 2." in judged([2, 9, 5], [1, 2, 3], 0).problem
