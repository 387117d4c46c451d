from pathlib import Path

import pytest

import tilesim as ts
from tilesim.chip import Topology

RELEASED = Path(__file__).with_name("version1.yaml")  # the Wormhole preset of release 0.1.0


def test_a_complete_file_of_the_first_release_keeps_its_values_and_gains_the_rest():
    device, preset = ts.load_device(RELEASED), ts.load_device("wormhole")
    assert (device.noc.port_cycles, device.dram.queue_cycles, device.dataflow.buffer_cycles) == (28, 60, 29)
    assert (device.noc.read_efficiency, device.noc.write_efficiency) == ((0.9, 0.9), (0.98, 0.9))
    assert (device.noc.shared_flits, device.dram.row_bytes) == (
        preset.noc.shared_flits,
        preset.dram.row_bytes,
    )
    assert device.dram.row_bytes != ts.load_device("blackhole").dram.row_bytes
    assert device.die.fused_rows == ()


def test_constants_that_were_dropped_are_ignored(tmp_path):
    file = tmp_path / "wormhole.yaml"
    file.write_text("preset: wormhole\nnoc: {read_blocking: 0.3}\ndram: {request_backlog_packets: 4}\n")
    preset = ts.load_device("wormhole")
    assert ts.load_device(file) == ts.load_device("wormhole", noc={"multicast_blocking": 0}) == preset


@pytest.mark.parametrize(
    ("height", "rows"),
    [(4, [1, 2, 3, 4]), (8, [1, 2, 3, 4, 7, 8, 9, 10]), (11, [1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12])],
)
def test_a_fused_row_is_used_only_if_the_grid_needs_it(height, rows):
    topology = Topology(ts.load_device("wormhole", grid=(1, height)))
    assert [y for _, y in topology.positions[0][:height]] == rows
