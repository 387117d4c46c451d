"""What ended each wait, and what it was a wait for."""

from typing import Any, NamedTuple

import numpy as np

from tilesim.trace.container import Column
from tilesim.trace.index import Index
from tilesim.trace.model import Trace
from tilesim.trace.schema import LANES, MATH, NONE, PACK, UNPACK, WAITS, Kind

_CORE_STRIDE = 2**42  # more than any address


class Need(NamedTuple):
    """What a stall waited for: `amount` pages of `buffer`, or that value of the word at `address`."""

    reason: str
    buffer: int = NONE
    address: int = NONE
    amount: int | None = None
    at_least: bool = False


def need_of(trace: Trace, stall: int) -> Need:
    reason, lane = WAITS[trace.a[stall]], trace.lane[stall]
    if trace.b[stall]:
        blocked = trace.tables["blocked"]
        for row in np.flatnonzero(blocked["lane"] == lane):
            _, buffer, address, amount, at_least = (int(cells[row]) for cells in blocked.values())
            return Need(reason, buffer, address, amount, bool(at_least))
    call = trace.lanes.following(lane, stall)  # the call that waited ends just after its wait
    if call != NONE:
        kind, a, b, c = (int(cells[call]) for cells in (trace.kind, trace.a, trace.b, trace.c))
        if kind in (Kind.WAIT, Kind.RESERVE):
            return Need(reason, buffer=a, amount=b)
        if kind in (Kind.WAIT_SEMAPHORE, Kind.LOAD):
            return Need(reason, address=a, amount=None if kind == Kind.LOAD else b, at_least=bool(c))
    return Need(reason)


def word_key(core: Any, address: Any) -> Any:
    return core * _CORE_STRIDE + address


def word_changes(trace: Trace) -> Index:
    """The events that change L1, by core and first address."""
    events = trace.where(Kind.LAND, Kind.CHANGE_WORD, Kind.STORE)
    addresses = np.where(trace.kind[events] == Kind.LAND, trace.b[events], trace.a[events])
    return Index(events, word_key(trace.lane[events] // LANES, addresses))


def find_causes(trace: Trace) -> Column:
    """For each event that something elsewhere brought about, that earlier event; for the rest, NONE."""
    finder = _Finder(trace)
    finder.link_buffers()
    finder.link_transfers()
    finder.link_semaphores()
    finder.link_stages()
    finder.link_commands()
    return np.where(finder.causes < np.arange(trace.count), finder.causes, NONE)


class _Finder:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.causes = np.full(trace.count, NONE)
        stalls = trace.where(Kind.STALL)
        self._stalls = stalls[trace.b[stalls] == 0]
        self._core = trace.lane // LANES

    def _waits(self, reason: str) -> Column:
        stalls: Column = self._stalls[self.trace.a[self._stalls] == WAITS.index(reason)]
        return stalls

    def _link(self, effects: Column, candidates: Column) -> Column:
        """Accept the candidates that came in the very cycle of their effect, and give the effects left."""
        fits = (candidates != NONE) & (self.trace.end[candidates] == self.trace.end[effects])
        self.causes[effects[fits]] = candidates[fits]
        left: Column = effects[~fits]
        return left

    def _subjects(self, stalls: Column) -> Column:
        """The buffer or address of the call that made each stall."""
        calls: Column = self.trace.lanes.following(self.trace.lane[stalls], stalls)
        return self.trace.a[calls]

    def link_buffers(self) -> None:
        for reason, kind in (("input", Kind.PUSH), ("space", Kind.POP)):
            stalls = self._waits(reason)
            self._link(stalls, self.trace.index_by(self.trace.a, kind).latest(self._subjects(stalls), stalls))

    def link_transfers(self) -> None:
        trace, transfers = self.trace, self.trace.transfers
        reads, sends = transfers.is_read, ~transfers.is_read
        for reason, chosen, times in (
            ("reads", reads, transfers.done),
            ("writes", sends, transfers.flushed),
            ("writes", sends, transfers.done),
            ("port", transfers.is_booked, transfers.start),
        ):
            stalls = self._waits(reason)
            if len(stalls):
                # A cycle in which something ends is known by the number of its first event.
                moments = np.searchsorted(trace.end, times[chosen]).clip(max=trace.count - 1)
                exact = trace.end[moments] == times[chosen]
                keys = moments * trace.host + transfers.lane[chosen]
                wanted = np.searchsorted(trace.end, trace.end[stalls]) * trace.host + trace.lane[stalls]
                found = Index(transfers.event[chosen][exact], keys[exact]).latest(wanted, stalls)
                self.causes[stalls[found != NONE]] = found[found != NONE]
        landings = trace.where(Kind.LAND)
        self.causes[landings] = transfers.event[trace.a[landings]]

    def link_semaphores(self) -> None:
        trace, stalls = self.trace, self._waits("semaphore")
        words = word_key(self._core[stalls], self._subjects(stalls))
        inside_larger_writes = self._link(stalls, word_changes(trace).latest(words, stalls))
        changes = trace.where(Kind.CHANGE_WORD)
        by_setter = trace.index_by(trace.lane, Kind.SET_SEMAPHORE, Kind.BARRIER)
        by_writes = self._link(changes, by_setter.latest(trace.c[changes], changes))
        left = np.concatenate([inside_larger_writes, by_writes])
        self._link(left, trace.index_by(self._core, Kind.LAND, Kind.STORE).latest(self._core[left], left))

    def link_stages(self) -> None:
        trace, role = self.trace, self.trace.lane % LANES
        for reason, waiter, kind in (
            ("dst", MATH, Kind.RELEASE_DST),
            ("dst", PACK, Kind.COMMIT_DST),
            ("pipeline", UNPACK, Kind.COMPUTE),
            ("pipeline", MATH, Kind.UNPACK),
        ):
            stalls = self._waits(reason)
            stalls = stalls[role[stalls] == waiter]
            self._link(stalls, trace.index_by(self._core, kind).latest(self._core[stalls], stalls))
        # The rest held a stage level with the others, for `tensix_sync` or a value read from a tile.
        held = self._waits("pipeline")
        held = held[self.causes[held] == NONE]
        for stage in (UNPACK, MATH, PACK):
            held = self._link(held, trace.lanes.latest(self._core[held] * LANES + stage, held - 1))

    def link_commands(self) -> None:
        trace = self.trace
        starts, launches, ends = (trace.where(kind) for kind in (Kind.START, Kind.LAUNCH, Kind.END))
        queued = self._link(starts, trace.index_by(trace.a, Kind.LAUNCH).latest(trace.a[starts], starts))
        self.causes[queued] = trace.previous[queued]
        self.causes[ends] = trace.index_by(trace.a, Kind.RETURN, Kind.LAUNCH).latest(trace.a[ends], ends)
        before_release = np.searchsorted(trace.end[ends], trace.c[launches], "right") - 1
        self.causes[launches] = np.append(ends, NONE)[before_release]
