"""A quick subset of the comparisons for matmul, compute costs, lessons and launch."""

from statistics import fmean

import pytest

import tilesim as ts
from benchmarks.accuracy import report
from benchmarks.accuracy.cases import compare
from benchmarks.accuracy.datasets import compute_costs, launch, lessons, load_cases, matmul
from tilesim.kernels.matmul import Params

SHARDED = {"in0": "l1", "out": "l1"}


# Microseconds from TT-Metalium's GEMM_FLOPS report (Apache-2.0).
@pytest.mark.parametrize(
    ("preset", "shape", "format", "fidelity", "blocks", "memory", "measured"),
    [
        ("wormhole", (512, 512, 512), "bf16", "HiFi2", (2, (2, 2), (1, 2)), SHARDED, 13.05),
        ("wormhole", (2048, 2048, 2048), "bf16", "HiFi2", (8, (8, 8), (1, 8)), SHARDED, 218.2),
        ("wormhole", (1024, 2048, 2048), "bf16", "HiFi4", (8, (4, 8), (1, 8)), SHARDED, 169.6),
        ("wormhole", (512, 1024, 2048), "bfp8", "LoFi", (4, (2, 8), (1, 8)), SHARDED, 32.32),
        ("wormhole", (2048, 2048, 2048), "bfp4", "LoFi", (8, (8, 8), (4, 2)), {}, 121.8),
        ("blackhole", (2560, 3328, 3328), "bfp4", "LoFi", (8, (8, 8), (4, 2)), {}, 117.5),
    ],
)
def test_quoted_products(preset, shape, format, fidelity, blocks, memory, measured):
    sizes = dict(zip(("m", "k", "n", "in0_block_w", "out_block", "subblock"), shape + blocks, strict=True))
    params, device = Params(**sizes, **memory, format=format, math_fidelity=fidelity), ts.load_device(preset)
    assert device.microseconds(matmul.predict(params, device)) == pytest.approx(measured, rel=0.12)


# From Komorebi's tile costs and tutorial (Apache-2.0).
@pytest.mark.parametrize(
    ("group", "case", "format", "cycles"),
    [
        ("move", "copy_and_pack", "bf16", 49.0),
        ("move", "copy_and_pack", "fp32_to_dst", 133.8),
        ("sync", "page_turn_1_in_flight", "bf16", 169),
        ("matmul", "LoFi_1x1x4", "bf16", 32.4),
        ("matmul", "HiFi4_2x2x4", "bf16", 68.3),
        ("sfpu_loop", "add", "bf16", 227),
    ],
)
def test_quoted_loops(group, case, format, cycles):
    assert compute_costs.loop_for(group, case, format)(ts.load_device("blackhole")) == pytest.approx(
        cycles, rel=0.1
    )


@pytest.mark.parametrize(
    ("lesson", "variant", "cores", "tiles", "pages", "microseconds"),
    [(19, "", 1, 64, 1, 54.6), (22, "", 12, 60, 2, 5.6), (26, "owner", 8, 8, 1, 5.1), (27, "", 6, 4, 2, 7.4)],
)
def test_quoted_lessons(lesson, variant, cores, tiles, pages, microseconds):
    row = {"lesson": str(lesson), "variant": variant, "cores": cores, "tiles": tiles, "cb_pages": pages}
    assert lessons.predict(row, ts.load_device("blackhole")) / 1350 == pytest.approx(microseconds, rel=0.15)


def test_a_launch_is_the_sum_of_its_parts(run_kernels):
    costs = {"command_cycles": 1000, "processor_cycles": 100, "core_cycles": 10, "warm_up_cycles": 1}
    device = ts.load_device("blackhole", launch=costs)
    assert launch.launch(("writer",), 1, device) == 1111
    assert launch.launch(("reader", "compute"), 2, device) == 1410

    async def reader(k):
        pass

    with ts.Session(device) as session:
        run = session.load(ts.Program("p", reader=reader))
        groups = [(0, 4), (1, 2), (3, 2)]  # the last has a core that is still cold
        assert [run.wait(run.submit("p", group=group)).cycles for group in groups] == [1141, 1120, 1121]


def test_the_small_rows_meet_their_targets(shared_data):
    cases = load_cases(shared_data / "silicon", ["compute_costs", "lessons", "matmul"])
    groups = report.grouped(compare(c for c in cases if c.packets <= 600), lambda row: row.case.target)
    assert len(groups) == 3
    for target, rows in groups.items():
        assert fmean(abs(row.error) for row in rows) <= target.mean
        assert max(abs(row.error) for row in rows) <= target.worst
