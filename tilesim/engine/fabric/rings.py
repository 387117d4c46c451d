"""The rows and columns of both tori, and the way that a unicast packet takes through them."""

from collections import defaultdict

from tilesim.chip import Topology
from tilesim.chip.topology import Leg
from tilesim.engine.fabric.calendar import Calendar
from tilesim.engine.fabric.packets import Packet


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


class Route:
    """The way from one node to another: along one ring, round a corner, and out of another ring."""

    __slots__ = ("_exit", "_first", "_first_links", "_last", "_last_links", "latency", "round_trip")

    def __init__(self, rings: Rings, noc: int, legs: tuple[Leg, Leg], latency: int, round_trip: int) -> None:
        first, last = legs
        self.latency = latency
        self.round_trip = round_trip
        self._first, self._first_links = rings.calendar(noc, first), rings.links(noc, first)
        self._exit = rings.exit(noc, last)
        self._last, self._last_links = rings.calendar(noc, last), rings.links(noc, last) | self._exit

    def carry(self, time: int, packet: Packet, jammed: bool, accepted: int) -> tuple[int, int]:
        """Book a packet that is ready at `time`, and that the far end takes no sooner than `accepted`.

        Returns when its last flit has left the sender and when it is through, latency aside.
        """
        flits, send_cycles, _, backlog, blocking, jam, overtakable = packet
        sent = time + send_cycles
        if self._first_links:
            time = self._first.book(time, flits, self._first_links, jam if jammed else 0) - flits
        turns = time if time > accepted else accepted
        end = self._last.book(turns, flits, self._last_links, blocking, self._exit)
        left = time + flits
        if end - backlog > left:
            # The routers' buffers are full, so the packet's tail lies idle along its first leg.
            if self._first_links and not overtakable:
                self._first.book(left, end - backlog - left, self._first_links)
            left = end - backlog
        return left if left > sent else sent, end if end > sent else sent
