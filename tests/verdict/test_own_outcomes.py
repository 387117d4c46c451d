"""A user's own `Outcome` is verified only by a check that could have failed, and its error is measured."""

import json

import numpy as np
import pytest

import tilesim as ts
from tilesim.cli import main
from tilesim.workload.outcome import judge

X = np.random.default_rng(0).standard_normal((40, 50))
MASKED = np.where(X > 0, X, -np.inf)


@pytest.mark.parametrize(
    ("result", "reference", "tolerance", "words"),
    [
        (0 * X, X, 9, "zeros would have passed"),
        (X, X, 9, "zeros would have passed"),
        (X, X, np.inf, "zeros would have passed"),
        (X, X, abs(X), "zeros would have passed"),
        (0 * X, 1e-9 * X, 1e-3, "zeros would have passed"),
        (X / 8, X, 0.9 * abs(X), "mostly error"),
        ([np.inf, -np.inf], [np.inf, -np.inf], 0, "Every value is infinite"),
    ],
)
def test_a_check_that_proves_nothing_is_no_verdict(result, reference, tolerance, words):
    verdict = judge(ts.Outcome(result, reference, tolerance))[1]
    assert words in verdict.problem and verdict.code == "unverifiable_result"


@pytest.mark.parametrize(
    "values",
    [
        (0 * X, 0 * X, 1e-3),
        (X + 0.01, X, 0.02),
        (np.round(X**8), X**8, 0.5),  # most of them are below the tolerance
        (MASKED, MASKED, 0),
        (np.where(X > 0, 0, -np.inf),) * 2,
        (3, 3),
        (np.zeros((0, 4)), np.zeros((0, 4))),
    ],
)
def test_sound_outcomes_are_verified(values):
    assert ts.Outcome(*values).verified()


@pytest.mark.parametrize("mean", [0, 1e7])
def test_the_error_is_measured_as_numpy_would(mean):
    rng = np.random.default_rng(0)
    reference = mean + rng.standard_normal((1500, 800)) + np.linspace(0, 3, 1500)[:, None]
    result = reference + rng.uniform(-0.4, 0.5, reference.shape)
    verdict = judge(ts.Outcome(result, reference, 0.6))[1]
    assert verdict.pcc == pytest.approx(np.corrcoef(result.ravel(), reference.ravel())[0, 1], rel=1e-8)
    assert verdict.relative_error == pytest.approx(
        np.linalg.norm(result - reference) / np.linalg.norm(reference)
    )
    assert verdict.max_error == abs(result - reference).max()


def test_the_report_gives_the_error_and_counts_infinities(tmp_path, capsys):
    outcome = "tilesim.Outcome([1, 2, 4, -1e999], [1, 2, 3, -1e999], 1.5)"
    (tmp_path / "own.py").write_text(f"import tilesim\ndef run(*_): return {outcome}")
    (tmp_path / "job.yaml").write_text("workload: own.py")
    assert main(["run", str(tmp_path / "job.yaml")]) == 0
    report = capsys.readouterr().out
    assert "verified, but 1 of the values is infinite" in report
    assert f"relative 0.27, largest 1, PCC {np.corrcoef([1, 2, 4], [1, 2, 3])[0, 1]:.6f}" in report


def test_a_sweep_shows_the_error_of_each_format_beside_its_cycles(tmp_path, capsys):
    job = tmp_path / "job.yaml"
    job.write_text(
        "{workload: matmul, params: {m: 64, k: 64, n: 64}, sweep: {params.format: [fp32, bf16, bf4]}}"
    )
    assert main(["sweep", str(job), "--workers", "1"]) == 0
    assert "PCC" in capsys.readouterr().out
    assert main(["sweep", str(job), "--json"]) == 0
    rows = sorted(json.loads(capsys.readouterr().out)["rows"], key=lambda row: row["relative_error"])
    assert [row["point"]["params.format"] for row in rows] == ["fp32", "bf16", "bf4"]
    assert rows[0]["pcc"] > rows[1]["pcc"] > rows[2]["pcc"] > 0.9
