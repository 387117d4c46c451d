"""A whole device, and the loop that runs it."""

import gc
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from simpy.core import EmptySchedule

from tilesim.chip import DeviceSpec, Topology
from tilesim.engine.allocator import Allocator
from tilesim.engine.clock import NEVER, Clock
from tilesim.engine.commands import Command, Dispatcher, LoadedProgram
from tilesim.engine.dataflow import DataflowProcessor
from tilesim.engine.driver import Driver
from tilesim.engine.dropped import catching_dropped_coroutines
from tilesim.engine.fabric import Fabric
from tilesim.engine.memory import Memory, SparingMemory
from tilesim.engine.nodes import Core, Node
from tilesim.engine.observer import Observer
from tilesim.engine.pipeline import Pipeline
from tilesim.engine.processor import PIPELINE, Processor
from tilesim.engine.watchdog import Watchdog
from tilesim.errors import KernelError

# Called now and then with the cycle, and how many kernels have returned out of how many.
Progress = Callable[[int, int, int], None]

_EVENTS_PER_REPORT = 4096


class Machine:
    def __init__(
        self,
        spec: DeviceSpec,
        *,
        values: bool,
        observer: Observer | None,
        progress: Progress | None,
    ) -> None:
        self.spec = spec
        self.values = values
        self.observer = observer
        self.timer = observer if observer and observer.times else None  # see `Observer.times`
        self.clock = Clock()
        self.topology = Topology(spec)
        self.fabric = Fabric(spec, self.topology, self.clock)
        self.dispatcher = Dispatcher(self)
        self.watchdog = Watchdog(self)

        memory = Memory if values else SparingMemory
        self.core_count = spec.core_count
        self.cores = [
            Core(index, coordinates, memory(spec.l1_bytes), Allocator(spec.l1_reserved_bytes, spec.l1_bytes))
            for index, coordinates in enumerate(spec.cores)
        ]
        self.core_at = {core.coordinates: core for core in self.cores}
        self.banks = [Node(self.core_count + b, f"DRAM bank {b}", memory(0)) for b in range(spec.dram_banks)]
        self.nodes = [*self.cores, *self.banks]

        self.programs: list[LoadedProgram] = []
        self.drivers: dict[tuple[int, str], Driver] = {}  # by core and kernel, made when first used
        self.awake: deque[Pipeline] = deque()  # those with something new to try; they need no event
        self.sends = 0  # writes and atomics booked
        self.landings = 0  # changes to L1 that are scheduled and have not happened
        self._progress = progress
        self.deadline = NEVER
        self._awaited: Command | None = None
        self._running = False
        if observer:
            observer.attached(self)

    def driver(self, core: Core, kernel: str) -> Driver:
        key = core.index, kernel
        if key not in self.drivers:
            is_compute = kernel == "compute"
            self.drivers[key] = (
                Pipeline(self, core) if is_compute else DataflowProcessor(self, core, kernel).driver
            )
        return self.drivers[key]

    def busy_processors(self) -> Iterator[Processor]:
        return (p for driver in self.drivers.values() for p in driver.processors if p.busy)

    def run(self, command: Command | None, deadline: int | None = None) -> None:
        """Run until the command has ended or, with None, until nothing is left to happen."""
        if self._running:
            raise RuntimeError("only the host can read or free a tensor, or wait for a command")
        self._running = True
        try:
            self._run(command, deadline)
        finally:
            self._running = False

    def _run(self, command: Command | None, deadline: int | None) -> None:
        self._awaited, self.deadline = command, NEVER if deadline is None else deadline
        environment, awake = self.clock.environment, self.awake
        countdown = _EVENTS_PER_REPORT
        quiet_overflow = np.errstate(all="ignore")  # as on the card
        with _seldom_collecting(), catching_dropped_coroutines(), quiet_overflow:
            while not (command and command.ended):
                if deadline is not None and deadline < environment.peek() < float("inf"):
                    raise self._overdue(None)
                try:
                    environment.step()
                except EmptySchedule:
                    if not self.dispatcher.active:
                        return
                    self._break_standstill()
                while awake:
                    awake.popleft().advance()
                countdown -= 1
                if not countdown:
                    countdown = _EVENTS_PER_REPORT
                    if self._progress:
                        self._progress(
                            self.clock.now, self.dispatcher.jobs_finished, self.dispatcher.jobs_submitted
                        )

    def check_deadline(self, processor: Processor) -> None:
        """Stop a kernel that has run ahead past the deadline, if the awaited command cannot end before it."""
        if self._awaited and processor.now > self.deadline and self._awaited.needs(processor.job):
            raise self._overdue(processor)

    def _break_standstill(self) -> None:
        overrun = [driver.overrun() for driver in self.drivers.values() if isinstance(driver, Pipeline)]
        if any(overrun):
            return
        if self.observer:
            self.observer.deadlocked()
        blocked = [p for p in self.busy_processors() if p.wait and p.wait.reason != PIPELINE]
        others = "\n".join(processor.whereabouts() for processor in _one_for_each_line(blocked)[1:])
        raise blocked[0].fault("deadlock", "Deadlock: every kernel that has not returned is blocked.", others)

    def _overdue(self, processor: Processor | None) -> KernelError:
        # A command that is still launching, or whose kernels ran ahead to their end, has none busy.
        busy = sorted(self.busy_processors(), key=lambda p: p.wait is not None)
        processors = _one_for_each_line([processor, *busy] if processor else busy)
        problem = f"The command has not ended by cycle {self.deadline:,}, where max_cycles runs out."
        if not processors:
            return KernelError("cycle_limit", problem, cycle=self.deadline)
        others = "\n".join(other.whereabouts() for other in processors[1:])
        return processors[0].fault("cycle_limit", problem, others)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """A run makes millions of short-lived tuples and few reference cycles: collecting often only slows it."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _one_for_each_line(processors: list[Processor]) -> list[Processor]:
    first: dict[object, Processor] = {}
    for processor in processors:
        first.setdefault(processor.site, processor)
    return list(first.values())
