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
    assert list(spans.values()) == pytest.approx([2 * 100 * 65] * 2, rel=0.03)


def test_a_crowd_keeps_its_receiver_busy_and_finishes_one_after_another():
    spans = sorted(
        durations([(x, y) for x in range(4) for y in range(1, 5)], stream_to(lambda _: (0, 0))).values()
    )
    assert spans[-1] == pytest.approx(16 * 100 * 65, rel=0.03)
    assert spans[7] < 0.6 * spans[-1]


def test_a_kernel_that_runs_ahead_does_not_take_a_link_from_an_earlier_transfer():
    async def body(k, address):
        if k.core == (0, 0):
            await stream_to(lambda _: (2, 0))(k, address)
        else:
            k.spend(1000)
            await stream_to(lambda _: (3, 0), count=1)(k, address)

    assert durations([(0, 0), (1, 0)], body)[1, 0] < 1600
