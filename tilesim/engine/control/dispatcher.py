"""Launches commands in order, and ends each when its last kernel has returned."""

from collections.abc import Generator

import simpy

from tilesim.chip.spec import LaunchTiming
from tilesim.engine.control.commands import Command, Usage
from tilesim.engine.control.events import CommandEnded, CommandStarted, CommandSubmitted
from tilesim.engine.time import Observers, Timeline


class Dispatcher:
    def __init__(self, timeline: Timeline, observers: Observers, timing: LaunchTiming) -> None:
        self._timeline = timeline
        self._observers = observers
        self._timing = timing
        self.active: list[Command] = []  # submitted and not ended, in order
        self.submitted = 0
        self.jobs_submitted = 0
        self.jobs_finished = 0
        self.last_end = 0
        self.usage = Usage()  # of all commands

    def submit(self, command: Command) -> None:
        for earlier in self.active:
            if not command.members.isdisjoint(earlier.members):
                # Commands start in order on a core, so one that is held back holds back its followers too.
                command.awaits |= {earlier} if command.exclusive else earlier.awaits
        command.started, command.returned, command.ended = (self._timeline.event() for _ in range(3))
        command.running = sum(len(job.unit.processors) for job in command.jobs)
        self.active.append(command)
        self.submitted += 1
        self.jobs_submitted += len(command.jobs)
        self._observers.tell(CommandSubmitted(command))
        self._timeline.start(self._conduct(command))

    def _conduct(self, command: Command) -> Generator[simpy.Event, None, None]:
        timeline = self._timeline
        yield timeline.all_of([earlier.ended for earlier in command.awaits])
        command.awaits = set()
        command.released = timeline.now
        command.start = command.end = timeline.now + self._launch_cycles(command)
        yield timeline.timeout(command.start - timeline.now)

        self._observers.tell(CommandStarted(command))
        command.started.succeed()
        if command.running:
            yield command.returned
        yield timeline.timeout(max(command.end - timeline.now, 0))

        self.active.remove(command)
        self.last_end = max(self.last_end, command.end)
        self._observers.tell(CommandEnded(command))
        command.ended.succeed()

    def _launch_cycles(self, command: Command) -> int:
        timing, warm = self._timing, command.loaded.warm
        warm_up = 0 if warm.issuperset(command.cores) else timing.warm_up_cycles
        warm.update(command.cores)
        return (
            timing.command_cycles
            + command.running // len(command.cores) * timing.processor_cycles
            + len(command.cores) * timing.core_cycles
            + warm_up
        )
