"""How long a command takes to start."""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from tilesim.chip.spec import LaunchTiming

if TYPE_CHECKING:
    from tilesim.engine.commands import Command, LoadedProgram


class Launcher:
    def __init__(self, timing: LaunchTiming) -> None:
        self._timing = timing
        self._warm: WeakKeyDictionary[LoadedProgram, set[int]] = WeakKeyDictionary()  # cores that have run it

    def launch(self, command: Command) -> int:
        """The cycles until the command's kernels begin."""
        timing, cores = self._timing, {core.index for core in command.cores}
        processors = sum(len(job.driver.processors) for job in command.jobs) // len(cores)
        warm = self._warm.setdefault(command.loaded, set())
        warm_up = 0 if cores <= warm else timing.warm_up_cycles
        warm |= cores
        return (
            timing.command_cycles
            + processors * timing.processor_cycles
            + len(cores) * timing.core_cycles
            + warm_up
        )
