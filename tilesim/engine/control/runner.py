"""A SimPy process for each reader, writer and compute pipeline, which runs one job after another."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

import simpy

from tilesim.engine.compute import Pipeline
from tilesim.engine.control.commands import Job
from tilesim.engine.control.dispatcher import Dispatcher
from tilesim.engine.movers import Mover
from tilesim.engine.time import Operation, Processor, Timeline
from tilesim.errors import KernelError


@dataclass(slots=True)
class Start(Operation):
    job: Job

    def run(self, processor: Processor) -> None:
        processor.begin(self.job.command.start)


@dataclass(slots=True)
class Finish(Operation):
    job: Job
    dispatcher: Dispatcher

    def run(self, processor: Processor) -> None:
        command, unit, activity = self.job.command, self.job.unit, processor.finish()
        for usage in (command.usage, self.dispatcher.usage):
            usage.add(processor, activity)
            if isinstance(unit, Mover):
                usage.noc_bytes += unit.port.noc_bytes
                usage.dram_bytes += unit.port.dram_bytes
        if isinstance(unit, Mover):
            unit.port.noc_bytes = unit.port.dram_bytes = 0
        command.end = max(command.end, processor.now)
        command.running -= 1
        if not command.running:
            command.returned.succeed()


class Runner:
    def __init__(self, timeline: Timeline, dispatcher: Dispatcher, unit: Mover | Pipeline) -> None:
        self.unit = unit
        self.jobs = simpy.Store(timeline)
        self._process = self._serve(timeline, dispatcher)
        timeline.start(self._process)

    def close(self) -> None:
        """Cut short the kernel that it is running, if there is one."""
        self._process.close()

    def _serve(self, timeline: Timeline, dispatcher: Dispatcher) -> Generator[simpy.Event, Job, None]:
        unit = self.unit
        while True:
            job = yield self.jobs.get()
            yield job.command.started
            unit.caller.site = job.site
            unit.perform(Start(job))
            try:
                with closing(job.kernel(job)) as kernel:
                    yield from unit.run(kernel)
            except KernelError as error:
                timeline.fail(error)
                return
            dispatcher.jobs_finished += 1
            unit.perform(Finish(job, dispatcher))
