"""What holds for any traffic at all."""

import random
from collections import Counter, defaultdict

import pytest

from tilesim.engine.noc.network.protocol import Notice, Order

BARRIERS = {
    Order.READ: Order.READ_BARRIER,
    Order.WRITE: Order.WRITE_BARRIER,
    Order.MULTICAST: Order.WRITE_BARRIER,
    Order.ATOMIC: Order.ATOMIC_BARRIER,
}
DEVICES = [
    {"preset": "wormhole"},
    {"preset": "blackhole", "grid": (3, 2), "dram_banks": 20},
    {"preset": "wormhole", "grid": (12, 2), "noc": {"hop_cycles": 0, "port_cycles": 0}},
    {
        "preset": "blackhole",
        "grid": (4, 4),
        "noc": {"reserved_flits": 1, "shared_flits": 0, "pending_l1_reads": 1},
    },
    {"preset": "wormhole", "grid": (2, 2), "noc": {"hop_cycles": 2000}, "dram": {"read_cycles": 0}},
]


def traffic(bench, seed, shuffled=False):
    """Random transfers, many to the same few nodes, and a barrier each. Returns what lands where."""
    rng, spec, targets = random.Random(seed), bench.spec, {}
    busy = [rng.randrange(spec.core_count) for _ in range(2)]
    issuers = list(range(min(40, 2 * spec.core_count)))
    for issuer in issuers[::-1] if shuffled else issuers:
        rng, time = random.Random(1000 * seed + issuer), 0
        core, second = divmod(issuer, 2)
        for _ in range(30):
            kind = rng.choice([Order.READ, Order.WRITE] * 3 + [Order.ATOMIC, Order.MULTICAST])
            peer = rng.choice([*busy, rng.randrange(spec.core_count)])
            size = 4 if kind is Order.ATOMIC else rng.choice([4, 64, 576, 2048, 20_000])
            if kind is Order.MULTICAST:
                peer = range(peer // 2, peer + 1)
            elif kind is not Order.ATOMIC and rng.random() < 0.5:
                peer = bench.bank(rng.choice([0, rng.randrange(spec.dram_banks)]))
            time += rng.choice([0, 0, 20, 3000])
            options = {"time": time, "noc": rng.randrange(2), "detail": rng.randrange(2), "second": second}
            token = bench.order(kind, core, peer, size, cost=rng.randrange(30), **options)
            targets[token] = (
                [core] if kind is Order.READ else list(peer) if kind is Order.MULTICAST else [peer]
            )
        bench.order(BARRIERS[kind], core, time=time, noc=options["noc"], second=second)
    return targets


@pytest.fixture(params=range(len(DEVICES)))
def ran(request, make_bench):
    bench = make_bench(**DEVICES[request.param])
    targets = traffic(bench, request.param)
    return bench.run(), targets


def test_every_transfer_lands_once_at_each_target_and_in_order_of_time(ran):
    bench, targets = ran
    landings = Counter((token, node) for what, token, node, _ in bench.notices if what == Notice.LANDED)
    assert landings == Counter((token, node) for token, nodes in targets.items() for node in nodes)
    times = [time for *_, time in bench.notices]
    assert times == sorted(times)


def test_a_barrier_passes_after_all_that_it_covers_has_landed(ran):
    bench, targets = ran
    place = {token: index for index, (_, token, _, _) in enumerate(bench.notices)}
    waits = {
        (kind, issuer, noc): token
        for kind, issuer, _, _, noc, *_, token in bench.orders
        if token not in targets
    }
    assert set(waits.values()) <= set(place)
    for kind, issuer, _, _, noc, *_, token in bench.orders:
        if wait := waits.get((BARRIERS.get(kind), issuer, noc)):
            assert place[token] < place[wait]


def test_nothing_overtakes_an_earlier_write_to_its_node(ran):
    bench, targets = ran
    place = {(token, node): index for index, (_, token, node, _) in enumerate(bench.notices)}
    latest = defaultdict(lambda: -1)
    for kind, issuer, _, _, noc, peer, *_, token in bench.orders:
        for node in targets.get(token, []):
            way = issuer, noc, peer if kind is Order.READ else node, kind is Order.MULTICAST
            assert place[token, node] > latest[way]
            if kind is not Order.READ:
                latest[way] = place[token, node]


def test_each_item_accounts_for_no_more_than_its_time(ran):
    bench, targets = ran
    items = bench.network.finished()
    assert sorted(token for token, *_ in items) == sorted(targets)
    for token, start, flushed, done, contention, dram_cycles in items:
        assert bench.orders[token][2] <= start <= flushed <= done
        assert min(contention, dram_cycles) >= 0 and contention + dram_cycles <= done - start
    assert not bench.network.finished()


def test_cutting_a_run_or_itemising_it_changes_nothing(make_bench):
    whole, cut = make_bench(), make_bench(itemised=False)
    traffic(whole, 7), traffic(cut, 7)
    assert whole.run().notices == cut.run(stride=3).notices


def test_the_order_of_issuers_in_the_list_changes_nothing(make_bench):
    def outcome(shuffled):
        bench = make_bench()
        traffic(bench, 8, shuffled)
        return [(what, bench.orders[token][:5], *rest) for what, token, *rest in bench.run().notices]

    assert outcome(False) == outcome(True)
