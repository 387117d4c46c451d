"""Cycles worked out on paper, on a Wormhole whose constants are round."""

import pytest

from tilesim.engine.noc.network.protocol import NEVER, Notice, Order

NOC = {"hop_cycles": 10, "port_cycles": 20, "read_efficiency": 1, "write_efficiency": 1, "l1_streams": 4}
NOC |= {"packet_gap_cycles": 0, "sharing_delay": 0, "multicast_setup_cycles": 5, "multicast_hop_cycles": 16}
DRAM = {"bytes_per_cycle": 16, "access_cycles": 0, "read_cycles": 100, "write_cycles": 50}
DRAM |= {"shortest_read_cycles": 8, "burst_bytes": 256, "full_write_bytes": 128, "partial_write_cycles": 64}
DRAM |= {"mixed_efficiency": 1}


@pytest.fixture
def make(make_bench):
    return lambda noc=(), dram=(), **rest: make_bench(noc=NOC | dict(noc), dram=DRAM | dict(dram), **rest)


def stream(bench, kind, core, peer, size=2048, count=100, stride=None, **options):
    """Back-to-back transfers to consecutive addresses. Gives the last one's token."""
    addresses = (
        range(0, count * size, size) if stride is None else [number * stride for number in range(count)]
    )
    return [bench.order(kind, core, peer, size, address=address, **options) for address in addresses][-1]


@pytest.mark.parametrize(("noc", "hops"), [(0, 2), (1, 20)])
def test_a_write_lands_after_its_flits_and_hops_and_is_done_after_whole_rings(make, noc, hops):
    bench = make()
    write = bench.order(Order.WRITE, 0, bench.core(1, 1), 2048, time=7, noc=noc)
    flush = bench.order(Order.FLUSH, 0, noc=noc)
    bench.run()
    barrier = bench.order(Order.WRITE_BARRIER, 0, noc=noc)
    bench.run()
    assert bench.passed(flush) == 7 + 65
    assert bench.landed(write) == 7 + 65 + 10 * hops + 20
    assert bench.passed(barrier) == 7 + 65 + 1 + 10 * 22 + 2 * 20


def test_a_read_of_dram_adds_the_banks_latency_and_pace(make):
    bench = make()
    read = bench.order(Order.READ, 0, bench.bank(0), 2048)
    assert bench.run().landed(read) == 1 + 10 * 22 + 2 * 20 + 100 + 2048 // 16
    ((_, start, _, done, contention, dram_cycles),) = bench.network.finished()
    assert (start, done, contention) == (0, bench.landed(read), 0)
    assert dram_cycles == pytest.approx(100 + 2048 // 16 - 65, abs=2)


def test_a_multicast_reserves_its_tree_unless_the_last_one_was_linked(make):
    def gap(linked):
        bench = make()
        tokens = [bench.order(Order.MULTICAST, 0, [1, 2, 3], 2048, detail=linked) for _ in range(2)]
        assert bench.run().landed(tokens[0]) == 5 + 3 * 16 + 65 + 3 * 10 + 20
        return bench.landed(tokens[1]) - bench.landed(tokens[0])

    assert gap(False) == 5 + 3 * 16 + 65
    assert 65 <= gap(True) <= 65 + 2  # two acknowledgements go round the ring by the tree's last link


def test_a_linked_multicast_with_no_sequel_stops_nobody(make):
    bench = make()
    bench.order(Order.MULTICAST, 0, [2, 3], 64, detail=True)
    other = bench.order(Order.MULTICAST, 1, [2, 3], 64, time=10)
    assert 5 + 3 * 16 < bench.run().landed(other) < 1000


def test_a_barrier_waits_only_for_its_own_id_and_noc(make):
    bench = make()
    near = bench.order(Order.READ, 0, 1, 32, detail=3)
    far = [
        bench.order(Order.READ, 0, bench.bank(1), 8192, detail=id, noc=noc) for id, noc in ((4, 0), (3, 1))
    ]
    barrier = bench.order(Order.READ_BARRIER, 0, detail=3)
    assert bench.run().landed(near) == bench.passed(barrier) < min(map(bench.landed, far))


def test_a_wait_says_how_much_of_it_was_for_the_port(make):
    bench = make()
    stream(bench, Order.WRITE, 0, 1, count=3)
    barrier = bench.order(Order.READ_BARRIER, 0, time=5)
    (notice,) = (notice for notice in bench.run().notices if notice[0] == Notice.PASSED)
    assert notice[:3] == (Notice.PASSED, barrier, 5)
    assert notice[3] == pytest.approx(2 * 65, abs=1)  # when the third write is taken


@pytest.mark.parametrize(("size", "wakes"), [(64, True), (96, False)])
def test_a_run_stops_at_a_read_only_if_it_is_small(make, size, wakes):
    bench = make()
    bench.order(Order.READ, 0, 1, size)
    bench.order(Order.READ, 0, 1, 2048, time=10_000)
    assert len(bench.network.advance(NEVER)) == (1 if wakes else 2)
    assert bench.network.next_time == (10_000 if wakes else NEVER)


def test_a_cores_writes_and_replies_share_its_way_in(make):
    bench = make()
    last = stream(bench, Order.WRITE, 0, bench.core(1, 0)), stream(bench, Order.READ, bench.core(0, 1), 0)
    bench.run()
    assert [bench.landed(token) for token in last] == pytest.approx([200 * 65] * 2, rel=0.04)


def test_writes_and_replies_share_a_cores_way_out(make):
    bench = make()
    last = stream(bench, Order.WRITE, 8, 9), stream(bench, Order.READ, 9, 1)
    bench.run()
    assert 200 * 65 <= max(map(bench.landed, last)) < 210 * 65


def test_a_multicast_shares_a_link_with_a_unicast(make):
    bench = make()
    last = stream(bench, Order.MULTICAST, 0, [2], detail=True), stream(bench, Order.WRITE, 1, 3)
    bench.run()
    first, second = sorted(map(bench.landed, last))
    assert first > 160 * 65
    assert 200 * 65 <= second < 204 * 65


def test_replies_pass_a_slow_one_by_its_twin_channel(make):
    bench = make(dram={"bytes_per_cycle": 1})
    slow = bench.order(Order.READ, bench.core(7, 0), bench.bank(4), 8192)  # its reply runs along row 0
    last = stream(bench, Order.READ, bench.core(6, 0), bench.core(4, 0), count=10, time=1000)
    assert bench.run().landed(slow) > 8192
    assert bench.landed(last) - 1000 == pytest.approx(10 * 10 + 2 * 20 + 10 * 65, rel=0.1)


@pytest.mark.parametrize("share", [0, 1])
def test_two_packets_that_meet_on_a_link_both_lose_time(make, share):
    def total(apart):
        bench = make(noc={"sharing_delay": share})
        reply = bench.order(Order.READ, 2, 0, 512)  # it is at core 1's router after 91 cycles
        write = bench.order(Order.WRITE, 1, 2, 512, time=91 + apart)
        return bench.run().landed(reply) + bench.landed(write) - apart

    assert total(0) - total(1000) == pytest.approx((1 + share) * 17, abs=2)


@pytest.mark.parametrize(("writers", "cycles"), [([1, 1], 5), ([0, 1], 6)])
def test_a_channel_takes_a_cycle_to_change_inputs(make, writers, cycles):
    bench = make()
    last = [stream(bench, Order.WRITE, core, 2, size=128, count=1000) for core in writers]
    assert max(map(bench.run().landed, last)) == pytest.approx(2000 * cycles, rel=0.03)


@pytest.mark.parametrize(("streams", "cycles"), [(1, 200 * 65), (2, 100 * 65)])
def test_both_nocs_share_an_l1(make, streams, cycles):
    bench = make(noc={"l1_streams": streams})
    last = [stream(bench, Order.WRITE, 9, 10, noc=noc, second=bool(noc)) for noc in (0, 1)]
    bench.run()
    assert max(map(bench.landed, last)) == pytest.approx(cycles, rel=0.03)


@pytest.mark.parametrize("write_noc", [0, 1])
def test_a_bank_serves_writes_among_reads_and_no_faster_than_its_rate(make, write_noc):
    bench = make()
    reads = [stream(bench, Order.READ, core, bench.bank(0), count=400) for core in (0, 1, 2)]
    write = stream(bench, Order.WRITE, 3, bench.bank(0), count=64, noc=write_noc)
    bench.run()
    assert 2 * 64 * 128 * 0.9 < bench.landed(write) < 5 * 64 * 128
    assert 1264 * 128 <= max(map(bench.landed, reads)) < 1264 * 128 * 1.02


@pytest.mark.parametrize(("other", "cycles"), [(Order.READ, 128), (Order.WRITE, 256)])
def test_a_bank_is_slower_while_reads_meet_writes(make, other, cycles):
    bench = make(dram={"mixed_efficiency": 0.5})
    last = stream(bench, Order.READ, 0, bench.bank(0)), stream(bench, other, 1, bench.bank(0), noc=1)
    assert max(map(bench.run().landed, last)) == pytest.approx(200 * cycles, rel=0.03)


@pytest.mark.parametrize(
    ("kind", "size", "stride", "cycles"),
    [
        (Order.READ, 512, 512, 32),
        (Order.READ, 576, 576, 3 * 16),  # every page touches three bursts
        (Order.READ, 32, 32, 8),
        (Order.WRITE, 576, 576, 3 * 16),
        (Order.WRITE, 64, 0, 64),  # each waits for the rewrite of the last
        (Order.WRITE, 256, 0, 16),
    ],
)
def test_what_an_access_costs_a_bank(make, kind, size, stride, cycles):
    bench = make()
    last = stream(bench, kind, 0, bench.bank(0), size, count=2000, stride=stride)
    assert bench.run().landed(last) == pytest.approx(2000 * cycles, rel=0.03)


def test_an_l1_takes_increments_one_at_a_time(make):
    bench = make(noc={"atomic_cycles": 30})
    tokens = [bench.order(Order.ATOMIC, core, 0, 4) for core in range(1, 64)]
    times = sorted(map(bench.run().landed, tokens))
    assert times[-1] - times[0] == 62 * 30


def test_a_rerun_on_an_idle_network_takes_as_long(make):
    bench, took = make(), []
    for start in (0, 10**6):
        last = [
            stream(bench, Order.READ, core, core % 5, count=core % 4 + 1, time=start) for core in range(64)
        ]
        took.append([time - start for time in map(bench.run().landed, last)])
    assert took[0] == took[1]


def test_the_largest_grid_needs_no_banks(make):
    bench = make(grid=(128, 128), dram_banks=0)
    everyone = bench.order(Order.MULTICAST, 0, range(1, 128 * 128), 64)
    barrier = bench.order(Order.WRITE_BARRIER, 0)
    bench.run()
    assert len(bench.notices) == 128 * 128
    assert bench.landed(everyone) + 5000 < bench.passed(barrier)  # the acknowledgements queue for one way out
