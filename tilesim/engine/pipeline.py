"""Runs a compute kernel ahead of its three stages, and the stages as far as they can go."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from tilesim.engine.circular import CircularBuffer
from tilesim.engine.clock import NEVER
from tilesim.engine.driver import NO_STEPS, SUSPEND, Driver, Steps
from tilesim.engine.dst_order import DstOrder
from tilesim.engine.nodes import Core
from tilesim.engine.processor import PIPELINE, Processor
from tilesim.engine.stages import Handovers, MathUnit, Packer, Stage, Unpacker

if TYPE_CHECKING:
    from tilesim.engine.commands import Job
    from tilesim.engine.machine import Machine

BACKLOG = 256  # steps queued for one stage before the kernel is made to wait
_LOOKAHEAD = 1024  # the same, while another stage is idle and might find work further down the kernel
_MOST_BACKLOG = 16384  # the same, when nothing else on the device can move


class Pipeline(Driver):
    def __init__(self, machine: Machine, core: Core) -> None:
        self.handovers = Handovers()
        self.unpack = Unpacker(machine, core, self)
        self.math = MathUnit(machine, core, self)
        self.pack = Packer(machine, core, self)
        self.stages: tuple[Stage, ...] = (self.unpack, self.math, self.pack)
        super().__init__(_Caller(machine, core, self.stages), self.stages)
        self.dst_order = DstOrder(self.caller)
        self.awake = False
        self._resume_when: Callable[[], bool] | None = None
        self._may_overrun = False

    def began(self, job: Job) -> None:
        self.caller.job = job
        for stage in self.stages:
            stage.queue.append((Stage.begin, self.caller.site, (job,)))

    def returned(self) -> None:
        self.dst_order.finish()
        for stage in self.stages:
            stage.queue.append((Stage.finish, self.caller.site, ()))
        self._wake()

    def _wake(self) -> None:
        """The kernel has queued more steps."""
        for stage in self.stages:
            stage.notify(0)

    def run_stages(self, kernel_moved: bool = False) -> None:
        unpack, math, pack = self.unpack, self.math, self.pack
        if kernel_moved:
            unpack.runnable = math.runnable = pack.runnable = True
        while True:
            if unpack.runnable:
                unpack.run()
            if math.runnable:
                math.run()
            if pack.runnable:
                pack.run()
            if not (unpack.runnable or math.runnable):
                return

    def advance(self) -> None:
        """Run the stages, and the kernel if they have made room for it."""
        self.run_stages()
        self.awake = False
        if (may_resume := self._resume_when) and may_resume():
            self._resume_when = None
            self.check_deadline()
            self.resume()

    def make_room(self, stage: Stage) -> Iterator[object]:
        """Hold the kernel while the stage has a backlog.

        Work that an idle stage is given late is done at its proper cycle, but what follows from it books the
        NoC late. So the kernel goes on for such a stage's sake, and cycles do not depend on where it is held.
        """
        if len(stage.queue) < _LOOKAHEAD and self._has_idle_stage():
            return NO_STEPS
        return self._await_room(stage)

    def _await_room(self, stage: Stage) -> Steps[None]:
        queue, low, high = stage.queue, BACKLOG // 4, _LOOKAHEAD - BACKLOG // 4

        def has_room() -> bool:
            return len(queue) <= low or (len(queue) < high and self._has_idle_stage())

        yield self._pause(has_room, may_overrun=True)

    def keep_in_step(self) -> Steps[None]:
        """Hold the kernel until its stages have caught up, unless that would deadlock it."""
        yield self._pause(self._drained, may_overrun=True)

    def synchronise(self) -> Steps[None]:
        """Hold the kernel and all three stages until each has finished its steps."""
        yield self._pause(self._drained, may_overrun=False)
        yield from self._hold_stages_until(self.caller.now, all_drained=True)

    def read_value(self, buffer: CircularBuffer, offset: int, size: int) -> Steps[bytes]:
        """The unpacker reads the value and passes it on, so the other stages wait for it too."""
        found: list[bytes] = []
        self.unpack.queue.append((Unpacker.read_value, self.caller.site, (buffer, offset, size, found)))
        yield self._pause(lambda: bool(found), may_overrun=False)
        yield from self._hold_stages_until(self.unpack.now, all_drained=False)
        return found[0]

    def overrun(self) -> bool:
        """Let a paused kernel go on if an idle stage might find work further down it."""
        lengths = [len(stage.queue) for stage in self.stages]
        if not (
            self._resume_when and self._may_overrun and min(lengths) == 0 and max(lengths) < _MOST_BACKLOG
        ):
            return False
        self._resume_when = None
        self.resume()
        return True

    def check_deadline(self) -> None:
        if self.machine.deadline != NEVER:
            for stage in self.stages:
                if stage.busy:
                    self.machine.check_deadline(stage)

    def _has_idle_stage(self) -> bool:
        return not (self.unpack.queue and self.math.queue and self.pack.queue)

    def _drained(self) -> bool:
        return not (self.unpack.queue or self.math.queue or self.pack.queue)

    def _pause(self, until: Callable[[], bool], may_overrun: bool) -> object:
        self._resume_when, self._may_overrun = until, may_overrun
        self._wake()
        return SUSPEND

    def _hold_stages_until(self, time: int, all_drained: bool) -> Steps[None]:
        if self.machine.observer:
            self.machine.observer.stages_met(self.unpack, self.pack, all_drained)
        for stage in self.stages:
            stage.queue.append((Stage.stall, self.caller.site, (time, PIPELINE)))
        self._wake()
        self.alarm.set(time)
        yield SUSPEND


class _Caller(Processor):
    """The kernel as its author sees it: at the line being run, and at the time of its furthest stage."""

    def __init__(self, machine: Machine, core: Core, stages: tuple[Stage, ...]) -> None:
        self._stages = stages
        super().__init__(machine, core, "math")

    @property
    def now(self) -> int:
        return max(self.job.command.start, *(stage.now for stage in self._stages))

    @now.setter
    def now(self, time: int) -> None:
        pass
