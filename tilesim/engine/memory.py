"""The bytes of one L1 or one DRAM bank."""

import mmap
from bisect import bisect_left, bisect_right
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Addresses = NDArray[np.int64]


def extremes(values: NDArray[np.integer]) -> tuple[int, int]:
    """The least and the greatest, in a third of the time that `min` and `max` take on a short array."""
    return values.item(values.argmin()), values.item(values.argmax())


class Skipped(NamedTuple):
    """Bytes of which a timing-only session knows only some: `known` lists (offset, bytes)."""

    known: tuple[tuple[int, bytes | bytearray], ...]


ALL_SKIPPED = Skipped(())
Payload = bytes | bytearray | Skipped


class Memory:
    """Callers keep within `size`."""

    def __init__(self, size: int) -> None:
        self.size = size
        # The system supplies a mapping's pages as they are touched, so unused L1 costs nothing.
        self.data: mmap.mmap | bytearray = (
            mmap.mmap(-1, size, access=mmap.ACCESS_COPY) if size else bytearray()
        )

    def grow(self, size: int) -> None:
        """Lengthen a memory that began empty. A DRAM bank is only as long as its tensors need."""
        self.size = max(self.size, size)
        self._back(size)

    def _back(self, size: int) -> None:
        if size > len(self.data) and isinstance(self.data, bytearray):
            self.data.extend(bytes(size - len(self.data)))

    def read(self, address: int, size: int) -> Payload:
        return self.data[address : address + size]

    def read_runs(self, address: int, size: int, count: int, stride: int) -> Payload:
        """`count` runs of `size` bytes, `stride` apart, joined."""
        return np.ndarray(count, f"V{size}", self.data, address, (stride,)).tobytes()

    def write(self, address: int, size: int, payload: Payload) -> None:
        self.data[address : address + size] = payload  # type: ignore[assignment]

    def fetch(self, address: int, size: int, source: Self, start: int) -> None:
        """Write the bytes that another memory holds from `start` on."""
        self.data[address : address + size] = source.data[start : start + size]

    def add_to_word(self, address: int, amount: int) -> None:
        word = self.read(address, 4)
        if not isinstance(word, Skipped):
            self.write(address, 4, ((int.from_bytes(word, "little") + amount) % 2**32).to_bytes(4, "little"))

    def first_skipped(self, addresses: Addresses, size: int) -> int | None:
        """The first of these elements of which some byte is not held."""
        return None

    def take(self, addresses: Addresses, size: int) -> bytes:
        """The elements of `size` bytes at these addresses, none of them skipped."""
        return self._elements(size)[addresses].tobytes()

    def copy(self, sources: Addresses, targets: Addresses, size: int) -> None:
        """Read an element at every source, then write each to its target."""
        elements = self._elements(size)
        elements[targets] = elements[sources]

    def _elements(self, size: int) -> NDArray[np.void]:
        """A view in which an element starts at every byte."""
        self._back(self.size)
        return np.ndarray(self.size - size + 1, f"V{size}", self.data, strides=(1,))


class SparingMemory(Memory):
    """Memory for timing-only sessions, which knows exactly which bytes it does not hold."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self._edges: list[int] = []  # skipped ranges, as start, end, start, end...

    def grow(self, size: int) -> None:
        self.size = max(self.size, size)

    def read(self, address: int, size: int) -> Payload:
        edges, end = self._edges, address + size
        first = bisect_right(edges, address)
        if first % 2 and edges[first] >= end:
            return ALL_SKIPPED
        self._back(end)
        cuts = [address, *edges[first : bisect_left(edges, end)], end]
        if len(cuts) == 2:
            return self.data[address:end]
        known = range(first % 2, len(cuts) - 1, 2)
        return Skipped(tuple((cuts[i] - address, self.data[cuts[i] : cuts[i + 1]]) for i in known))

    def read_runs(self, address: int, size: int, count: int, stride: int) -> Payload:
        if self.first_skipped(address + stride * np.arange(count), size) is not None:
            return ALL_SKIPPED
        return super().read_runs(address, size, count, stride)

    def write(self, address: int, size: int, payload: Payload) -> None:
        edges, end = self._edges, address + size
        if payload is ALL_SKIPPED:
            first = bisect_right(edges, address)
            if not (first % 2 and edges[first] >= end):
                self._mark(address, end, skipped=True)
        elif isinstance(payload, Skipped):
            self._mark(address, end, skipped=True)
            for offset, known in payload.known:
                self.write(address + offset, len(known), known)
        else:
            self._mark(address, end, skipped=False)
            self._back(end)
            self.data[address:end] = payload

    def fetch(self, address: int, size: int, source: Self, start: int) -> None:
        here, there = bisect_right(self._edges, address), bisect_right(source._edges, start)
        both_skipped = here & there & 1
        if not (
            both_skipped and self._edges[here] >= address + size and source._edges[there] >= start + size
        ):
            self.write(address, size, source.read(start, size))

    def first_skipped(self, addresses: Addresses, size: int) -> int | None:
        skipped = addresses[self._skipped(addresses, size)[0]]
        return int(skipped[0]) if skipped.size else None

    def copy(self, sources: Addresses, targets: Addresses, size: int) -> None:
        (sources_partly, sources_wholly), (targets_partly, targets_wholly) = (
            self._skipped(addresses, size) for addresses in (sources, targets)
        )
        if sources_wholly.all():
            for target in targets[~targets_wholly].tolist():
                self._mark(target, target + size, skipped=True)
        elif not sources_partly.any() and not targets_partly.any():
            super().copy(sources, targets, size)
        else:
            payloads = [self.read(source, size) for source in sources.tolist()]
            for target, payload in zip(targets.tolist(), payloads, strict=True):
                self.write(target, size, payload)

    def _skipped(self, addresses: Addresses, size: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which elements have some byte skipped, and which have all."""
        edges = np.array(self._edges, np.int64)
        first, last = edges.searchsorted(addresses, "right"), edges.searchsorted(addresses + size, "left")
        starts_skipped, crosses_edge = (first & 1).astype(bool), first != last
        return starts_skipped | crosses_edge, starts_skipped & ~crosses_edge

    def _mark(self, start: int, end: int, skipped: bool) -> None:
        if start < end:
            first, last = bisect_left(self._edges, start), bisect_right(self._edges, end)
            self._edges[first:last] = [edge for edge, i in ((start, first), (end, last)) if i % 2 != skipped]
