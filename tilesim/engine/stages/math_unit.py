"""The stage that runs the matrix and vector units on a half of Dst."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tilesim.engine.dst import DstHalf
from tilesim.engine.nodes import Core
from tilesim.engine.operations import Operation
from tilesim.engine.processor import DST, PIPELINE
from tilesim.engine.stages.stage import Stage
from tilesim.engine.streaks import Streak, widened
from tilesim.numerics import Arithmetic, FormatError, VectorFunction
from tilesim.numerics.dst import VectorPart

if TYPE_CHECKING:
    from tilesim.engine.machine import Machine
    from tilesim.engine.pipeline import Pipeline


class MathUnit(Stage):
    __slots__ = ("_mode", "half")
    half: DstHalf

    def __init__(self, machine: Machine, core: Core, pipeline: Pipeline) -> None:
        super().__init__(machine, core, "math", pipeline)
        self._mode = ""

    def acquire(self, arithmetic: Arithmetic) -> bool:
        if not self._handovers.empty_halves:
            self._blocked_on = (DST,)
            return True
        self.stall(self._handovers.empty_halves.popleft(), DST)
        self.half = DstHalf(arithmetic)
        if self.observer:
            self.observer.dst_acquired(self)
        return False

    def compute(self, operation: Operation, dst: int) -> bool:
        handovers = self._handovers
        if not handovers.full_sources:
            self._blocked_on = (PIPELINE,)
            return True
        time, first, second = handovers.full_sources.popleft()
        if time > self.now:
            self.stall(time, PIPELINE)
        if operation.mode != self._mode:
            self.now += self.change_cycles(operation)
            self._mode = operation.mode
        self.now += operation.math_cycles
        if not handovers.empty_sources:
            self._pipeline.unpack.runnable = True
        handovers.empty_sources.append(self.now)
        self.half.apply(operation, dst, first, second)
        if self.observer:
            self.observer.computed(self, operation, dst)
        return False

    def compute_streak(self, streak: Streak, dst: int) -> bool:
        if not self._handovers.full_sources:
            self._pipeline.unpack.runnable = True  # it may be waiting for math to get here
            self._blocked_on = (PIPELINE,)
            return True
        self.stall(self._handovers.full_sources[0][0], PIPELINE)
        self.stall(self.now + streak.math_waits, PIPELINE)
        self.now += (streak.calls - 1) * streak.operation.math_cycles
        return self.compute(widened(streak), dst)

    def change_cycles(self, operation: Operation) -> int:
        return 0 if self._mode in ("", operation.mode) else self._timing.operation_change_cycles

    def apply_function(
        self,
        function: VectorFunction,
        cycles: int,
        inputs: tuple[int, ...],
        output: int,
        scalars: tuple[float, ...],
        part: VectorPart | None,
    ) -> None:
        self.now += cycles
        try:
            self.half.apply_function(function, inputs, output, scalars, part)
        except FormatError:
            raise
        except Exception as error:  # the function may be a user's own
            problem = f"{function.name} raised {type(error).__name__}: {error}"
            raise self.fault("kernel_exception", problem) from error
        if self.observer:
            self.observer.function_applied(self, function.name.removesuffix("_tile"), inputs, output)

    def commit(self) -> None:
        self.now += self._timing.math_handover_cycles
        self._handovers.full_halves.append((self.now, self.half))
        self._pipeline.pack.runnable = True
        if self.observer:
            self.observer.dst_committed(self)
