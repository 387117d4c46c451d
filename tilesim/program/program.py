"""Kernels, buffers and settings that are loaded onto a device together."""

from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from tilesim.arguments import whole_number
from tilesim.errors import InputError
from tilesim.numerics import fidelity_named
from tilesim.program.buffer import Buffer

KernelFunction = Callable[..., Coroutine[Any, Any, Any]]

SEMAPHORES = 16


class Program:
    """Up to three `async def` kernels, with the buffers and semaphores that they share.

    The kernels form a handler with the program's name. `semaphores` lists initial values.
    `fp32_dest_acc_en` makes Dst hold four float32 tiles where it would hold eight 16-bit ones.
    `dynamic_noc` is Metalium's dynamic NoC mode, in which a core's reader and writer may share a NoC.
    """

    def __init__(
        self,
        name: str,
        *,
        reader: KernelFunction | None = None,
        compute: KernelFunction | None = None,
        writer: KernelFunction | None = None,
        buffers: Iterable[Buffer] = (),
        semaphores: Iterable[int] = (),
        math_fidelity: str = "HiFi4",
        fp32_dest_acc_en: bool = False,
        dynamic_noc: bool = False,
    ) -> None:
        self.name = name
        self.buffers = tuple(buffers)
        self.math_fidelity = fidelity_named(math_fidelity)
        self.fp32_dest_acc_en = fp32_dest_acc_en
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
        self._handlers: dict[str, dict[str, KernelFunction]] = {}
        if reader or compute or writer:
            self.add_handler(name, reader=reader, compute=compute, writer=writer)

    def add_handler(
        self,
        name: str,
        *,
        reader: KernelFunction | None = None,
        compute: KernelFunction | None = None,
        writer: KernelFunction | None = None,
    ) -> None:
        """Add another set of kernels, which `run.submit(name, ...)` runs over the same buffers."""
        if name in self._handlers:
            raise InputError("bad_program", f"'{self.name}' already has a handler named '{name}'.")
        kernels = {"reader": reader, "compute": compute, "writer": writer}
        self._handlers[name] = {role: kernel for role, kernel in kernels.items() if kernel is not None}
