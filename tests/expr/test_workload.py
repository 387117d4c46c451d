import json

import numpy as np
import pytest

from tilesim.cli import main


@pytest.fixture
def run(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*options, **params):
        job = {"device": {"preset": "wormhole", "grid": [3, 3]}, "workload": "expression", "params": params}
        (tmp_path / "job.yaml").write_text(json.dumps(job))
        status = main(["run", "job.yaml", "--json", *options])
        return status, json.loads(capfd.readouterr().out)

    return call


def test_files_in_and_a_result_out(run):
    rng = np.random.default_rng(0)
    a, w, bias = rng.integers(-2, 3, (50, 40)), rng.integers(-2, 3, (40, 3)), np.array([1.0, -2, 3])
    np.save("a.npy", np.asfortranarray(a))
    np.save("w.npy", np.pad(w.T, ((0, 0), (0, 2))).ravel())
    np.save("bias.npy", bias)
    inputs = {
        "a": {"file": "a.npy"},
        "w": {"file": "w.npy", "shape": [40, 3], "layout": "column_major"},
        "bias": "bias.npy",
    }
    status, report = run("--save", "out.npz", expr="relu(a @ w + bias)", inputs=inputs)
    assert (status, report["verified"]) == (0, True)
    assert (np.load("out.npz")["result"] == np.maximum(a @ w + bias, 0)).all()


def test_the_report_says_what_was_fused_and_saved(run):
    params = {
        "expr": "layer(layer(x, v), w)",
        "functions": {"layer(x, w)": "relu(x @ w + 1)"},
        "inputs": {"x": {"shape": [70, 40], "pad": 3}, "v": [40, 50], "w": {"shape": "50x10"}},
    }
    _, fused = run(**params, show=["propagate", "schedule"])
    _, plain = run("--timing-only", **params, fuse=False)
    assert fused["verified"] and fused["cycles"] < plain["cycles"] == fused["facts"]["unfused_cycles"]
    assert sum(kernel["cycles"] for kernel in fused["tables"]["kernels"]) == fused["cycles"]
    assert "one product" in fused["tables"]["not_fused"][-1]["reason"]
    assert "pad 3" in fused["facts"]["ir_after_propagate"] and "relu_tile" in fused["facts"]["schedule"]


@pytest.mark.parametrize("text", ["log(a) * sqrt(b)", "a / b", "a / (a * b + b)", "exp(a) / max(b)"])
@pytest.mark.parametrize("fuse", [True, False])
def test_right_results_verify(run, text, fuse):
    status, report = run(expr=text, inputs={"a": [100, 100], "b": [100, 100]}, fuse=fuse, compare=False)
    assert (status, report["verified"]) == (0, True)


def test_a_chain_before_a_product_gets_every_bit_of_float32(run):
    np.save("a.npy", np.full((32, 32), 1 + 2.0**-20))
    np.save("b.npy", np.ones((32, 32)))
    inputs = {"a": "a.npy", "b": "b.npy"}
    assert run("--save", "out.npz", expr="(a - b) @ b", inputs=inputs, format="float32")[0] == 0
    assert (np.load("out.npz")["result"] == 32 * 2.0**-20).all()


def test_values_too_small_for_float32_verify_beside_larger_ones(run):
    inputs = {"a": {"shape": [32, 32], "range": [-14.5, -3]}}
    assert run(expr="gelu(a)", inputs=inputs, format="float32")[0] == 0


def test_an_overflow_is_not_verified(run):
    status, report = run(expr="exp(a)", inputs={"a": {"shape": [9, 9], "range": [0, 20]}}, format="float16")
    assert (status, report["verified"]) == (1, False) and "overflow" in report["advice"][-1]
    assert report["error"]["code"] == "wrong_result"
    assert "is inf" in report["error"]["message"] and "within" not in report["error"]["message"]


def test_a_result_without_a_bound_is_not_called_wrong(run, capfd):
    inputs = {"a": [40, 100], "b": {"shape": [40, 100], "range": [0.25, 0.25]}}
    status, report = run(expr="1 / (abs(a) * b - abs(a) / 4 + 1e-12)", inputs=inputs, compare=False)
    assert (status, report["verified"], report["error"]["code"]) == (1, False, "unverifiable_result")
    assert report["error"]["message"] == "4,000 of 4,000 values cannot be verified: their error has no bound."
    assert report["cycles"] > 0 and "A wider format" in report["advice"][-1]
    assert main(["run", "job.yaml"]) == 1
    assert "NOT VERIFIED" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("text", "inputs", "code"),
    [
        ("a + b", {"a": [3, 4], "b": [4, 3]}, "shape_mismatch"),
        ("a +", {"a": [3, 4]}, "bad_expression"),
        ("a", {"a": [2**24, 2**24]}, "limit_exceeded"),
        ("a", {"a": {"shape": [2**12, 1], "pad": 2**24}}, "limit_exceeded"),
        ("a @ a.T", {"a": [100_000, 1]}, "limit_exceeded"),
        ("a", {"a": {"shape": [3, 4], "range": [-1e308, 1e308]}}, "bad_value"),
        ("log(a - 9)", {"a": [3, 4]}, "undefined_result"),
    ],
)
def test_bad_input_exits_with_2(run, text, inputs, code):
    status, report = run(expr=text, inputs=inputs)
    assert (status, report["error"]["code"]) == (2, code)


def test_a_trace_of_fused_kernels_can_be_explained(run, capfd):
    assert run("--trace", "run.trace", expr="softmax(a @ a)", inputs={"a": [70, 70]})[0] == 0
    assert main(["explain", "run.trace"]) == 0
    assert "chain.py" in capfd.readouterr().out  # the line that ran the fused chain


def test_a_sum_of_tilized_inputs_is_bounded_as_the_matrix_unit_rounds_it(run):
    lines = {"shape": [150, 100], "layout": "row_major"}
    status, report = run(expr="(a + b) @ c", inputs={"a": lines, "b": lines, "c": [100, 4]}, compare=False)
    assert (status, report["verified"]) == (0, True)
