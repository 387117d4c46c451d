"""For every byte of a node's memory: its last write, the reads since, and whether it holds garbage.

Bytes with one history form a segment. Kernels use the same pages again and again, so an access nearly
always finds its segments ready cut, by one look-up.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tilesim.checks.clocks import STORE, Access, Signal, is_behind, knows
from tilesim.checks.garbage import Garbage, Origin
from tilesim.checks.polling import may_poll
from tilesim.checks.report import count, fault
from tilesim.checks.words import Word
from tilesim.engine.circular import CircularBuffer
from tilesim.engine.nodes import Node
from tilesim.errors import KernelError
from tilesim.program import Tensor

if TYPE_CHECKING:
    from tilesim.checks.state import State

BACKGROUND, REPLACED = 1, 2  # the fates of a write
_LANES = 8
_FRAGMENTS, _FRAGMENT_BYTES = 8, 512  # more and smaller segments than this are worth joining


class Region(NamedTuple):
    """The memory of one buffer or tensor on one node."""

    start: int
    end: int
    label: str
    tensor: Tensor | None = None


class Segment:
    __slots__ = ("end", "garbage", "pushed_in", "reads", "region", "start", "write")

    def __init__(self, start: int, end: int, region: Region, garbage: Garbage | None) -> None:
        self.start = start
        self.end = end
        self.region = region
        self.garbage = garbage
        self.write: Access | None = None
        self.reads: dict[int, Access] = {}  # the latest of each actor, in each lane
        self.pushed_in: CircularBuffer | None = None  # since it was last written


class Shadow:
    def __init__(self, node: Node, state: State) -> None:
        self.node = node
        self.segments: dict[int, Segment] = {}  # by start
        self.semaphores: dict[int, Word] = {}  # by address, as are the flags
        self.flags: dict[int, Word] = {}  # words of buffers and tensors that are used as semaphores
        self._flagged: set[int] = set()  # the starts of the regions that have flags
        self._starts: list[int] = []
        self._state = state

    def allocate(self, region: Region, filled: bool) -> None:
        garbage = None if filled else Garbage(Origin("uninitialised", f"{region.label} on {self.node.name}"))
        self._starts.insert(bisect_left(self._starts, region.start), region.start)
        self.segments[region.start] = Segment(region.start, region.end, region, garbage)

    def free(self, start: int, end: int) -> None:
        self._remove(start, end)
        self._forget_flags(start, end)

    def read(self, access: Access, start: int, end: int) -> Garbage | None:
        """Check and record a read, and give the garbage that it finds."""
        actor, segment = access.actor, self.segments.get(start)
        key = actor.index * _LANES + access.lane
        if segment is None or segment.end != end:
            return self._read_several(access, key, self.cut(access, start, end))
        write = segment.write
        if write and write.known_to is not actor:
            if write.actor.base == actor.base and write.tick <= actor.clock[write.actor.slot]:
                write.known_to = actor
            else:
                self._order(write, access, segment)
        segment.reads[key] = access
        return segment.garbage and _collect([segment], access)

    def write(self, access: Access, start: int, end: int, garbage: Garbage | None = None) -> None:
        """Check and record a write, of which `garbage` is the bad part."""
        segment = self.segments.get(start)
        span = (segment,) if segment and segment.end == end else self.cut(access, start, end)
        actor = access.actor
        clock, base = actor.clock, actor.base
        for segment in span:
            write = segment.write
            if write:
                if write.known_to is not actor and (
                    write.actor.base != base or write.tick > clock[write.actor.slot]
                ):
                    self._order(write, access, segment)
                if not write.fate:
                    write.fate = REPLACED if segment.pushed_in else BACKGROUND
            if segment.reads:
                for read in segment.reads.values():
                    if read.known_to is not actor and (
                        read.actor.base != base or read.tick > clock[read.actor.slot]
                    ):
                        self._order(read, access, segment)
                segment.reads.clear()
            segment.write = access
            segment.pushed_in = None
            segment.garbage = garbage and garbage.part(segment.start - start, segment.end - start)
        if garbage and span[0].region.tensor:
            self._state.results.written(self, span[0].region, access, start, end, garbage)
        if len(span) > _FRAGMENTS and end - start < len(span) * _FRAGMENT_BYTES:
            self._join(list(span)).garbage = garbage
        if self.flags and not access.small and span[0].region.start in self._flagged:
            self._forget_flags(start, end)

    def cut(self, access: Access, start: int, end: int) -> list[Segment]:
        """The segments of exactly these bytes, which must lie in one buffer or tensor."""
        segments = self.segments
        segment = segments.get(start) or self.segment_at(start)
        if segment is None or end > segment.region.end:
            raise self._out_of_bounds(access, start, end, segment.region if segment else None)
        if segment.start < start:
            segment = self._split(segment, start)
        span = [segment]
        while segment.end < end:
            segment = segments[segment.end]
            span.append(segment)
        if segment.end > end:
            self._split(segment, end)
        return span

    def garbage_in(self, access: Access, start: int, end: int) -> Garbage | None:
        """The garbage that a write is about to change only a part of."""
        span = self.cut(access, start, end)
        return _collect(span, None) if any(segment.garbage for segment in span) else None

    def segment_at(self, address: int) -> Segment | None:
        position = bisect_right(self._starts, address)
        segment = self.segments[self._starts[position - 1]] if position else None
        return segment if segment and address < segment.end else None

    def overlapping(self, start: int, end: int) -> list[Segment]:
        starts = self._starts
        near = starts[max(bisect_right(starts, start) - 1, 0) : bisect_left(starts, end)]
        return [segment for segment in map(self.segments.__getitem__, near) if segment.end > start]

    def word(self, address: int) -> Word:
        """The word at an address, which is followed as a semaphore from now on."""
        if address in self.semaphores:
            return self.semaphores[address]
        words = self.semaphores if self._state.is_firmware(self.node, address) else self.flags
        if address not in words:
            segment = self.segment_at(address)
            write = segment.write if segment else None
            while isinstance(write, Signal) and not write.landed:
                write = write.replaces
            if segment:
                self._flagged.add(segment.region.start)
            name = self._state.name_word(self, address)
            words[address] = Word(name, self.value_at(address), write)
        return words[address]

    def words_in(self, start: int, end: int) -> list[tuple[int, Word]]:
        """Those of the words among these bytes that are followed as semaphores, with their addresses."""
        if end - start == 4 and start in self.semaphores:
            return [(start, self.semaphores[start])]
        addresses = range(start & ~3, end, 4)
        if self._state.is_firmware(self.node, start):
            return [(address, self.word(address)) for address in addresses]
        if len(addresses) > len(self.flags):
            return [(address, word) for address, word in self.flags.items() if address in addresses]
        return [(address, self.flags[address]) for address in addresses if address in self.flags]

    def value_at(self, address: int) -> int:
        data = self.node.memory.read(address, 4)
        return int.from_bytes(data, "little") if isinstance(data, bytes | bytearray) else 0

    def describe(self, start: int, end: int) -> str:
        segment = self.segment_at(start)
        if segment is None:
            return f"{count(end - start, 'byte')} at {start:#x} on {self.node.name}"
        region = segment.region
        place = f"bytes {start - region.start:,} to {end - 1 - region.start:,} of {region.label}"
        return f"{place} on {self.node.name} (address {start:#x})"

    def _read_several(self, access: Access, key: int, span: list[Segment]) -> Garbage | None:
        actor, tainted = access.actor, False
        clock, base = actor.clock, actor.base
        for segment in span:
            write = segment.write
            if (
                write
                and write.known_to is not actor
                and (write.actor.base != base or write.tick > clock[write.actor.slot])
            ):
                self._order(write, access, segment)
            segment.reads[key] = access
            if segment.garbage:
                tainted = True
        if tainted:
            return _collect(span, access)
        if len(span) > _FRAGMENTS:
            self._join_stores(span)
        return None

    def _order(self, earlier: Access, later: Access, segment: Segment) -> None:
        """Raise unless the two accesses are ordered, or are a flag and a look at it."""
        if knows(later.actor.clock, earlier):
            earlier.known_to = later.actor
            if earlier.actor.base != later.actor.base:
                self._state.rely(earlier, later, self, segment.start, segment.end)
            return
        if is_behind(later, earlier) or not _share_bytes(earlier, later, segment):
            return
        if earlier.small and later.small:
            if self.words_in(segment.start, segment.end):
                return  # the word judges these for itself
            flag, look = (earlier, later) if isinstance(earlier, Signal) else (later, earlier)
            is_look = flag.actor is not look.actor and not isinstance(look, Signal)
            if isinstance(flag, Signal) and is_look and may_poll(look):
                for address in range(segment.start & ~3, segment.end, 4):
                    self.word(address)
                return
        raise self._state.explain_race(earlier, later, self, segment.start, segment.end)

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

    def _join_stores(self, span: list[Segment]) -> None:
        """A page that one loop stored word by word would otherwise be slow to read for ever after."""
        first = span[0]
        store = first.write
        if not store or store.kind is not STORE or self.flags:
            return
        writes = [segment.write for segment in span]
        clock = store.actor.clock
        if all(
            w and w.actor is store.actor and w.job is store.job and knows(clock, w) for w in writes
        ) and all(segment.reads == first.reads and segment.pushed_in is first.pushed_in for segment in span):
            self._join(span)

    def _remove(self, start: int, end: int) -> None:
        first, last = bisect_left(self._starts, start), bisect_left(self._starts, end)
        for address in self._starts[first:last]:
            del self.segments[address]
        del self._starts[first:last]

    def _forget_flags(self, start: int, end: int) -> None:
        self.flags = {address: word for address, word in self.flags.items() if not start <= address < end}

    def _out_of_bounds(self, access: Access, start: int, end: int, region: Region | None) -> KernelError:
        what = f"This {access.kind} of {count(end - start, 'byte')} at {start:#x} on {self.node.name}"
        if region is None:
            problem = f"{what} lies in no buffer, tensor or semaphore."
            fix = "Check the address, and that what it belongs to is on that node and has not been freed."
        else:
            problem = (
                f"{what} runs {count(end - region.end, 'byte')} past the end of {region.label}, "
                f"which has {region.end - region.start:,} there."
            )
            fix = "Check the size and the offset. A transfer does not wrap round a buffer, or change banks."
        return fault("out_of_bounds", problem, access, fix=fix)


def _collect(span: list[Segment], access: Access | None) -> Garbage:
    found = [(segment, segment.garbage) for segment in span if segment.garbage]
    origin = found[0][1].origin
    origin = origin if origin.used else Origin(origin.code, origin.place, origin.pushed, access)
    if len(span) == 1:
        return Garbage(origin, found[0][1].mask)
    start = span[0].start
    mask = np.zeros(span[-1].end - start, np.bool_)
    for segment, garbage in found:
        mask[segment.start - start : segment.end - start] = True if garbage.mask is None else garbage.mask
    return Garbage(origin, mask)


def _share_bytes(first: Access, second: Access, segment: Segment) -> bool:
    """A gather or scatter is recorded over the whole stretch that its elements span."""
    if first.only is None and second.only is None:
        return True
    shared = np.arange(segment.start, segment.end)
    for access in (first, second):
        if access.only is not None:
            shared = np.intersect1d(shared, access.only.bytes_from(0))
    return len(shared) > 0
