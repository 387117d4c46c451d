"""An open device."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tilesim.chip import DeviceLike, DeviceSpec, load_device
from tilesim.engine.commands import Command
from tilesim.engine.machine import Machine, Progress
from tilesim.engine.observer import Observer, combine
from tilesim.errors import InputError, KernelError
from tilesim.host import loader
from tilesim.host.banded import Banded, checked_shape
from tilesim.host.layout import Layout, require_real
from tilesim.host.result import Result, of_session
from tilesim.host.run import Run
from tilesim.host.tensors import Shards, Tensors
from tilesim.numerics import format_named
from tilesim.program import Program, Tensor


class Session:
    """A simulated device, to use in a `with` block. `device` is a preset, a file, a mapping or a spec.

    `values=False` skips floating-point data, and `checks=False` the search for races and other bugs;
    neither changes a cycle. `trace` names a file to record the run in, with the values of tiles if
    `trace_values`. `progress(cycle, returned, submitted)` is called now and then with counts of kernels.
    """

    device: DeviceSpec

    def __init__(
        self,
        device: DeviceLike = "blackhole",
        *,
        values: bool = True,
        checks: bool = True,
        trace: str | os.PathLike[str] | None = None,
        trace_values: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self.device = load_device(device)
        self.values = values
        if trace_values and (trace is None or not values):
            raise InputError("bad_value", "trace_values needs a trace, and cannot go with values=False.")
        observers: list[Observer] = []
        if trace is not None:  # before the checker, so that the trace holds the event at fault
            from tilesim.trace.recorder import Recorder

            observers.append(Recorder(Path(trace), values=trace_values))
        if checks:
            from tilesim.checks import checkers

            observers += checkers()
        self._machine = Machine(self.device, values=values, observer=combine(observers), progress=progress)
        self._tensors = Tensors(self._machine, lambda: self._simulate(None))
        self._runs: list[Run] = []
        self._failure: BaseException | None = None
        self._closed = False

    @property
    def l1_available_bytes(self) -> int:
        """The L1 that is unallocated now, on the core that has least."""
        return self.device.l1_free_bytes - max(core.allocator.used for core in self._machine.cores)

    def tensor(
        self,
        array: ArrayLike | Banded,
        format: str = "bfloat16",
        layout: str = "tile",
        *,
        memory: str | None = None,
        shards: Shards | None = None,
        page_bytes: int | None = None,
        name: str | None = None,
    ) -> Tensor:
        """Copy an array of any shape to the device, padded with zeros. It takes no simulated time.

        A page is a tile or, for `layout="row_major"`, a row, unless `page_bytes` cuts the data otherwise.
        Pages are dealt in turn to the DRAM banks, or with `memory="l1"` to the cores; `shards` instead
        maps cores to the pages that they hold in L1. `name` labels the tensor in reports and errors.
        """
        self._require_open()
        if not isinstance(array, Banded):
            array = np.asarray(array)
            require_real(array)
        return self._tensors.make(
            Layout(array.shape, format_named(format), layout, page_bytes), array, memory, shards, name
        )

    def empty(
        self,
        shape: Sequence[int],
        format: str = "bfloat16",
        layout: str = "tile",
        *,
        memory: str | None = None,
        shards: Shards | None = None,
        page_bytes: int | None = None,
        name: str | None = None,
    ) -> Tensor:
        """As `tensor`, for an output: kernels must write it before anything reads it."""
        self._require_open()
        return self._tensors.make(
            Layout(checked_shape(shape), format_named(format), layout, page_bytes), None, memory, shards, name
        )

    def load(self, program: Program) -> Run:
        """Give the program its L1, or say which core overflows and what fills it."""
        self._require_open()
        loaded, blocks = loader.load(self._machine, self._tensors, program)
        self._machine.programs.append(loaded)
        if self._machine.observer:
            self._machine.observer.program_loaded(loaded)
        self._runs.append(Run(self, loaded, blocks))
        return self._runs[-1]

    def summary(self) -> Result:
        """Let every submitted command end, and give the figures of the whole session, for every core."""
        self._simulate(None)
        return of_session(self._machine)

    def close(self) -> None:
        """Stop every program, and finish the trace. The end of a `with` block does this."""
        if self._closed:
            return
        try:
            if not self._failure:
                self._simulate(None)
                for run in list(self._runs):
                    run.stop()
        finally:
            self._closed = True
            for driver in self._machine.drivers.values():
                driver.close()
            if self._machine.observer:
                self._machine.observer.closed(self._failure)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._failure = self._failure or error
        self.close()

    def _require_open(self) -> None:
        if self._closed:
            raise InputError("session_closed", "This session is closed.")

    def _simulate(self, command: Command | None, deadline: int | None = None) -> None:
        """Run until the command has ended or, with None, until every command has."""
        machine = self._machine
        if self._failure and machine.dispatcher.active:  # a kernel was cut off, so nothing can go on
            raise self._failure

        def simulate() -> None:
            machine.run(command, deadline)
            if machine.observer:
                machine.observer.host_waited(command)

        self._guard(simulate)

    def _guard(self, action: Callable[[], None]) -> None:
        """Do something that may fault, and remember it if it does."""
        try:
            action()
        except BaseException as error:
            self._failure = error
            if isinstance(error, KernelError):
                error.message = self._tensors.with_likely_causes(error.message)
            if self._machine.observer:
                self._machine.observer.failed(error)
            if isinstance(error, KernelError):
                # Its message says where it happened, which the simulator's own frames would only bury.
                raise error.with_traceback(None) from error.__cause__
            raise


def require_own(session: Session, tensor: Tensor) -> None:
    """Refuse a tensor that has been freed, or that another session made."""
    session._tensors.storage(tensor)


def with_likely_causes(session: Session, problem: str) -> str:
    """The account of a wrong result, and anything that the session saw which may lie behind it."""
    return session._tensors.with_likely_causes(problem)
