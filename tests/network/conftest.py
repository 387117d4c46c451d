import pytest

import tilesim as ts
from tilesim.chip import Topology
from tilesim.engine.noc.network.network import Network
from tilesim.engine.noc.network.protocol import ALL_IDS, NEVER, Notice, Order


class Bench:
    """Gives a network orders, each with a token of its own, and keeps what it answers."""

    def __init__(self, preset="wormhole", itemised=True, spec=None, **overrides):
        self.spec = spec or ts.load_device(preset, **overrides)
        self.network = Network(self.spec, Topology(self.spec), itemised)
        self.orders, self.notices = [], []

    def core(self, x, y):
        return y * self.spec.grid[0] + x

    def bank(self, number):
        return self.spec.core_count + number

    def order(
        self, kind, core, peer=0, size=0, *, time=0, cost=0, noc=0, address=0, detail=None, second=False
    ):
        if detail is None:
            detail = ALL_IDS if kind in (Order.READ_BARRIER, Order.WRITE_BARRIER) else 0
        if kind is Order.MULTICAST:
            peer = self.network.group(tuple(peer))
        row = (kind, 2 * core + second, time, cost, noc, peer, size, address, detail, len(self.orders))
        self.orders.append(row)
        self.network.orders += row
        return row[-1]

    def run(self, stride=NEVER):
        self.notices += self.network.advance(-1)
        while self.network.next_time < NEVER:
            self.notices += self.network.advance(self.network.next_time + stride - 1)
        return self

    def landed(self, token):
        """When the transfer last landed anywhere."""
        return max(time for what, which, _, time in self.notices if (what, which) == (Notice.LANDED, token))

    def passed(self, token):
        (time,) = (time for what, which, _, time in self.notices if (what, which) == (Notice.PASSED, token))
        return time


@pytest.fixture
def make_bench():
    return Bench
