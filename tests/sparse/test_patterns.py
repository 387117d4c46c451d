import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilesim.errors import InputError
from tilesim.sparse.patterns import generate

PATTERNS = ["uniform", "banded", "power_law", "block_local"]


def present(pattern, shape, density):
    return generate(pattern, shape, density=density, block=1).toarray() != 0


@pytest.mark.parametrize("pattern", PATTERNS)
@given(
    shape=st.tuples(st.integers(1, 90), st.integers(1, 90)),
    block=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    density=st.sampled_from([0, 0.001, 0.05, 0.3, 0.9, 1]),
)
def test_the_share_of_blocks_is_exact_and_each_is_full(pattern, shape, block, density):
    matrix = generate(pattern, shape, density=density, block=block)
    assert matrix.shape == shape
    assert matrix.has_canonical_format
    filled = matrix.toarray() != 0
    blocks = [
        filled[y : y + block[0], x : x + block[1]]
        for y in range(0, shape[0], block[0])
        for x in range(0, shape[1], block[1])
    ]
    assert all(each.all() or not each.any() for each in blocks)
    wanted = max(density * len(blocks), int(density > 0))
    assert sum(each.all() for each in blocks) == pytest.approx(wanted, abs=0.500001)


def test_a_band_is_tridiagonal_at_that_density():
    index = np.arange(10)
    assert np.array_equal(present("banded", (10, 10), 0.28), abs(index[:, None] - index) <= 1)


@pytest.mark.parametrize("window", [(4, 4), (2, 6), (6, 2)])
def test_attention_stays_within_windows(window):
    expected = np.kron(np.eye(4), np.ones(window))
    assert np.array_equal(present("attention", expected.shape, 0.25), expected)


@pytest.mark.parametrize("density", [0.02, 0.15])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_power_law_is_skewed_where_uniform_is_not(density, axis):
    skewed, even = (present(pattern, (400, 400), density).sum(axis) for pattern in ("power-law", "uniform"))
    assert skewed.max() > 6 * np.median(skewed)
    assert even.max() < 3 * np.median(even)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_seed_decides(pattern):
    first, again, other = (generate(pattern, (99, 99), density=0.4, rng=seed) for seed in (1, 1, 2))
    assert (first != again).nnz == 0 < (first != other).nnz


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_vast_sparse_grid_is_never_held(pattern):
    assert generate(pattern, (2**21, 2**21), density=100 / 2**32).nnz == 100 * 1024


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pattern": "bandd"}, "Did you mean 'banded'"),
        ({"density": 10}, "from 0 to 1, not 10"),
        ({"density": np.nan}, "from 0 to 1"),
        ({"shape": (0, 4)}, "shape must be"),
        ({"block": 0}, "block must be"),
        ({"shape": (2**25, 1)}, "matrix_dimension"),
        ({"shape": (2**20, 2**20)}, "matrix_entries"),
    ],
)
def test_bad_requests(changes, message):
    with pytest.raises(InputError, match=message):
        generate(**{"pattern": "uniform", "shape": (64, 64), "density": 0.5} | changes)
