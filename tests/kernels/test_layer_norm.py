import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilesim.kernels import layer_norm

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


@pytest.mark.parametrize(("columns", "reads"), [(500, 1), (1250, 3)])
def test_a_row_is_read_again_only_if_it_does_not_fit(simulate, columns, reads):
    outcome, _ = simulate(layer_norm, shape=(40, columns), grid=(1, 1), device=SMALL_L1)
    assert outcome.facts["reads_of_input"] == reads
    assert outcome.verified()


def test_the_tolerance_catches_unmasked_padding(simulate, monkeypatch):
    monkeypatch.setattr("tilesim.Compute.mul_binary_tile", lambda *arguments: None)
    with pytest.warns(UserWarning, match="padding"):
        assert not simulate(layer_norm, shape=(32, 300))[0].verified()


def test_timing_only_takes_the_same_cycles(simulate):
    full, timed = (simulate(layer_norm, shape=(150, 170), values=values)[1] for values in (True, False))
    assert full.cycles == timed.cycles
