"""A whole chip, and the loop that runs it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from tilesim.chip import DeviceSpec
from tilesim.engine.compute import Pipeline
from tilesim.engine.control.commands import Command, Job, LoadedProgram
from tilesim.engine.control.dispatcher import Dispatcher
from tilesim.engine.control.events import Deadlocked
from tilesim.engine.control.runner import Runner
from tilesim.engine.control.watchdog import Watchdog
from tilesim.engine.memory import Core, Node
from tilesim.engine.movers import Mover
from tilesim.engine.noc import Fabric, Send
from tilesim.engine.time import NEVER, PIPELINE, Observers, Processor, Timeline
from tilesim.errors import KernelError
from tilesim.numerics import Workers

# Called now and then with the cycle, and how many kernels have returned out of how many.
Progress = Callable[[int, int, int], None]

_STEPS_PER_REPORT = 4096


class Opened(NamedTuple):
    """The first event that observers are told of."""

    chip: Chip


class Chip:
    """It is given its timeline and does not own it, so that two chips can share one."""

    def __init__(self, timeline: Timeline, observers: Observers, spec: DeviceSpec, *, values: bool) -> None:
        self.timeline = timeline
        self.observers = observers
        self.spec = spec
        self.values = values
        self.cores = [
            Core(index, coordinates, spec.l1_bytes, spec.l1_reserved_bytes)
            for index, coordinates in enumerate(spec.cores)
        ]
        self.core_at = {core.coordinates: core for core in self.cores}
        self.banks = [Node(len(self.cores) + bank, f"DRAM bank {bank}", 0) for bank in range(spec.dram_banks)]
        self.nodes = [*self.cores, *self.banks]
        self.fabric = Fabric(timeline, observers, spec, self.nodes)
        self.dispatcher = Dispatcher(timeline, observers, spec.launch)
        self.watchdog = Watchdog(self.busy_processors, self._progress)
        self.programs: list[LoadedProgram] = []
        self.units: dict[tuple[Core, str], Mover | Pipeline] = {}  # by kernel, made when first used
        self._runners: dict[Mover | Pipeline, Runner] = {}
        self.workers = Workers()
        self._awaited: Command | None = None
        observers.tell(Opened(self))

    def unit(self, core: Core, kernel: str) -> Mover | Pipeline:
        """What runs a core's "reader", "compute" or "writer" kernels."""
        if (core, kernel) not in self.units:
            parts = self.timeline, self.observers, self.spec
            unit = (
                Pipeline(*parts, core, self.values, self.workers)
                if kernel == "compute"
                else Mover(*parts, self.fabric, core, kernel)
            )
            self.units[core, kernel] = unit
            self._runners[unit] = Runner(self.timeline, self.dispatcher, unit)
        return self.units[core, kernel]

    def processors(self) -> Iterator[Processor]:
        return (processor for unit in self.units.values() for processor in unit.processors)

    def busy_processors(self) -> Iterator[Processor]:
        return (processor for processor in self.processors() if processor.busy)

    def submit(self, command: Command) -> None:
        self.dispatcher.submit(command)
        for job in command.jobs:
            self._runners[job.unit].jobs.put(job)

    def run(self, command: Command | None, deadline: int | None, progress: Progress | None) -> None:
        """Run until the command has ended or, with None, until nothing is left to happen."""
        timeline, dispatcher = self.timeline, self.dispatcher
        self._awaited, timeline.deadline = (
            command,
            NEVER - 1 if deadline is None else min(deadline, NEVER - 1),
        )
        while not (command and command.ended.processed):
            if timeline.advance(_STEPS_PER_REPORT, until=command.ended if command else None):
                if progress:
                    progress(timeline.now, dispatcher.jobs_finished, dispatcher.jobs_submitted)
            elif timeline.peek() < NEVER:
                raise self._overdue(None)
            elif dispatcher.active:
                self._break_standstill()
            else:
                return

    def check_deadline(self, job: Job) -> None:
        """Stop a kernel that has run ahead past the deadline, if the awaited command cannot end before it."""
        for processor in job.unit.processors:
            if processor.now > self.timeline.deadline and self._awaited and self._awaited.needs(job):
                raise self._overdue(processor)

    def close(self) -> None:
        for runner in self._runners.values():
            runner.close()

    def _break_standstill(self) -> None:
        overruns = [unit.overrun() for unit in self.units.values() if isinstance(unit, Pipeline)]
        if any(overruns):
            return
        self.observers.tell(Deadlocked())
        blocked = [p for p in self.busy_processors() if p.stuck_on and p.stuck_on.waits_for != PIPELINE]
        others = "\n".join(processor.whereabouts() for processor in _one_for_each_line(blocked)[1:])
        raise blocked[0].fault("deadlock", "Deadlock: every kernel that has not returned is blocked.", others)

    def _overdue(self, processor: Processor | None) -> KernelError:
        # A command that is still launching, or whose kernels ran ahead to their end, has none busy.
        busy = sorted(self.busy_processors(), key=lambda p: p.stuck_on is not None)
        processors = _one_for_each_line([processor, *busy] if processor else busy)
        deadline = self.timeline.deadline
        problem = f"The command has not ended by cycle {deadline:,}, where max_cycles runs out."
        if not processors:
            return KernelError("cycle_limit", problem, cycle=deadline)
        others = "\n".join(other.whereabouts() for other in processors[1:])
        return processors[0].fault("cycle_limit", problem, others)

    def _progress(self) -> Hashable:
        commands, now = self.dispatcher.active, self.timeline.now
        if (
            any(c.released is not None and not (c.started.triggered and c.running) for c in commands)
            or any(isinstance(transfer, Send) for transfer in self.fabric.in_flight.values())
            or any(core.latest_store > now for core in self.cores)
        ):
            return None
        buffers = (buffer for loaded in self.programs for core in loaded.buffers for buffer in core.values())
        return (
            self.dispatcher.jobs_finished,
            sum(buffer.pushed + buffer.popped for buffer in buffers),
            sum(unit.port.deliveries for unit in self.units.values() if isinstance(unit, Mover)),
        )


def _one_for_each_line(processors: list[Processor]) -> list[Processor]:
    first: dict[object, Processor] = {}
    for processor in processors:
        first.setdefault(processor.site, processor)
    return list(first.values())
