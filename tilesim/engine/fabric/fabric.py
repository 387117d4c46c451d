"""Books each transfer's whole journey in one step."""

import math
from collections import defaultdict

from tilesim.chip import DeviceSpec, Topology
from tilesim.engine.transfer import Transfer

# A transfer is booked at most this many cycles before it starts, so that a kernel which runs ahead
# of the others cannot take the links from under them.
HORIZON = 256


class Fabric:
    """Each method fills in the times of a transfer whose `start` is set."""

    def __init__(self, spec: DeviceSpec, topology: Topology) -> None:
        self._spec = spec
        self._topology = topology
        self._free_from: defaultdict[object, int] = defaultdict(int)
        self._routes: dict[tuple[int, int, int], list[object]] = {}

    def read(self, transfer: Transfer) -> None:
        t = transfer
        asked = t.start + self._latency(t.noc, t.issuer, t.peer)
        served = self._serve(t, asked, self._spec.dram.read_cycles)
        t.ready = t.start
        t.done = self._send(t, t.peer, t.issuer, served) + self._latency(t.noc, t.peer, t.issuer)

    def write(self, transfer: Transfer) -> None:
        t = transfer
        t.ready = t.flushed = self._send(t, t.issuer, t.peer, t.start)
        arrived = t.flushed + self._latency(t.noc, t.issuer, t.peer)
        t.landed = self._serve(t, arrived, self._spec.dram.write_cycles)
        t.done = t.landed + self._latency(t.noc, t.peer, t.issuer)

    def atomic(self, transfer: Transfer) -> None:
        self.write(transfer)

    def multicast(self, transfer: Transfer) -> None:
        t = transfer
        t.ready = t.flushed = self._send(t, t.issuer, t.targets[-1], t.start)
        t.arrivals = [t.flushed + self._latency(t.noc, t.issuer, target) for target in t.targets]
        t.done = max(t.arrivals) + self._latency(t.noc, t.targets[-1], t.issuer)
        t.dram_cycles = 0

    def _route(self, noc: int, source: int, target: int) -> list[object]:
        key = noc, source, target
        if key not in self._routes:
            self._routes[key] = [("out", noc, source), *self._topology.route(*key), ("in", noc, target)]
        return self._routes[key]

    def _latency(self, noc: int, source: int, target: int) -> int:
        hops = len(self._route(noc, source, target)) - 2
        return self._spec.noc.port_cycles + hops * self._spec.noc.hop_cycles

    def _send(self, transfer: Transfer, source: int, target: int, time: int) -> int:
        route = self._route(transfer.noc, source, target)
        begin = max(time, *(self._free_from[link] for link in route))
        end = begin + 1 + math.ceil(transfer.size / self._spec.link_bytes)
        for link in route:
            self._free_from[link] = end
        transfer.contention = begin - time
        return end

    def _serve(self, transfer: Transfer, time: int, latency: int) -> int:
        transfer.dram_cycles = 0
        if transfer.peer >= self._topology.core_count:
            begin = max(time, self._free_from[transfer.peer])
            self._free_from[transfer.peer] = begin + math.ceil(
                transfer.size / self._spec.dram.bytes_per_cycle
            )
            transfer.dram_cycles = begin + latency - time
        return time + transfer.dram_cycles
