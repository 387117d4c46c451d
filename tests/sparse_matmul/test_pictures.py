"""`tilesim plot`."""

import json

import numpy as np
import pytest

from tilesim.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.yaml").write_text(
        "workload: sparse_matmul\ndevice: {preset: wormhole, grid: [2, 2]}\n"
        "params: {sparse: {shape: [256, 256], density: 0.25}, dense: 128}\n"
    )

    def run(line, status=0):
        assert main(line.split()) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in line else printed.out + printed.err

    return run


def test_the_roofline_has_the_runs_own_figures(command):
    run, roofline = command("run job.yaml --timing-only --json"), command("plot roofline job.yaml --json")
    operations = 2 * 16 * 32 * 32 * 128
    assert roofline["tflops"] == pytest.approx(operations / run["microseconds"] / 1e6)
    assert roofline["flops_per_byte"] == pytest.approx(operations / run["dram_bytes"])
    assert roofline["peak_tflops"] == pytest.approx(4, rel=0.15)  # about one for each core at HiFi4
    assert roofline["tflops"] < roofline["roof_tflops"]


def test_the_density_sweep_finds_where_dense_overtakes(command):
    options = "--set params.placement=round_robin --json"
    sweep = command(f"plot density job.yaml --densities 5%,1 {options}")
    sparse, full = (point["cycles"] for point in sweep["points"])
    assert (
        sparse == command(f"run job.yaml --timing-only --set params.sparse.density=0.05 {options}")["cycles"]
    )
    assert sparse < sweep["dense_cycles"] < full and 0.05 < sweep["crossover"] < 1


def test_a_file_is_not_plotted_above_its_own_density(command):
    np.save("a.npy", np.kron(np.eye(4), np.ones((32, 32))))
    sweep = command("plot density job.yaml --densities 0.125,0.5,1 --set params.sparse=a.npy --json")
    assert [point["density"] for point in sweep["points"]] == [0.125, 0.25]
    assert sweep["points"][0]["cycles"] < sweep["points"][1]["cycles"]


def test_a_picture_is_drawn_in_the_terminal_and_as_an_image(command, tmp_path):
    pytest.importorskip("matplotlib")
    drawn = command("plot roofline job.yaml --set params.block=16 -o roof.png")
    assert sum(line.count("o") + line.count("x") for line in drawn.splitlines() if " |" in line) == 2
    assert (tmp_path / "roof.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("plot density job.yaml --densities 0,2", "shares above 0"),
        ("plot roofline job.yaml -o roof.txt", ".png, .svg or .pdf"),
        ("plot density job.yaml --set workload=reduce --set params={}", "needs the sparse_matmul workload"),
    ],
)
def test_a_picture_that_cannot_be_drawn_is_explained(command, line, told):
    assert told in command(line, status=2)
