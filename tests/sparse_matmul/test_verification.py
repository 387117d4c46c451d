"""The verdict passes every right result, and fails one that lacks a single block product."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilesim as ts
from tilesim.host import banded
from tilesim.kernels.sparse_matmul.multicast import division
from tilesim.kernels.sparse_matmul.placed import passes
from tilesim.workload import verification

FORMATS = ["float32", "bfloat16", "float16", "bfloat8_b", "bfloat4_b"]
FIDELITIES = ["LoFi", "HiFi2", "HiFi3", "HiFi4"]
MODES = ["sparse_x_dense", "dense_x_sparse", "sampled"]


@pytest.fixture
def drop_a_product(monkeypatch):
    """Takes the last product out of the longest vertex, so that the kernels never multiply it."""
    complete = passes.vertices_by_core

    def lacking(*args):
        cores = complete(*args)
        vertex = max(itertools.chain(*cores), key=lambda vertex: len(vertex.left))
        assert len(vertex.left) > 1
        del vertex.left[-1], vertex.right[-1]
        return cores

    def lacking_in_a_band(*args, deal=division._deal_band):
        lines, dealt = deal(*args)
        vertex = dealt[0][-1][0]
        del vertex.columns[-1], vertex.rights[-1]
        return lines, dealt

    def drop():
        monkeypatch.setattr(passes, "vertices_by_core", lacking)
        monkeypatch.setattr(division, "_deal_band", lacking_in_a_band)

    return drop


def awkward_case(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    family = pick(("float16", "float32"), *2 * [tuple(name for name in FORMATS if name != "float16")])
    formats = {name: pick(*family) for name in ("format", "partial_format")}
    formats["output_format"] = pick(None, None, *family)
    widest = 1 if "float16" in formats.values() else 12
    draw = pick(
        rng.standard_normal,
        rng.random,  # all of one sign, so that errors do not cancel
        lambda shape: np.full(shape, 0.7),
        lambda shape: rng.standard_normal(shape) * 10 ** rng.uniform(-3 * widest, widest, shape),
        lambda shape: rng.standard_normal(shape) * 10.0 ** (-1.7 * widest - 1),  # sums that underflow
    )
    mode, inner = pick(*MODES), pick(1, 50, 700)
    shape = {"sparse_x_dense": (40, inner, 33), "dense_x_sparse": (inner, 40, 33), "sampled": (40, 33, inner)}
    options = {
        "math_fidelity": pick(*FIDELITIES),
        "placement": pick("block_group", "round_robin", "multicast", "multicast", "forward_both"),
        "parts": pick(1, 5),
        "reduce": pick("owner", "tree"),
        "free_l1": pick(None, None, 60_000),
        "operands": pick("dram", "dram", "l1"),
    }
    return (mode, *shape[mode], 0.8, draw), formats | options


@settings(max_examples=30)
@given(seed=st.integers(0, 2**32))
def test_a_right_result_passes_in_any_format(run, random_product, seed):
    rng = np.random.default_rng(seed)
    product, options = awkward_case(rng)
    problem = run(**random_product(rng, *product)[0], **options).problem
    may_underflow = "float16" in options.values() or abs(product[-1]((99,))).min() < 1e-18
    is_coarse = options["partial_format"] == "bfloat4_b"
    assert (
        not problem or (may_underflow and "underflowed" in problem) or (is_coarse and "may lack" in problem)
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": "dense_x_sparse", "format": "float32", "math_fidelity": "HiFi3"},
        {"mode": "sampled", "format": "bfloat4_b", "math_fidelity": "LoFi"},
        {"format": "bfloat8_b", "partial_format": "bfloat16", "parts": 4},
        {"format": "float16", "math_fidelity": "LoFi", "placement": "multicast"},
    ],
    ids=str,
)
def test_one_product_of_two_hundred_is_missed(run, random_product, drop_a_product, options):
    mode, rng = options.get("mode", "sparse_x_dense"), np.random.default_rng(0)
    shape = {"sparse_x_dense": (32, 6400, 32), "dense_x_sparse": (6400, 32, 32), "sampled": (32, 32, 6400)}
    params = random_product(rng, mode, *shape[mode], 1, rng.standard_normal)[0] | options
    assert not run(**params, grid=(2, 1)).problem
    drop_a_product()
    assert "values are wrong" in run(**params, grid=(2, 1)).problem


def test_a_faint_block_is_missed_among_values_of_many_sizes(run, files, drop_a_product):
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((32, 128)) * np.logspace(-15, 15, 32)[:, None]
    matrix[1:, 96:] = 0  # the last block has only the row that is 10**30 times fainter than the strongest,
    matrix[0, 96:] *= 1e-3  # and is faint even there
    params, _ = files("sparse_x_dense", matrix, rng.standard_normal((128, 32)))
    assert not run(**params, placement="block_group", grid=(1, 1)).problem
    drop_a_product()
    assert "values are wrong" in run(**params, placement="block_group", grid=(1, 1)).problem


@pytest.mark.parametrize(("format", "most"), [("bfloat16", 4e-3), ("float32", 2e-3), ("bfloat8_b", 2e-2)])
def test_the_result_is_near_numpys_and_the_report_says_how_near(run, random_product, format, most):
    rng = np.random.default_rng(0)
    params, expected = random_product(rng, "sparse_x_dense", 100, 300, 50, 0.6, rng.standard_normal)
    found = run(**params, format=format, reorder="rcm")
    error = np.linalg.norm(found.result - expected) / np.linalg.norm(expected)
    assert error < most
    assert found.facts["relative_error"] == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize("mode", ["sparse_x_dense", "dense_x_sparse"])
@pytest.mark.parametrize("reorder", ["none", "rcm"])
def test_bands_of_a_large_product_are_in_the_users_order(run, random_product, monkeypatch, mode, reorder):
    rng = np.random.default_rng(0)
    params, expected = random_product(rng, mode, 300, 290, 270, 0.2)
    found = run(**params, reorder=reorder, format="float16", partial_format="float16")
    np.testing.assert_array_equal(found.result, expected)
    np.testing.assert_array_equal(found.outcome.reference(), expected)

    monkeypatch.setattr(verification, "bands", lambda shape: banded.bands(shape, 1))
    assert replace(found.outcome, reference=expected, tolerance=0).verified()
    assert replace(found.outcome, result=expected).verified()


def test_sums_that_the_output_cannot_hold_are_named(run, files):
    params, _ = files("sparse_x_dense", np.full((32, 32), 100.0), np.full((32, 32), 100.0))
    with pytest.raises(ts.InputError, match=r"reach 3.2e\+05.*set output_format to float32"):
        run(**params, format="float16", output_format="float16")
    assert (run(**params, format="float16").result == 320_000).all()
