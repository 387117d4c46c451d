"""Cases worked on paper, on a Wormhole with round constants: 2,048 bytes are 65 flits."""

import tracemalloc
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilesim.chip import Topology, load_device
from tilesim.engine.clock import MEMORY, Clock
from tilesim.engine.fabric import Fabric
from tilesim.engine.transfer import ATOMIC, MULTICAST, READ, WRITE, Transfer

NOC = {
    "hop_cycles": 10,
    "port_cycles": 20,
    "l1_read_cycles": 0,
    "read_efficiency": 1,
    "write_efficiency": [1, 1],
    "atomic_cycles": 12,
    "read_backlog_packets": 8,
    "request_backlog_packets": 4,
    "read_blocking": 0.2,
    "request_blocking": 0,
    "multicast_setup_cycles": 5,
    "multicast_hop_cycles": 16,
    "multicast_blocking": 0,
}
DRAM = {
    "bytes_per_cycle": 16,
    "access_cycles": 0,
    "read_cycles": 100,
    "write_cycles": 50,
    "queue_cycles": 100,
    "shortest_read_cycles": 10,
    "request_backlog_packets": 4,
    "full_write_bytes": 128,
    "partial_write_cycles": 64,
}
BANK = 64
ROW, COLUMN, BOTH = 140, 160, 260  # round trips: two ports, and 10, 12 or 22 hops


class ClockedFabric(Fabric):
    def __init__(self, **overrides):
        spec = load_device("wormhole", noc=NOC, dram=DRAM, **overrides)
        self.clock = Clock()
        super().__init__(spec, Topology(spec), self.clock)

    def follow(self, start, journey):
        for obstacle in chain([start], journey):
            if isinstance(obstacle, int):
                self.clock.call_at(obstacle, MEMORY, lambda: None)
            else:
                obstacle.wait(lambda: None)
            self.clock.environment.step()


def book(fabric, kind, issuer, peer, size=2048, *, start=0, noc=0, linked=False):
    transfer = Transfer(kind, noc, issuer, peer[0] if kind is MULTICAST else peer, 0, 0, size)
    transfer.start = start
    if kind is MULTICAST:
        transfer.targets, transfer.linked = peer, linked
    name = kind if kind is not READ else "read_dram" if peer >= BANK else "read_l1"
    if journey := getattr(fabric, name)(transfer):
        fabric.follow(start, journey)
    return transfer


@pytest.fixture
def fabric():
    return ClockedFabric()


@pytest.mark.parametrize("kind", [READ, WRITE])
@pytest.mark.parametrize(("peer", "round_trip"), [(0, 40), (2, ROW), (16, COLUMN), (9, BOTH)])
def test_a_lone_transfer_takes_its_flits_and_a_round_trip(fabric, kind, peer, round_trip):
    transfer = book(fabric, kind, 0, peer)
    assert (transfer.done, transfer.contention, transfer.dram_cycles) == (65 + round_trip, 0, 0)


def test_a_write_lands_a_one_way_trip_after_it_leaves(fabric):
    write = book(fabric, WRITE, 0, 2)
    assert (write.flushed, write.ready, write.landed) == (65, 65, 65 + 20 + 20)


def test_each_packet_has_its_own_header(fabric):
    assert book(fabric, WRITE, 0, 1, 2 * 8192 + 1).flushed == 257 + 257 + 2


def test_wider_links_need_fewer_flits():
    assert book(ClockedFabric(link_bytes=128), WRITE, 0, 1).flushed == 17


def test_the_two_nocs_and_separate_links_do_not_meet(fabric):
    writes = [book(fabric, WRITE, 0, 1), book(fabric, WRITE, 1, 2), book(fabric, WRITE, 0, 1, noc=1)]
    assert [write.contention for write in writes] == [0, 0, 0]


def test_a_shared_link_makes_the_second_packet_wait(fabric):
    book(fabric, WRITE, 0, 2)
    assert book(fabric, WRITE, 1, 3).contention == 65


def test_a_reply_that_waits_on_its_last_leg_for_one_bound_elsewhere_wastes_link_time(fabric):
    book(fabric, READ, 16, 0)
    assert book(fabric, READ, 24, 8).contention == 65 + 13


def test_many_writers_keep_one_receiver_fully_busy(fabric):
    waits = [book(fabric, WRITE, issuer, 0).contention for issuer in (9, 18, 27, 36)]
    assert waits == [0, 65, 130, 195]


def test_a_blocked_write_holds_up_the_next(fabric):
    book(fabric, WRITE, 8, 16, 8192)
    assert book(fabric, WRITE, 0, 16).ready == 257 + 65
    assert book(fabric, WRITE, 0, 1).flushed == 257 + 2 * 65


def test_a_bank_serves_one_read_at_a_time_whichever_noc_asks(fabric):
    first, second = book(fabric, READ, 0, BANK), book(fabric, READ, 9, BANK, noc=1)
    assert (first.done, second.done) == (128 + 100 + BOTH, 256 + 100 + BOTH)
    assert (first.dram_cycles, second.dram_cycles) == (128 - 65 + 100, 256 - 65 + 100)
    assert book(fabric, READ, 2, BANK + 5, noc=1).done == 128 + 100 + BOTH


def test_reads_and_writes_share_a_bank(fabric):
    book(fabric, READ, 0, BANK)
    assert book(fabric, WRITE, 9, BANK, noc=1).done == 256 + 50 + BOTH


@pytest.mark.parametrize(("size", "cycles"), [(127, 64), (128, 8)])
def test_a_partial_write_holds_the_bank_longer_than_a_full_one(fabric, size, cycles):
    book(fabric, WRITE, 0, BANK, size)
    assert book(fabric, READ, 9, BANK, noc=1).done == cycles + 128 + 100 + BOTH


def test_a_write_too_large_for_the_banks_queue_crosses_the_noc_at_the_banks_pace(fabric):
    assert book(fabric, WRITE, 0, BANK, 8192).flushed == 512 - 100


def test_a_bank_whose_replies_are_blocked_stops_too(fabric):
    book(fabric, WRITE, 1, 0, 20 * 8192)  # it takes the exit of core 0, from cycle 0
    book(fabric, READ, 0, BANK)
    left = 20 * 257 + 65 - 8 * 65
    book(fabric, READ, 2, BANK)
    assert book(fabric, READ, 9, BANK, noc=1).done == left - 100 + 2 * 128 + 100 + BOTH


def test_requests_back_up_only_when_the_queue_is_full(fabric):
    ready = [book(fabric, READ, 0, 1).ready for _ in range(7)]
    assert ready == [0, 0, 0, 0, 0, 65, 130]


def test_increments_of_one_core_take_turns(fabric):
    done = [book(fabric, ATOMIC, issuer, 0, 4).done for issuer in (9, 18, 27)]
    assert done == [2 + BOTH, 14 + BOTH, 26 + BOTH]


def test_a_multicast_reserves_its_path_and_reaches_near_cores_first(fabric):
    multicast = book(fabric, MULTICAST, 0, [1, 2, 3])
    sent = 5 + 3 * 16 + 65
    assert multicast.flushed == sent
    assert multicast.arrivals == [sent + 30, sent + 40, sent + 50]
    assert multicast.done == sent + ROW


@pytest.mark.parametrize(("linked", "cycles"), [(False, 53 + 65), (True, 65 + 2)])
def test_a_linked_multicast_saves_the_next_its_reservation(fabric, linked, cycles):
    first = book(fabric, MULTICAST, 0, [1, 2, 3], linked=linked)
    assert book(fabric, MULTICAST, 0, [1, 2, 3]).flushed - first.flushed == cycles


def test_multicasts_take_turns_only_where_their_trees_overlap(fabric):
    first = book(fabric, MULTICAST, 0, [1, 2, 3])
    assert book(fabric, MULTICAST, 8, [9, 10, 11]).contention == 0
    assert book(fabric, MULTICAST, 1, [2, 3]).contention == first.flushed


def test_a_multicast_takes_link_time_from_unicasts(fabric):
    multicast = book(fabric, MULTICAST, 0, [1, 2, 3])
    assert book(fabric, WRITE, 1, 2, start=multicast.flushed - 65).contention == 65


@given(
    st.lists(
        st.tuples(
            st.sampled_from([READ, WRITE, ATOMIC, MULTICAST]),
            st.sampled_from([0, 1, 9]),
            st.sampled_from([0, 17, BANK]),
            st.sampled_from([4, 64, 2048, 20000]),
            st.integers(0, 100),
        ),
        min_size=20,
        max_size=60,
    )
)
def test_what_one_core_sends_to_another_lands_in_order(commands):
    fabric, latest, start = ClockedFabric(), {}, 0
    for kind, issuer, peer, size, gap in commands:
        start += gap
        if kind is MULTICAST:
            transfer = book(fabric, kind, issuer, [17, 18][: 1 + gap % 2], size, start=start, linked=gap > 50)
            channel, landed = (issuer, kind), transfer.arrivals[0]
        else:
            peer = peer % BANK if kind is ATOMIC else peer
            transfer = book(fabric, kind, issuer, peer, size, start=start)
            channel, landed = (issuer, peer), transfer.done if kind is READ else transfer.landed
        assert landed >= latest.get(channel, 0)
        assert transfer.contention >= 0
        assert transfer.contention + transfer.dram_cycles <= transfer.done - start
        if kind is not READ:
            assert start < transfer.flushed <= landed <= transfer.done
            latest[channel] = landed


def test_memory_does_not_grow_with_the_length_of_a_run(fabric):
    def run(first, last):
        for start in range(first, last, 500):
            book(fabric, READ, 9, BANK, start=start)
            book(fabric, MULTICAST, 0, [1, 2], start=start)
            if start >= fabric.forget_at:
                fabric.forget(start)

    run(0, 100_000)
    tracemalloc.start()
    run(100_000, 1_000_000)
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 50_000
