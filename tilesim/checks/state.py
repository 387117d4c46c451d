"""What all the checks share."""

from __future__ import annotations

from collections import deque

import numpy as np

from tilesim.checks.clocks import SLOTS, Access, Actor, Vector
from tilesim.checks.ledger import Ledger
from tilesim.checks.races import race, two_producers
from tilesim.checks.report import fault
from tilesim.checks.results import Results
from tilesim.checks.shadow import Shadow
from tilesim.checks.trust import Trust
from tilesim.checks.words import Word
from tilesim.engine.circular import CircularBuffer
from tilesim.engine.commands import PROGRAM_WORDS, WORD_STRIDE, LoadedProgram
from tilesim.engine.machine import Machine
from tilesim.engine.nodes import Node
from tilesim.engine.processor import Processor
from tilesim.errors import KernelError
from tilesim.quantities import counted

WORDS_BYTES = PROGRAM_WORDS * WORD_STRIDE
_TRUSTS = 8  # the waits of a core that its accesses are still attributed to


class State:
    machine: Machine
    nothing: Vector  # what is known when the session opens

    def __init__(self) -> None:
        self.actors: dict[Processor, Actor] = {}
        self.shadows: list[Shadow] = []  # by node
        self.ledgers: dict[CircularBuffer, Ledger] = {}
        self.results = Results()
        self.firmware_bytes = 0
        self._trusts: list[deque[Trust]] = []  # by core

    def attach(self, machine: Machine) -> None:
        self.machine = machine
        self.nothing = np.zeros(machine.core_count * len(SLOTS), np.int32)
        self.firmware_bytes = machine.spec.l1_reserved_bytes
        self.shadows += [Shadow(node, self) for node in machine.nodes]
        self._trusts += [deque(maxlen=_TRUSTS) for _ in machine.cores]

    def actor(self, processor: Processor) -> Actor:
        if processor not in self.actors:
            self.actors[processor] = Actor(processor, self.nothing)
        return self.actors[processor]

    def wait(
        self, actor: Actor, word: Word, value: int, *, at_least: bool = False, blocks: bool = False
    ) -> None:
        word.waited(actor, value, at_least, self._trusts[actor.processor.core.index], blocks)

    def rely(self, earlier: Access, later: Access, shadow: Shadow, start: int, end: int) -> None:
        """Note, on the last wait that `later` comes after, that it follows an access of another core."""
        clock = later.actor.clock
        for trust in reversed(self._trusts[later.actor.processor.core.index]):
            if trust.wait.tick <= clock[trust.wait.actor.slot]:
                trust.use((earlier, later, shadow.describe, start, end))
                return

    def is_firmware(self, node: Node, address: int) -> bool:
        """Whether the address is in the part of L1 where semaphores are, and buffers are not."""
        return address < self.firmware_bytes and node.index < self.machine.core_count

    def check_semaphores(self, access: Access, node: Node, start: int, end: int) -> None:
        """An access to the firmware's part of L1 must keep to the semaphores of one program."""
        loaded = self._program_at(start)
        if not loaded or end > loaded.words_address + WORDS_BYTES:
            raise fault(
                "out_of_bounds",
                f"This {access.kind} of {counted(end - start, 'byte')} at {start:#x} on {node.name} "
                f"lies in the firmware's first {self.firmware_bytes:,} bytes of L1.",
                access,
                fix="Take addresses from get_write_ptr, get_read_ptr or get_semaphore: an index is not one.",
            )

    def check_word(self, access: Access, shadow: Shadow, address: int) -> None:
        """A semaphore is one of a program's, or any whole word of a buffer or a tensor."""
        if address < self.firmware_bytes:
            self.check_semaphores(access, shadow.node, address, address + 4)
        else:
            shadow.cut(access, address, address + 4)
        if address % 4:
            problem = f"A semaphore's address must be a multiple of 4, and {address:#x} is not."
            raise fault("misaligned", problem, access, fix="Take it from get_semaphore.")

    def name_word(self, shadow: Shadow, address: int) -> str:
        loaded = self._program_at(address) if self.is_firmware(shadow.node, address) else None
        if not loaded:
            return f"the word at {shadow.describe(address, address + 4)}"
        return f"{loaded.word_name(address)} on {shadow.node.name}"

    def explain_race(
        self, earlier: Access, later: Access, shadow: Shadow, start: int, end: int
    ) -> KernelError:
        fillers = {access.actor for access in (earlier, later) if access.actor.processor.core is shadow.node}
        if len(fillers) == 2 and earlier.job.command is later.job.command:
            for buffer in later.job.command.loaded.buffers[shadow.node.index].values():
                reserved = self.ledgers[buffer].back.granted
                inside = 0 <= start - buffer.address < buffer.pages * buffer.page_bytes
                if inside and all(reserved[actor.slot] for actor in fillers):
                    return two_producers(earlier, later, buffer)
        return race(earlier, later, shadow.describe(start, end))

    def _program_at(self, address: int) -> LoadedProgram | None:
        return next((p for p in self.machine.programs if 0 <= address - p.words_address < WORDS_BYTES), None)
