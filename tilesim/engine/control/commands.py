"""Loaded programs, the commands submitted to them, and the jobs that a command is made of."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import simpy

from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.compute import Pipeline
from tilesim.engine.memory import Core, Node
from tilesim.engine.movers import Mover
from tilesim.engine.time import Activity, Operation, Processor, Site, ZoneTotals
from tilesim.numerics import Arithmetic
from tilesim.program import SEMAPHORES, Program

# Semaphores, ports and the counters of collectives are words in the firmware's part of L1.
WORD_STRIDE = 16
PROGRAM_WORDS = 64
WORDS_BYTES = PROGRAM_WORDS * WORD_STRIDE
ZEROS = range(WORDS_BYTES // 2, WORDS_BYTES)  # the firmware keeps these bytes zero, for kernels to copy


@dataclass(eq=False)
class LoadedProgram:
    program: Program
    buffers: list[dict[int, CircularBuffer]]  # for each core, by index
    words_address: int
    arithmetic: Arithmetic
    warm: set[Core] = field(default_factory=set)  # the cores that have run it

    def word_name(self, address: int) -> str | None:
        """What messages call the word at an address, if it is one of this program's."""
        number = (address - self.words_address) // WORD_STRIDE
        if not 0 <= number < PROGRAM_WORDS:
            return None
        return f"semaphore {number}" if number < SEMAPHORES else "the counter of a port or collective"


class Usage:
    """What kernels have spent, by core and then by processor."""

    def __init__(self) -> None:
        self.activity: defaultdict[Core, dict[str, Counter[str]]] = defaultdict(dict)
        self.zones: defaultdict[Core, dict[str, dict[str, ZoneTotals]]] = defaultdict(dict)
        self.dram_bytes = self.noc_bytes = 0

    def add(self, processor: Processor, activity: Activity) -> None:
        self.activity[processor.core].setdefault(processor.role, Counter()).update(activity)
        for name, (count, cycles, busy) in processor.zones.items():
            totals = self.zones[processor.core].setdefault(name, {})
            earlier = totals.get(processor.role, (0, 0, 0))
            totals[processor.role] = earlier[0] + count, earlier[1] + cycles, earlier[2] + busy


@dataclass(eq=False)
class Command:
    number: int
    handler: str
    loaded: LoadedProgram
    cores: list[Core]
    exclusive: bool
    jobs: list[Job] = field(default_factory=list)
    awaits: set[Command] = field(default_factory=set)  # earlier commands that hold it back
    released: int | None = None  # when its launch began
    start: int = 0  # when its kernels may begin
    end: int = 0
    running: int = 0  # processors that have yet to finish it
    usage: Usage = field(default_factory=Usage)
    agreements: dict[Any, Any] = field(default_factory=dict)  # what a collective's ranks must agree on
    started: simpy.Event = field(init=False)
    returned: simpy.Event = field(init=False)  # its kernels have, perhaps ahead of the simulation
    ended: simpy.Event = field(init=False)

    @cached_property
    def members(self) -> frozenset[Node]:
        return frozenset(self.cores)

    def needs(self, job: Job) -> bool:
        """Whether the job must return before this command can end."""
        if job.command.number > self.number:
            return False
        return job.command in self.awaits or any(own.unit is job.unit for own in self.jobs)


@dataclass(eq=False)
class Job:
    """One kernel of one command on one core.

    `kernel` is the seam for front ends. It hands `unit` one operation after another, having set
    `unit.caller.site` to the place of each, and yields any operation that it cannot go on without.
    """

    command: Command
    unit: Mover | Pipeline
    site: Site  # of the kernel as a whole
    kernel: Callable[[Job], Generator[Operation, None, None]]
    cuts_corners: bool = False  # the checker allows it the harmless shortcuts of Metalium's own kernels
