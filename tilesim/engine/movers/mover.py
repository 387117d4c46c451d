"""A processor with a NoC port."""

from collections.abc import Generator, Iterable

import simpy

from tilesim.chip import DeviceSpec
from tilesim.engine.memory import Core
from tilesim.engine.noc import Fabric, Port
from tilesim.engine.time import Alarm, Observers, Operation, Processor, Timeline
from tilesim.errors import KernelError


class Mover:
    """Its kernel runs each operation as it comes to it, and yields those that block."""

    def __init__(
        self,
        timeline: Timeline,
        observers: Observers,
        spec: DeviceSpec,
        fabric: Fabric,
        core: Core,
        role: str,
    ) -> None:
        self._alarm = Alarm(timeline)
        self.caller = Processor(timeline, observers, core, role, self._alarm.ring_at)
        self.processors = (self.caller,)
        self.port = Port(fabric, self.caller, spec.dataflow)

    def run(self, kernel: Iterable[Operation]) -> Generator[simpy.Event, None, None]:
        processor, alarm = self.caller, self._alarm
        for operation in kernel:
            processor.blocked_on = operation
            yield alarm
            while processor.perform(operation):
                yield alarm
            processor.blocked_on = None
        while self.port.drain():
            yield alarm

    def fault(self, code: str, problem: str, fix: str = "") -> KernelError:
        return self.caller.fault(code, problem, fix)

    def perform(self, operation: Operation) -> None:
        """Run an operation that cannot block."""
        self.caller.perform(operation)
