"""Multicasts: reserving a tree of links, sending through it, and the acknowledgements."""

from collections import Counter, defaultdict
from functools import lru_cache
from typing import NamedTuple

from tilesim.chip import DeviceSpec, Topology
from tilesim.engine.fabric.calendar import Calendar
from tilesim.engine.fabric.packets import Packet
from tilesim.engine.fabric.rings import Rings
from tilesim.engine.transfer import Transfer

_CACHED_TREES = 4096

Sender = tuple[int, int]  # a NoC and a core


class Tree(NamedTuple):
    branches: tuple[tuple[Calendar, int], ...]  # its links in each ring
    path: int  # all its links and exits, as bits of one NoC's reservations
    reserve_cycles: int
    crossing_acks: int  # the most acknowledgements of one packet that share a link with its data
    latencies: tuple[int, ...]
    round_trip: int


class Multicasts:
    """A packet first reserves its tree against other multicasts, then shares its links with all traffic."""

    def __init__(self, spec: DeviceSpec, topology: Topology, rings: Rings) -> None:
        self._noc = spec.noc
        self._issue_cycles = spec.dataflow.multicast_cycles
        self._topology = topology
        self._rings = rings
        self.reservations = Calendar(), Calendar()
        self._tree = lru_cache(_CACHED_TREES)(self._grow)
        self._first_bits: dict[Calendar, int] = {}  # where each ring lies in a reservation's mask
        self._held: dict[Sender, int] = {}  # the path that a linked multicast has left reserved
        self._competing: set[Sender] = set()  # those that lost a reservation and have not rested since

    def send(self, transfer: Transfer, port_free: int, packets: tuple[Packet, ...]) -> None:
        sender = transfer.noc, transfer.issuer
        tree = self._tree(*sender, tuple(transfer.targets))
        reservations = self.reservations[transfer.noc]
        if transfer.start > port_free:
            self._competing.discard(sender)
        time = max(transfer.start, port_free)
        alone = transfer.start  # when it would be through with the links to itself
        reserved = self._held.pop(sender, None) == tree.path
        for packet in packets:
            if reserved:
                # With no reservation to hide behind, the last packet's acknowledgements are in the way.
                cycles = max(packet.send_cycles + tree.crossing_acks, len(tree.latencies), self._issue_cycles)
            else:
                cycles = tree.reserve_cycles + packet.send_cycles
            alone += cycles
            # Losers back off for longer the longer a tree is held, and it idles until one of them returns.
            retries = round(cycles * self._noc.multicast_blocking)
            if sender in self._competing:
                cycles, retries = cycles + retries, 0
            end = reservations.book(time, cycles, tree.path, retries)
            if end > time + cycles:
                self._competing.add(sender)
            leaves = end - packet.flits
            time = max(ring.book(leaves, packet.flits, links) for ring, links in tree.branches)
            reserved = transfer.linked
        if reserved:
            self._held[sender] = tree.path
        transfer.ready = transfer.flushed = time
        transfer.arrivals = [time + latency for latency in tree.latencies]
        transfer.done = time + tree.round_trip
        transfer.contention = time - alone
        transfer.dram_cycles = 0

    def _grow(self, noc: int, issuer: int, targets: tuple[int, ...]) -> Tree:
        timing, topology, rings = self._noc, self._topology, self._rings
        branches: defaultdict[Calendar, int] = defaultdict(int)
        for target in targets:
            first, last = topology.legs(noc, issuer, target)
            if first.hops:
                ring, links, _ = rings.stretch(noc, first)
                branches[ring] |= links
            ring, links, exit = rings.stretch(noc, last)
            branches[ring] |= links | exit
        ring_bits = 2 * max(topology.width, topology.height)
        path = sum(
            links << self._first_bits.setdefault(ring, len(self._first_bits) * ring_bits)
            for ring, links in branches.items()
        )
        out = [topology.hops(noc, issuer, target) for target in targets]
        round_trip = max(hops + topology.hops(noc, t, issuer) for t, hops in zip(targets, out, strict=True))
        return Tree(
            branches=tuple(branches.items()),
            path=path,
            reserve_cycles=timing.multicast_setup_cycles + timing.multicast_hop_cycles * max(out),
            crossing_acks=self._crossing_acks(noc, issuer, targets),
            latencies=tuple(timing.port_cycles + timing.hop_cycles * hops for hops in out),
            round_trip=2 * timing.port_cycles + timing.hop_cycles * round_trip,
        )

    def _crossing_acks(self, noc: int, issuer: int, targets: tuple[int, ...]) -> int:
        if issuer in targets:  # its own copy and every acknowledgement leave by one exit
            return len(targets)
        acks = Counter(link for target in targets for link in self._topology.route(noc, target, issuer))
        return max(acks[link] for link in self._topology.multicast_links(noc, issuer, targets))
