"""What the engine tells those who watch it. An observer never changes a value or a cycle.

Events come in an order that respects cause and effect, and each processor's come in its program order,
but they are not sorted by time. A processor's event is at its `site`, ends at its `now`, and began where
its previous event ended. An event named in -ing comes just before the engine changes any state for it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tilesim.engine.allocator import Block
    from tilesim.engine.circular import CircularBuffer
    from tilesim.engine.commands import Command, LoadedProgram
    from tilesim.engine.machine import Machine
    from tilesim.engine.memory import Addresses
    from tilesim.engine.nodes import Core
    from tilesim.engine.operations import Operation
    from tilesim.engine.processor import Processor
    from tilesim.engine.transfer import Transfer
    from tilesim.program import Tensor


class Observer:
    """Ignores every event; a subclass overrides those it wants. It may raise a `KernelError`."""

    # Whether it follows where the cycles go. Only then do `stalled` and `booked` come, and only otherwise
    # may a streak of matmul calls, or the packing of a block, be one event.
    times = False

    # The host.
    def attached(self, machine: Machine) -> None: ...
    def tensor_made(self, tensor: Tensor, blocks: dict[int, Block], filled: bool) -> None:
        """`blocks` gives its memory on each node. The host has written it if it is `filled`."""

    def tensor_read(self, tensor: Tensor) -> None: ...
    def tensor_freed(self, tensor: Tensor, blocks: dict[int, Block]) -> None: ...
    def program_loaded(self, loaded: LoadedProgram) -> None: ...
    def program_stopped(self, loaded: LoadedProgram) -> None: ...
    def command_submitted(self, command: Command) -> None: ...
    def command_started(self, command: Command) -> None: ...
    def command_ended(self, command: Command) -> None: ...
    def host_waited(self, command: Command | None) -> None:
        """The host has seen the command (with None, every command) end, so what it does next comes after."""

    def deadlocked(self) -> None:
        """Nothing can move. The engine raises a plain error unless an observer raises a better one."""

    def failed(self, error: BaseException) -> None:
        """`error` has stopped the simulation. The session may never be closed."""

    def closed(self, error: BaseException | None) -> None:
        """The session is over, because of `error` if there is one."""

    # Any processor.
    def kernel_started(self, processor: Processor) -> None: ...
    def kernel_returned(self, processor: Processor) -> None: ...
    def stalled(self, processor: Processor, reason: str) -> None:
        """A wait has ended. The event of the call that waited comes next."""

    def spent(self, processor: Processor) -> None: ...
    def printed(self, processor: Processor, text: str) -> None: ...
    def zone_marked(self, processor: Processor, name: str, entering: bool) -> None: ...
    def reserved(self, processor: Processor, buffer: CircularBuffer, pages: int) -> None: ...
    def pushing(self, processor: Processor, buffer: CircularBuffer, pages: int) -> None: ...
    def waited(self, processor: Processor, buffer: CircularBuffer, pages: int) -> None: ...
    def popping(self, processor: Processor, buffer: CircularBuffer, pages: int) -> None: ...

    # Readers and writers.
    def issued(self, processor: Processor, transfer: Transfer) -> None: ...
    def booked(self, processor: Processor, transfer: Transfer) -> None:
        """The transfer has its times. This takes none of the processor's, which may have moved on."""

    def landed(self, transfer: Transfer, core: Core, time: int) -> None:
        """A write, multicast or atomic has changed a core's L1. These come in order of time."""

    def stored_in_dram(self, transfer: Transfer) -> None:
        """A write has changed a bank, which happens as soon as it is booked."""

    def barrier_passed(self, processor: Processor, kind: str, noc: int, trid: int | None) -> None: ...
    def semaphore_set(self, processor: Processor, address: int, value: int) -> None: ...
    def set_applied(self, processor: Processor, address: int, value: int, time: int) -> None:
        """An earlier `semaphore_set` has changed L1. These come in order of time, among the landings."""

    def semaphore_waited(self, processor: Processor, address: int, value: int, at_least: bool) -> None: ...
    def loaded(self, processor: Processor, addresses: Sequence[int] | Addresses, size: int) -> None: ...
    def storing(self, processor: Processor, address: int, data: bytes) -> None: ...
    def copying(self, processor: Processor, sources: Addresses, targets: Addresses, size: int) -> None: ...

    # Compute. The nth `unpacking` feeds the nth `computed`, and the nth `dst_committed` the nth `dst_taken`.
    def unpacking(self, processor: Processor, operation: Operation, first: int, second: int) -> None:
        """`first` and `second` are the addresses of the operation's operands."""

    def value_read(self, processor: Processor, buffer: CircularBuffer, address: int, size: int) -> None: ...
    def stages_met(self, unpacker: Processor, packer: Processor, both_ways: bool) -> None:
        """The packer has waited for the unpacker to pass it a value or, `both_ways`, each for the other."""

    def dst_acquired(self, processor: Processor) -> None: ...
    def computed(self, processor: Processor, operation: Operation, dst: int) -> None: ...
    def function_applied(
        self, processor: Processor, name: str, inputs: tuple[int, ...], dst: int
    ) -> None: ...
    def dst_committed(self, processor: Processor) -> None: ...
    def dst_taken(self, processor: Processor) -> None: ...
    def packing(
        self,
        processor: Processor,
        dst: int,
        buffer: CircularBuffer,
        addresses: Sequence[int],
        size: int,
        accumulate: bool,
    ) -> None:
        """A tile goes to one address, or as 32 rows. Its bytes are in L1 by the next push or release."""

    def packing_block(
        self, processor: Processor, dsts: range, buffer: CircularBuffer, address: int, accumulate: bool
    ) -> None:
        """Those tiles go end to end from the address."""

    def dst_released(self, processor: Processor) -> None: ...


def combine(observers: Sequence[Observer]) -> Observer | None:
    """One observer that tells each of these in turn, skipping those that ignore an event."""
    if len(observers) < 2:
        return observers[0] if observers else None
    combined = Observer()
    combined.times = any(observer.times for observer in observers)
    for event, ignore in vars(Observer).items():
        if callable(ignore) and not event.startswith("_"):
            handlers = [getattr(o, event) for o in observers]
            handlers = [handler for handler in handlers if getattr(handler, "__func__", None) is not ignore]
            if handlers:
                setattr(combined, event, handlers[0] if len(handlers) == 1 else _each(handlers))
    return combined


def _each(handlers: list[Callable[..., None]]) -> Callable[..., None]:
    def tell(*details: Any) -> None:
        for handler in handlers:
            handler(*details)

    return tell
