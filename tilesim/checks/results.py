"""Garbage that reaches a result: a tensor outside its padding, or a value that a kernel acts on.

It is reported when the host next waits. By then a race that caused it has shown itself, and a tensor
that only held it for a while has been read back or overwritten.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tilesim.checks.clocks import LOAD, PACK, Access
from tilesim.checks.garbage import Garbage, Origin, bytes_of
from tilesim.checks.report import Finding
from tilesim.checks.segments import Region, Segments
from tilesim.engine.control import Command
from tilesim.engine.time import Site
from tilesim.errors import KernelError
from tilesim.numerics import format_named, masks
from tilesim.numerics.masks import Mask
from tilesim.program import Tensor
from tilesim.quantities import counted


class Suspect(NamedTuple):
    shadow: Segments
    write: Access
    start: int
    end: int


class Results:
    def __init__(self) -> None:
        self._suspects: list[Suspect] = []
        self._loads: dict[tuple[Command, Site], tuple[Origin, Access]] = {}  # the first at each line
        self._pages: dict[Tensor, dict[int, list[tuple[int, int]]]] = {}

    def written(
        self, shadow: Segments, region: Region, write: Access, start: int, end: int, bad: Garbage
    ) -> None:
        if self._spoilt(shadow, region, start, end, bad):
            self._suspects.append(Suspect(shadow, write, start, end))

    def loaded(self, load: Access, origin: Origin) -> None:
        self._loads.setdefault((load.job.command, load.site), (origin, load))

    def review(self, command: Command | None) -> None:
        """Raise for what the command (with None, any command) has left in a tensor, or has acted on."""
        self.review_loads(command)
        due = [suspect for suspect in self._suspects if command in (None, suspect.write.job.command)]
        self._suspects = [s for s in self._suspects if command not in (None, s.write.job.command)]
        for shadow, write, start, end in due:
            for segment in shadow.overlapping(start, end):
                if segment.write is write and not segment.reads and segment.garbage:
                    self._check(shadow, segment.region, segment.start, segment.end, segment.garbage, write)

    def review_loads(self, command: Command | None = None) -> None:
        for key in [key for key in self._loads if command in (None, key[0])]:
            _report(*self._loads.pop(key), "The kernel acts on a value")

    def host_reads(self, regions: Sequence[tuple[Segments, Region]]) -> None:
        segments = [(shadow, s) for shadow, r in regions for s in shadow.overlapping(r.start, r.end)]
        # Bytes that no kernel wrote are blamed on one that wrote their neighbours.
        neighbour = next((segment.write for _, segment in segments if segment.write), None)
        for shadow, s in segments:
            if s.garbage and s.write:
                self._check(shadow, s.region, s.start, s.end, s.garbage, s.write)
            elif s.garbage and (spoilt := self._spoilt(shadow, s.region, s.start, s.end, s.garbage)):
                problem = f"The host reads {s.region.label}, and no kernel has written {spoilt}."
                fix = "Write every page of an output, or make it with session.tensor."
                if not neighbour:
                    raise KernelError("uninitialised", f"{problem}\n{fix}")
                Finding("uninitialised", f"{problem} Other parts came from:", neighbour, fix=fix).stop()

    def forget(self, tensor: Tensor) -> None:
        self._pages.pop(tensor, None)

    def _check(
        self, shadow: Segments, region: Region, start: int, end: int, bad: Garbage, write: Access
    ) -> None:
        if spoilt := self._spoilt(shadow, region, start, end, bad):
            _report(bad.origin, write, f"{spoilt[0].upper()}{spoilt[1:]} of {region.label} hold data")

    def _spoilt(self, shadow: Segments, region: Region, start: int, end: int, bad: Garbage) -> str:
        """Names the first page in which the garbage is more than padding, if there is one."""
        assert region.tensor
        tensor = region.tensor
        pages = self._pages_on(tensor, shadow.node.index)
        stride = (region.end - region.start) // len(pages)
        for address, page in pages[(start - region.start) // stride : -((region.start - end) // stride)]:
            first, last = max(start, address), min(end, address + tensor.page_bytes)
            if first < last:
                real = masks.part(_real_bytes(tensor, page), first - address, last - address)
                if spoilt := real & masks.part(bad.mask, first - start, last - start):
                    return f"{counted(spoilt.bit_count(), 'byte')} in page {page}"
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
        (*stack, rows, columns), (height, width) = (1, 1, *tensor.shape), tensor._padded
        row, column = np.divmod(
            np.arange(first, first + tensor.page_bytes) // number_format.element_type.itemsize, width
        )
        return masks.from_array((column < columns) & (row % height < rows) & (row < height * np.prod(stack)))
    corners = [masks.corner(*corner) for _, _, corner in tensor._tiles(range(page, page + 1))]
    size = number_format.tile_bytes
    return sum(bytes_of(corner, number_format) << (number * size) for number, corner in enumerate(corners))


def _report(origin: Origin, sink: Access, subject: str) -> None:
    if origin.race:
        return origin.race.stop()
    used = origin.used or sink
    if origin.code == "stale_data":
        cause = "that was pushed before, and was not filled again with the pages beside it"
        fix = "Fill every page of a push, or push the pages that you reuse by themselves."
    else:
        cause = "that nothing had written"
        fix = "Write those bytes first, or keep them to a tensor's padding. Memory does not start as zeros."
        fix += " Of an array, load or slice only the part that was written." * (sink.kind is LOAD)
    if used.kind is PACK:
        fix = (
            "The packer adds to L1 here. Call pack_reconfig_l1_acc(False) before the first pack into a page."
        )
    others = [
        ("It was pushed at", origin.pushed),
        ("It reaches the result at", None if sink.site is used.site else sink),
    ]
    problem = f"{subject} from a part of {origin.place} {cause}. It is read at:"
    finding = Finding(origin.code, problem, used, others, origin.advice or fix, origin.ignored)
    return finding.warn() if origin.code == "stale_data" else finding.stop()
