"""The SimPy environment, which counts cycles.

The rule for ties: within a cycle the NoCs move first, and then events run in the order they were scheduled.
"""

from collections import deque
from collections.abc import Callable, Generator
from typing import Any

import simpy

NEVER = 2**60


class Timeline(simpy.Environment):
    """Any number of chips can share one. Two kinds of work are too frequent to be given an event each.

    Each of `models` keeps a queue of events of its own. Before a step it is given the cycle of SimPy's next
    event, works up to that, and returns the cycle again, since it may have scheduled an earlier one.
    What is put in `soon` is called once, when the current step is over.
    """

    now: int
    peek: Callable[[], int]

    def __init__(self) -> None:
        super().__init__()
        self.models: list[Callable[[int], int]] = []
        self.soon: deque[Callable[[], None]] = deque()
        self.deadline = NEVER - 1
        self._is_failing = False
        self.timeout(NEVER)  # so that `peek` always gives a whole number

    def advance(self, steps: int, until: simpy.Event | None) -> bool:
        """Take that many steps, or stop at an event. Return False if nothing more is due by the deadline."""
        models, soon, deadline = self.models, self.soon, self.deadline
        for _ in range(steps):
            time = self.peek()
            for model in models:
                time = model(time)
            if time > deadline:
                return False
            self.step()
            while soon:
                soon.popleft()()
            if until and until.callbacks is None:
                break
        return True

    def call_at(self, time: int, action: Callable[[], None]) -> None:
        """Call `action` at that cycle, or next if the cycle is past."""
        self.timeout(max(time - self.now, 0)).callbacks.append(lambda _: action())

    def fail(self, error: Exception) -> None:
        """Raise the error before any other work, which could fault on what the first has left behind."""

        def stop() -> None:
            self._is_failing = False
            raise error

        if not self._is_failing:
            self._is_failing = True
            self.soon.appendleft(stop)

    def start(self, steps: Generator[simpy.Event, Any, None]) -> None:
        """Start a process. SimPy would raise a copy of its exception, without a fault's location."""
        self.process(steps).callbacks.append(_raise_failure)


class Alarm(simpy.Event):
    """An event that a process can wait for again and again, and that others set to ring at some cycle."""

    env: Timeline

    def ring_at(self, time: int) -> None:
        delay = time - self.env.now
        simpy.Timeout(self.env, delay if delay > 0 else 0).callbacks.append(self._ring)

    def _ring(self, timeout: simpy.Event) -> None:
        waiting, self.callbacks = self.callbacks, []
        for resume in waiting:
            resume(timeout)


def _raise_failure(process: simpy.Event) -> None:
    if isinstance(process.value, BaseException):
        raise process.value
