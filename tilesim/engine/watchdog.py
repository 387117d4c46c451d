"""Stops polling loops that nothing can ever end."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from tilesim.engine.processor import Processor
from tilesim.errors import KernelError

if TYPE_CHECKING:
    from tilesim.engine.machine import Machine

_SUSPECT_AFTER = 256  # loads in a row that told a kernel nothing new
_GIVE_UP_AFTER = 100_000  # such loads over all kernels, while nothing else happens
_WORDS_REMEMBERED = 256


class Watchdog:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._seen: defaultdict[Processor, dict[int, bytes]] = defaultdict(dict)
        self._repeats: defaultdict[Processor, int] = defaultdict(int)
        self._fruitless = 0
        self._progress = (0, 0, 0)

    def saw(self, processor: Processor, address: int, data: bytes) -> None:
        seen = self._seen[processor]
        if seen.get(address) != data:
            if len(seen) == _WORDS_REMEMBERED:
                seen.clear()
            seen[address] = data
            self._repeats[processor] = self._fruitless = 0
            return
        self._repeats[processor] += 1
        self._fruitless += 1
        if self._fruitless % (_GIVE_UP_AFTER // 10) == 0:
            self._review(processor, address)

    def _review(self, processor: Processor, address: int) -> None:
        machine = self._machine
        buffers = (
            buffer for loaded in machine.programs for core in loaded.buffers for buffer in core.values()
        )
        progress = (
            machine.sends,
            machine.dispatcher.jobs_finished,
            sum(b.pushed + b.popped for b in buffers),
        )
        stuck = all(p.wait or self._repeats[p] >= _SUSPECT_AFTER for p in machine.busy_processors())
        launching = any(
            c.released is not None and not (c.started and c.running) for c in machine.dispatcher.active
        )
        if progress != self._progress or machine.landings or launching or not stuck:
            self._progress, self._fruitless = progress, 0
        elif self._fruitless >= _GIVE_UP_AFTER:
            raise self._fault(processor, address)

    def _fault(self, processor: Processor, address: int) -> KernelError:
        word = processor.job.command.loaded.word_name(address) or f"the word at {address:#x}"
        value = int.from_bytes(self._seen[processor][address][:4], "little")
        return processor.fault(
            "endless_poll",
            f"The kernel has found {word} unchanged, at {value:,}, in {self._repeats[processor]:,} loads, "
            "and every other kernel has returned, is blocked or is polling too.",
            "Nothing is left to change it: check who should, at which address, and by how much.",
        )
