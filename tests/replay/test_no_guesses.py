"""What a trace leaves open is worked out from the whole of it, asked for, or said."""

import pytest

from tests.replay.recordings import AFTER_WAIT, DEVICE, DONE, barrier, event, zone

CORNERS = {"mcast_start_x": 2, "mcast_start_y": 1, "mcast_end_x": 4, "mcast_end_y": 1}
# Every NocEventType in the headers of ttnn 0.81.1, by the bytes that it moves when it says 2,048.
KINDS = {
    2048: """READ READ_WITH_STATE READ_WITH_STATE_AND_TRID READ_DRAM_SHARDED_WITH_STATE WRITE_ WRITE_WITH_TRID
        WRITE_MULTICAST WRITE_WITH_STATE WRITE_WITH_TRID_WITH_STATE""",
    4: "WRITE_INLINE SEMAPHORE_INC SEMAPHORE_SET_REMOTE SEMAPHORE_SET_MULTICAST SEMAPHORE_INC_MULTICAST",
    0: """READ_SET_STATE READ_SET_TRID READ_BARRIER_START READ_BARRIER_END READ_BARRIER_WITH_TRID
        READ_DRAM_SHARDED_SET_STATE WRITE_SET_TRID WRITE_SET_STATE WRITE_WITH_TRID_SET_STATE
        WRITE_BARRIER_START WRITE_BARRIER_END WRITE_BARRIER_WITH_TRID WRITE_FLUSH WRITE_FLUSH_WITH_TRID
        FULL_BARRIER ATOMIC_BARRIER SEMAPHORE_SET""",
    None: """UNDEF SEMAPHORE_WAIT FABRIC_UNICAST_WRITE FABRIC_UNICAST_INLINE_WRITE FABRIC_UNICAST_ATOMIC_INC
        FABRIC_FUSED_UNICAST_ATOMIC_INC FABRIC_MULTICAST_WRITE FABRIC_MULTICAST_ATOMIC_INC
        FABRIC_UNICAST_SCATTER_WRITE FABRIC_ROUTING_FIELDS_1D FABRIC_ROUTING_METADATA_UNAVAILABLE_2D
        UNSUPPORTED""",
}
WORMHOLE_BANKS = [
    (0, 11),
    (0, 1),
    (0, 5),
    (0, 7),
    (5, 1),
    (5, 11),
    (5, 2),
    (5, 9),
    (5, 8),
    (5, 3),
    (5, 5),
    (5, 7),
]
BLACKHOLE_BANKS = [(0, 1), (0, 10), (0, 4), (0, 7), (9, 1), (9, 10), (9, 4), (9, 7)]


def writes(peers, core=(1, 1), noc="NOC_0"):
    events = [event(100 * n, "WRITE_", core=core, peer=peer, noc=noc) for n, peer in enumerate(peers)]
    return events + barrier(9000, 9500, "WRITE", core=core, noc=noc)


def mirror(places, width=10):
    return [(width - 1 - x, 11 - y) for x, y in places]


@pytest.mark.parametrize("size", KINDS)
def test_every_kind_of_event_is_known(replay, size):
    kinds = KINDS[size].split()
    states = [event(0, "READ_SET_STATE"), event(0, "WRITE_SET_STATE")]
    result = replay(states + [event(10, kind, **CORNERS) for kind in kinds])
    assert (result["unknown_types"], result["noc_bytes"]) == ({}, (size or 0) * len(kinds))
    assert list(result["not_predicted"]) == (kinds if size is None else [])


def test_a_call_with_state_goes_where_the_state_of_its_noc_says(replay):
    """The profiler gives such a call the target (0, 0), which on a Wormhole is DRAM."""
    events = [
        event(0, "WRITE_WITH_TRID_SET_STATE", size=0),
        event(1, "WRITE_SET_STATE", peer=(0, 11), noc="NOC_1"),
        event(2, "WRITE_WITH_TRID_WITH_STATE", peer=(0, 0), size=64),
        event(3, "READ_WITH_STATE", peer=(0, 0)),
    ]
    result = replay(events)
    assert (result["noc_bytes"], result["dram_bytes"]) == (64, 0)
    assert result["not_predicted"] == {"READ_WITH_STATE with no earlier SET_STATE": 1}


@pytest.mark.parametrize(
    ("events", "chip", "dram_transfers"),
    [
        (writes([(0, 11), (5, 2), (1, 0), (4, 6), (7, 6)], core=(1, 2)), "wormhole", 2),
        (writes([(0, 11), (0, 2), (3, 1)], core=(1, 2)), "blackhole", 2),
        (writes([(0, 0), (0, 3), (5, 4)]), "wormhole", 2),  # other ways into DRAM, and PCIe
        ([*writes([(2, 2)], core=(1, 2)), zone(0, "TRISC_1")], "wormhole", 0),
        ([*writes([(2, 2)], core=(1, 2)), zone(0, "ERISC")], "blackhole", 0),
    ],
)
def test_the_chip_is_told_from_the_whole_trace(replay, events, chip, dram_transfers):
    result = replay(events, device=None)
    assert (result["recorded_on"], result["dram_bytes"]) == (chip, 2048 * dram_transfers)


@pytest.mark.parametrize("device", [None, "wormhole"])
def test_or_else_it_is_asked_for(replay, device):
    events = writes([(5, 2), (4, 6)], core=(1, 2))
    assert "--recorded-on" in replay(events, device=device, status=2)["error"]["message"]
    assert replay(events, "--recorded-on", "wormhole", device=device)["dram_bytes"] == 2048
    assert replay(events, "--recorded-on", "blackhole", device=device)["dram_bytes"] == 0


@pytest.mark.parametrize(
    ("written", "meant", "core"),
    [
        (mirror(WORMHOLE_BANKS[:6]), WORMHOLE_BANKS[:6], (1, 1)),
        ([*mirror(WORMHOLE_BANKS), (2, 2)], [*WORMHOLE_BANKS, (2, 2)], (1, 1)),
        (mirror(BLACKHOLE_BANKS, 17), BLACKHOLE_BANKS, (12, 2)),
        (mirror([(9, 2), (9, 3), (1, 1)]), [(9, 2), (9, 3), (1, 1)], (1, 1)),
    ],
)
def test_mirrored_targets_replay_as_their_plain_twins_do(replay, written, meant, core):
    turned, plain = (replay(writes(peers, core, "NOC_1"), device=None) for peers in (written, meant))
    assert "look mirrored" in turned["notes"][0]
    assert turned | {"notes": []} == plain


@pytest.mark.parametrize("peers", [[(9, 10), (9, 4)], [(9, 0), (2, 2)]])
def test_targets_that_might_be_mirrored_are_pointed_out(replay, peers):
    result = replay(writes(peers, noc="NOC_1"))
    assert (result["dram_bytes"], "--mirrored dram" in result["notes"][0]) == (0, True)
    assert replay(writes(peers, noc="NOC_1"), "--mirrored", "dram")["dram_bytes"] >= 2048
    for sound in (writes(peers), writes([*peers, (0, 1)], noc="NOC_1")):
        assert replay(sound, device=None)["notes"] == []


@pytest.mark.parametrize("others", [[], barrier(0, 79, "WRITE")])
def test_without_barriers_the_recorded_times_are_not_used(replay, tmp_path, others):
    (tmp_path / "wide.yaml").write_text(DEVICE + "link_bytes: 64\n")
    short, long = ([zone(0), event(100, "READ"), zone(end), *others] for end in (400, 90_000))
    result = replay(long)
    assert (
        result["cycles"]
        == replay(short)["cycles"]
        == replay(long, device=str(tmp_path / "wide.yaml"))["cycles"] + 32
    )
    assert (result["is_lower_bound"], "barriers" in result["notes"][0]) == (True, True)
    assert result["cycles"] == pytest.approx(DONE + AFTER_WAIT + 79 * bool(others), abs=45)


def test_a_time_that_is_only_copied_is_not_called_a_prediction(replay):
    predicted = [event(0, "READ"), *barrier(30, 400)]
    assert (replay(predicted)["notes"], replay(predicted)["software_cycles"]) == ([], 30)
    result = replay([*predicted, zone(0, "BRISC"), zone(5000, "BRISC")])
    assert (result["software_cycles"], "copied from the recording" in result["notes"][0]) == (5000, True)


@pytest.mark.parametrize(
    ("sizes", "is_capped"), [([8160, 64], True), ([131_040], True), ([8160, 8192], False)]
)
def test_a_size_at_the_profilers_cap_is_pointed_out(replay, sizes, is_capped):
    notes = replay([*(event(0, "READ", size=size) for size in sizes), *barrier(30, 40)])["notes"]
    assert [f"{sizes[0]:,} bytes" in note for note in notes] == [True] * is_capped


def test_a_device_that_is_too_small_is_not_changed_in_silence(replay, tmp_path):
    (tmp_path / "small.yaml").write_text("{preset: wormhole, grid: [1, 1], dram_banks: 2}")
    notes = replay(writes([(3, 2), (5, 7)]), device=str(tmp_path / "small.yaml"))["notes"]
    assert ("3x2" in notes[0], "2 banks" in notes[1]) == (True, True)
