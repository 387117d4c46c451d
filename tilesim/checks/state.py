"""What all the checks share."""

from __future__ import annotations

from collections import deque

import numpy as np

from tilesim.checks.clocks import SLOTS, Access, Actor, Vector, Warnings
from tilesim.checks.ledger import Ledger
from tilesim.checks.polling import Polls
from tilesim.checks.races import race, two_producers
from tilesim.checks.report import Finding
from tilesim.checks.results import Results
from tilesim.checks.segments import Segments
from tilesim.checks.shadow import Shadow
from tilesim.checks.trust import Trust
from tilesim.checks.words import Word
from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.control import WORDS_BYTES, ZEROS, Chip, LoadedProgram
from tilesim.engine.memory import Core, Node
from tilesim.engine.time import Processor
from tilesim.quantities import counted

_TRUSTS = 8  # the waits of a core that its accesses are still attributed to


class State:
    chip: Chip
    nothing: Vector  # what is known when the session opens

    def __init__(self, warnings: Warnings) -> None:
        self.warnings = warnings
        self.unpackers: dict[Core, Actor] = {}
        self.actors: dict[Processor, Actor] = {}
        self.shadows: list[Shadow] = []  # by node
        self.ledgers: dict[CircularBuffer, Ledger] = {}
        self.results = Results()
        self.polls = Polls()
        self.firmware_bytes = 0
        self._trusts: list[deque[Trust]] = []  # by core

    def attach(self, chip: Chip) -> None:
        self.chip = chip
        self.nothing = np.zeros(chip.spec.core_count * len(SLOTS), np.uint16)
        self.firmware_bytes = chip.spec.l1_reserved_bytes
        self.shadows += [Shadow(node, self) for node in chip.nodes]
        self._trusts += [deque(maxlen=_TRUSTS) for _ in chip.cores]

    def actor(self, processor: Processor) -> Actor:
        if processor not in self.actors:
            self.actors[processor] = Actor(processor, self.nothing, self.warnings)
            if processor.role == "unpack":
                self.unpackers[processor.core] = self.actors[processor]
        return self.actors[processor]

    def wait(
        self, actor: Actor, word: Word, value: int, *, at_least: bool = False, blocks: bool = False
    ) -> None:
        word.waited(actor, value, at_least, self._trusts[actor.processor.core.index], blocks)
        if actor in self.polls.suspects:
            self.polls.looked(actor, word, tested=blocks)

    def rely(self, earlier: Access, later: Access, shadow: Segments, start: int, end: int) -> None:
        """Note, on the last wait that `later` comes after, that it follows an access of another core."""
        clock = later.actor.clock
        for trust in reversed(self._trusts[later.actor.processor.core.index]):
            if trust.wait.tick <= clock[trust.wait.actor.slot]:
                trust.use((earlier, later, shadow.describe, start, end))
                return

    def is_firmware(self, node: Node, address: int) -> bool:
        """Whether the address is in the part of L1 where semaphores are, and buffers are not."""
        return address < self.firmware_bytes and node.index < self.chip.spec.core_count

    def check_semaphores(
        self, access: Access, node: Node, start: int, end: int, reading: bool = False
    ) -> None:
        """An access to the firmware's part of L1 must keep to one program's semaphores, or read its zeros."""
        loaded = self._program_at(start)
        if start in ZEROS and end <= ZEROS.stop and reading:
            return
        if not loaded or end > loaded.words_address + WORDS_BYTES:
            Finding(
                "out_of_bounds",
                f"This {access.kind} of {counted(end - start, 'byte')} at {start:#x} on {node.name} "
                f"lies in the firmware's first {self.firmware_bytes:,} bytes of L1.",
                access,
                fix="Take addresses from get_write_ptr, get_read_ptr or get_semaphore: an index is not one.",
            ).stop()

    def check_word(self, access: Access, shadow: Shadow, address: int) -> None:
        """A semaphore is one of a program's, or any whole word of a buffer or a tensor."""
        if address < self.firmware_bytes:
            self.check_semaphores(access, shadow.node, address, address + 4)
        else:
            shadow.cut(access, address, address + 4)
        if address % 4:
            problem = f"A semaphore's address must be a multiple of 4, and {address:#x} is not."
            Finding("misaligned", problem, access, fix="Take it from get_semaphore.").stop()

    def name_word(self, shadow: Segments, address: int) -> str:
        loaded = self._program_at(address) if self.is_firmware(shadow.node, address) else None
        if not loaded:
            return f"the word at {shadow.describe(address, address + 4)}"
        return f"{loaded.word_name(address)} on {shadow.node.name}"

    def explain_race(self, earlier: Access, later: Access, shadow: Segments, start: int, end: int) -> Finding:
        fillers = {access.actor for access in (earlier, later) if access.actor.processor.core is shadow.node}
        if len(fillers) == 2 and earlier.job.command is later.job.command:
            for buffer in later.job.command.loaded.buffers[shadow.node.index].values():
                reserved = self.ledgers[buffer].back.granted
                inside = 0 <= start - buffer.address < buffer.pages * buffer.page_bytes
                if inside and all(reserved[actor.slot] for actor in fillers):
                    return two_producers(earlier, later, buffer)
        segment = shadow.segment_at(start)
        return race(earlier, later, shadow.describe(start, end), segment.region.ignored if segment else ())

    def _program_at(self, address: int) -> LoadedProgram | None:
        return next((p for p in self.chip.programs if 0 <= address - p.words_address < WORDS_BYTES), None)
