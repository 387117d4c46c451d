"""The chip that a session runs, and whether it can still go on."""

import gc
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from tilesim.api.dropped import catching_dropped_coroutines
from tilesim.chip import DeviceSpec
from tilesim.engine.control import Chip, Command, Progress, events
from tilesim.engine.time import Observers, Timeline
from tilesim.errors import InputError, KernelError, KernelWarning
from tilesim.host.tensors import Tensors


class Simulation:
    def __init__(
        self,
        spec: DeviceSpec,
        observers: Iterable[object],
        values: bool,
        progress: Progress | None,
        found: Collection[KernelWarning],
    ) -> None:
        self.chip = Chip(Timeline(), Observers(observers), spec, values=values)
        self.tensors = Tensors(self.chip, lambda: self.run(None), self.show_warnings)
        self.failure: BaseException | None = None
        self.closed = False
        self._progress = progress
        self._running = False
        self._found, self._shown = found, 0

    def require_open(self) -> None:
        if self.closed:
            raise InputError("session_closed", "This session is closed.")

    def run(self, command: Command | None, deadline: int | None = None) -> None:
        """Run until the command has ended or, with None, until every command has."""
        if self._running:
            raise RuntimeError("only the host can read or free a tensor, or wait for a command")
        if self.failure and self.chip.dispatcher.active:  # a kernel was cut off, so nothing can go on
            raise self.failure
        self._running = True
        quiet_overflow = np.errstate(all="ignore")  # as on the card
        try:
            with self.guarded(), _seldom_collecting(), catching_dropped_coroutines(), quiet_overflow:
                self.chip.run(command, deadline, self._progress)
                self.chip.observers.tell(events.HostWaited(command))
        except KernelError as error:
            # Its message says where it happened, which the simulator's own frames would only bury.
            raise error.with_traceback(None) from error.__cause__
        finally:
            self._running = False

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Do something that may fault, and remember it if it does."""
        try:
            yield
        except BaseException as error:
            self.failure = error
            if isinstance(error, KernelError):
                error.message = self.tensors.with_likely_causes(error.message)
                error.warnings = list(self._found)
            self.chip.observers.tell(events.Failed(error))
            raise
        self.show_warnings()

    def show_warnings(self) -> None:
        for warning in list(self._found)[self._shown :]:
            self._shown += 1
            warnings.warn_explicit(warning, KernelWarning, warning.file, warning.line)

    def close(self) -> None:
        self.closed = True
        self.chip.close()
        self.chip.observers.tell(events.Closed(self.failure))


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """A run makes millions of short-lived tuples and few reference cycles: collecting often only slows it."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
