"""Loaded programs, the commands submitted to them, and when each command may start."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tilesim.engine.circular import CircularBuffer
from tilesim.engine.clock import COMMANDS
from tilesim.engine.launch import Launcher
from tilesim.engine.nodes import Core
from tilesim.program import SEMAPHORES, Group, KernelFunction, Program

if TYPE_CHECKING:
    from tilesim.engine.driver import Driver
    from tilesim.engine.machine import Machine

# Semaphores, ports and the counters of collectives are words in the firmware's part of L1.
WORD_STRIDE = 16
PROGRAM_WORDS = 64

Activity = dict[str, int]  # cycles of "work", and of each kind of wait


@dataclass(eq=False)
class LoadedProgram:
    program: Program
    buffers: list[dict[int, CircularBuffer]]  # for each core, by index
    words_address: int

    def word_name(self, address: int) -> str | None:
        """What messages call the word at an address, if it is one of this program's."""
        number = (address - self.words_address) // WORD_STRIDE
        if not 0 <= number < PROGRAM_WORDS:
            return None
        return f"semaphore {number}" if number < SEMAPHORES else "the counter of a port or collective"


@dataclass(eq=False)
class Command:
    number: int
    handler: str
    loaded: LoadedProgram
    cores: list[Core]
    exclusive: bool
    jobs: list[Job] = field(default_factory=list)
    released: int | None = None  # when its launch began
    start: int = 0  # when its kernels may begin
    started: bool = False
    end: int = 0
    ended: bool = False
    running: int = 0  # processors that have yet to finish it
    awaits: set[Command] = field(default_factory=set)  # earlier commands that hold it back
    activity: dict[int, dict[str, Activity]] = field(default_factory=dict)  # by core, then processor
    dram_bytes: int = 0
    noc_bytes: int = 0
    agreements: dict[Any, Any] = field(default_factory=dict)  # what a collective's ranks must agree on

    def needs(self, job: Job) -> bool:
        """Whether the job must return before this command can end."""
        if job.command.number > self.number:
            return False
        return job.command in self.awaits or any(own.driver is job.driver for own in self.jobs)


@dataclass(eq=False)
class Job:
    """One kernel of one command on one core."""

    command: Command
    driver: Driver
    group: Group
    kernel: KernelFunction
    args: list[Any]
    make_api: Callable[[Job], Any]  # builds the kernel's `k`
    # Gives the code, problem and fix for a call that `k` lacks. A `__getattr__` would slow every call.
    explain_missing: Callable[[AttributeError], tuple[str, str, str] | None]


class Dispatcher:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._launcher = Launcher(machine.spec.launch)
        self.active: list[Command] = []  # submitted and not ended, in order
        self.submitted = 0
        self.jobs_submitted = 0
        self.jobs_finished = 0
        self.last_end = 0
        self.dram_bytes = 0
        self.noc_bytes = 0

    def submit(self, command: Command) -> None:
        cores = set(command.cores)
        for earlier in self.active:
            if not cores.isdisjoint(earlier.cores):
                # Commands start in order on a core, so one that is held back holds back its followers too.
                command.awaits |= {earlier} if command.exclusive else earlier.awaits
        self.active.append(command)
        self.submitted += 1
        self.jobs_submitted += len(command.jobs)
        for job in command.jobs:
            job.driver.jobs.append(job)
            command.running += len(job.driver.processors)
        if self._machine.observer:
            self._machine.observer.command_submitted(command)
        if not command.awaits:
            self._release(command)

    def _release(self, command: Command) -> None:
        clock = self._machine.clock
        command.released = clock.now
        command.start = command.end = clock.now + self._launcher.launch(command)
        clock.call_at(command.start, COMMANDS, lambda: self._start(command))

    def _start(self, command: Command) -> None:
        command.started = True
        if self._machine.observer:
            self._machine.observer.command_started(command)
        for job in command.jobs:
            job.driver.offer()
        if not command.jobs:
            self._end(command)

    def finished(self, command: Command, time: int) -> None:
        """One processor is through with the command at `time`."""
        command.end = max(command.end, time)
        command.running -= 1
        if not command.running:
            self._machine.clock.call_at(command.end, COMMANDS, lambda: self._end(command))

    def _end(self, command: Command) -> None:
        command.ended = True
        self.active.remove(command)
        self.last_end = max(self.last_end, command.end)
        self.dram_bytes += command.dram_bytes
        self.noc_bytes += command.noc_bytes
        if self._machine.observer:
            self._machine.observer.command_ended(command)
        for later in self.active:
            if command in later.awaits:
                later.awaits.remove(command)
                if not later.awaits:
                    self._release(later)
