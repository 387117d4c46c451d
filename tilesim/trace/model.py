"""A trace in memory: its events in order of time, and the tables that they refer to."""

from functools import cached_property, lru_cache
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from tilesim.trace.container import Chunk, Column, Table
from tilesim.trace.device import Device
from tilesim.trace.index import Index
from tilesim.trace.schema import ISSUES, L1, LANES, NONE, WAITS, Kind
from tilesim.trace.transfers import Transfers

# What a processor can be doing: one of the waits, or one of these.
ACTIVITIES = (*WAITS, "work", "idle")
WORK, IDLE = len(WAITS), len(WAITS) + 1

_Count = Annotated[int, Field(ge=0, lt=2**63 - 1)]


class Failure(BaseModel):
    code: str
    message: str


class Ending(BaseModel):
    outcome: Literal["finished", "faulted", "interrupted", "unfinished"]
    cycles: _Count
    l1_peak_bytes: list[_Count]
    error: Failure | None = None


class Site(NamedTuple):
    """A line in a source file, within a function that runs from line `first` to line `last`."""

    file: str
    line: int
    function: str
    first: int
    last: int
    lines: list[str]

    @property
    def code(self) -> str:
        return self.lines[self.line - 1].strip() if 0 < self.line <= len(self.lines) else ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Buffer(NamedTuple):
    number: int  # among all the trace's buffers, whereas kernels know it by `slot`
    slot: int
    name: str
    format: str
    address: int
    pages: int
    page_bytes: int

    def __str__(self) -> str:
        return f"buffer {self.slot}" + (f" ({self.name})" if self.name else "")


class Trace:
    """Events are numbered in order of their `end`; within a cycle, a cause comes before its effect."""

    def __init__(
        self,
        name: str,
        device: Device,
        ending: Ending,
        texts: list[str],
        tables: dict[str, Table],
        values: list[Chunk],
    ) -> None:
        self.name = name
        self.device = device
        self.ending = ending
        self.cycles = ending.cycles
        self.texts = texts
        self.tables = tables
        self.host = device.core_count * LANES

        events = tables.pop("events")
        order = np.argsort(events["end"], kind="stable")
        for column in events:  # one at a time, so that each is freed before the next is copied
            events[column] = events[column][order]
        self.lane, self.kind, self.end, self.site, self.a, self.b, self.c = events.values()
        self.count = len(order)
        self.lanes = Index(np.arange(self.count), self.lane)
        self.previous = np.empty(self.count, np.int64)  # in the same lane
        self.previous[self.lanes.events] = np.where(self.lanes.is_first, NONE, np.roll(self.lanes.events, 1))
        self.on_processor = (self.lane != self.host) & (self.lane % LANES != L1)
        takes_time = self.on_processor & (self.kind != Kind.START) & (self.previous != NONE)
        self.duration = np.where(takes_time, self.end - self.end[self.previous], 0)
        # What its processor is doing until each event ends. The last entry is for NONE.
        working = np.where(self.kind == Kind.START, IDLE, WORK)
        self.activity = np.append(np.where(self.kind == Kind.STALL, self.a, working), IDLE).astype(np.int8)

        issues, landings = self.where(*ISSUES), self.where(Kind.LAND)
        self.transfers = Transfers(issues, events, tables, device.core_count)
        self.a[landings] = self.transfers.renumbered(self.a[landings])
        self.a[issues] = np.arange(len(issues))

        self._value_chunks = values
        self._value_starts = np.cumsum([0, *(chunk.size for chunk in values)])
        self._value_body = lru_cache(4)(lambda number: values[number].body())
        self._source_lines = lru_cache(None)(self._split_source)

    def where(self, *kinds: Kind) -> Column:
        return np.flatnonzero(self.is_any(*kinds))

    def is_any(self, *kinds: Kind) -> NDArray[np.bool_]:
        wanted = np.zeros(len(Kind), bool)
        wanted[list(kinds)] = True
        return wanted[self.kind]

    def index_by(self, keys: Column, *kinds: Kind) -> Index:
        """The events of those kinds, grouped by `keys`, which has an entry for every event."""
        events = self.where(*kinds)
        return Index(events, keys[events])

    def event_at(self, cycle: int) -> int:
        """The last event that has ended by that cycle, or NONE."""
        return int(np.searchsorted(self.end, cycle, "right")) - 1

    @cached_property
    def fault(self) -> int | None:
        return next(iter(self.where(Kind.FAULT).tolist()), None)

    @cached_property
    def span(self) -> int:
        """The last cycle that holds anything. A write may land after its command has ended."""
        return max(self.cycles, int(self.end[-1]) if self.count else 0)

    @cached_property
    def activity_cycles(self) -> Column:
        """The cycles that each core's lanes spent on each activity."""
        cells = self.lane * len(ACTIVITIES) + self.activity[:-1]
        totals = np.zeros((self.host + 1) * len(ACTIVITIES), np.int64)
        np.add.at(totals, cells, self.duration)
        return totals[: -len(ACTIVITIES)].reshape(-1, LANES, len(ACTIVITIES))

    def site_of(self, event: int) -> Site | None:
        return None if event == NONE else self.site_numbered(int(self.site[event]))

    def site_numbered(self, number: int) -> Site | None:
        if number == NONE:
            return None
        source, line, function, first, last = (int(cells[number]) for cells in self.tables["sites"].values())
        file = self.texts[self.tables["sources"]["name"][source]]
        return Site(file, line, self.texts[function], first, last, self._source_lines(source))

    def _split_source(self, source: int) -> list[str]:
        content = self.texts[self.tables["sources"]["content"][source]]
        return content.expandtabs(4).removesuffix("\n").split("\n") if content else []

    def buffer(self, number: int) -> Buffer:
        _, _, slot, name, format, *shape = (int(cells[number]) for cells in self.tables["buffers"].values())
        return Buffer(int(number), slot, self.texts[name], self.texts[format], *shape)

    @property
    def has_values(self) -> bool:
        return bool(self._value_chunks)

    def value_bytes(self, start: int, size: int) -> bytes | None:
        number = int(np.searchsorted(self._value_starts, start, "right")) - 1
        if not 0 <= number < len(self._value_chunks):
            return None
        start -= int(self._value_starts[number])
        data: bytes = self._value_body(number)[start : start + size]
        return data if len(data) == size else None
