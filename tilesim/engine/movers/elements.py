"""Loads and stores."""

from dataclasses import dataclass, field
from typing import Any

from tilesim.engine.memory import Addresses, Skipped, extremes
from tilesim.engine.noc import Port
from tilesim.engine.time import Operation, Processor
from tilesim.errors import KernelError


@dataclass(slots=True)
class Load(Operation):
    """Reads the `size` bytes at `start` into `data` or, given `addresses`, `size` bytes at each of those."""

    port: Port
    cycles: int
    start: int
    size: int
    addresses: Addresses | None = None
    data: bytes = field(init=False)
    note: Any = None  # for the checker
    passed_on: bool = False  # the kernel does not act on the bytes, so a timing-only session may lack them

    def run(self, processor: Processor) -> bool:
        if self.port.catch_up():
            return True
        if self.passed_on:
            data = processor.core.read(self.start, self.size, processor.now)
            self.data = bytes(self.size if isinstance(data, Skipped) else data)
        elif self.addresses is None:
            self.data = bytes(known_bytes(processor, self.start, self.size))
        else:
            with processor.core.as_of(processor.now, *span(self.addresses, self.size)) as contents:
                if (skipped := contents.first_skipped(self.addresses, self.size)) is not None:
                    raise _skipped_value(processor, skipped)
                self.data = contents.take(self.addresses, self.size)
        processor.now += self.cycles
        return False


@dataclass(slots=True)
class Store(Operation):
    cycles: int
    address: int
    data: bytes

    def run(self, processor: Processor) -> None:
        processor.now += self.cycles
        processor.core.store(self.address, len(self.data), self.data, processor.now, processor.timeline.now)


@dataclass(slots=True)
class Copy(Operation):
    """Loads `size` bytes at each source and stores them at its target, unseen by the kernel."""

    port: Port
    cycles: int
    sources: Addresses
    targets: Addresses
    size: int

    def run(self, processor: Processor) -> bool:
        if self.port.catch_up():
            return True
        processor.now += self.cycles
        start, length = span(self.targets, self.size)
        with processor.core.storing(start, length, processor.now, processor.timeline.now) as contents:
            contents.copy(self.sources, self.targets, self.size)
        return False


def span(addresses: Addresses, size: int) -> tuple[int, int]:
    """The start and length of the stretch that holds these elements."""
    first, last = extremes(addresses)
    return first, last + size - first


def known_bytes(processor: Processor, address: int, size: int, time: int = 0) -> bytes | bytearray:
    """Bytes of L1 that a kernel is about to act on, which a timing-only session must not have skipped."""
    data = processor.core.read(address, size, time or processor.now)
    if isinstance(data, Skipped):
        raise _skipped_value(processor, address)
    return data


def _skipped_value(processor: Processor, address: int) -> KernelError:
    return processor.fault(
        "skipped_value",
        f"The kernel looks at floating-point data at {address:#x}, which a timing-only run skips.",
        "Run with values, or keep what steers the kernel in an integer tensor.",
    )
