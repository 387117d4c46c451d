"""Wormhole's adder makes a sum of minus one unit 2^27 times too large. The verdict says so, and no more."""

import numpy as np
import pytest

import tilesim as ts
from tilesim.cli import main
from tilesim.workload.verification import verify


@pytest.mark.parametrize(("device", "corner", "faults"), [("wormhole", -16, 1), ("blackhole", -(2**-23), 0)])
def test_a_run_is_verified_and_names_the_fault(tmp_path, device, corner, faults):
    a, b = np.random.default_rng(0).integers(1, 4, (2, 96, 96)).astype(np.float32)
    a[0], b[:, 0] = 0, 0
    a[0, ::32], b[::32, 0] = [1, 2**-12, 1], [1, -(2**-11), -1]  # the sums are 1, 1 - 2^-23 and -2^-23
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b)
    job = tmp_path / "job.yaml"
    params = "{sparse: a.npy, dense: b.npy, placement: round_robin, parts: 1}"
    job.write_text(f"device: {device}\nworkload: sparse_matmul\nparams: {params}")
    report = ts.run_workload(job)
    assert main(["run", str(job), "--save", str(tmp_path / "c.npz")]) == 0
    assert np.load(tmp_path / "c.npz")["result"][0, 0] == corner
    assert (report.verified, report.adder_faults, "adder" in repr(report)) == (True, faults, bool(faults))


@pytest.mark.parametrize(
    ("wrong", "faults", "is_excused"),
    [
        (np.s_[0, ::32], 3, True),
        (np.s_[0, ::32], 2, False),
        (np.s_[0, :1], 0, False),
        (np.s_[0, :3], 99, False),
    ],
)
def test_only_as_many_scattered_values_as_faults_are_excused(wrong, faults, is_excused):
    reference = np.ones((96, 96))
    result = reference.copy()
    result[wrong] = -15
    assert (not verify(result, reference, 0.1, [faults]).problem) == is_excused
