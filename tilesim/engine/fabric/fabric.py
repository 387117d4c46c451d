"""Gives each transfer its times.

Links, ports and banks are booked as if a packet reached them all at once, and its route's latency is
added afterwards. Only data takes link time: requests, acknowledgements and increments are a flit or two.
"""

from collections.abc import Iterator
from functools import lru_cache, partial

from tilesim.chip import DeviceSpec, Topology
from tilesim.engine.clock import Clock
from tilesim.engine.fabric.channels import Channel, Channels
from tilesim.engine.fabric.multicast import Multicasts
from tilesim.engine.fabric.packets import read_packets, write_packets
from tilesim.engine.fabric.rings import Rings, Route
from tilesim.engine.transfer import Transfer

_FORGET_EVERY = 2**12
_CACHED_ROUTES = 2**17
_CACHED_SIZES = 1024
_ATOMIC_FLITS = 2

# A transfer under way. It yields each channel that it must be granted, or cycle that it must wait for.
Journey = Iterator[Channel | int]


class Fabric:
    """`read_dram`, `multicast` and `atomic` fill in the times of a transfer whose `start` is set.

    `read_l1` and `write` start at the clock's time, and have filled them in when their journey ends.
    """

    def __init__(self, spec: DeviceSpec, topology: Topology, clock: Clock) -> None:
        self._clock = clock
        self._noc = spec.noc
        self._topology = topology
        self._cores = topology.core_count
        self._rings = Rings(topology)
        self._multicasts = Multicasts(spec, topology, self._rings)
        self._dram_read_cycles = spec.dram.read_cycles
        self._dram_write_cycles = spec.dram.write_cycles
        self._full_write_bytes = spec.dram.full_write_bytes
        self._dram_queue_cycles = spec.dram.queue_cycles

        nodes = range(self._cores + spec.dram_banks)
        self._memory_free = [0 for _ in nodes]  # a bank's next access, or an L1's next increment
        # For each NoC and node. What it sends leaves in order, and so do its replies.
        self._port_free = [[0 for _ in nodes] for _ in range(2)]
        self._replies_free = [[0 for _ in nodes] for _ in range(2)]
        self._last_landed: list[list[dict[int, int]]] = [[{} for _ in nodes] for _ in range(2)]  # by peer

        self._route = lru_cache(_CACHED_ROUTES)(self._make_route)
        self._path = lru_cache(_CACHED_ROUTES)(Channels(topology, clock).path)
        self._read_packets = lru_cache(_CACHED_SIZES)(partial(read_packets, spec))
        self._write_packets = lru_cache(_CACHED_SIZES)(partial(write_packets, spec))
        self.forget_at = _FORGET_EVERY

    def read_dram(self, transfer: Transfer) -> None:
        noc, issuer, peer = transfer.noc, transfer.issuer, transfer.peer
        ready = time = start = transfer.start
        route, written = self._route(noc, peer, issuer), self._last_landed[noc][issuer]
        if peer in written:  # the request follows the issuer's writes to this bank
            time = max(time, written[peer] - route.round_trip + route.latency)
        replies_free, bank_free = self._replies_free[noc], self._memory_free
        dram_cycles, end = self._dram_read_cycles, 0
        for packet in self._read_packets(transfer.size, True):
            leaves, free = replies_free[peer], bank_free[peer]
            if start > free:
                free = start
            if leaves - self._dram_queue_cycles > free:  # a bank cannot run far ahead of its replies
                free = leaves - self._dram_queue_cycles
            bank_free[peer] = fetched = free + packet.bank_cycles
            if (streams := fetched - packet.flits) > time:
                dram_cycles += streams - time
                time = streams
            if time > leaves:
                leaves = time
            if (admitted := leaves - packet.requests) > ready:
                ready = admitted
            replies_free[peer], end = route.carry_reply(leaves, packet, admitted > start)
            time += packet.flits
        transfer.ready = ready
        transfer.contention = end - time
        transfer.dram_cycles = dram_cycles
        transfer.done = end + route.round_trip + self._dram_read_cycles

    def read_l1(self, transfer: Transfer) -> Journey:
        noc, issuer, peer = transfer.noc, transfer.issuer, transfer.peer
        route, request = self._route(noc, peer, issuer), self._path(noc, issuer, peer)
        clock, replies_free = self._clock, self._replies_free[noc]
        written = self._last_landed[noc][issuer].get(peer, 0) - route.round_trip + route.latency
        alone = end = admitted = transfer.start  # when it would be through with the links to itself
        for packet in self._read_packets(transfer.size, False):
            yield from request.take()
            leaves = max(clock.now, written, replies_free[peer])
            admitted = max(clock.now, leaves - packet.requests)
            request.release(admitted)
            replies_free[peer], end = route.carry_reply(leaves, packet, admitted > transfer.start)
            alone += packet.send_cycles
        transfer.ready = max(admitted, transfer.start + self._noc.l1_read_cycles)
        transfer.contention = end - alone
        transfer.dram_cycles = 0
        transfer.done = end + route.round_trip + self._noc.l1_read_cycles

    def write(self, transfer: Transfer) -> Journey:
        noc, issuer, peer = transfer.noc, transfer.issuer, transfer.peer
        route, path = self._route(noc, issuer, peer), self._path(noc, issuer, peer)
        clock, port_free, bank_free = self._clock, self._port_free[noc], self._memory_free
        to_dram = peer >= self._cores
        alone = end = transfer.start
        turn = stored = 0
        for packet in self._write_packets(transfer.size, to_dram, noc):
            if port_free[issuer] > clock.now:
                yield port_free[issuer]
            yield from path.take()
            now = clock.now
            if to_dram:
                turn = bank_free[peer] if bank_free[peer] > now else now
                stored = bank_free[peer] = turn + packet.bank_cycles
            end = route.carry_write(now, packet, turn - packet.backlog)
            path.release(end)
            if end > port_free[issuer]:
                port_free[issuer] = end
            alone += packet.send_cycles
        transfer.ready = transfer.flushed = end
        unhindered = alone if alone > stored else stored
        transfer.contention = end - unhindered if end > unhindered else 0
        transfer.dram_cycles = 0
        if to_dram:
            if transfer.size < self._full_write_bytes:  # the bank acknowledges before it rewrites
                stored = turn
            transfer.dram_cycles = (stored - alone if stored > alone else 0) + self._dram_write_cycles
            end = (end if end > stored else stored) + self._dram_write_cycles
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
        for calendar in (*self._rings.calendars.values(), *self._multicasts.reservations):
            calendar.forget(now)

    def _land(self, transfer: Transfer, route: Route, time: int) -> None:
        landed = self._last_landed[transfer.noc][transfer.issuer]
        transfer.landed = landed[transfer.peer] = max(time, landed.get(transfer.peer, 0))
        transfer.done = transfer.landed + route.round_trip - route.latency

    def _make_route(self, noc: int, source: int, target: int) -> Route:
        timing, topology = self._noc, self._topology
        legs = topology.legs(noc, source, target)
        out = round_trip = 0
        for axis, _, _, hops in legs:
            if hops:  # the way back is the rest of the ring
                out += hops
                round_trip += topology.ring_size(axis)
        port, hop = timing.port_cycles, timing.hop_cycles
        return Route(self._rings, noc, legs, port + hop * out, 2 * port + hop * round_trip)
