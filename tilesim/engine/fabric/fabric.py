"""Books each transfer's whole journey in one step.

Links, ports and banks are booked as if a packet reached them all at once, and its route's latency is
added afterwards. Only data takes link time: requests, acknowledgements and increments are a flit or two.
"""

from functools import lru_cache, partial

from tilesim.chip import DeviceSpec, Topology
from tilesim.engine.fabric.multicast import Multicasts
from tilesim.engine.fabric.packets import read_packets, write_packets
from tilesim.engine.fabric.rings import Rings, Route, Sender
from tilesim.engine.transfer import Transfer

# A transfer is booked at most this many cycles before it starts, so that a kernel which runs ahead
# of the others cannot take the links from under them.
HORIZON = 128

_FORGET_EVERY = 2**14
_CACHED_ROUTES = 2**17
_CACHED_SIZES = 1024
_ATOMIC_FLITS = 2


class Fabric:
    """`read`, `write`, `multicast` and `atomic` each fill in the times of a transfer whose `start` is set."""

    def __init__(self, spec: DeviceSpec, topology: Topology) -> None:
        self._noc = noc = spec.noc
        self._topology = topology
        self._cores = topology.core_count
        self._rings = Rings(topology)
        self._multicasts = Multicasts(spec, topology, self._rings)
        self._l1_read_cycles = noc.l1_read_cycles
        self._request_backlog = noc.request_backlog_packets
        self._dram_read_cycles = spec.dram.read_cycles
        self._dram_write_cycles = spec.dram.write_cycles

        nodes = range(self._cores + spec.dram_banks)
        self._memory_free = [0 for _ in nodes]  # a bank's next access, or an L1's next increment
        # These three are for each NoC and node. The last holds when its latest write to each peer lands.
        self._repliers = [[Sender(noc.read_backlog_packets) for _ in nodes] for _ in range(2)]
        self._writers = [[Sender(noc.write_backlog_packets) for _ in nodes] for _ in range(2)]
        self._landed: list[list[dict[int, int]]] = [[{} for _ in nodes] for _ in range(2)]

        self._reply_route = lru_cache(_CACHED_ROUTES)(partial(self._route, self._repliers))
        self._write_route = lru_cache(_CACHED_ROUTES)(partial(self._route, self._writers))
        self._read_packets = lru_cache(_CACHED_SIZES)(partial(read_packets, spec))
        self._write_packets = lru_cache(_CACHED_SIZES)(partial(write_packets, spec))
        self.forget_at = _FORGET_EVERY

    def read(self, transfer: Transfer) -> None:
        noc, peer = transfer.noc, transfer.peer
        route = self._reply_route(noc, peer, transfer.issuer)
        replier = route.sender
        from_dram = peer >= self._cores
        ready = time = start = transfer.start
        written = self._landed[noc][transfer.issuer].get(peer, 0) - route.round_trip + route.latency
        if written > time:  # the request follows the issuer's writes to this peer
            time = written
        at_bank = end = 0
        for flits, send_cycles, bank_cycles, blocking, jam in self._read_packets(transfer.size, from_dram):
            pace = send_cycles
            if from_dram:
                free = self._memory_free[peer]
                self._memory_free[peer] = free = (free if free > start else start) + bank_cycles
                if free - flits > time:
                    at_bank += free - flits - time
                    time = free - flits
                if bank_cycles > pace:
                    pace = bank_cycles
            admitted = (time if time > replier.free else replier.free) - self._request_backlog * pace
            if admitted > ready:
                ready = admitted
            else:
                jam = 0
            end = route.carry(time, flits, send_cycles, blocking, jam, 0)
            time += send_cycles
        transfer.contention = end - time
        if from_dram:
            transfer.ready = ready
            transfer.dram_cycles = at_bank + self._dram_read_cycles
            transfer.done = end + route.round_trip + self._dram_read_cycles
        else:
            transfer.ready = max(ready, start + self._l1_read_cycles)
            transfer.dram_cycles = 0
            transfer.done = end + route.round_trip + self._l1_read_cycles

    def write(self, transfer: Transfer) -> None:
        noc, peer, start = transfer.noc, transfer.peer, transfer.start
        route = self._write_route(noc, transfer.issuer, peer)
        to_dram = peer >= self._cores
        alone = end = start  # when it would be through with the links and the bank to itself
        accepted = stored = 0
        for flits, send_cycles, bank_cycles, blocking, _ in self._write_packets(transfer.size, to_dram, noc):
            if to_dram:
                accepted = max(self._memory_free[peer], start)
                stored = self._memory_free[peer] = accepted + bank_cycles
            end = route.carry(start, flits, send_cycles, blocking, 0, accepted)
            alone += send_cycles
        transfer.ready = transfer.flushed = route.sender.free
        transfer.contention = max(0, end - max(alone, stored))
        transfer.dram_cycles = 0
        if to_dram:
            transfer.dram_cycles = max(0, stored - alone) + self._dram_write_cycles
            end = max(end, stored) + self._dram_write_cycles
        self._land(transfer, route, end + route.latency)

    def atomic(self, transfer: Transfer) -> None:
        route = self._write_route(transfer.noc, transfer.issuer, transfer.peer)
        sent = max(transfer.start, route.sender.free) + _ATOMIC_FLITS
        transfer.ready = transfer.flushed = route.sender.free = sent
        turn = max(self._memory_free[transfer.peer], transfer.start)
        self._memory_free[transfer.peer] = turn + self._noc.atomic_cycles
        self._land(transfer, route, max(sent, turn + _ATOMIC_FLITS) + route.latency)
        transfer.contention = transfer.landed - route.latency - _ATOMIC_FLITS - transfer.start
        transfer.dram_cycles = 0

    def multicast(self, transfer: Transfer) -> None:
        packets = self._write_packets(transfer.size, False, transfer.noc)
        self._multicasts.send(transfer, self._writers[transfer.noc][transfer.issuer], packets)

    def forget(self, now: int) -> None:
        """Drop the bookings before `now`, since nothing will start there. It is due at `forget_at`."""
        self.forget_at = now + _FORGET_EVERY
        for calendar in (*self._rings.calendars.values(), *self._multicasts.reservations):
            calendar.forget(now)

    def _land(self, transfer: Transfer, route: Route, time: int) -> None:
        landed = self._landed[transfer.noc][transfer.issuer]
        transfer.landed = landed[transfer.peer] = max(time, landed.get(transfer.peer, 0))
        transfer.done = transfer.landed + route.round_trip - route.latency

    def _route(self, senders: list[list[Sender]], noc: int, source: int, target: int) -> Route:
        timing, topology = self._noc, self._topology
        first, last = legs = topology.legs(noc, source, target)
        latency = timing.port_cycles + timing.hop_cycles * (first.hops + last.hops)
        back = timing.port_cycles + timing.hop_cycles * topology.hops(noc, target, source)
        return Route(self._rings, noc, legs, senders[noc][source], latency, latency + back)
