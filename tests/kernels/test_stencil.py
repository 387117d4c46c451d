import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilesim as ts
from tilesim.kernels import stencil

NONE = dict.fromkeys(["centre", "north", "south", "west", "east"], 0)


@settings(max_examples=12)
@given(
    shape=st.tuples(st.integers(1, 170), st.integers(1, 170)),
    steps=st.integers(1, 5),
    weights=st.fixed_dictionaries(dict.fromkeys(NONE, st.floats(-2, 2))),
    grid=st.tuples(st.integers(1, 3), st.integers(1, 3)),
    preset=st.sampled_from(["wormhole", "blackhole"]),
)
def test_any_field_on_any_grid(simulate, shape, steps, weights, grid, preset):
    assert simulate(stencil, shape=shape, steps=steps, weights=weights, grid=grid, preset=preset)[
        0
    ].verified()


@pytest.mark.parametrize(
    ("side", "down", "across"), [("north", 3, 0), ("south", -3, 0), ("west", 0, 3), ("east", 0, -3)]
)
def test_one_weight_carries_the_field_across_cores_exactly(simulate, side, down, across):
    start = simulate(stencil, shape=(70, 90), steps=1, weights=NONE | {"centre": 1})[0].result()
    moved = simulate(stencil, shape=(70, 90), steps=3, weights=NONE | {side: 1})[0].result()
    assert start.std() > 0.5
    assert np.array_equal(moved, np.roll(np.pad(start, 3), (down, across), (0, 1))[3:-3, 3:-3])


def test_a_further_step_moves_halos_and_nothing_from_dram(simulate):
    two, three = (simulate(stencil, shape=(128, 128), steps=steps)[1] for steps in (2, 3))
    assert three.dram_bytes == two.dram_bytes
    assert three.noc_bytes - two.noc_bytes == 8 * (2 * 2048 + 4)  # eight edges of two tiles and a signal


def test_the_tolerance_catches_a_lost_halo(simulate, monkeypatch):
    multiply = ts.Compute.matmul_tiles

    def without_the_north_halo(k, left, right, *tiles):
        if right != stencil.kernels.HALO:
            multiply(k, left, right, *tiles)

    monkeypatch.setattr(ts.Compute, "matmul_tiles", without_the_north_halo)
    assert not simulate(stencil, shape=(64, 64), steps=20)[0].verified()


def test_timing_only_takes_the_same_cycles(simulate):
    full, timed = (simulate(stencil, shape=(100, 130), values=values)[1] for values in (True, False))
    assert full.cycles == timed.cycles


@pytest.mark.parametrize(
    ("params", "says"),
    [({"shape": (2000, 2000)}, "field, twice"), ({"steps": 200, "weights": {"centre": 1.5}}, "may overflow")],
)
def test_parameters_that_cannot_work_are_refused(simulate, params, says):
    with pytest.raises(ts.InputError, match=says):
        simulate(stencil, **params)
