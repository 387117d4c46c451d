"""Every library workload verifies when it is sound, and none does once its result is spoilt."""

import importlib
import itertools
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse

import tilesim as ts
from tilesim.workload.outcome import judge
from tilesim.workload.verification import as_numbers


def pattern(rows, columns, density=1.0):
    return {"pattern": "uniform", "shape": (rows, columns), "density": density}


def expression(text, format="bfloat16", **inputs):
    return "expression", {"expr": text, "inputs": inputs, "format": format, "compare": False}


# For each workload, a small run, and runs so long that rounding is about as large as one tile product.
RUNS = [
    ("matmul", {"m": 33, "k": 64, "n": 33}),
    ("matmul", {"m": 1, "k": 2048, "n": 1, "strategy": "naive"}),
    ("matmul", {"m": 32, "k": 32768, "n": 32, "strategy": "naive"}),
    ("matmul", {"m": 32, "k": 32768, "n": 32, "format": "bfloat8_b", "math_fidelity": "LoFi"}),
    ("matmul", {"m": 32, "k": 4096, "n": 3, "format": "bfloat4_b"}),
    ("sparse_matmul", {"sparse": pattern(40, 64), "dense": 1}),
    ("sparse_matmul", {"sparse": pattern(32, 8192), "dense": 32, "output_format": "bfloat4_b"}),
    ("sparse_matmul", {"sparse": pattern(32, 8192), "dense": 32, "partial_format": "bfloat8_b", "parts": 4}),
    ("sparse_matmul", {"sparse": pattern(64, 64, 0.5), "dense": 2048, "mode": "sampled", "reorder": "rcm"}),
    ("spmv", {"sparse": pattern(20, 20, 0.3)}),
    ("spmv", {"sparse": pattern(2, 8192)}),
    expression("relu(a @ b + 1)", a=[5, 40], b=[40, 3]),
    expression("a @ a @ a @ a @ a @ a @ a @ a", "bfloat8_b", a=[32, 32]),
    expression("tanh(a @ b / 99) @ c", a=[32, 8192], b=[8192, 32], c=[32, 32]),
    ("reduce", {"cores": 2}),
    ("reduce", {"cores": 16}),
    ("layer_norm", {"shape": (3, 40)}),
    ("layer_norm", {"shape": (2, 16384)}),
    ("rms_norm", {"shape": (2, 4096), "fp32_dest_acc_en": False}),
    ("softmax", {"shape": (3, 40), "numeric_stable": False}),
    ("softmax", {"shape": (2, 16384), "numeric_stable": False, "math_approx_mode": True}),
    ("attention", {"heads": 1, "sequence": 64, "causal": False}),
    ("attention", {"heads": 1, "sequence": 8192, "mode": "decode"}),
    ("stencil", {"shape": (32, 32), "steps": 2}),
    ("stencil", {"shape": (32, 32), "steps": 200}),
]
# The calls that add one term to a sum.
TERMS = {
    "reduce": ["add_binary_tile"],
    **{name: ["reduce_tile"] for name in ("layer_norm", "rms_norm", "softmax")},
}


def run(workload, params, drop=None):
    """The outcome, and how many terms were added, of which the one numbered `drop` is left out."""
    module, calls = importlib.import_module(f"tilesim.kernels.{workload}"), itertools.count()

    def dropping(call):
        return lambda *args, **options: None if next(calls) == drop else call(*args, **options)

    with pytest.MonkeyPatch.context() as patch:
        for name in TERMS.get(workload, ["matmul_tiles", "matmul_block"]):
            patch.setattr(ts.Compute, name, dropping(getattr(ts.Compute, name)))
        with ts.Session({"preset": "wormhole", "grid": [4, 4]}, checks=False) as session:
            return module.run(session, module.Params(**params), np.random.default_rng(0)), next(calls)


def spoilt(values, rng):
    """Zeros, an infinity, a NaN, and the smaller half of the values flushed to zero."""
    yield np.zeros_like(values)
    for value in (np.inf, -np.inf, np.nan):
        one = values.copy()
        one.flat[rng.choice(np.flatnonzero(values))] = value
        yield one
    yield np.where(abs(values) <= np.median(abs(values[values != 0])), 0, values)


@pytest.mark.parametrize(("workload", "params"), RUNS, ids=str)
def test_only_the_sound_run_is_verified(workload, params):
    rng = np.random.default_rng(0)
    outcome, terms = run(workload, params)
    result, verdict = judge(outcome)
    assert verdict.problem == ""

    result = as_numbers(result, "result")
    for values in spoilt(result.toarray() if scipy.sparse.issparse(result) else result, rng):
        assert not replace(outcome, result=values).verified()
    assert not run(workload, params, drop=rng.integers(terms))[0].verified()


def test_a_value_outside_a_sampled_pattern_is_wrong():
    outcome, _ = run("sparse_matmul", {"sparse": pattern(64, 256, 0.2), "dense": 32, "mode": "sampled"})
    result = outcome.result().toarray()
    assert replace(outcome, result=result).verified()
    result.flat[np.flatnonzero(result == 0)[-1]] = 1
    assert "1 of" in judge(replace(outcome, result=result))[1].problem


@pytest.mark.parametrize("workload", ["sparse_matmul", "spmv", "expression"])
@pytest.mark.parametrize(
    ("scale", "format", "underflows"),
    [
        (1e-9, "float16", True),
        (1e-7, "float16", True),
        (1e-42, "bfloat16", True),
        (1e-9, "bfloat16", False),
        (1, "float16", False),
    ],
)
def test_an_underflow_is_not_verified(tmp_path, workload, scale, format, underflows):
    matrix = np.random.default_rng(0).standard_normal((64, 64)) * scale
    np.save(tmp_path / "a.npy", matrix)
    scipy.sparse.save_npz(tmp_path / "a.npz", scipy.sparse.csr_array(matrix))
    _, params = expression("a @ b", format, a=tmp_path / "a.npy", b=[64, 32])
    params = params if workload == "expression" else {"sparse": tmp_path / "a.npz", "format": format}
    verdict = judge(run(workload, params)[0])[1]
    assert ("underflowed" in verdict.problem, bool(verdict.problem)) == (underflows, underflows)


@pytest.mark.parametrize("workload", ["sparse_matmul", "spmv"])
def test_one_row_that_underflows_beside_a_strong_one_is_not_verified(tmp_path, workload):
    scipy.sparse.save_npz(tmp_path / "a.npz", scipy.sparse.csr_array(np.diag([1, 1e-9])))
    outcome, _ = run(workload, {"sparse": tmp_path / "a.npz", "format": "float16"})
    assert "underflowed" in judge(outcome)[1].problem


@pytest.mark.parametrize(
    ("workload", "params", "words"),
    [
        (*expression("exp(a)", a={"shape": [2, 2], "range": [800, 900]}), "Every value is infinite"),
        (*expression("exp(a)", a={"shape": [2, 2], "range": [-200, -100]}), "underflowed"),
        (*expression("exp(a)", a={"shape": [2, 2], "range": [-900, -800]}), "underflowed"),
        (
            "stencil",
            {
                "shape": (4, 4),
                "steps": 150,
                "weights": dict.fromkeys(["centre", "north", "south", "west", "east"], 1e-3),
            },
            "underflowed",
        ),
    ],
)
def test_a_result_beyond_the_range_is_not_verified_even_if_the_reference_is_too(workload, params, words):
    verdict = judge(run(workload, params)[0])[1]
    assert words in verdict.problem and verdict.code == "unverifiable_result"
