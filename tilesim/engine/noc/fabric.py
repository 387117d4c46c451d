"""Keeps the compiled network in step with SimPy, and acts on what it reports."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from tilesim.chip import DeviceSpec, Topology
from tilesim.engine.memory import Node
from tilesim.engine.noc.network.protocol import Notice
from tilesim.engine.time import NEVER, Observers, Timeline

_LANDED = int(Notice.LANDED)


class Itinerary(NamedTuple):
    """The event of a transfer's end, with the cycles at which things happened to it."""

    number: int
    start: int  # the port took it
    flushed: int  # its last byte left the issuer's L1
    done: int  # its data, or its last acknowledgement, was back at the issuer
    contention: int  # how long it was behind other traffic
    dram_cycles: int  # how long it was at a bank, queueing included


class Cargo(Protocol):
    def land(self, node: Node, time: int) -> bool:
        """Change a node's memory. Return whether that was the last to be reached."""


class Fabric:
    """A link to another chip would be one more kind of node, whose landings start transfers over there."""

    def __init__(
        self, timeline: Timeline, observers: Observers, spec: DeviceSpec, nodes: Sequence[Node]
    ) -> None:
        from tilesim.engine.noc.network.network import Network  # numba is slow to import

        self.topology = Topology(spec)
        self._tell_itinerary = observers[Itinerary]
        self.network = Network(spec, self.topology, itemised=bool(self._tell_itinerary))
        self.issued = 0  # transfers, which are numbered in that order
        self.in_flight: dict[int, Cargo] = {}
        self.waiters: dict[int, Callable[[int, int], None]] = {}  # by issuer
        self._timeline = timeline
        self._nodes = nodes
        timeline.models.append(self._advance)

    def _advance(self, until: int) -> int:
        network = self.network
        while until >= network.next_time or network.orders:
            in_flight, nodes, time = self.in_flight, self._nodes, 0
            for what, token, node, time in network.advance(until):
                if what != _LANDED:
                    self.waiters[token](node, time)
                elif in_flight[token].land(nodes[node], time):
                    del in_flight[token]
            if self._tell_itinerary:
                for times in network.finished():
                    self._tell_itinerary(Itinerary(*times))
            until = self._timeline.peek()
            if until == NEVER:  # nobody waits, but time has passed all the same
                self._timeline.call_at(time, lambda: None)
                until = self._timeline.peek()
        return until
