"""One of the three compute processors, with the operations that it has yet to run."""

from collections import deque

from tilesim.engine.time import PIPELINE, Operation, Processor, Site
from tilesim.numerics import FormatError


class Handover(Operation):
    """An operation that can block only for want of another stage."""

    __slots__ = ()
    waits_for = PIPELINE

    def is_stuck(self) -> bool:
        return True


_IDLE = Handover()


class Stage:
    __slots__ = ("processor", "queue", "runnable")

    def __init__(self, processor: Processor) -> None:
        self.processor = processor
        self.queue: deque[tuple[Operation, Site]] = deque()
        self.runnable = False  # something has changed since it last blocked

    def run(self) -> None:
        """Run operations until one blocks."""
        queue, processor = self.queue, self.processor
        self.runnable = False
        try:
            while queue:
                operation, processor.site = queue[0]
                if operation.run(processor):
                    processor.blocked_on = operation
                    return
                if processor.observed and (tell := processor.observers[type(operation)]):
                    tell(processor, operation)
                queue.popleft()
        except FormatError as error:
            raise processor.fault(error.code, error.message, error.advice) from None
        processor.blocked_on = _IDLE
