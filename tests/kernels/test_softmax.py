import numpy as np
import pytest
from pydantic import ValidationError
from scipy import special

from tilesim.kernels import softmax


@pytest.mark.parametrize("stable", [True, False])
@pytest.mark.parametrize("shape", [(1,), (2, 3, 19, 19), (40, 330)])
def test_the_result_is_scipys(simulate, shape, stable):
    outcome, _ = simulate(softmax, shape=shape, scale=0.5, numeric_stable=stable)
    x = np.random.default_rng(0).normal(size=shape)
    assert np.allclose(outcome.result(), special.softmax(x / 2, axis=-1), rtol=0.02, atol=0)
    assert outcome.verified()


def test_a_causal_mask_hides_later_columns(simulate):
    outcome, _ = simulate(softmax, shape=(2, 2, 70, 70), mask="causal")
    assert ((outcome.result() > 0) == np.tri(70, dtype=bool)).all()
    assert outcome.verified()


def test_a_padding_mask_is_read_once_for_each_batch(simulate):
    outcome, summary = simulate(softmax, shape=(2, 3, 64, 64), mask="padding", cores=1)
    assert summary.dram_bytes == (24 + 24 + 2 * 2) * 2048
    assert outcome.verified()


@pytest.mark.parametrize(("columns", "reads"), [(300, 1), (2000, 3)])
def test_a_row_is_read_again_only_if_it_does_not_fit(simulate, columns, reads):
    outcome, _ = simulate(softmax, shape=(8, columns), mask="padding", device={"l1_bytes": 332 * 1024})
    assert outcome.facts["reads_of_input"] == reads
    assert outcome.verified()


def test_the_fast_exponential_is_faster_and_rougher(simulate):
    (close, slow), (rough, fast) = (simulate(softmax, math_approx_mode=mode) for mode in (False, True))
    assert fast.cycles < 0.7 * slow.cycles
    assert abs(rough.result() - rough.reference()).max() > 2 * abs(close.result() - close.reference()).max()
    assert rough.verified()


@pytest.mark.parametrize(
    ("params", "words"),
    [({"format": "fp16"}, "cannot mix float16"), ({"shard_shape": (32, 32)}, "whole rows")],
)
def test_what_the_card_cannot_do_is_refused(params, words):
    with pytest.raises(ValidationError, match=words):
        softmax.Params(**params)
