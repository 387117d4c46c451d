"""A quick subset of `python -m benchmarks.accuracy`."""

from statistics import fmean

import pytest

import tilesim as ts
from benchmarks.accuracy import fit, report
from benchmarks.accuracy.cases import Case, Comparison, Target, compare
from benchmarks.accuracy.datasets import load_cases
from benchmarks.accuracy.datasets.dram_interleaved import Copy, Pages, Stream
from benchmarks.accuracy.datasets.dram_sharing import Sharing
from benchmarks.accuracy.datasets.noc_bidirectional import BothWays
from benchmarks.accuracy.datasets.noc_dram import DramTransfers
from benchmarks.accuracy.datasets.noc_l1 import Multicasts, Unicasts

WORMHOLE, BLACKHOLE = "wormhole", "blackhole_p100"
CORNER, DIAGONAL, COLUMN = (0, 0, 1, 1), (1, 1, 1, 1), (0, 0, 1, 8)


# Cycles measured by Tenstorrent, from tt-low-level-documentation (CC BY 4.0).
@pytest.mark.parametrize(
    ("preset", "work", "measured", "tolerance"),
    [
        (WORMHOLE, Unicasts(CORNER, DIAGONAL, 2048, 1), 367, 0.08),
        (WORMHOLE, Unicasts(CORNER, DIAGONAL, 65536, 1, noc=1, read=True), 2597, 0.05),
        (WORMHOLE, Unicasts(CORNER, (0, 0, 8, 8), 256, 1, skip_self=True), 2403, 0.08),
        (BLACKHOLE, Unicasts(CORNER, DIAGONAL, 64, 1), 360, 0.05),
        (BLACKHOLE, Unicasts(CORNER, (0, 0, 11, 10), 64, 4, noc=1, read=True, skip_self=True), 14938, 0.08),
        (WORMHOLE, DramTransfers(1, 2048, 1, 0, read=True), 475, 0.08),
        (WORMHOLE, DramTransfers(1, 2048, 64, 0, read=True, interleaved=False), 6354, 0.05),
        (WORMHOLE, DramTransfers(1, 64, 64, 0, read=False, interleaved=False), 4669, 0.08),
        (BLACKHOLE, DramTransfers(1, 2048, 64, 0, read=False), 2884, 0.08),
        (WORMHOLE, Multicasts(CORNER, (0, 0, 8, 1), 2048, 4, loopback=True), 1020, 0.08),
        (WORMHOLE, Multicasts(CORNER, (0, 0, 8, 1), 2048, 4, loopback=True, linked=True), 659, 0.1),
        (BLACKHOLE, Multicasts((8, 0, 1, 1), (0, 0, 8, 8), 65536, 1), 2951, 0.05),
        (WORMHOLE, Multicasts(COLUMN, COLUMN, 65536, 1, loopback=True), 21824, 0.2),
        (WORMHOLE, Unicasts(COLUMN, COLUMN, 2048, 1), 2789, 0.08),
        (WORMHOLE, Unicasts((0, 0, 8, 8), (0, 0, 8, 8), 2048, 1), 39043, 0.12),
        (WORMHOLE, Unicasts((0, 0, 3, 3), (0, 0, 3, 3), 8192, 16), 143911, 0.15),
        (WORMHOLE, Unicasts(COLUMN, COLUMN, 8192, 16), 167647, 0.05),
        (WORMHOLE, DramTransfers(64, 2048, 64, 0, read=True), 45058, 0.15),
        (WORMHOLE, DramTransfers(64, 2048, 64, 1, read=True), 126533, 0.1),
        (WORMHOLE, DramTransfers(64, 2048, 64, 0, read=False), 163076, 0.1),
        (WORMHOLE, DramTransfers(64, 2048, 64, 1, read=False), 58568, 0.15),
        (BLACKHOLE, DramTransfers(110, 2048, 64, 0, read=True), 55346, 0.1),
        (BLACKHOLE, DramTransfers(110, 2048, 64, 1, read=False), 71073, 0.1),
        (WORMHOLE, Unicasts((0, 0, 4, 4), CORNER, 2048, 16, noc=1, read=True), 13762, 0.08),
        (WORMHOLE, Unicasts((0, 0, 8, 8), (0, 0, 8, 8), 2048, 1, noc=1, read=True), 99489, 0.25),
        (WORMHOLE, BothWays(1, 4096, 64), 8937, 0.1),
        (BLACKHOLE, BothWays(2, 8192, 16), 2560, 0.1),
        (WORMHOLE, Stream(Pages(8, 8, 1024, 64), read=True, noc=0), 21846, 0.1),
        (WORMHOLE, Copy(Pages(2, 2, 2048, 64)), 34622, 0.1),
        (WORMHOLE, Copy(Pages(8, 8, 4096, 16)), 56124, 0.12),
        # These are from Nick Brown's tt-sim (BSD 3-Clause).
        (WORMHOLE, Sharing(min, 8, 8, 4096, 256, read=True, spread=False), 122105, 0.05),
        (WORMHOLE, Sharing(min, 8, 8, 4096, 256, read=False, spread=False), 97012, 0.05),
        (WORMHOLE, Sharing(max, 8, 8, 4096, 256, read=True, spread=True), 89851, 0.12),
    ],
)
def test_quoted_measurements(preset, work, measured, tolerance):
    assert work(ts.load_device(preset)) == pytest.approx(measured, rel=tolerance)


def test_traces_meet_their_target(shared_data):
    rows = compare(load_cases(shared_data / "silicon", ["noc_traces"]))
    errors, target = [abs(row.error) for row in rows], rows[0].case.target
    assert fmean(errors) <= target.mean
    assert max(errors) <= target.worst


def test_a_sample_of_the_tables_meets_the_targets_for_the_mean(shared_data):
    cases = load_cases(shared_data / "silicon", ["noc_l1", "noc_dram"])
    rows = compare(case for case in cases if case.is_in_sample(40, 4000))
    groups = report.grouped(rows, lambda row: row.case.target)
    assert len(groups) == 3
    for target, group in groups.items():
        assert fmean(abs(row.error) for row in group) <= target.mean


def test_the_table_keeps_held_out_rows_apart():
    def row(point, predicted, **options):
        return Comparison(Case(Target(1, "T", 5, 20), "s", point, WORMHOLE, 100, float, **options), predicted)

    fitted = next(r for r in (row(str(point), 99) for point in range(20)) if r.case.fitted)
    table = report.error_table([fitted, row("a", 110, checks_only=True), row("b", 70, checks_only=True)])
    assert table.splitlines()[-1] == "| T | 3 | 13.7% | 66.7% | 1 | 20.0% | Wormhole: s, 14% |"


def test_the_fit_recovers_a_constant():
    work = Unicasts(CORNER, DIAGONAL, 64, 1)
    measured = work(ts.load_device(WORMHOLE, noc={"port_cycles": 33}))
    cases = [Case(Target(1, "T"), "s", "p", WORMHOLE, measured, work)]
    assert fit.descend(cases, {"noc.port_cycles": 25}, "noc.port_cycles") == {"noc.port_cycles": 33}
