"""How kernels' calls reach the fabric: their issue cost, and how streams share a link."""

import pytest

import tilesim as ts


def durations(cores, body, **overrides):
    spans = {}

    async def kernel(k):
        began = k.now
        await body(k, k.get_write_ptr(0))
        spans[k.core] = k.now - began

    with ts.Session(ts.load_device("wormhole", **overrides), checks=False) as session:
        run = session.load(
            ts.Program("p", reader=kernel, buffers=[ts.Buffer(index=0, pages=1, format="bfloat16")])
        )
        run.wait(run.submit("p", group=cores))
    return spans


def stream_to(peer_of, count=100):
    async def body(k, address):
        for _ in range(count):
            k.noc_async_write(address, k.get_noc_addr(*peer_of(k.core), address), 2048)
        await k.noc_async_write_barrier()

    return body


def test_a_call_to_a_new_peer_costs_more_than_one_to_the_last():
    costs = []

    async def body(k, address):
        for x in (1, 1, 2, 2, 1):
            before = k.now
            k.noc_async_write(address, k.get_noc_addr(x, 0, address), 64)
            costs.append(k.now - before)
        await k.noc_async_write_barrier()

    durations([(0, 0)], body, dataflow={"write_cycles": 20, "new_peer_cycles": 7})
    assert costs == [27, 20, 27, 20, 27]


def test_two_streams_on_one_link_get_half_of_it_each():
    spans = durations([(0, 0), (1, 0)], stream_to(lambda core: (core[0] + 2, 0)))
    assert list(spans.values()) == pytest.approx([2 * 100 * 65] * 2, rel=0.05)


def test_each_router_halves_the_share_of_the_streams_from_upstream():
    spans = durations([(x, 0) for x in range(3)], stream_to(lambda _: (3, 0)))
    # The nearest gets half of the last link, and the others a quarter each until it has finished.
    assert [spans[x, 0] / (100 * 65) for x in range(3)] == pytest.approx([3, 3, 2], rel=0.04)


def test_many_readers_of_one_core_get_the_same_shares():
    async def body(k, address):
        for _ in range(1000):
            k.noc_async_read(k.get_noc_addr(3, 0, address), address, 2048)
        await k.noc_async_read_barrier()

    spans = durations([(x, 0) for x in range(3)], body, noc={"read_efficiency": 1})
    assert [spans[x, 0] / (1000 * 65) for x in range(3)] == pytest.approx([3, 3, 2], rel=0.04)


def test_a_blocked_write_stops_others_that_only_share_its_way():
    peers = {(2, 0): (2, 1), (0, 0): (2, 1), (1, 0): (2, 0)}
    # (0, 0) waits for (2, 0) on the link that (1, 0) needs, and the link idles meanwhile.
    peers |= {(2, 7): (2, 1), (3, 0): (2, 1)}
    spans = durations(list(peers), stream_to(peers.get))
    assert spans[1, 0] > 2.5 * 100 * 65


@pytest.mark.parametrize("noc", [0, 1])
def test_writes_that_chase_each_other_round_the_rings_all_arrive(noc):
    cores = [(x, y) for x in range(8) for y in range(8)]

    async def body(k, address):
        for step in range(1, 8):
            peer = (k.core[0] + step) % 8, (k.core[1] + 3 * step) % 8
            k.noc_async_write(address, k.get_noc_addr(*peer, address), 2048, noc=noc)
        await k.noc_async_write_barrier(noc=noc)

    spans = durations(cores, body)
    assert len(spans) == 64
    assert min(spans.values()) > 7 * 65


def test_a_kernel_that_runs_ahead_does_not_take_a_link_from_an_earlier_transfer():
    async def body(k, address):
        if k.core == (0, 0):
            await stream_to(lambda _: (2, 0))(k, address)
        else:
            k.spend(1000)
            await stream_to(lambda _: (3, 0), count=1)(k, address)

    assert durations([(0, 0), (1, 0)], body)[1, 0] < 1600
