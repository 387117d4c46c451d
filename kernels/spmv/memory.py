"""Flat arrays in DRAM, the parts of them that a kernel keeps in L1, and words passed between kernels."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilesim as ts

PAGE_ELEMENTS = 256
LINE_BYTES = 64  # DRAM reads start on a multiple of this
LINES_AT_ONCE = 128


def flat_tensor(session: ts.Session, array: NDArray[Any], format: str, name: str) -> ts.Tensor:
    """A vector in small pages, which spread over the DRAM banks."""
    return session.tensor(in_rows(array, PAGE_ELEMENTS), format, "row_major", name=name)


def in_rows(array: NDArray[Any], width: int) -> NDArray[Any]:
    """The array in whole rows of `width`, and at least one, padded with zeros."""
    return np.pad(array, (0, -array.size % width if array.size else width)).reshape(-1, width)


def _element_bytes(tensor: ts.Tensor) -> int:
    return tensor.page_bytes // PAGE_ELEMENTS


def _runs(k: ts.Dataflow, tensor: ts.Tensor, span: range, address: int) -> Iterator[tuple[int, int, int]]:
    """The NoC address, L1 address and size of each page's part of `span`."""
    size = _element_bytes(tensor)
    at = span.start
    while at < span.stop:
        page, offset = divmod(at, PAGE_ELEMENTS)
        count = min(PAGE_ELEMENTS - offset, span.stop - at)
        yield (
            k.get_page_noc_addr(page, tensor, offset * size),
            address + (at - span.start) * size,
            count * size,
        )
        at += count


def start_reading(k: ts.Dataflow, tensor: ts.Tensor, span: range, address: int) -> None:
    """Cores start at different pages, or those that read the same array would queue at one bank."""
    runs = list(_runs(k, tensor, span, address))
    first = k.group.rank % max(1, len(runs))
    for remote, local, size in runs[first:] + runs[:first]:
        k.noc_async_read(remote, local, size)


def start_writing(k: ts.Dataflow, tensor: ts.Tensor, span: range, address: int) -> None:
    for remote, local, size in _runs(k, tensor, span, address):
        k.noc_async_write(local, remote, size)


def run_starts(values: NDArray[Any]) -> NDArray[np.intp]:
    """Where each run of equal values starts."""
    changes = np.ones(values.size, bool)
    changes[1:] = values[1:] != values[:-1]
    return changes.nonzero()[0]


class Vector:
    """x, with the `window` of it fetched to `address`. With an empty window, elements come when needed."""

    def __init__(self, k: ts.Dataflow, tensor: ts.Tensor, window: range, address: int) -> None:
        self._k, self._tensor, self._window, self._address = k, tensor, window, address
        start_reading(k, tensor, window, address)

    async def gather(self, columns: NDArray[Any], target: int, places: NDArray[Any]) -> None:
        """Copy x[columns] to `places` at `target`. Only padding, which is zero, has columns out of range."""
        k, tensor, window = self._k, self._tensor, self._window
        if window:
            sources = columns.clip(window.start, window.stop - 1) - window.start
            await k.copy_elements(self._address, sources, target, places, tensor.format)
            return
        per_line = LINE_BYTES // _element_bytes(tensor)
        lines, within = np.divmod(columns.clip(0, tensor.pages * PAGE_ELEMENTS - 1), per_line)
        starts = run_starts(lines)
        edges = np.append(starts, len(lines))
        for first in range(0, len(starts), LINES_AT_ONCE):
            own = edges[first : first + LINES_AT_ONCE + 1]
            for slot, line in enumerate(lines[own[:-1]].tolist()):
                elements = range(line * per_line, (line + 1) * per_line)
                start_reading(k, tensor, elements, self._address + slot * LINE_BYTES)
            await k.noc_async_read_barrier()
            batch, slots = slice(own[0], own[-1]), np.arange(len(own) - 1).repeat(np.diff(own))
            sources = slots * per_line + within[batch]
            await k.copy_elements(self._address, sources, target, places[batch], tensor.format)


class IndexArrays:
    """Parts of a matrix's index arrays, fetched to `address`. They can be used after a read barrier."""

    def __init__(
        self, k: ts.Dataflow, tensors: Mapping[str, ts.Tensor], spans: Mapping[str, range], address: int
    ) -> None:
        self._k = k
        self._spans = spans
        self._addresses = {}
        self._pointers: dict[str, NDArray[Any]] = {}
        for name, span in spans.items():
            start_reading(k, tensors[name], span, address)
            self._addresses[name] = address
            address += 4 * len(span)

    async def read(self, array: str, indices: NDArray[Any]) -> NDArray[Any]:
        """An element stays in its register for as long as its index stays the same."""
        flat = indices.ravel() - self._spans[array].start
        starts = run_starts(flat)
        loaded = await self._k.gather(self._addresses[array], flat[starts], "int32")
        return loaded.repeat(np.diff(starts, append=flat.size)).reshape(indices.shape)

    async def search(self, array: str, points: NDArray[Any]) -> NDArray[Any]:
        """Points only ever ascend, so the loop loads each pointer once, as it passes it."""
        span = self._spans[array]
        if array not in self._pointers:
            loaded = await self._k.load(self._addresses[array], "int32", len(span))
            self._pointers[array] = np.maximum.accumulate(loaded)  # zeros pad the array's end
        return self._pointers[array].searchsorted(points, side="right") - 1 + span.start


async def scratch(k: ts.Dataflow, buffer: int) -> int:
    """The address of a one-page buffer that this kernel keeps to itself."""
    await k.cb_reserve_back(buffer, 1)
    return k.get_write_ptr(buffer)


async def send_word(k: ts.Dataflow, buffer: int, word: int) -> None:
    await k.cb_reserve_back(buffer, 1)
    k.store(k.get_write_ptr(buffer), word)
    k.cb_push_back(buffer, 1)


async def receive_word(k: ts.Compute, buffer: int) -> int:
    await k.cb_wait_front(buffer, 1)
    word: int = await k.read_tile_value(buffer, 0, 0)
    k.cb_pop_front(buffer, 1)
    return word
