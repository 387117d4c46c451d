"""A node's memory, cut into segments whose bytes each have one history.

Kernels use the same pages again and again, so an access nearly always finds its segments ready cut.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Hashable
from typing import NamedTuple

from tilesim.checks.clocks import Access
from tilesim.checks.garbage import Garbage, Origin
from tilesim.checks.ledger import Ledger
from tilesim.checks.read_log import ReadLog
from tilesim.checks.report import Finding
from tilesim.engine.memory import Node
from tilesim.program import Tensor
from tilesim.quantities import counted


class Region(NamedTuple):
    """The memory of one buffer or tensor on one node."""

    start: int
    end: int
    label: str
    tensor: Tensor | None = None
    page_stride: int = 0  # of an interleaved tensor
    ignored: Collection[str] = ()  # by its buffers


class Segment:
    __slots__ = ("end", "garbage", "log", "pushed_in", "reads", "region", "start", "write")

    def __init__(self, start: int, end: int, region: Region, garbage: Garbage | None) -> None:
        self.start = start
        self.end = end
        self.region = region
        self.garbage = garbage
        self.write: Access | None = None
        self.reads: dict[Hashable, Access] = {}  # the latest of each actor, in each lane or pattern of runs
        self.pushed_in: Ledger | None = None  # since it was last written
        self.log: ReadLog | None = None  # in place of `reads`, for a whole tensor until something cuts it


class Segments:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.segments: dict[int, Segment] = {}  # by start
        self._starts: list[int] = []

    def allocate(self, region: Region, filled: bool) -> None:
        origin = Origin("uninitialised", f"{region.label} on {self.node.name}", region.ignored)
        garbage = None if filled else Garbage(origin)
        self._starts.insert(bisect_left(self._starts, region.start), region.start)
        segment = self.segments[region.start] = Segment(region.start, region.end, region, garbage)
        if filled:
            segment.log = ReadLog()

    def cut(self, access: Access, start: int, end: int) -> list[Segment]:
        """The segments of exactly these bytes, which must lie in one buffer or tensor."""
        segments = self.segments
        segment = segments.get(start) or self.segment_at(start)
        if segment is None or end > segment.region.end:
            self._out_of_bounds(access, start, end, segment.region if segment else None).stop()
            return [Segment(start, end, Region(start, end, "unallocated memory"), None)]
        if segment.log is not None:
            log, segment.log = segment.log, None
            for read, first, last, reader in log:
                for part in self.cut(read, first, last):
                    part.reads[reader] = read
            return self.cut(access, start, end)
        if segment.start < start:
            segment = self._split(segment, start)
        span = [segment]
        while segment.end < end:
            segment = segments[segment.end]
            span.append(segment)
        if segment.end > end:
            self._split(segment, end)
        return span

    def log_of(self, start: int, end: int) -> ReadLog | None:
        """Where to note a read of these bytes, if they lie in a tensor that is still as the host left it."""
        position = bisect_right(self._starts, start)
        segment = self.segments[self._starts[position - 1]] if position else None
        return segment.log if segment and end <= segment.end else None

    def segment_at(self, address: int) -> Segment | None:
        position = bisect_right(self._starts, address)
        segment = self.segments[self._starts[position - 1]] if position else None
        return segment if segment and address < segment.end else None

    def overlapping(self, start: int, end: int) -> list[Segment]:
        starts = self._starts
        near = starts[max(bisect_right(starts, start) - 1, 0) : bisect_left(starts, end)]
        return [segment for segment in map(self.segments.__getitem__, near) if segment.end > start]

    def describe(self, start: int, end: int) -> str:
        segment = self.segment_at(start)
        if segment is None:
            return f"{counted(end - start, 'byte')} at {start:#x} on {self.node.name}"
        region = segment.region
        place = f"bytes {start - region.start:,} to {end - 1 - region.start:,} of {region.label}"
        return f"{place} on {self.node.name} (address {start:#x})"

    def _split(self, segment: Segment, address: int) -> Segment:
        """Cut the segment at the address, and give the upper part."""
        garbage, below, size = segment.garbage, address - segment.start, segment.end - segment.start
        upper = Segment(address, segment.end, segment.region, garbage and garbage.part(below, size))
        upper.write, upper.reads, upper.pushed_in = segment.write, segment.reads.copy(), segment.pushed_in
        segment.end, segment.garbage = address, garbage and garbage.part(0, below)
        self._starts.insert(bisect_left(self._starts, address), address)
        self.segments[address] = upper
        return upper

    def _join(self, span: list[Segment]) -> Segment:
        """Make one segment of several, with the history of the last."""
        first, last = span[0], span[-1]
        self._remove(first.end, last.end)
        first.end, first.write = last.end, last.write
        return first

    def _remove(self, start: int, end: int) -> None:
        first, last = bisect_left(self._starts, start), bisect_left(self._starts, end)
        for address in self._starts[first:last]:
            del self.segments[address]
        del self._starts[first:last]

    def _out_of_bounds(self, access: Access, start: int, end: int, region: Region | None) -> Finding:
        what = f"This {access.kind} of {counted(end - start, 'byte')} at {start:#x} on {self.node.name}"
        if region is None:
            problem = f"{what} lies in no buffer, tensor or semaphore."
            fix = "Check the address, and that what it belongs to is on that node and has not been freed."
        else:
            problem = (
                f"{what} runs {counted(end - region.end, 'byte')} past the end of {region.label}, "
                f"which has {region.end - region.start:,} there."
            )
            fix = "Check the size and the offset. A transfer does not wrap round a buffer, or change banks."
        return Finding("out_of_bounds", problem, access, fix=fix, ignored=region.ignored if region else ())
