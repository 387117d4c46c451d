import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilesim as ts
from tilesim import rowwise
from tilesim.kernels import layer_norm, rms_norm

SMALL_L1 = {"l1_bytes": 332 * 1024}


@settings(max_examples=12)
@given(
    shape=st.tuples(st.integers(1, 170), st.integers(1, 330)),
    mean=st.floats(-100, 100),
    preset=st.sampled_from(["wormhole", "blackhole"]),
)
def test_any_matrix_is_normalised(simulate, shape, mean, preset):
    assert simulate(layer_norm, shape=shape, mean=mean, preset=preset)[0].verified()


@pytest.mark.parametrize("shape", [(1,), (45,), (3, 17, 64)])
def test_the_result_has_the_shape_of_the_input(simulate, shape):
    outcome, _ = simulate(layer_norm, shape=shape)
    assert outcome.result().shape == shape
    assert outcome.verified()


@pytest.mark.parametrize("columns", [1, 3])
def test_rows_whose_values_all_round_alike_are_verified(simulate, columns):
    assert simulate(layer_norm, shape=(200, columns), mean=100)[0].verified()


def test_epsilon_damps_the_result(simulate):
    damped, _ = simulate(layer_norm, shape=(32, 64), epsilon=1e12)
    assert damped.verified()
    assert np.ptp(damped.result(), axis=0).max() < 0.01  # only the bias is left


@pytest.mark.parametrize(("columns", "reads"), [(200, 1), (1250, 3)])
def test_a_row_is_read_again_only_if_it_does_not_fit(simulate, columns, reads):
    outcome, _ = simulate(layer_norm, shape=(40, columns), grid=(1, 1), device=SMALL_L1)
    assert outcome.facts["reads_of_input"] == reads
    assert outcome.verified()


def test_the_tolerance_catches_unmasked_padding(simulate, monkeypatch):
    monkeypatch.setattr(layer_norm.kernels, "make_scalers", lambda k, cb, _: rowwise.make_scalers(k, cb))
    with pytest.warns(UserWarning, match="padding"):
        assert not simulate(layer_norm, shape=(32, 300))[0].verified()


def test_timing_only_takes_the_same_cycles(simulate):
    full, timed = (simulate(layer_norm, shape=(150, 170), values=values)[1] for values in (True, False))
    assert full.cycles == timed.cycles


def test_rms_norm_keeps_the_mean(simulate):
    outcome, _ = simulate(rms_norm, shape=(40, 100), mean=3, gamma=False)
    x = np.random.default_rng(0).normal(3, 1, (40, 100))
    assert np.allclose(outcome.result(), x / np.sqrt((x**2).mean(axis=1, keepdims=True)), atol=0.02)


@pytest.mark.parametrize(
    ("shard_shape", "cores"), [((32, 384), 3), ((96, 32), 12), ((32, 96), 12), ((96, 128), 3)]
)
@pytest.mark.parametrize("rms", [False, True])
def test_shards_are_normalised_without_reading_them_from_dram(simulate, shard_shape, cores, rms):
    outcome, summary = simulate(
        layer_norm, shape=(90, 380), shard_shape=shard_shape, grid=(4, 4), rms=rms, gamma=False, beta=False
    )
    assert outcome.verified()
    assert (outcome.facts["cores_used"], summary.dram_bytes) == (cores, 0)


@pytest.mark.parametrize(("shard_shape", "words"), [((32, 96), "do not divide"), ((32, 32), "do not fit")])
def test_shards_that_cannot_work_are_refused(simulate, shard_shape, words):
    with pytest.raises(ts.InputError, match=words):
        simulate(layer_norm, shape=(32, 160), shard_shape=shard_shape)


def test_row_major_gains_are_read_without_padding(simulate):
    outcome, summary = simulate(rms_norm, shape=(32, 96), gamma_layout="row_major", residual=True)
    assert outcome.verified()
    assert summary.dram_bytes == 3 * 3 * 2048 + 96 * 2


def test_padding_does_not_cost_a_block_float_its_precision(simulate):
    outcome, _ = simulate(layer_norm, shape=(32, 20), mean=20, gamma=False, output_format="bfloat8_b")
    assert abs(outcome.result() - outcome.reference()).max() < 0.15
