"""For every byte of a node's memory: its last write, the reads since, and whether it holds garbage."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from tilesim.checks.clocks import DELIVER, FETCH, LANES, STORE, Access, Elements, Signal, is_behind, knows
from tilesim.checks.garbage import Garbage
from tilesim.checks.polling import Polls
from tilesim.checks.report import Finding
from tilesim.checks.results import Results
from tilesim.checks.segments import Segment, Segments
from tilesim.checks.words import Word
from tilesim.engine.memory import Node
from tilesim.engine.time import NEVER
from tilesim.numerics import masks

BACKGROUND, REPLACED = 1, 2  # the fates of a write
_FRAGMENTS, _FRAGMENT_BYTES = 8, 512  # more and smaller segments than this are worth joining


class Context(Protocol):
    """What a shadow needs to know of the rest of the chip."""

    polls: Polls
    results: Results

    def is_firmware(self, node: Node, address: int) -> bool: ...
    def name_word(self, shadow: Segments, address: int) -> str: ...
    def rely(self, earlier: Access, later: Access, shadow: Segments, start: int, end: int) -> None: ...
    def explain_race(
        self, earlier: Access, later: Access, shadow: Segments, start: int, end: int
    ) -> Finding: ...


class Shadow(Segments):
    def __init__(self, node: Node, state: Context) -> None:
        super().__init__(node)
        self.semaphores: dict[int, Word] = {}  # by address, as are the flags
        self.flags: dict[int, Word] = {}  # words of buffers and tensors that are used as semaphores
        self._flagged: set[int] = set()  # the starts of the regions that have flags
        self.known_until = NEVER  # or the cycle before a store that is being checked
        self._state = state

    def free(self, start: int, end: int) -> None:
        self._remove(start, end)
        self._forget_flags(start, end)

    def read(self, access: Access, start: int, end: int) -> Garbage | None:
        """Check and record a read, and give the garbage that it finds."""
        actor, segment = access.actor, self.segments.get(start)
        key = actor.index * LANES + access.lane
        if segment is None or segment.end != end or segment.log is not None:
            return self._read_several(access, key, self.cut(access, start, end))
        write = segment.write
        if write and write.known_to is not actor:
            if write.actor.base == actor.base and write.tick <= actor.clock[write.actor.slot]:
                write.known_to = actor
            else:
                self._order(write, access, segment)
        segment.reads[key] = access
        return segment.garbage and _collect([segment], access)

    def check_held(self, access: Access, start: int) -> None:
        """A reader or a writer reads bytes of its own L1, which may be a page that it has popped."""
        segment = self.segments.get(start)
        if segment and (ledger := segment.pushed_in) and ledger.front.actor is access.actor:
            ledger.check_using(access, start)

    def read_runs(self, access: Access, starts: range, size: int) -> list[Garbage | None]:
        """`read` of each run. A sound block that was written whole is not cut up by the runs."""
        segment, actor = self.segment_at(starts[0]), access.actor
        write = segment and not segment.garbage and starts[-1] + size <= segment.end and segment.write
        if not (segment and write and knows(actor.clock, write)):
            return [self.read(access, start, start + size) for start in starts]
        self._order(write, access, segment)
        read = segment.reads[actor, starts, size] = Access(actor, access.kind)
        read.only = Elements(starts, size)
        return []

    def write(self, access: Access, start: int, end: int, garbage: Garbage | None = None) -> None:
        """Check and record a write, of which `garbage` is the bad part."""
        segment = self.segments.get(start)
        if segment and segment.end == end and not (garbage or segment.log or self.flags or access.small):
            self._overwrite(access, segment)
            return
        span = self.cut(access, start, end)
        if access.small and isinstance(access, Signal):
            access.is_first = all(segment.garbage for segment in span)
        for segment in span:
            self._overwrite(access, segment)
            if garbage:
                segment.garbage = garbage.part(segment.start - start, segment.end - start)
                segment.reads.clear()
        if garbage and span[0].region.tensor:
            self._state.results.written(self, span[0].region, access, start, end, garbage)
        if len(span) > _FRAGMENTS and end - start < len(span) * _FRAGMENT_BYTES:
            joined = self._join(span)
            joined.garbage, joined.reads = garbage, {}
        if self.flags and not access.small and span[0].region.start in self._flagged:
            self._forget_flags(start, end)

    def garbage_in(self, access: Access, start: int, end: int, reading: bool = False) -> Garbage | None:
        """The garbage that a write is about to add to or, unless `reading`, to replace only a part of."""
        segment = self.segments.get(start)
        if segment and segment.end == end and not segment.garbage:
            return None
        span = self.cut(access, start, end)
        return _collect(span, access if reading else None) if any(s.garbage for s in span) else None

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
            words[address] = Word(name, self.value_at(address, self.known_until), write)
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

    def value_at(self, address: int, time: int) -> int:
        data = self.node.read(address, 4, time)
        return int.from_bytes(data, "little") if isinstance(data, bytes | bytearray) else 0

    def _overwrite(self, access: Access, segment: Segment) -> None:
        actor, write, reads = access.actor, segment.write, segment.reads
        if (ledger := segment.pushed_in) and (
            access.kind in (FETCH, STORE) if ledger.back.actor is actor else access.kind is DELIVER
        ):
            ledger.check_filling(access, segment.start)
        if write:
            writer = write.actor
            if write.known_to is not actor and (
                writer.base != actor.base or write.tick > actor.clock[writer.slot]
            ):
                self._order(write, access, segment)
            if not write.fate:
                write.fate = REPLACED if segment.pushed_in else BACKGROUND
        if reads:
            for read in reads.values():
                reader = read.actor
                if (
                    reader.base != actor.base or read.tick > actor.clock[reader.slot]
                ) and read.known_to is not actor:
                    self._order(read, access, segment)
            if len(reads) > 1:  # a lone one does no harm, and will soon be replaced
                reads.clear()
        segment.write = access
        segment.pushed_in = segment.garbage = None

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
        garbage = _collect(span, access) if tainted else None
        if len(span) >= _FRAGMENTS:
            self._join_stores(span)
        return garbage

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
            if isinstance(flag, Signal) and is_look and not flag.is_first:
                words = [self.word(address) for address in range(segment.start & ~3, segment.end, 4)]
                race = self._state.explain_race(earlier, later, self, segment.start, segment.end)
                self._state.polls.suspect(look, flag, words, race)
                return
        self._state.explain_race(earlier, later, self, segment.start, segment.end).stop()

    def _join_stores(self, span: list[Segment]) -> None:
        """A page that one loop stored piece by piece would otherwise be slow to read for ever after."""
        first, store = span[0], span[0].write
        if not store or store.kind is not STORE or self.flags:
            return
        stores = {segment.write for segment in span if segment.write}
        origins = [segment.garbage.origin for segment in span if segment.garbage]
        if (
            _are_one_loop(stores)
            and all(segment.reads == first.reads and segment.pushed_in is first.pushed_in for segment in span)
            and all(origin == origins[0] for origin in origins)
        ):
            first.garbage = _collect(span, None) if origins else None
            self._join(span).write = max(stores, key=lambda store: store.cycle)

    def _forget_flags(self, start: int, end: int) -> None:
        self.flags = {address: word for address, word in self.flags.items() if not start <= address < end}


def _collect(span: list[Segment], access: Access | None) -> Garbage:
    found = [(segment, segment.garbage) for segment in span if segment.garbage]
    origin = found[0][1].origin
    origin = origin._replace(used=access) if access and not origin.used else origin
    if len(span) == 1:
        return Garbage(origin, found[0][1].mask)
    mask = 0
    for segment, garbage in found:
        own = garbage.mask & masks.first(segment.end - segment.start)
        mask |= own << (segment.start - span[0].start)
    return Garbage(origin, mask)


def _are_one_loop(writes: set[Access]) -> bool:
    """Whether they are plain stores from one line, with no push or signal between them."""
    first = min(writes, key=lambda write: write.tick)
    last_tick = first.tick + first.small * (len(writes) - 1)  # each small store takes a tick of its own
    return all(
        (write.kind, write.job, write.site, write.small) == (STORE, first.job, first.site, first.small)
        and write.only is None
        and write.tick <= last_tick
        for write in writes
    )


def _share_bytes(first: Access, second: Access, segment: Segment) -> bool:
    """A gather or scatter is recorded over the whole stretch that its elements span."""
    if first.only is None and second.only is None:
        return True
    shared = np.arange(segment.start, segment.end)
    for access in (first, second):
        if access.only is not None:
            shared = np.intersect1d(shared, access.only.bytes_from(0))
    return len(shared) > 0
