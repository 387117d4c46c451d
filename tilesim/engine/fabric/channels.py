"""The virtual channel that unicast writes and read requests share, and how routers hand it on.

A packet takes its route's channels one by one, and keeps those that it has while it waits for the next.
Each router serves its inputs in turn, so a sender's share halves wherever other traffic joins its own.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from functools import partial

from tilesim.chip import Topology
from tilesim.engine.clock import MEMORY, Alarm, Clock

_UNKNOWN = 2**62  # when a channel will be free, while its holder is itself waiting


class Channel:
    """One link's channel, or a node's way into or out of the NoC. It carries one packet at a time."""

    __slots__ = ("alarm", "free", "waiting")

    def __init__(self, clock: Clock) -> None:
        self.free = 0
        self.waiting: deque[Callable[[], None]] = deque()  # at most one for each of the router's inputs
        self.alarm = Alarm(clock, MEMORY, self._hand_over)

    def wait(self, granted: Callable[[], None]) -> None:
        if not self.waiting and self.free != _UNKNOWN:
            self.alarm.set(self.free)
        self.waiting.append(granted)

    def _hand_over(self) -> None:
        self.free = _UNKNOWN
        self.waiting.popleft()()


class Path:
    """The channels from one node to another."""

    __slots__ = ("_channels", "_clock")

    def __init__(self, channels: tuple[Channel, ...], clock: Clock) -> None:
        self._channels = channels
        self._clock = clock

    def take(self) -> Iterator[Channel]:
        """Take them all, yielding each that must first be waited for."""
        now = self._clock.now
        for channel in self._channels:
            if channel.free > now or channel.waiting:
                yield channel
                now = self._clock.now
            channel.free = _UNKNOWN

    def release(self, time: int) -> None:
        for channel in self._channels:
            channel.free = time
            if channel.waiting:
                channel.alarm.set(time)


class Channels:
    def __init__(self, topology: Topology, clock: Clock) -> None:
        self._topology = topology
        self._clock = clock
        self._ends: defaultdict[Hashable, Channel] = defaultdict(partial(Channel, clock))
        self._rings: dict[tuple[int, int, int], list[Channel]] = {}

    def path(self, noc: int, source: int, target: int) -> Path:
        channels = [self._ends["in", noc, source]]
        wrapped = False
        for axis, line, origin, hops in self._topology.legs(noc, source, target):
            if hops:
                size = self._topology.ring_size(axis)
                start = size - 1 - origin if noc else origin  # NoC 1 counts from the other end
                channels += self._ring(noc, axis, line)[start : start + hops]
                wrapped = start + hops >= size
        return Path((*channels, self._ends["out", noc, target, wrapped]), self._clock)

    def _ring(self, noc: int, axis: int, line: int) -> list[Channel]:
        """Nearly two laps: a packet changes to twin channels where a ring wraps, so none can deadlock."""
        if (noc, axis, line) not in self._rings:
            laps = range(2 * self._topology.ring_size(axis) - 2)
            self._rings[noc, axis, line] = [Channel(self._clock) for _ in laps]
        return self._rings[noc, axis, line]
