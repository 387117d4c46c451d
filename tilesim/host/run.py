"""A loaded program, and the commands submitted to it."""

from collections.abc import Iterable, Mapping
from typing import Any

from tilesim.api.driver import PythonKernel, site_of
from tilesim.chip import Coordinates
from tilesim.engine.control import Command, Job, LoadedProgram, events
from tilesim.errors import InputError, suggest
from tilesim.host import l1
from tilesim.host.result import Result, of_command
from tilesim.host.simulation import Simulation
from tilesim.program import CompiledKernel, Cores, Group, PerCore, Tensor, list_cores


class Handle:
    """A submitted command, to pass to `Run.wait`."""

    def __init__(self, command: Command) -> None:
        self._command = command


class Run:
    """A program that `Session.load` has put on the device. It holds its L1 until `stop`."""

    def __init__(self, simulation: Simulation, loaded: LoadedProgram, blocks: list[l1.Blocks]) -> None:
        self._simulation = simulation
        self._chip = simulation.chip
        self._loaded = loaded
        self._blocks = blocks

    def submit(
        self, handler: str, *, group: Cores, args: Iterable[Any] = (), exclusive: bool = False
    ) -> Handle:
        """Queue a handler's kernels on a group of cores; each is called as `kernel(k, *args)`.

        `group` is `(first, count)`, a `Rect` or a list of cores. On each core the three kernels take
        commands in order, each at its own pace; `exclusive` holds this one until earlier ones have ended.
        """
        chip, handlers = self._chip, self._loaded.program._handlers
        self._simulation.require_open()
        if self._loaded not in chip.programs:
            raise InputError("run_stopped", f"'{self._loaded.program.name}' has been stopped. Load it again.")
        if handler not in handlers:
            raise InputError(
                "unknown_handler", f"There is no handler {handler!r}. {suggest(handler, handlers)}"
            )
        coordinates = list_cores(group, chip.spec, "The group")
        columns = self._by_rank(args, coordinates)
        cores = [chip.core_at[each] for each in coordinates]
        command = Command(chip.dispatcher.submitted, handler, self._loaded, cores, exclusive)
        for rank, core in enumerate(cores):
            view = Group(coordinates, rank)
            own = [values[rank] for values in columns]
            for role, kernels in handlers[handler].items():
                kernel = kernels.get(core.coordinates) if isinstance(kernels, Mapping) else kernels
                if isinstance(kernel, CompiledKernel):
                    command.jobs.append(kernel._job(chip, command, chip.unit(core, role), view, own))
                elif kernel:
                    code = PythonKernel(chip, kernel, view, own)
                    command.jobs.append(Job(command, chip.unit(core, role), site_of(kernel), code))
        chip.submit(command)
        return Handle(command)

    def wait(self, handle: Handle, max_cycles: int | None = None) -> Result:
        """Simulate until the command ends. It is a fault if that takes more than `max_cycles` from now."""
        if not isinstance(handle, Handle) or handle._command.loaded is not self._loaded:
            raise InputError("bad_handle", "`wait` takes a handle that this run's `submit` returned.")
        deadline = None if max_cycles is None else self._chip.timeline.now + max_cycles
        self._simulation.run(handle._command, deadline)
        return of_command(self._chip, handle._command)

    def stop(self) -> None:
        """Let this program's commands end, check what they left behind, and free its L1."""
        chip = self._chip
        if self._loaded not in chip.programs:
            return
        if not self._simulation.failure:
            for command in [each for each in chip.dispatcher.active if each.loaded is self._loaded]:
                self._simulation.run(command)
            with self._simulation.guarded():
                chip.observers.tell(events.ProgramStopped(self._loaded))
        chip.programs.remove(self._loaded)
        for blocks in self._blocks:
            l1.release(chip, blocks)

    def _by_rank(self, args: Iterable[Any], cores: list[Coordinates]) -> list[list[Any]]:
        """For each argument, its value on each core."""
        if not isinstance(args, Iterable) or isinstance(args, str):
            raise InputError("bad_arguments", f"`args` is a list of the kernels' arguments, not {args!r}.")
        listed = list(args)
        for arg in listed:
            if isinstance(arg, Tensor):
                self._simulation.tensors.storage(arg)
        return [arg._by_rank(cores) if isinstance(arg, PerCore) else [arg] * len(cores) for arg in listed]
