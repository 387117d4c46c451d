"""Garbage that reaches a result: a tensor outside its padding, or a value that a kernel acts on.

It is reported when the host next waits. By then a race that caused it has shown itself, and a tensor
that only held it for a while has been read back or overwritten.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tilesim.checks.clocks import Access
from tilesim.checks.garbage import Garbage, Mask, Origin, corner_bytes
from tilesim.checks.report import fault
from tilesim.engine.commands import Command
from tilesim.errors import KernelError
from tilesim.numerics import TILE, format_named
from tilesim.program import Tensor
from tilesim.quantities import counted

if TYPE_CHECKING:
    from tilesim.checks.segments import Region
    from tilesim.checks.shadow import Shadow


class Suspect(NamedTuple):
    shadow: Shadow
    write: Access
    start: int
    end: int


class Results:
    def __init__(self) -> None:
        self._suspects: list[Suspect] = []
        self._loads: dict[Command, KernelError] = {}  # the first of each
        self._pages: dict[Tensor, dict[int, list[tuple[int, int]]]] = {}

    def written(
        self, shadow: Shadow, region: Region, write: Access, start: int, end: int, bad: Garbage
    ) -> None:
        if self._spoilt(shadow, region, start, end, bad):
            self._suspects.append(Suspect(shadow, write, start, end))

    def loaded(self, load: Access, origin: Origin) -> None:
        if load.job.command not in self._loads:
            self._loads[load.job.command] = _fault(origin, load, "The kernel acts on a value")

    def review(self, command: Command | None) -> None:
        """Raise for what the command (with None, any command) has left in a tensor, or has acted on."""
        for loader in list(self._loads):
            if command in (None, loader):
                raise self._loads.pop(loader)
        due = [suspect for suspect in self._suspects if command in (None, suspect.write.job.command)]
        self._suspects = [s for s in self._suspects if command not in (None, s.write.job.command)]
        for shadow, write, start, end in due:
            for segment in shadow.overlapping(start, end):
                if segment.write is write and not segment.reads and segment.garbage:
                    self._check(shadow, segment.region, segment.start, segment.end, segment.garbage, write)

    def review_loads(self) -> None:
        if self._loads:
            raise self._loads.pop(next(iter(self._loads)))

    def host_reads(self, regions: list[tuple[Shadow, Region]]) -> None:
        segments = [(shadow, s) for shadow, r in regions for s in shadow.overlapping(r.start, r.end)]
        # Bytes that no kernel wrote are blamed on one that wrote their neighbours.
        neighbour = next((segment.write for _, segment in segments if segment.write), None)
        for shadow, s in segments:
            if s.garbage and s.write:
                self._check(shadow, s.region, s.start, s.end, s.garbage, s.write)
            elif s.garbage and (spoilt := self._spoilt(shadow, s.region, s.start, s.end, s.garbage)):
                problem = f"The host reads {s.region.label}, and no kernel has written {spoilt}."
                fix = "Write every page of an output, or make it with session.tensor."
                if neighbour:
                    raise fault("uninitialised", f"{problem} Other parts came from:", neighbour, fix=fix)
                raise KernelError("uninitialised", f"{problem}\n{fix}")

    def forget(self, tensor: Tensor) -> None:
        self._pages.pop(tensor, None)

    def _check(
        self, shadow: Shadow, region: Region, start: int, end: int, bad: Garbage, write: Access
    ) -> None:
        if spoilt := self._spoilt(shadow, region, start, end, bad):
            raise _fault(bad.origin, write, f"{spoilt[0].upper()}{spoilt[1:]} of {region.label} hold data")

    def _spoilt(self, shadow: Shadow, region: Region, start: int, end: int, bad: Garbage) -> str:
        """Names the first page in which the garbage is more than padding, if there is one."""
        assert region.tensor
        tensor, mask = region.tensor, bad.spread(end - start)
        pages = self._pages_on(tensor, shadow.node.index)
        stride = (region.end - region.start) // len(pages)
        for address, page in pages[(start - region.start) // stride : -((region.start - end) // stride)]:
            first, last = max(start, address), min(end, address + tensor.page_bytes)
            if first < last:
                real = _real_bytes(tensor, page)[first - address : last - address]
                if spoilt := np.count_nonzero(real & mask[first - start : last - start]):
                    return f"{counted(int(spoilt), 'byte')} in page {page}"
        return ""

    def _pages_on(self, tensor: Tensor, node: int) -> list[tuple[int, int]]:
        if tensor not in self._pages:
            nodes = self._pages[tensor] = {}
            for page, (home, address) in enumerate(tensor._homes):
                nodes.setdefault(home, []).append((address, page))
            for pages in nodes.values():
                pages.sort()
        return self._pages[tensor][node]


def _real_bytes(tensor: Tensor, page: int) -> Mask:
    """The bytes of a page that are not padding."""
    number_format, first = format_named(tensor.format), page * tensor.page_bytes
    if tensor.layout != "tile":
        size = int(np.prod(tensor.shape)) * (number_format.element_bytes or 0)
        return np.arange(first, first + tensor.page_bytes) < size
    *batch, rows, columns = (1, 1, *tensor.shape)
    down, across = -(-rows // TILE), -(-columns // TILE)
    masks = []
    for offset in range(first, first + tensor.page_bytes, number_format.tile_bytes):
        band, column = divmod(offset // number_format.tile_bytes, across)
        height = min(TILE, rows - band % down * TILE) if band < down * np.prod(batch) else 0
        masks.append(corner_bytes(height, min(TILE, columns - column * TILE), number_format))
    return np.concatenate(masks)


def _fault(origin: Origin, sink: Access, subject: str) -> KernelError:
    used = origin.used or sink
    if origin.code == "stale_data":
        cause = "that was pushed and consumed before, and not written since"
        fix = "Fill the whole page each time round the buffer, before pushing it."
    else:
        cause = "that nothing had written"
        fix = "Write those bytes first, or keep them to a tensor's padding. Memory does not start as zeros."
    others = [
        ("It was pushed at", origin.pushed),
        ("It reaches the result at", None if sink.site is used.site else sink),
    ]
    return fault(
        origin.code, f"{subject} from a part of {origin.place} {cause}. It is read at:", used, others, fix
    )
