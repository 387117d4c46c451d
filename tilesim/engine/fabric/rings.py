"""The rows and columns of both tori, and the way that a unicast packet takes through them."""

from collections import defaultdict

from tilesim.chip import Topology
from tilesim.chip.topology import Leg
from tilesim.engine.fabric.calendar import Calendar


class Rings:
    """A calendar for each row and column of each NoC.

    A ring of n routers has its links in bits 0 to n - 1. Packets leave the NoC from the rings that
    routes end on, and bit n + i stands for the exit at router i.
    """

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self.calendars: defaultdict[tuple[int, int, int], Calendar] = defaultdict(Calendar)

    def calendar(self, noc: int, leg: Leg) -> Calendar:
        return self.calendars[noc, leg.axis, leg.line]

    def links(self, noc: int, leg: Leg) -> int:
        size = self._topology.ring_size(leg.axis)
        lowest = (leg.origin - leg.hops + 1) % size if noc else leg.origin
        unwrapped = ((1 << leg.hops) - 1) << lowest
        return (unwrapped | unwrapped >> size) & ((1 << size) - 1)

    def exit(self, noc: int, leg: Leg) -> int:
        size = self._topology.ring_size(leg.axis)
        return 1 << size + (leg.origin + (-leg.hops if noc else leg.hops)) % size


class Sender:
    """A node's queue of outgoing packets on one NoC. They leave in order, so a blocked one stops the rest."""

    __slots__ = ("backlog_packets", "free")

    def __init__(self, backlog_packets: int) -> None:
        self.backlog_packets = backlog_packets
        self.free = 0


class Route:
    """The way from a sender to one node: along one ring, round a corner, and out of another ring."""

    __slots__ = (
        "_exit",
        "_first",
        "_first_links",
        "_last",
        "_last_links",
        "latency",
        "round_trip",
        "sender",
    )

    def __init__(
        self, rings: Rings, noc: int, legs: tuple[Leg, Leg], sender: Sender, latency: int, round_trip: int
    ) -> None:
        first, last = legs
        self.sender = sender
        self.latency = latency
        self.round_trip = round_trip
        self._first, self._first_links = rings.calendar(noc, first), rings.links(noc, first)
        self._exit = rings.exit(noc, last)
        self._last, self._last_links = rings.calendar(noc, last), rings.links(noc, last) | self._exit

    def carry(self, time: int, flits: int, send_cycles: int, blocking: int, jam: int, accepted: int) -> int:
        """Book one packet, and return when its last flit is through, leaving the route's latency aside.

        Waiting for packets bound elsewhere costs `blocking` cycles of link time on the last leg, and
        any wait costs `jam` on the first. The far end takes nothing before `accepted`.
        """
        sender = self.sender
        if sender.free > time:
            time = sender.free
        sent = time + send_cycles
        if self._first_links:
            time = self._first.book(time, flits, self._first_links, jam) - flits
        end = self._last.book(
            time if time > accepted else accepted, flits, self._last_links, blocking, self._exit
        )
        time += flits
        stalled = end - time - sender.backlog_packets * flits
        if stalled > 0:
            # The routers' buffers are full, so the packet's tail lies idle along its first leg.
            if self._first_links:
                self._first.book(time, stalled, self._first_links)
            time += stalled
        sender.free = time if time > sent else sent
        return end if end > sent else sent
