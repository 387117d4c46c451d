"""What the three stages share: a queue of steps, and the things they hand to one another."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tilesim.engine.buffer_calls import BufferUser
from tilesim.engine.circular import CircularBuffer
from tilesim.engine.dst import DstHalf
from tilesim.engine.memory import Payload
from tilesim.engine.nodes import Core
from tilesim.engine.processor import PIPELINE, Wait
from tilesim.engine.sites import Site
from tilesim.engine.specialise import own_copies
from tilesim.numerics import FormatError

if TYPE_CHECKING:
    from tilesim.engine.machine import Machine
    from tilesim.engine.pipeline import Pipeline

Step = tuple[Callable[..., bool | None], Site, tuple[Any, ...]]


class Handovers:
    """What the stages pass to one another, each with the cycle at which it was passed."""

    def __init__(self) -> None:
        self.empty_sources = deque([0, 0])  # the source registers are double-buffered, as Dst is
        self.full_sources: deque[tuple[int, Payload, Payload]] = deque()
        self.empty_halves = deque([0, 0])
        self.full_halves: deque[tuple[int, DstHalf]] = deque()


class Stage(BufferUser):
    __slots__ = ("_blocked_on", "_handovers", "_pipeline", "_timing", "queue", "runnable")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own_copies(cls, "_take_steps")

    def __init__(self, machine: Machine, core: Core, role: str, pipeline: Pipeline) -> None:
        super().__init__(machine, core, role)
        self.queue: deque[Step] = deque()
        self.runnable = False  # something has changed since it last blocked
        self._pipeline = pipeline
        self._handovers = pipeline.handovers
        self._timing = machine.spec.compute
        self._buffer_cycles = self._timing.buffer_cycles
        self._put_off = ()
        self._blocked_on: tuple[Any, ...] = (PIPELINE,)

    @property
    def wait(self) -> Wait:
        return Wait(*self._blocked_on) if self.queue else Wait(PIPELINE)

    def run(self) -> None:
        """Take steps until one blocks."""
        try:
            self._take_steps()
        except FormatError as error:
            raise self.fault(error.code, error.message, error.advice) from None

    def _take_steps(self) -> None:
        queue = self.queue
        while queue:
            step, self.site, arguments = queue[0]
            if len(arguments) == 2:  # most steps; a call with * takes three times as long
                first, second = arguments
                if step(self, first, second):
                    break
            elif step(self, *arguments):
                break
            queue.popleft()
        self.runnable = False

    def notify(self, time: int) -> None:
        self.runnable = True
        pipeline = self._pipeline
        if not pipeline.awake:
            pipeline.awake = True
            self.machine.awake.append(pipeline)

    def _block_on(self, reason: str, pages: int, buffer: CircularBuffer) -> bool:
        self._blocked_on = reason, pages, buffer
        if self not in buffer.waiters:
            buffer.waiters.append(self)
        return True

    def _check_inside_l1(self, address: int, size: int, buffer: CircularBuffer) -> None:
        if address < buffer.address or address + size > self.core.memory.size:
            raise self.fault(
                "tile_index",
                f"The tile index leads outside {buffer.description}, which has {buffer.pages} pages.",
            )
