"""The chain of work and transfers that decided a run's length, with a reason for every cycle of it."""

from typing import NamedTuple

import numpy as np

from tilesim.trace.container import Column
from tilesim.trace.index import Index
from tilesim.trace.model import Trace
from tilesim.trace.schema import ISSUES, NONE, WAITS, Kind
from tilesim.trace.traffic import sums

# Why a cycle passed. `explain` reports coarser parts, but its verdict needs these.
REASONS = (
    "dram_queue",
    "dram_latency",
    "contention",
    "sending",  # a transfer's own bytes passing through a link
    "hops",
    "issue",
    "unpack",
    "math",
    "pack",
    "synchronisation",
    "scalar",
    "launch",
)
_SENDING, _HOPS, _ISSUE = (REASONS.index(reason) for reason in ("sending", "hops", "issue"))
_SYNCHRONISATION, _LAUNCH = REASONS.index("synchronisation"), REASONS.index("launch")

_REASON_OF_WORK = {
    **dict.fromkeys(ISSUES, "issue"),
    **dict.fromkeys((Kind.SPEND, Kind.LOAD, Kind.STORE, Kind.COPY, Kind.READ_VALUE), "scalar"),
    Kind.UNPACK: "unpack",
    Kind.COMPUTE: "math",
    Kind.FUNCTION: "math",
    Kind.PACK: "pack",
}
_REASON_BY_KIND = np.array([REASONS.index(_REASON_OF_WORK.get(kind, "synchronisation")) for kind in Kind])
_WAITS_FOR_TRANSFERS = {WAITS.index(reason) for reason in ("reads", "writes", "port")}


class CriticalPath(NamedTuple):
    """The path's pieces, each so many `cycles` for one of the REASONS on behalf of an event (or NONE)."""

    events: Column
    reasons: Column
    cycles: Column
    stalls: Column  # the waits at which it passes from one lane to another, in order of time

    def by_reason(self) -> dict[str, int]:
        return dict(zip(REASONS, sums(self.reasons, self.cycles, len(REASONS)).tolist(), strict=True))


def critical_path(trace: Trace, causes: Column) -> CriticalPath:
    walk = _Walk(trace, causes)
    walk.run()
    return walk.path()


class _Walk:
    """Goes back from the run's last cycle: along a lane until a wait, and then to what ended the wait."""

    def __init__(self, trace: Trace, causes: Column) -> None:
        self.trace, self.causes = trace, causes
        transfers = trace.transfers
        self._turn = _latest_marked(trace.lanes, trace.is_any(Kind.STALL, Kind.START), trace.count)
        self._issues = Index(np.arange(transfers.count), transfers.lane)
        # A transfer that started after its issue was queued behind the one before it.
        unqueued = transfers.start <= trace.end[transfers.event]
        self._head = _latest_marked(self._issues, unqueued, transfers.count)
        self._stretches: list[tuple[int, int]] = []  # a lane's events after the first, up to the second
        self._queues: list[tuple[int, int]] = []  # the same for transfers
        self._flights: list[tuple[int, int]] = []  # a transfer, and the cycles that it flew
        self._gaps: list[tuple[int, int, int]] = []  # an event, a reason and cycles
        self._stalls: list[int] = []

    def run(self) -> None:
        trace = self.trace
        ends = trace.where(Kind.END) if trace.ending.outcome == "finished" else np.empty(0, np.int64)
        if not len(ends):
            ends = np.flatnonzero(
                trace.on_processor & (trace.kind != Kind.STALL) & (trace.end <= trace.cycles)
            )
        event, now = int(ends[-1]) if len(ends) else NONE, trace.cycles
        blamed, reason = NONE, _SYNCHRONISATION if len(ends) else _LAUNCH
        while True:
            if gap := now - (0 if event == NONE else int(trace.end[event])):
                self._gaps.append((blamed, reason, gap))
            if event == NONE:
                return
            if trace.on_processor[event]:
                self._stretches.append((int(self._turn[event]), event))
                event = self._stretches[-1][0]
            blamed, reason = (
                (NONE, _LAUNCH) if trace.kind[event] == Kind.LAUNCH else (event, _SYNCHRONISATION)
            )
            event, now = self._cross(event)

    def _cross(self, event: int) -> tuple[int, int]:
        """The event that this one waited for, and the cycle from which the path is accounted for."""
        trace, transfers = self.trace, self.trace.transfers
        kind, cause, now = trace.kind[event], int(self.causes[event]), int(trace.end[event])
        if cause == NONE:
            return int(trace.previous[event]) if trace.on_processor[event] else NONE, now
        if kind == Kind.STALL:
            self._stalls.append(event)
        if not (kind == Kind.LAND or (kind == Kind.STALL and trace.a[event] in _WAITS_FOR_TRANSFERS)):
            return cause, now
        transfer = int(trace.a[cause])
        head = int(self._head[transfer])
        self._flights.append((transfer, now - int(transfers.start[transfer])))
        self._queues.append((head, transfer))
        return int(transfers.event[head]), int(transfers.start[head])

    def path(self) -> CriticalPath:
        trace, transfers = self.trace, self.trace.transfers
        worked, _ = _between(trace.lanes, self._stretches)
        pieces: list[tuple[Column, ...]] = [
            (worked, _REASON_BY_KIND[trace.kind[worked]], trace.duration[worked])
        ]
        pieces.append(tuple(np.array(self._gaps, np.int64).reshape(-1, 3).T))

        flown, cycles = np.array(self._flights, np.int64).reshape(-1, 2).T
        # A signal cannot leave before the data that it follows, so that much of its flight is the data's.
        ahead = self._issues.latest(transfers.lane[flown], flown - 1)
        follows = (
            transfers.is_signal[flown] & (ahead != NONE) & (transfers.noc[ahead] == transfers.noc[flown])
        )
        behind = np.clip(transfers.flushed[ahead] - transfers.start[flown], 0, cycles) * follows
        pieces += self._split(ahead[follows], behind[follows], whole_journey=False)
        pieces += self._split(flown, cycles - behind, whole_journey=True)
        queued, ahead = _between(self._issues, self._queues)
        cycles = transfers.start[queued] - transfers.start[ahead]
        paced = cycles <= trace.duration[transfers.event[queued]]  # by the cost of issuing, and no more
        pieces.append((transfers.event[queued[paced]], np.full(paced.sum(), _ISSUE), cycles[paced]))
        pieces += self._split(ahead[~paced], cycles[~paced], whole_journey=False)

        events, reasons, cycles = (np.concatenate(column) for column in zip(*pieces, strict=True))
        kept = cycles != 0
        return CriticalPath(events[kept], reasons[kept], cycles[kept], np.array(self._stalls[::-1], np.int64))

    def _split(
        self, numbers: Column, cycles: Column, *, whole_journey: bool
    ) -> list[tuple[Column, Column, Column]]:
        """Share cycles among what slowed each transfer. Those queued behind it do not feel its latency."""
        transfers, device = self.trace.transfers, self.trace.device
        latency = np.where(transfers.is_read[numbers], device.dram_read_cycles, device.dram_write_cycles)
        latency = np.minimum(latency, transfers.dram_cycles[numbers])
        shares = np.maximum(
            0,
            [
                transfers.dram_cycles[numbers] - latency,
                latency * whole_journey,
                transfers.contention[numbers],
                -(-transfers.size[numbers] // device.link_bytes),
            ],
        )
        known = np.maximum(shares.sum(axis=0), 1)
        scale = np.minimum(cycles, known) / known if whole_journey else cycles / known
        shares = (shares * scale).astype(np.int64)
        rest = _HOPS if whole_journey else _SENDING
        # An increment or a flag carries no data, so its journey is the price of a signal.
        is_signal = transfers.is_signal[numbers]
        return [
            (transfers.event[numbers], np.where(is_signal, _SYNCHRONISATION, reason), share)
            for reason, share in (*enumerate(shares), (rest, cycles - shares.sum(axis=0)))
        ]


def _latest_marked(index: Index, is_marked: np.ndarray, count: int) -> Column:
    """For each member of the index, the last marked one of its group up to it, or else the group's first."""
    places = np.where(is_marked[index.events] | index.is_first, np.arange(count), 0)
    latest = np.empty(count, np.int64)
    latest[index.events] = index.events[np.maximum.accumulate(places)]
    return latest


def _between(index: Index, pairs: list[tuple[int, int]]) -> tuple[Column, Column]:
    """The members after each pair's first and up to its second, and the member before each of those."""
    places = np.empty(len(index.events), np.int64)
    places[index.events] = np.arange(len(places))
    after, through = places[np.array(pairs, np.int64).reshape(-1, 2).T] + 1
    edges = np.bincount(after, minlength=len(places) + 1) - np.bincount(through, minlength=len(places) + 1)
    inside = np.flatnonzero(np.cumsum(edges)[:-1] > 0)
    return index.events[inside], index.events[inside - 1]
