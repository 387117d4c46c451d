"""Books each transfer's whole journey in one step.

Links, ports and banks are booked as if a packet reached them all at once, and its route's latency is
added afterwards. Only data takes link time: requests, acknowledgements and increments are a flit or two.
"""

from collections import defaultdict
from functools import lru_cache, partial

from tilesim.chip import DeviceSpec, Topology
from tilesim.engine.fabric.calendar import Calendar
from tilesim.engine.fabric.multicast import Multicasts
from tilesim.engine.fabric.packets import read_packets, write_packets
from tilesim.engine.fabric.rings import Rings, Route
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
        self._request_backlog = noc.request_backlog_packets
        self._dram_read_cycles = spec.dram.read_cycles
        self._dram_write_cycles = spec.dram.write_cycles
        self._full_write_bytes = spec.dram.full_write_bytes
        self._dram_queue_cycles = spec.dram.queue_cycles

        nodes = range(self._cores + spec.dram_banks)
        self._memory_free = [0 for _ in nodes]  # a bank's next access, or an L1's next increment
        # For each NoC and node. A core's writes leave in order, as do a bank's replies, so that a blocked
        # one stops the rest. A core's replies have a calendar, because a stream of reads is booked ahead.
        self._port_free = [[0 for _ in nodes] for _ in range(2)]
        self._replies: defaultdict[tuple[int, int], Calendar] = defaultdict(Calendar)
        self._last_landed: list[list[dict[int, int]]] = [[{} for _ in nodes] for _ in range(2)]  # by peer

        self._route = lru_cache(_CACHED_ROUTES)(self._make_route)
        self._read_packets = lru_cache(_CACHED_SIZES)(partial(read_packets, spec))
        self._write_packets = lru_cache(_CACHED_SIZES)(partial(write_packets, spec))
        self.forget_at = _FORGET_EVERY

    def read(self, transfer: Transfer) -> None:
        noc, peer, time = transfer.noc, transfer.peer, transfer.start
        route = self._route(noc, peer, transfer.issuer)
        written = self._last_landed[noc][transfer.issuer].get(peer, 0)
        if written > time:  # the request follows the issuer's writes to this peer
            time = max(time, written - route.round_trip + route.latency)
        if peer < self._cores:
            self._read_l1(transfer, route, time)
            return
        ready = start = transfer.start
        port_free, bank_free = self._port_free[noc], self._memory_free
        at_bank = end = 0
        for packet in self._read_packets(transfer.size, True):
            flits, bank_cycles = packet.flits, packet.bank_cycles
            free = port_free[peer] - self._dram_queue_cycles  # a bank cannot run far ahead of its replies
            if bank_free[peer] > free:
                free = bank_free[peer]
            bank_free[peer] = fetched = (free if free > start else start) + bank_cycles
            if fetched - flits > time:
                at_bank += fetched - flits - time
                time = fetched - flits
            leaves = time if time > port_free[peer] else port_free[peer]
            admitted = leaves - self._request_backlog * (bank_cycles if bank_cycles > flits else flits)
            if admitted > ready:
                ready = admitted
            port_free[peer], end = route.carry(leaves, packet, admitted > start, 0)
            time += flits
        transfer.ready = ready
        transfer.contention = end - time
        transfer.dram_cycles = at_bank + self._dram_read_cycles
        transfer.done = end + route.round_trip + self._dram_read_cycles

    def _read_l1(self, transfer: Transfer, route: Route, time: int) -> None:
        replies = self._replies[transfer.noc, transfer.peer]
        ready = transfer.start + self._noc.l1_read_cycles
        alone = end = time  # when it would be through with the links to itself
        for packet in self._read_packets(transfer.size, False):
            sent = replies.book(time, packet.send_cycles, 1)
            leaves = sent - packet.send_cycles
            admitted = leaves - self._request_backlog * packet.send_cycles
            ready = max(ready, admitted)
            time, end = route.carry(leaves, packet, admitted > transfer.start, 0)
            if time > sent:
                replies.book(sent, time - sent, 1)
            alone += packet.send_cycles
        transfer.ready = ready
        transfer.contention = end - alone
        transfer.dram_cycles = 0
        transfer.done = end + route.round_trip + self._noc.l1_read_cycles

    def write(self, transfer: Transfer) -> None:
        noc, issuer, peer, start = transfer.noc, transfer.issuer, transfer.peer, transfer.start
        route = self._route(noc, issuer, peer)
        to_dram = peer >= self._cores
        time = max(start, self._port_free[noc][issuer])
        alone = end = start
        accepted = turn = stored = 0
        for packet in self._write_packets(transfer.size, to_dram, noc):
            if to_dram:
                turn = max(self._memory_free[peer], start)
                stored = self._memory_free[peer] = turn + packet.bank_cycles
                # The bank may look busy only because a later write was booked first.
                accepted = turn - self._dram_queue_cycles - HORIZON
            time, end = route.carry(time, packet, False, accepted)
            alone += packet.send_cycles
        transfer.ready = transfer.flushed = self._port_free[noc][issuer] = time
        transfer.contention = max(0, end - max(alone, stored))
        transfer.dram_cycles = 0
        if to_dram:
            if transfer.size < self._full_write_bytes:  # the bank acknowledges before it rewrites
                stored = turn
            transfer.dram_cycles = max(0, stored - alone) + self._dram_write_cycles
            end = max(end, stored) + self._dram_write_cycles
        self._land(transfer, route, end + route.latency)

    def atomic(self, transfer: Transfer) -> None:
        noc, issuer, peer, start = transfer.noc, transfer.issuer, transfer.peer, transfer.start
        route = self._route(noc, issuer, peer)
        sent = max(start, self._port_free[noc][issuer]) + _ATOMIC_FLITS
        transfer.ready = transfer.flushed = self._port_free[noc][issuer] = sent
        turn = max(self._memory_free[peer], start)
        self._memory_free[peer] = turn + self._noc.atomic_cycles
        self._land(transfer, route, max(sent, turn + _ATOMIC_FLITS) + route.latency)
        transfer.contention = transfer.landed - route.latency - _ATOMIC_FLITS - start
        transfer.dram_cycles = 0

    def multicast(self, transfer: Transfer) -> None:
        port_free = self._port_free[transfer.noc]
        packets = self._write_packets(transfer.size, False, transfer.noc)
        self._multicasts.send(transfer, port_free[transfer.issuer], packets)
        port_free[transfer.issuer] = transfer.flushed

    def forget(self, now: int) -> None:
        """Drop the bookings before `now`, since nothing will start there. It is due at `forget_at`."""
        self.forget_at = now + _FORGET_EVERY
        for calendar in (
            *self._rings.calendars.values(),
            *self._replies.values(),
            *self._multicasts.reservations,
        ):
            calendar.forget(now)

    def _land(self, transfer: Transfer, route: Route, time: int) -> None:
        landed = self._last_landed[transfer.noc][transfer.issuer]
        transfer.landed = landed[transfer.peer] = max(time, landed.get(transfer.peer, 0))
        transfer.done = transfer.landed + route.round_trip - route.latency

    def _make_route(self, noc: int, source: int, target: int) -> Route:
        timing, topology = self._noc, self._topology
        first, last = legs = topology.legs(noc, source, target)
        latency = timing.port_cycles + timing.hop_cycles * (first.hops + last.hops)
        back = timing.port_cycles + timing.hop_cycles * topology.hops(noc, target, source)
        return Route(self._rings, noc, legs, latency, latency + back)
