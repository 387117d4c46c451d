"""An open device."""

import os
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tilesim.chip import DeviceLike, DeviceSpec, load_device
from tilesim.engine.control import Progress, events
from tilesim.errors import InputError, KernelWarning
from tilesim.host import loader
from tilesim.host.banded import Banded, checked_shape
from tilesim.host.layout import Layout, require_real
from tilesim.host.result import Result, of_session
from tilesim.host.run import Run
from tilesim.host.simulation import Simulation
from tilesim.host.tensors import Shards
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
        observers: list[object] = []
        self._warnings: dict[Any, KernelWarning] = {}
        if trace is not None:  # before the checker, so that the trace holds the event at fault
            from tilesim.trace.recorder import Recorder

            observers.append(Recorder(Path(trace), values=trace_values))
        if checks:
            from tilesim.checks import checkers

            observers += checkers(self._warnings)
        self._simulation = Simulation(self.device, observers, values, progress, self._warnings.values())
        self._chip, self._tensors = self._simulation.chip, self._simulation.tensors
        self._runs: list[Run] = []

    @property
    def l1_available_bytes(self) -> int:
        """The L1 that is unallocated now, on the core that has least."""
        return self.device.l1_free_bytes - max(core.allocator.used for core in self._chip.cores)

    @property
    def warnings(self) -> list[KernelWarning]:
        """What the checks have found so far that a card may get wrong. Each is also a Python warning."""
        return list(self._warnings.values())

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
        maps cores to the pages that they hold in L1 or, with `memory="dram"`, banks to theirs. `name` labels
        the tensor in reports and errors.
        """
        self._simulation.require_open()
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
        self._simulation.require_open()
        return self._tensors.make(
            Layout(checked_shape(shape), format_named(format), layout, page_bytes), None, memory, shards, name
        )

    def load(self, program: Program) -> Run:
        """Give the program its L1, or say which core overflows and what fills it."""
        self._simulation.require_open()
        loaded, blocks = loader.load(self._chip, self._tensors, program)
        self._chip.programs.append(loaded)
        self._chip.observers.tell(events.ProgramLoaded(loaded))
        self._runs = [run for run in self._runs if run._loaded in self._chip.programs]
        self._runs.append(Run(self._simulation, loaded, blocks))
        return self._runs[-1]

    def summary(self) -> Result:
        """Let every submitted command end, and give the figures of the whole session, for every core."""
        self._simulation.run(None)
        return of_session(self._chip)

    def close(self) -> None:
        """Stop every program, and finish the trace. The end of a `with` block does this."""
        if self._simulation.closed:
            return
        try:
            if not self._simulation.failure:
                self._simulation.run(None)
                for run in self._runs:
                    run.stop()
        finally:
            self._simulation.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._simulation.failure = self._simulation.failure or error
        self.close()


def require_own(session: Session, tensor: Tensor) -> None:
    """Refuse a tensor that has been freed, or that another session made."""
    session._tensors.storage(tensor)


def with_likely_causes(session: Session, problem: str) -> str:
    """The account of a wrong result, and anything that the session saw which may lie behind it."""
    return session._tensors.with_likely_causes(problem)
