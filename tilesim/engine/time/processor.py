"""One of a core's five RISC-V processors: its clock, and where its cycles go."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar, NamedTuple

from tilesim.engine.memory import Core
from tilesim.engine.time.observers import Observers
from tilesim.engine.time.sites import NOWHERE, Site, locate
from tilesim.engine.time.timeline import Timeline
from tilesim.errors import KernelError

ROLES = ("reader", "unpack", "math", "pack", "writer")

# Every cycle of a processor is work or one of these waits.
WORK = "work"
INPUT = "input"  # for pages at the front of a buffer
SPACE = "space"  # for room at the back of a buffer
READS = "reads"
WRITES = "writes"  # acknowledgements of writes and increments, or their departure
PORT = "port"  # for the NoC port to take earlier transfers
SEMAPHORE = "semaphore"
DST = "dst"  # for a half of Dst to be handed over
PIPELINE = "pipeline"  # for another compute stage
_WAITS = INPUT, SPACE, READS, WRITES, PORT, SEMAPHORE, DST, PIPELINE

Activity = dict[str, int]  # cycles of work, and of each kind of wait
ZoneTotals = tuple[int, int, int]  # how often a zone was left, the cycles in it, and those that were work


class Operation:
    """One thing that a kernel has a processor do. These are the engine's only input."""

    __slots__ = ()
    waits_for: ClassVar[str] = ""

    def run(self, processor: Processor) -> bool | None:
        """Take effect and move the processor's clock, or else return True for "blocked".

        An operation that blocks sees to it that the processor is woken, and is then run again.
        """
        raise NotImplementedError

    def is_stuck(self) -> bool:
        """Whether, having blocked, it still needs some other processor to act."""
        return False


class Stall(NamedTuple):
    """The event of a wait's end. The event of the operation that waited comes next."""

    reason: str


class Processor:
    """`now` is the processor's own time, which may run ahead of the timeline's."""

    __slots__ = (
        "_began",
        "_waits",
        "blocked_on",
        "busy",
        "core",
        "fraction",
        "index",
        "kernel",
        "now",
        "observed",
        "observers",
        "open_zones",
        "role",
        "site",
        "timeline",
        "wake",
        "zones",
    )

    def __init__(
        self, timeline: Timeline, observers: Observers, core: Core, role: str, wake: Callable[[int], None]
    ) -> None:
        self.timeline = timeline
        self.observers = observers
        self.core = core
        self.role = role
        self.wake = wake  # has the blocked operation run again, no later than at the cycle given
        self.kernel = role if role in ("reader", "writer") else "compute"
        self.index = core.index * len(ROLES) + ROLES.index(role)
        self.now = 0
        self.fraction = 0.0  # of a cycle, left over from scalar work
        self.site: Site = NOWHERE  # of the operation that it is running, or ran last
        self.blocked_on: Operation | None = None
        self.busy = False
        self.zones: dict[str, ZoneTotals] = {}
        self.open_zones: list[tuple[int, int]] = []  # `now` and `waited` on entering those that it is in
        self.observed = observers.any
        self._began = 0
        self._waits = dict.fromkeys(_WAITS, 0)

    @property
    def stuck_on(self) -> Operation | None:
        return self.blocked_on if self.blocked_on and self.blocked_on.is_stuck() else None

    @property
    def waited(self) -> int:
        """Its cycles of waiting since `begin`."""
        return sum(self._waits.values())

    def perform(self, operation: Operation) -> bool:
        """Run an operation and tell the observers, or else return True for "blocked"."""
        if operation.run(self):
            return True
        if self.observed and (tell := self.observers[type(operation)]):
            tell(self, operation)
        return False

    def stall(self, until: int, reason: str) -> None:
        if until > self.now:
            self._waits[reason] += until - self.now
            self.now = until
            if self.observed and (tell := self.observers[Stall]):
                tell(self, Stall(reason))

    def begin(self, time: int) -> None:
        self.busy = True
        self.now = self._began = max(self.now, time)
        self.zones = {}

    def finish(self) -> Activity:
        """Where the cycles since `begin` went."""
        self.busy = False
        waits = {reason: cycles for reason, cycles in self._waits.items() if cycles}
        self._waits = dict.fromkeys(_WAITS, 0)
        return {WORK: self.now - self._began - sum(waits.values()), **waits}

    def fault(self, code: str, problem: str, fix: str = "") -> KernelError:
        """An error at the operation that this processor is running."""
        place = locate(*self.site)
        return KernelError(
            code,
            "\n".join(filter(None, [problem, self.whereabouts(), fix])),
            file=place.file,
            line=place.line,
            core=self.core.coordinates,
            kernel=self.kernel,
            cycle=self.now,
        )

    def whereabouts(self) -> str:
        place = locate(*self.site)
        return f"  {place}, {self.kernel} on {self.core.name}, cycle {self.now:,}\n{place.quoted}".rstrip()
