"""A loaded program, and the commands submitted to it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from tilesim.api.roles import Compute, Dataflow, explain_missing
from tilesim.chip import Coordinates
from tilesim.engine.commands import Command, Job, LoadedProgram
from tilesim.errors import InputError, suggest
from tilesim.host import l1
from tilesim.host.result import Result, of_command
from tilesim.program import Cores, Group, PerCore, Tensor, list_cores

if TYPE_CHECKING:
    from tilesim.host.session import Session


class Handle:
    """A submitted command, to pass to `Run.wait`."""

    def __init__(self, command: Command) -> None:
        self._command = command


class Run:
    """A program that `Session.load` has put on the device. It holds its L1 until `stop`."""

    def __init__(self, session: Session, loaded: LoadedProgram, blocks: list[l1.Blocks]) -> None:
        self._session = session
        self._machine = session._machine
        self._loaded = loaded
        self._blocks = blocks

    def submit(
        self, handler: str, *, group: Cores, args: Iterable[Any] = (), exclusive: bool = False
    ) -> Handle:
        """Queue a handler's kernels on a group of cores; each is called as `kernel(k, *args)`.

        `group` is `(first, count)`, a `Rect` or a list of cores. On each core the three kernels take
        commands in order, each at its own pace; `exclusive` holds this one until earlier ones have ended.
        """
        machine, handlers = self._machine, self._loaded.program._handlers
        self._session._require_open()
        if self._loaded not in machine.programs:
            raise InputError("run_stopped", f"'{self._loaded.program.name}' has been stopped. Load it again.")
        if handler not in handlers:
            raise InputError(
                "unknown_handler", f"There is no handler {handler!r}. {suggest(handler, handlers)}"
            )
        coordinates = list_cores(group, machine.spec, "The group")
        columns = self._by_rank(args, coordinates)
        cores = [machine.core_at[each] for each in coordinates]
        command = Command(machine.dispatcher.submitted, handler, self._loaded, cores, exclusive)
        for rank, core in enumerate(cores):
            view = Group(coordinates, rank)
            own = [values[rank] for values in columns]
            for role, kernel in handlers[handler].items():
                api = Compute if role == "compute" else Dataflow
                command.jobs.append(
                    Job(command, machine.driver(core, role), view, kernel, own, api, explain_missing)
                )
        machine.dispatcher.submit(command)
        return Handle(command)

    def wait(self, handle: Handle, max_cycles: int | None = None) -> Result:
        """Simulate until the command ends. It is a fault if that takes more than `max_cycles` from now."""
        if not isinstance(handle, Handle) or handle._command.loaded is not self._loaded:
            raise InputError("bad_handle", "`wait` takes a handle that this run's `submit` returned.")
        deadline = None if max_cycles is None else self._machine.clock.now + max_cycles
        self._session._simulate(handle._command, deadline)
        return of_command(self._machine, handle._command)

    def stop(self) -> None:
        """Let this program's commands end, check what they left behind, and free its L1."""
        machine = self._machine
        if self._loaded not in machine.programs:
            return
        if not self._session._failure:
            for command in [each for each in machine.dispatcher.active if each.loaded is self._loaded]:
                self._session._simulate(command)
            if machine.observer:
                self._session._guard(partial(machine.observer.program_stopped, self._loaded))
        machine.programs.remove(self._loaded)
        self._session._runs.remove(self)
        for blocks in self._blocks:
            l1.release(machine, blocks)

    def _by_rank(self, args: Iterable[Any], cores: list[Coordinates]) -> list[list[Any]]:
        """For each argument, its value on each core."""
        if not isinstance(args, Iterable) or isinstance(args, str):
            raise InputError("bad_arguments", f"`args` is a list of the kernels' arguments, not {args!r}.")
        listed = list(args)
        for arg in listed:
            if isinstance(arg, Tensor):
                self._session._tensors.storage(arg)
        return [arg._by_rank(cores) if isinstance(arg, PerCore) else [arg] * len(cores) for arg in listed]
