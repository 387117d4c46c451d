"""Simulated time, kept by SimPy.

The tie-break rule: within a cycle, changes to memory come first, in the order they were scheduled.
Then commands start and end. Then processors run, by core along rows, and reader before writer.
"""

import sys
from collections.abc import Callable
from typing import Any

import simpy

MEMORY, COMMANDS, PROCESSORS = 0, 1, 2
NEVER = sys.maxsize


class Clock:
    def __init__(self) -> None:
        self.environment = simpy.Environment()
        self.now = 0

    def call_at(self, time: int, priority: int, action: Callable[[], None]) -> None:
        Alarm(self, priority, action).set(time)


class Alarm(simpy.Event):
    """An event that can be set again after it rings.

    A SimPy process would do, but it allocates an event for each wait and rebuilds exceptions from
    their arguments, which loses a fault's location.
    """

    def __init__(self, clock: Clock, priority: int, action: Callable[[], None]) -> None:
        super().__init__(clock.environment)
        self._ok = True
        self._value = None
        self._clock = clock
        self._priority: Any = priority
        self._action = action
        self._time = 0

    def set(self, time: int) -> None:
        """Ring at `time`, or at once if that is past."""
        now = self._clock.now
        self._time = time = time if time > now else now
        self.callbacks = _RING
        self.env.schedule(self, self._priority, time - now)


def _ring(alarm: Any) -> None:
    alarm._clock.now = alarm._time
    alarm._action()


_RING: list[Callable[[Any], None]] = [_ring]
