import pytest
from ruamel.yaml import YAML

from tilesim.chip import load_device
from tilesim.errors import InputError


@pytest.mark.parametrize(
    ("name", "grid", "banks"),
    [
        ("wormhole", (8, 8), 12),
        ("Blackhole", (13, 10), 8),
        ("blackhole-p100", (11, 10), 7),
        ("IPU-like", (46, 32), 0),
    ],
)
def test_presets(name, grid, banks):
    device = load_device(name)
    assert (device.grid, device.dram_banks) == (grid, banks)


def test_overrides_change_only_what_they_name():
    expected = load_device("wormhole").model_dump()
    expected["grid"], expected["noc"]["hop_cycles"] = (4, 2), 3
    changes = {"grid": "4x2", "noc": {"hop_cycles": "3"}}
    assert load_device("wormhole", **changes).model_dump() == expected
    assert load_device({"preset": "wormhole", **changes}).model_dump() == expected
    assert load_device(load_device("wormhole"), **changes).model_dump() == expected


def test_a_file_builds_on_a_file_beside_it(tmp_path):
    (tmp_path / "base.yaml").write_text("preset: wormhole\nclock_ghz: 2\n")
    (tmp_path / "small.yaml").write_text("preset: base.yaml\ngrid: [2, 2]\n")
    device = load_device(tmp_path / "small.yaml")
    assert (device.name, device.grid, device.clock_ghz, device.dram_banks) == ("small", (2, 2), 2.0, 12)


def test_a_complete_file_needs_no_preset(tmp_path):
    YAML().dump(load_device("blackhole").model_dump(mode="json"), tmp_path / "own.yaml")
    assert load_device(str(tmp_path / "own.yaml")) == load_device("blackhole")


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("preset: wormhol", ":1: preset: There is no device 'wormhol'. Did you mean 'wormhole'?"),
        ("preset: chip.yaml", "is its own preset"),
        ("preset: absent.yaml", "There is no device file"),
        ("presett: wormhole", ":1: presett: there is no such key. Did you mean 'preset'?"),
        ("grid: [2, 2]", "preset: name the device to start from"),
        (
            "preset: wormhole\nnoc:\n  hop_cycle: 1",
            ":3: noc.hop_cycle: there is no such key. Did you mean 'hop_",
        ),
        ("preset: wormhole\ngrid: [0, 2]", ":2: grid[0]: expected more than 0"),
        (
            "preset: wormhole\ngrid: [129, 128]",
            ":2: grid: the number of cores is 16,512, past the limit cores",
        ),
        ("preset: wormhole\nl1_bytes: 1024", ":2: l1_bytes: l1_bytes (1,024) must be more than l1_reserved"),
        ("preset: wormhole\nl1_reserved_bytes: 2e6", ":2: l1_reserved_bytes: l1_bytes (1,499,136) must be"),
        ("preset: wormhole\nl1_bytes: 1e12", "past the limit l1_bytes"),
        ("preset: wormhole\ndram_banks: 1e9", "past the limit dram_banks"),
        ("preset: wormhole\ndram_read_alignment: 48", ":2: dram_read_alignment: expected a power of two"),
        ("preset: wormhole\ndie: {torus: [4, 12]}", ":2: die.worker_columns: expected a rising list"),
        (
            "preset: wormhole\ndie: {bank_positions: [[[1, 1]], [[0, 0]]]}",
            "[1, 1] is where a worker core sits",
        ),
        ("preset: wormhole\ndie: {bank_positions: [[[0, 12]], [[0, 0]]]}", "outside the 10x12 torus"),
    ],
)
def test_a_bad_device_is_named_with_its_line(tmp_path, text, told):
    (tmp_path / "chip.yaml").write_text(text)
    with pytest.raises(InputError) as refused:
        load_device(tmp_path / "chip.yaml")
    assert "chip.yaml" in refused.value.message
    assert told in refused.value.message


def test_a_bad_override_names_its_key():
    with pytest.raises(InputError, match=r"^clock: there is no such key. Did you mean 'clock_ghz'"):
        load_device("wormhole", clock=2)


def test_a_complete_file_without_the_later_vector_timings_keeps_its_own():
    first = "fill simple binary maximum recip rsqrt sqrt exp log sigmoid silu tanh erf gelu"
    wormhole = load_device("wormhole")
    sfpu = load_device(wormhole.model_dump(mode="json") | {"sfpu": dict.fromkeys(first.split(), 9)}).sfpu
    assert (sfpu.cycles("exp", wide=True), sfpu.fast_exp) == (9, wormhole.sfpu.fast_exp)
