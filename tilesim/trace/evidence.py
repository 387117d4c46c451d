"""What a run's critical path and traffic show, as figures for a verdict and for advice."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tilesim.chip.topology import Link
from tilesim.trace.causes import find_causes
from tilesim.trace.container import Column
from tilesim.trace.critical_path import REASONS, critical_path
from tilesim.trace.model import WORK, Buffer, Site, Trace
from tilesim.trace.schema import LANES, MATH, NONE, WAITS
from tilesim.trace.traffic import bank_bytes, link_bytes, sums

# What a run can be bound by, apart from its buffers.
LIMITS = {
    "dram": ("dram_queue",),
    "link": ("contention", "sending"),
    "latency": ("hops", "dram_latency"),
    **{name: (name,) for name in ("issue", "unpack", "math", "pack", "synchronisation", "scalar", "launch")},
}

SATURATED = 0.75  # a bank that is this busy is the limit, wherever the queue for it forms
_TURNS_BIND = 0.15
TURNS_MATTER = 0.03


@dataclass
class Turns:
    """A producer and a consumer (as roles) that the critical path passes back and forth between."""

    producer: int
    consumer: int
    producing: int = 0
    consuming: int = 0
    full: dict[tuple[int, str], tuple[Buffer, int]] = field(default_factory=dict)  # and the pages wanted

    @property
    def overlap(self) -> int:
        """The cycles saved if the shorter side hid wholly behind the longer."""
        return min(self.producing, self.consuming)


class Evidence:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.causes = find_causes(trace)
        self.path = critical_path(trace, self.causes)
        self.reasons = self.path.by_reason()
        self.limits = {name: sum(self.reasons[each] for each in LIMITS[name]) for name in LIMITS}
        self._longest = max((name for name in LIMITS if name != "launch"), key=self.limits.__getitem__)
        self.running = max(1, trace.cycles - self.reasons["launch"])  # the cycles in which kernels ran
        self.bank_bytes = bank_bytes(trace)
        self.bank_cycles = self.bank_bytes / trace.device.bank_bytes_per_cycle
        self.math_cycles: Column = trace.activity_cycles[:, MATH, WORK]

    @cached_property
    def link_bytes(self) -> Counter[Link]:
        return link_bytes(self.trace)

    @cached_property
    def bound(self) -> str:
        """The one thing that most limits the run.

        That is the launch if it takes half of the run, or a buffer if overlapping its producer and consumer
        would save enough. Otherwise it is the largest limit.
        """
        if self.limits["launch"] >= self.running or not self.trace.cycles:
            return "launch"
        for turns in self.turns:
            # A double buffer overlaps already, and more pages only smooth out bursts.
            is_single = any(buffer.pages < 2 * wanted for buffer, wanted in turns.full.values())
            is_waiting = self._longest in ("latency", "synchronisation")
            least = TURNS_MATTER if is_single and is_waiting else _TURNS_BIND
            if self.saving(turns) >= least * self.running:
                return "buffer"
        return self.largest_limit

    @property
    def largest_limit(self) -> str:
        """What holds the path longest while kernels run. A wait for transfers to a saturated bank is DRAM."""
        is_saturated = self.bank_cycles.max(initial=0) >= SATURATED * self.running
        return "dram" if is_saturated and self._longest in ("link", "latency") else self._longest

    def saving(self, turns: Turns) -> int:
        """The most that overlap could save, before some bank or processor had no time to spare."""
        floor = max(self.bank_cycles.max(initial=0), self.trace.activity_cycles[:, :, WORK].max())
        return int(max(0, min(turns.overlap, self.running - floor)))

    @cached_property
    def turns(self) -> list[Turns]:
        trace, stalls = self.trace, self.path.stalls
        stalls = stalls[np.isin(trace.a[stalls], [WAITS.index("input"), WAITS.index("space")])]
        calls = trace.lanes.following(trace.lane[stalls], stalls)
        columns = (
            trace.a[stalls] == WAITS.index("space"),
            trace.lane[stalls] % LANES,
            trace.lane[self.causes[stalls]] % LANES,
            trace.end[stalls],
            trace.a[self.causes[stalls]],
            trace.b[calls],
        )
        found: dict[tuple[int, int], Turns] = {}
        last: dict[tuple[int, int], tuple[bool, int]] = {}
        wanted: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
        for for_space, waiter, other, cycle, buffer, pages in zip(
            *(c.tolist() for c in columns), strict=True
        ):
            pair = (waiter, other) if for_space else (other, waiter)
            turns = found.get(pair) or found.setdefault(pair, Turns(*pair))
            was_for_space, since = last.get(pair, (for_space, cycle))
            if for_space:
                wanted[pair][buffer] = pages
                turns.consuming += 0 if was_for_space else cycle - since
            elif was_for_space:
                turns.producing += cycle - since
            last[pair] = for_space, cycle
        for pair, buffers in wanted.items():
            for number, pages in buffers.items():
                buffer = trace.buffer(number)
                found[pair].full[buffer.slot, buffer.name] = buffer, pages
        return sorted(found.values(), key=lambda turns: -turns.overlap)

    def on_path(self, limit: str) -> tuple[Column, Column]:
        """The events that hold the path for one of the LIMITS, and their cycles."""
        path = self.path
        chosen = np.isin(path.reasons, [REASONS.index(each) for each in LIMITS[limit]]) & (
            path.events != NONE
        )
        return path.events[chosen], path.cycles[chosen]

    def by_line(self, events: Column, cycles: Column) -> list[tuple[Site | None, int]]:
        """Cycles summed for each source line, the largest first."""
        trace = self.trace
        numbers = np.append(trace.site, NONE)[events]
        totals = sums(numbers, cycles, len(trace.tables["sites"]["line"]) + 1)
        totals_by_line: Counter[str] = Counter()
        sites = {}
        for number in np.flatnonzero(totals).tolist():
            site = trace.site_numbered(NONE if number == len(totals) - 1 else number)
            line = f"{site} {site and site.code}"
            sites[line] = site
            totals_by_line[line] += int(totals[number])
        return [(sites[line], total) for line, total in totals_by_line.most_common()]
