"""Runs a compute kernel ahead of its three stages, and the stages as far as they can go.

On the card each stage is a processor that runs the whole kernel but acts only on its own calls, so a wait
blocks one stage and not the others. Here the kernel runs once, and queues each operation for its stage.
"""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from functools import partial

import simpy

from tilesim.chip import DeviceSpec
from tilesim.engine.compute.registers import Registers
from tilesim.engine.compute.stage import Stage
from tilesim.engine.compute.unpacker import ReadValue
from tilesim.engine.memory import Core
from tilesim.engine.time import PIPELINE, Alarm, Observers, Operation, Processor, Timeline
from tilesim.errors import KernelError
from tilesim.numerics import Workers

_LOOKAHEAD = 1024  # operations that may queue for one stage while the kernel looks for work for another
_MOST_LOOKAHEAD = 16384  # the same, when nothing else on the chip can move


@dataclass(frozen=True)
class Hold(Operation):
    """What a compute kernel yields to wait for its stages, unless it waits for a `ReadValue`."""

    until_drained: bool  # or else only until the unpacker or the packer has nothing to do
    may_overrun: bool  # it ends early if the chip would otherwise deadlock


ROOM, CLOCK, SYNC = Hold(False, True), Hold(True, True), Hold(True, False)


@dataclass(slots=True)
class Meet(Operation):
    """The stages wait for the unpacker to pass them a value at `time` or, `both_ways`, for one another."""

    time: int
    both_ways: bool

    def run(self, processor: Processor) -> None:
        processor.stall(self.time, PIPELINE)


class Pipeline:
    def __init__(
        self,
        timeline: Timeline,
        observers: Observers,
        spec: DeviceSpec,
        core: Core,
        values: bool,
        workers: Workers,
    ) -> None:
        self.processors = tuple(
            Processor(timeline, observers, core, role, partial(self._wake, number))
            for number, role in enumerate(("unpack", "math", "pack"))
        )
        self.stages = self.unpack, self.math, self.pack = tuple(map(Stage, self.processors))
        self.registers = Registers(spec.compute, values, workers, *self.stages)
        self.caller = Processor(timeline, observers, core, "math", lambda _: None)  # at the kernel's own line
        self._alarm, self._soon = Alarm(timeline), timeline.soon
        self._awake = False
        self._hold: Operation | None = None

    @property
    def now(self) -> int:
        """The time of the furthest stage."""
        return max(processor.now for processor in self.processors)

    def run(self, kernel: Iterable[Operation]) -> Generator[simpy.Event, None, None]:
        for self._hold in kernel:
            self._wake_all()
            yield self._alarm

    def perform(self, operation: Operation) -> None:
        """Queue an operation for all three stages."""
        for stage in self.stages:
            stage.queue.append((operation, self.caller.site))
        self._wake_all()

    def fault(self, code: str, problem: str, fix: str = "") -> KernelError:
        self.caller.now = max(self.now, self.caller.timeline.now)
        return self.caller.fault(code, problem, fix)

    def overrun(self) -> bool:
        """Let a held kernel go on, if an idle stage might find work further down it."""
        may_overrun = isinstance(self._hold, Hold) and self._hold.may_overrun
        if goes_on := may_overrun and self._is_idle() and self._backlog() < _MOST_LOOKAHEAD:
            self._release_kernel()
        return goes_on

    def _run_stages(self) -> None:
        unpack, math, pack = self.stages
        while unpack.runnable or math.runnable or pack.runnable:
            if unpack.runnable:
                unpack.run()
            if math.runnable:
                math.run()
            if pack.runnable:
                pack.run()
        self._awake = False
        if self._hold and not (unpack.queue and pack.queue) and self._hold_is_over():
            self._release_kernel()

    def _hold_is_over(self) -> bool:
        if isinstance(self._hold, ReadValue):
            return not self.unpack.queue
        return self._backlog() < (_LOOKAHEAD if self._hold is ROOM else 1)

    def _is_idle(self) -> bool:
        return not (self.unpack.queue and self.pack.queue)

    def _backlog(self) -> int:
        return max(len(self.unpack.queue), len(self.math.queue), len(self.pack.queue))

    def _release_kernel(self) -> None:
        self._hold = None
        self._alarm.ring_at(0)

    def _wake(self, stage: int, time: int) -> None:
        """A stage keeps its own clock, so it runs at once, however far ahead `time` is."""
        self.stages[stage].runnable = True
        if not self._awake:
            self._awake = True
            self._soon.append(self._run_stages)

    def _wake_all(self) -> None:
        for stage in range(len(self.stages)):
            self._wake(stage, 0)
