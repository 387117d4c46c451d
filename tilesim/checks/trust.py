"""What a core took on trust from a wait, in case a signal that comes later shows it was wrong to.

Two senders count on one semaphore, and a wait for 1 is followed by a read of the first one's data. If the
second sender is slow, the wait seems sound until its increment arrives, long after the read.
"""

from __future__ import annotations

from collections.abc import Callable

from tilesim.checks.clocks import Access, Actor, Clock, Signal, knows
from tilesim.checks.report import Finding

_LONGEST_RUN = 64

Use = tuple[Access, Access, Callable[[int, int], str], int, int]  # the last three name the bytes


class Trust:
    """Consecutive waits by one actor on one word form a run, and count their signals together."""

    __slots__ = ("_length", "_needed", "_rivals", "_uses", "before", "name", "signals", "slack", "wait")

    def __init__(self, name: str, wait: Access, before: Clock, last: Trust | None) -> None:
        self.name = name
        self.wait = wait
        self.before = before  # what the waiter knew when the run began
        self.signals: list[tuple[Signal, int]] = []  # those that the run needed, with their amounts
        self.slack = 0  # how much more than it needed had arrived
        self._length = 1
        self._needed = 0  # how many of the run's signals there were when this wait ended
        self._rivals: dict[tuple[Actor, int], list[tuple[Signal, int]]] = {}  # by sender and lane
        self._uses: dict[Actor, Use] = {}
        if last and last.name is name and last.wait.actor is wait.actor and last._length < _LONGEST_RUN:
            self.before, self.signals, self._length = last.before, last.signals, last._length + 1

    def close(self) -> None:
        self._needed = len(self.signals)

    def use(self, use: Use) -> None:
        """An access on this core was found to follow one on another core."""
        self._uses[use[0].actor] = use
        for rivals in self._rivals.values():
            if not _covers(rivals[0][0], use[0]):  # a sender's later signals cover all that its first does
                self._verify(use)
                return

    def challenge(self, rival: Signal, amount: int) -> None:
        rivals = self._rivals.setdefault((rival.actor, rival.lane), [])
        if len(rivals) < _LONGEST_RUN:
            rivals.append((rival, amount))
            for use in self._uses.values():
                if not _covers(rival, use[0]):
                    self._verify(use)

    def _verify(self, use: Use) -> None:
        earlier, later, describe, start, end = use
        if knows(self.before, earlier):
            return
        cover = sum(amount for signal, amount in self.signals[: self._needed] if _covers(signal, earlier))
        rivals = [each for sent in self._rivals.values() for each in sent if not _covers(each[0], earlier)]
        if 0 < cover <= self.slack + sum(amount for _, amount in rivals):
            Finding(
                "data_race",
                f"This {later.kind} and another kernel's {earlier.kind} touch {describe(start, end)}. Only a "
                f"wait on {self.name} orders them, and another sender can end that wait too.",
                later,
                [
                    (f"The other {earlier.kind}", earlier),
                    ("The wait", self.wait),
                    ("The sender", rivals[0][0]),
                ],
                "Wait for every sender, give each its own semaphore, or hold senders back until their turn.",
            ).stop()


def _covers(signal: Signal, access: Access) -> bool:
    """Whether seeing the signal would show that the access is over."""
    ahead = access.actor is signal.actor and access.lane == signal.lane and access.cycle <= signal.cycle
    return ahead or knows(signal.clock, access)
