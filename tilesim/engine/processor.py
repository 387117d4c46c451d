"""One of a core's five RISC-V processors: its clock, and where its cycles go."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tilesim.engine.circular import CircularBuffer
from tilesim.engine.nodes import Core
from tilesim.engine.sites import NOWHERE, Site, line_of, source_of
from tilesim.engine.specialise import own_copies
from tilesim.errors import KernelError

if TYPE_CHECKING:
    from tilesim.engine.commands import Job
    from tilesim.engine.machine import Machine

ROLES = ("reader", "unpack", "math", "pack", "writer")

# Every cycle of a processor is work or one of these waits.
WORK = "work"
INPUT = "input"  # for pages at the front of a buffer
SPACE = "space"  # for room at the back of a buffer
READS = "reads"
WRITES = "writes"  # acknowledgements of writes and atomics, or their departure
PORT = "port"  # for the NoC port to take earlier commands
SEMAPHORE = "semaphore"
DST = "dst"  # for a half of Dst to be handed over
PIPELINE = "pipeline"  # for another compute stage
_WAITS = INPUT, SPACE, READS, WRITES, PORT, SEMAPHORE, DST, PIPELINE


class Wait(NamedTuple):
    """What a blocked processor waits for: `amount` pages of `buffer`, or a value of the word at `address`."""

    reason: str
    amount: int = 0
    buffer: CircularBuffer | None = None
    address: int = 0
    at_least: bool = False

    @property
    def is_met(self) -> bool:
        """Whether the pages are there, and the processor has yet to notice."""
        if not self.buffer:
            return False
        held = self.buffer.pushed - self.buffer.popped
        return self.amount <= (held if self.reason == INPUT else self.buffer.pages - held)


class Processor:
    """`now` is the processor's own time, which may run ahead of the simulation's."""

    __slots__ = (
        "_began",
        "_waits",
        "activity",
        "busy",
        "core",
        "index",
        "job",
        "kernel",
        "machine",
        "now",
        "observer",
        "role",
        "site",
        "timer",
    )
    job: Job  # the one that it runs, or ran last

    def __init_subclass__(cls) -> None:
        own_copies(cls, "stall")

    def __init__(self, machine: Machine, core: Core, role: str) -> None:
        self.machine = machine
        self.observer = machine.observer
        self.timer = machine.timer
        self.core = core
        self.role = role
        self.kernel = role if role in ("reader", "writer") else "compute"
        self.index = core.index * len(ROLES) + ROLES.index(role)
        self.now = 0
        self.site: Site = NOWHERE  # the call that it is making, or made last
        self.busy = False
        self.activity: dict[str, int] = {}  # over all its finished jobs
        self._began = 0
        self._waits = dict.fromkeys(_WAITS, 0)

    @property
    def wait(self) -> Wait | None:
        """What it is blocked on, if only another kernel can free it."""
        raise NotImplementedError

    def begin(self, job: Job) -> None:
        self.job = job
        self.busy = True
        self.now = self._began = max(self.now, job.command.start)
        if self.observer:
            self.observer.kernel_started(self)

    def finish(self) -> None:
        if self.observer:
            self.observer.kernel_returned(self)
        self.busy = False
        command = self.job.command
        waits = {reason: cycles for reason, cycles in self._waits.items() if cycles}
        activity = {WORK: self.now - self._began - sum(waits.values()), **waits}
        self._waits = dict.fromkeys(_WAITS, 0)
        command.activity.setdefault(self.core.index, {})[self.role] = activity
        for kind, cycles in activity.items():
            self.activity[kind] = self.activity.get(kind, 0) + cycles
        self.machine.dispatcher.finished(command, self.now)

    def stall(self, until: int, reason: str) -> None:
        if until > self.now:
            self._waits[reason] += until - self.now
            self.now = until
            if self.timer:
                self.timer.stalled(self, reason)

    def spend(self, cycles: int) -> None:
        self.now += cycles
        if self.observer:
            self.observer.spent(self)

    def print(self, text: str) -> None:
        print(f"[{self.now} {self.core.name} {self.kernel}] {text}")
        if self.observer:
            self.observer.printed(self, text)

    def mark_zone(self, name: str, entering: bool) -> None:
        if self.observer:
            self.observer.zone_marked(self, name, entering)

    def fault(self, code: str, problem: str, fix: str = "") -> KernelError:
        """An error at the call that this processor is making."""
        lines = [problem, self.whereabouts(), fix]
        return KernelError(
            code,
            "\n".join(filter(None, lines)),
            file=self.site[0].co_filename,
            line=line_of(self.site),
            core=self.core.coordinates,
            kernel=self.kernel,
            cycle=self.now,
        )

    def whereabouts(self) -> str:
        place = f"{self.site[0].co_filename}:{line_of(self.site)}"
        where = f"  {place}, {self.kernel} on {self.core.name}, cycle {self.now:,}"
        return f"{where}\n    {source_of(self.site)}".rstrip()
