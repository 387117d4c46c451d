"""The bytes of one L1 or one DRAM bank, less those that a timing-only session skips."""

import mmap
from bisect import bisect_left, bisect_right, insort
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.numerics import Pending

Addresses = NDArray[np.int64]


def extremes(values: NDArray[np.integer]) -> tuple[int, int]:
    """The least and the greatest, in a third of the time that `min` and `max` take on a short array."""
    return values.item(values.argmin()), values.item(values.argmax())


class Skipped(NamedTuple):
    """Bytes of which a timing-only session knows only some: `known` lists (offset, bytes)."""

    known: tuple[tuple[int, bytes | bytearray], ...]


ALL_SKIPPED = Skipped(())
Payload = bytes | bytearray | Skipped
Promise = Payload | Pending  # the bytes of a pack may still be being worked out on another thread


class Contents:
    """Callers keep within `size`."""

    __slots__ = ("_data", "_edges", "_pending", "_pending_at", "size")

    def __init__(self, size: int) -> None:
        self.size = size
        # The system supplies a mapping's pages as they are touched, so unused L1 costs nothing.
        self._data = mmap.mmap(-1, size, access=mmap.ACCESS_COPY) if size else bytearray()
        self._edges: list[int] = []  # of the skipped ranges: start, end, start, end...
        self._pending: dict[int, tuple[int, Pending]] = {}  # by address, with their sizes
        self._pending_at: list[int] = []

    def grow(self, size: int, *, skipped: bool) -> None:
        """Lengthen a memory that began empty. A DRAM bank is only as long as its tensors need."""
        if size > self.size:
            self.write(self.size, size - self.size, ALL_SKIPPED if skipped else bytes(size - self.size))
            self.size = size

    def read(self, address: int, size: int) -> Payload:
        edges, end = self._edges, address + size
        if self._pending:
            self._settle(address, end)
        first = bisect_right(edges, address)
        if first == len(edges) or edges[first] >= end:  # they are all of one kind
            return ALL_SKIPPED if first & 1 else self._data[address:end]
        cuts = [address, *edges[first : bisect_left(edges, end)], end]
        known = range(first & 1, len(cuts) - 1, 2)
        return Skipped(tuple((cuts[i] - address, self._data[cuts[i] : cuts[i + 1]]) for i in known))

    def promise(self, address: int, size: int) -> Promise:
        """As `read`, for a caller that only passes the bytes on, and so need not wait for them."""
        held = self._pending.get(address)
        return held[1] if held and held[0] == size else self.read(address, size)

    def read_runs(self, address: int, size: int, count: int, stride: int) -> Payload:
        """`count` runs of `size` bytes, `stride` apart, joined."""
        self._settle(address, address + count * stride + size)
        if self._edges and self.first_skipped(address + stride * np.arange(count), size) is not None:
            return ALL_SKIPPED
        return np.ndarray(count, f"V{size}", self._data, address, (stride,)).tobytes()

    def write(self, address: int, size: int, payload: Promise) -> None:
        end = address + size
        if self._pending:
            self._settle(address, end, overwriting=True)
        if payload is ALL_SKIPPED:
            self._mark(address, end, skipped=True)
        elif isinstance(payload, Pending):
            self._pending[address] = size, payload
            insort(self._pending_at, address)
        elif isinstance(payload, Skipped):
            self._mark(address, end, skipped=True)
            for offset, known in payload.known:
                self.write(address + offset, len(known), known)
        else:
            if self._edges:
                self._mark(address, end, skipped=False)
                if end > len(self._data) and isinstance(self._data, bytearray):
                    self._data.extend(bytes(end - len(self._data)))
            self._data[address:end] = payload

    def first_skipped(self, addresses: Addresses, size: int) -> int | None:
        """The first of these elements of which some byte is skipped."""
        skipped = addresses[self._skipped(addresses, size)[0]] if self._edges else addresses[:0]
        return int(skipped[0]) if len(skipped) else None

    def take(self, addresses: Addresses, size: int) -> bytes:
        """The elements of `size` bytes at these addresses, none of them skipped."""
        return self._elements(size)[addresses].tobytes()

    def view(self) -> NDArray[np.uint8]:
        """Every byte, to look at until the next change. Those that are skipped mean nothing."""
        self._settle(0, self.size)
        return np.frombuffer(self._data, np.uint8)

    def copy(self, sources: Addresses, targets: Addresses, size: int) -> None:
        """Read an element at every source, then write each to its target."""
        if self._edges:
            (sources_partly, sources_wholly), (targets_partly, targets_wholly) = (
                self._skipped(addresses, size) for addresses in (sources, targets)
            )
            if sources_wholly.all():
                sources, targets = sources[~targets_wholly], targets[~targets_wholly]
            if sources_partly.any() or targets_partly.any():
                payloads = [self.read(source, size) for source in sources.tolist()]
                for target, payload in zip(targets.tolist(), payloads, strict=True):
                    self.write(target, size, payload)
                return
        elements = self._elements(size)
        elements[targets] = elements[sources]

    def _settle(self, start: int, end: int, overwriting: bool = False) -> None:
        """Wait for the pending bytes among these, unless all of them are about to be overwritten."""
        starts = self._pending_at
        last = bisect_left(starts, end)
        while last and (address := starts[last - 1]) + self._pending[address][0] > start:
            last -= 1
            size, pending = self._pending.pop(starts.pop(last))
            if not (overwriting and start <= address and address + size <= end):
                self._data[address : address + size] = bytes(pending)

    def _elements(self, size: int) -> NDArray[np.void]:
        """A view in which an element starts at every byte."""
        self._settle(0, self.size)
        return np.ndarray(len(self._data) - size + 1, f"V{size}", self._data, strides=(1,))

    def _skipped(self, addresses: Addresses, size: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which elements have some byte skipped, and which have all."""
        edges = np.array(self._edges, np.int64)
        first, last = edges.searchsorted(addresses, "right"), edges.searchsorted(addresses + size, "left")
        starts_skipped, crosses_edge = (first & 1).astype(bool), first != last
        return starts_skipped | crosses_edge, starts_skipped & ~crosses_edge

    def _mark(self, start: int, end: int, skipped: bool) -> None:
        edges = self._edges
        first = bisect_right(edges, start)
        is_marked = first % 2 == skipped and (first == len(edges) or edges[first] >= end)
        if start < end and not is_marked:
            first, last = bisect_left(edges, start), bisect_right(edges, end)
            edges[first:last] = [edge for edge, i in ((start, first), (end, last)) if i % 2 != skipped]
