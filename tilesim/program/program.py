"""Kernels, buffers and settings that are loaded onto a device together."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any

from tilesim.arguments import whole_number
from tilesim.chip import Coordinates
from tilesim.errors import InputError
from tilesim.numerics import fidelity_named
from tilesim.program.buffer import Buffer
from tilesim.program.groups import Group

KernelFunction = Callable[..., Coroutine[Any, Any, Any]]


class CompiledKernel(ABC):
    """A kernel in another language than Python."""

    @abstractmethod
    def _job(self, chip: Any, command: Any, unit: Any, group: Group, args: Sequence[Any]) -> Any:
        """The engine's job that runs it on one core."""


AnyKernel = KernelFunction | CompiledKernel
Kernels = AnyKernel | Mapping[Coordinates, AnyKernel]

SEMAPHORES = 16


class Program:
    """Up to three kernels, with the buffers and semaphores that they share.

    A kernel is an `async def` function or a `CppKernel`, or else a mapping from cores to those.
    The kernels form a handler with the program's name. `semaphores` lists initial values.
    `fp32_dest_acc_en` makes Dst hold four float32 tiles where it would hold eight 16-bit ones.
    `dst_full_sync_en` gives an acquire both halves of Dst, so that math and pack take turns.
    `dynamic_noc` is Metalium's dynamic NoC mode, in which a core's reader and writer may share a NoC.
    """

    def __init__(
        self,
        name: str,
        *,
        reader: Kernels | None = None,
        compute: Kernels | None = None,
        writer: Kernels | None = None,
        buffers: Iterable[Buffer] = (),
        semaphores: Iterable[int] = (),
        math_fidelity: str = "HiFi4",
        fp32_dest_acc_en: bool = False,
        dst_full_sync_en: bool = False,
        dynamic_noc: bool = False,
    ) -> None:
        self.name = name
        self.buffers = tuple(buffers)
        self.math_fidelity = fidelity_named(math_fidelity)
        self.fp32_dest_acc_en = fp32_dest_acc_en
        self.dst_full_sync_en = dst_full_sync_en
        self.dynamic_noc = dynamic_noc
        if not isinstance(semaphores, Iterable):
            raise InputError("bad_program", "`semaphores` lists initial values, such as [0, 0] for two.")
        self.semaphores = tuple(whole_number(value, "A semaphore's value", least=0) for value in semaphores)
        if (most := max(self.semaphores, default=0)) >= 2**32:
            raise InputError("value_out_of_range", f"A semaphore has 32 bits, so it cannot hold {most:,}.")
        if len(self.semaphores) > SEMAPHORES:
            raise InputError(
                "bad_program", f"'{name}' has {len(self.semaphores)} semaphores; a core has {SEMAPHORES}."
            )
        if not all(isinstance(buffer, Buffer) for buffer in self.buffers):
            raise InputError("bad_program", f"The buffers of '{name}' must each be a Buffer.")
        self._handlers: dict[str, dict[str, Kernels]] = {}
        if reader or compute or writer:
            self.add_handler(name, reader=reader, compute=compute, writer=writer)

    def add_handler(
        self,
        name: str,
        *,
        reader: Kernels | None = None,
        compute: Kernels | None = None,
        writer: Kernels | None = None,
    ) -> None:
        """Add another set of kernels, which `run.submit(name, ...)` runs over the same buffers."""
        if name in self._handlers:
            raise InputError("bad_program", f"'{self.name}' already has a handler named '{name}'.")
        kernels = {"reader": reader, "compute": compute, "writer": writer}
        self._handlers[name] = {role: kernel for role, kernel in kernels.items() if kernel is not None}
