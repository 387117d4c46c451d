"""The two NoCs: transfers that share a link take turns, so the direction of travel matters."""

import numpy as np

import tilesim as ts
from course import trace_file

TILES = 64  # that each core sends


async def send(k: ts.Dataflow, outbox: ts.Tensor, inbox: ts.Tensor, to: tuple[int, int], noc: int) -> None:
    target = k.get_noc_addr(*to, inbox.address)
    k.noc_async_write(outbox.address, target, TILES * outbox.page_bytes, noc=noc)
    await k.noc_async_write_barrier(noc=noc)


def shift(session: ts.Session, count: int, step: int, noc: int) -> float:
    """Have `count` cores of a row each send to the core `step` to its right. Return the bytes a cycle."""
    senders = [(1 + i, 0) for i in range(count)]
    receivers = [(x + step, y) for x, y in senders]
    shares = [range(i * TILES, (i + 1) * TILES) for i in range(count)]
    x = np.random.default_rng(0).integers(-100, 100, (count * TILES, 32, 32))
    outbox = session.tensor(x, shards=dict(zip(senders, shares, strict=True)))
    inbox = session.empty(x.shape, shards=dict(zip(receivers, shares, strict=True)))

    run = session.load(ts.Program("send", writer=send))
    result = run.wait(run.submit("send", group=senders, args=[outbox, inbox, ts.PerCore(receivers), noc]))
    assert (inbox.read() == x).all(), "some tiles went astray"
    outbox.free()
    inbox.free()
    slowest = max(sum(core.kernels["writer"].values()) for core in result.cores)
    return result.noc_bytes / slowest


with ts.Session("blackhole", trace=trace_file()) as session:
    print(f"a link carries {session.device.link_bytes} bytes a cycle; all the senders together move:\n")
    print("senders  each sends    NoC 0   NoC 1")
    for count, step in ((1, 1), (6, 1), (6, -1), (6, 6)):
        rates = [shift(session, count, step, noc) for noc in (0, 1)]
        way = f"{abs(step)} {'right' if step > 0 else 'left'}"
        print(f"{count:7}  {way:11} {rates[0]:7.0f} {rates[1]:7.0f}")
