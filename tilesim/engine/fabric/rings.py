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

    def stretch(self, noc: int, leg: Leg) -> tuple[Calendar, int, int]:
        """The ring that a leg runs along, the leg's links in it, and the exit where it ends."""
        axis, line, origin, hops = leg
        size = self._topology.ring_size(axis)
        lowest, end = ((origin - hops + 1) % size, origin - hops) if noc else (origin, origin + hops)
        unwrapped = ((1 << hops) - 1) << lowest
        links = (unwrapped | unwrapped >> size) & ((1 << size) - 1)
        return self.calendars[noc, axis, line], links, 1 << size + end % size


class Route:
    """The way from one node to another: along one ring, round a corner, and out of another ring."""

    __slots__ = ("_exit", "_first", "_first_links", "_last", "_last_links", "latency", "round_trip")

    def __init__(self, rings: Rings, noc: int, legs: tuple[Leg, Leg], latency: int, round_trip: int) -> None:
        self.latency = latency
        self.round_trip = round_trip
        self._first, self._first_links, _ = rings.stretch(noc, legs[0])
        self._last, links, self._exit = rings.stretch(noc, legs[1])
        self._last_links = links | self._exit

    def carry_reply(self, time: int, packet: Packet, jammed: bool) -> tuple[int, int]:
        """Book a reply that is ready at `time`. It waits in the routers, where others can overtake it.

        Returns when its last flit has left the sender and when it is through, latency aside.
        """
        flits, left = packet.flits, time + packet.send_cycles
        if self._first_links:
            cornered = self._first.book(time, flits, self._first_links, packet.jam if jammed else 0)
            time = cornered - flits
            if cornered > left:
                left = cornered
        end = self._last.book(time, flits, self._last_links, packet.blocking, self._exit)
        if end - packet.backlog > left:  # the routers' buffers are full
            return end - packet.backlog, end
        return left, end if end > left else left

    def carry_write(self, time: int, packet: Packet, accepted: int) -> int:
        """Book a write that has its channels at `time`, and that the far end takes from `accepted` on.

        Returns when it is through, latency aside.
        """
        sent = time + packet.send_cycles
        if self._first_links:
            time = self._first.book(time, packet.flits, self._first_links) - packet.flits
        return max(sent, self._last.book(max(time, accepted), packet.flits, self._last_links))
