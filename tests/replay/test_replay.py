import gzip
import json

import pytest

from tests.replay.recordings import AFTER_WAIT, DEVICE, DONE, barrier, event, zone
from tilesim.cli import main


@pytest.mark.parametrize("kind", ["READ", "WRITE"])
@pytest.mark.parametrize("recorded_end", [200, 90_000])
def test_a_barriers_wait_is_predicted_whatever_was_recorded(replay, kind, recorded_end):
    result = replay([zone(0), event(100, kind), *barrier(150, recorded_end, kind), zone(recorded_end + 30)])
    assert result["cycles"] == 100 + DONE + AFTER_WAIT + 30
    assert result["recorded_cycles"] == recorded_end + 30


def test_an_empty_barrier_takes_the_profilers_own_time(replay):
    assert replay(barrier(0, 5000))["cycles"] == 79


@pytest.mark.parametrize(("kind", "wait"), [("WRITE_FLUSH", 20 + 65), ("FULL_BARRIER", DONE)])
def test_a_barrier_of_one_event_ignores_the_time_to_the_next(replay, kind, wait):
    cycles = [replay([event(0, "WRITE_"), event(30, kind), zone(end)])["cycles"] for end in (400, 9000)]
    assert cycles[0] == cycles[1] == pytest.approx(wait + AFTER_WAIT, abs=12)


def test_both_processors_of_every_core_run_at_once_and_compete(replay):
    def reader(core, proc):
        return [event(0, "READ", core=core, proc=proc, peer=(1, 1)), *barrier(30, 40, core=core, proc=proc)]

    events = reader((2, 1), "BRISC") + reader((2, 1), "NCRISC") + reader((3, 1), "NCRISC")
    # Round the ring, the request from (3, 1) has one hop less to go, so the replies start that much sooner.
    assert replay(events)["cycles"] == DONE - 10 + 2 * 65 + AFTER_WAIT


@pytest.mark.parametrize(("start", "end"), [(1, 4), (4, 1)])
def test_a_multicast_reaches_its_rectangle_with_either_corner_first(replay, start, end):
    corners = {"mcast_start_x": start, "mcast_start_y": 1, "mcast_end_x": end, "mcast_end_y": 1}
    events = [event(0, "WRITE_MULTICAST", peer=(-1, -1), **corners), *barrier(30, 40, "WRITE")]
    assert replay(events)["cycles"] == DONE + (5 + 3 * 16) + 2 + AFTER_WAIT  # three acknowledgements


def test_saved_state_moves_nothing_and_supplies_the_peer_and_size(replay):
    events = [event(0, "READ_SET_STATE", peer=(0, 11)), event(50, "READ_WITH_STATE", peer=(-1, -1), size=0)]
    result = replay(events)
    assert (result["transfers"], result["dram_bytes"]) == (1, 2048)


def test_what_cannot_be_replayed_is_counted_by_name(replay):
    result = replay(
        [
            zone(0),
            zone(5, proc=""),
            zone(7, proc="TRISC_0"),
            event(10, "TELEPORT"),
            event(20, "TELEPORT"),
            event(30, "SEMAPHORE_WAIT"),
            event(40, "READ", peer=(1, 0)),
            event(50, "SEMAPHORE_INC"),
        ]
    )
    assert result["unknown_types"] == {"TELEPORT": 2}
    assert result["not_predicted"] == {
        "events of TRISC_0": 1,
        "SEMAPHORE_WAIT": 1,
        "READ with (1, 0), which is no worker or bank": 1,
    }
    assert (result["cycles"], result["transfers"]) == (50, 1)


def test_wider_links_shorten_the_replay(replay, tmp_path):
    (tmp_path / "wide.yaml").write_text(DEVICE + "link_bytes: 64\n")
    events = [event(0, "READ"), *barrier(30, 40)]
    assert replay(events, device=str(tmp_path / "wide.yaml"))["cycles"] == DONE - 32 + AFTER_WAIT


def test_the_recording_chip_is_recognised_and_any_other_can_replay_it(replay):
    wormhole = [event(0, "READ", core=(9, 11), peer=(5, 7)), event(0, "READ"), *barrier(30, 40)]
    blackhole = [event(0, "READ", core=(16, 2), peer=(9, 3))]
    assert replay(wormhole, device=None)["device"] == "wormhole"
    assert replay(blackhole, device=None)["device"] == "blackhole"
    for events, chip, other in (
        (wormhole, "wormhole", "blackhole_p100"),
        (blackhole, "blackhole", "wormhole"),
    ):
        result = replay(events, device=other)
        assert (result["recorded_on"], result["device"], result["dram_bytes"]) == (chip, other, 2048)


def test_the_order_of_the_file_and_its_encoding_do_not_matter(replay):
    events = [zone(0), event(100, "READ"), *barrier(150, 200)]
    assert replay(json.dumps(events[::-1]).encode("utf-16")) == replay(events)
    assert replay([{key: str(value) for key, value in fields.items()} for fields in events]) == replay(events)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "line 1: this is not JSON"),
        (b'[\n{"proc": "BRISC"', "line 2: this is not JSON"),
        (b"\xff\xff\xff\xff\x00", "cannot be read as JSON"),
        pytest.param(b"[" * 100_000, "cannot be read as JSON", id="nested"),
        (gzip.compress(b"[]", mtime=0), "unpack it first"),
        ({"events": []}, "does not hold an array"),
        ([], "no event of a BRISC"),
        ([3], "event 1: expected an object"),
        ([zone(0), {"proc": "BRISC", "sx": 1, "sy": 1, "type": "READ"}], "event 2: it has no 'timestamp'"),
        ([event(0, "READ", size="big")], "'num_bytes' should be a whole number"),
        ([event(0, "READ", size=-1)], "'num_bytes' cannot be -1"),
        ([event(0, "READ", size=2**40)], "more than a core can hold"),
        ([event(0, "READ", noc="NOC_2")], "'noc' should be NOC_0 or NOC_1"),
        ([event(0, "READ", core=(40, 1))], "(40, 1) is not a worker core"),
        ([event(0, "READ"), event(2**70, "READ")], "'timestamp'"),
        ([event(0, "READ", src_device_id=0), event(1, "READ", src_device_id=1)], "2 chips"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(replay, content, words):
    error = replay(content, status=2)["error"]
    assert error["code"] == "bad_noc_trace"
    assert words in error["message"]


def test_the_report_for_people_and_the_trace_file(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = tmp_path / "noc.json"
    path.write_text(json.dumps([event(0, "READ"), event(30, "[bold]NEW"), *barrier(60, 1000)]))
    assert main(["replay", str(path), "--trace=~/out.trace"]) == 0
    report = capsys.readouterr().out
    assert "1,000 cycles on wormhole" in report
    assert "1 x [BOLD]NEW" in report
    assert (tmp_path / "out.trace").stat().st_size > 0
    assert main(["replay", str(path), "--trace", str(path)]) == 2
    assert main(["replay", str(tmp_path / "absent.json")]) == 2
