"""A trace as Chrome trace-event JSON, which Perfetto opens: a process a core, and a thread a processor."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np

from tilesim.trace.causes import find_causes
from tilesim.trace.index import Index
from tilesim.trace.model import Trace
from tilesim.trace.narration import describe
from tilesim.trace.schema import L1, LANES, NONE, ROLES, WAITS, Kind
from tilesim.trace.state import History

Entry = dict[str, Any]
Arrows = list[tuple[str, int]]  # the ends that lie on one slice: each a phase, and its arrow's number

_BATCH = 4096
_NAMED_BY_TEXT = (Kind.COMPUTE, Kind.FUNCTION)


def write_chrome_trace(trace: Trace, file: BinaryIO) -> None:
    export = _Export(trace)
    entries = chain(export.names(), export.slices(), export.zones(), export.counters())
    about = {"device": trace.device.name, "clock_ghz": trace.device.clock_ghz, "cycles": trace.cycles}
    file.write(f'{{"displayTimeUnit":"ns","otherData":{json.dumps(about)},"traceEvents":['.encode())
    separator = ""
    while batch := list(islice(entries, _BATCH)):
        file.write(f"{separator}\n{json.dumps(batch, separators=(',', ':'))[1:-1]}".encode())
        separator = ","
    file.write(b"\n]}\n")


class _Export:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.history = History(trace)

    def _nanoseconds(self, cycle: int) -> int:
        # Perfetto keeps whole nanoseconds. Rounding edges, not lengths, keeps slices from overlapping.
        return round(cycle / self.trace.device.clock_ghz)

    def _at(self, lane: int, cycle: int, *, apart: bool = False) -> Entry:
        """A processor has a second thread `apart`, for its zones and for events that take no time."""
        # Perfetto wants a thread's number to be unique across processes, and unlike any process's.
        thread = 100_000 + 2 * lane + apart
        return {"pid": lane // LANES + 1, "tid": thread, "ts": self._nanoseconds(cycle) / 1000}

    def _slice(self, lane: int, start: int, end: int, about: Entry, arrows: Arrows) -> Iterator[Entry]:
        """A slice of no length goes apart, or Perfetto would nest it in the next and give it its arrows."""
        length = self._nanoseconds(end) - self._nanoseconds(start)
        place = self._at(lane, start, apart=not length)
        yield about | place | ({"ph": "X", "dur": length / 1000} if length else {"ph": "i"})
        place["ts"] = (self._nanoseconds(start) + (length + 1) // 2) / 1000  # an arrow binds to what is there
        for phase, number in arrows:
            yield {"ph": phase, "id": number, "bp": "e", "name": "cause", "cat": "cause", **place}

    def names(self) -> Iterator[Entry]:
        trace = self.trace
        for core in np.unique(trace.lanes.keys // LANES).tolist():
            name = "host" if core == trace.device.core_count else trace.device.node_name(core)
            yield {"ph": "M", "name": "process_name", "pid": core + 1, "args": {"name": name}}
        for lane in trace.lanes.keys.tolist():
            role = "commands" if lane == trace.host else "L1" if lane % LANES == L1 else ROLES[lane % LANES]
            if role not in ("commands", "L1"):  # where nothing takes time
                yield {"ph": "M", "name": "thread_name", **self._at(lane, 0), "args": {"name": role}}
                role += " zones and marks"
            yield {"ph": "M", "name": "thread_name", **self._at(lane, 0, apart=True), "args": {"name": role}}

    def slices(self) -> Iterator[Entry]:
        trace = self.trace
        lines = {number: str(trace.site_numbered(number)) for number in np.unique(trace.site).tolist()}
        described: dict[tuple[int, ...], str] = {}
        arrows = self._arrows()
        columns = trace.lane, trace.kind, trace.end, trace.duration, trace.site, trace.a, trace.b, trace.c
        for event, (lane, kind, end, cycles, site, a, b, c) in enumerate(_rows(*columns)):
            if kind in (Kind.ENTER_ZONE, Kind.LEAVE_ZONE):
                continue
            name = trace.texts[a] if kind in _NAMED_BY_TEXT else Kind(kind).name.lower().replace("_", " ")
            category = "wait" if kind == Kind.STALL else "work" if site != NONE else "mark"
            details: Entry = {"cycle": end - cycles, "cycles": cycles}
            details |= {} if site == NONE else {"line": lines[site]}
            if kind == Kind.STALL:
                name = f"wait: {WAITS[a]}"
            elif Kind.READ <= kind <= Kind.ATOMIC:
                details |= {"peer": trace.device.node_name(b), "bytes": c}
            else:
                if len(described) > _BATCH:
                    described.clear()
                if (key := (kind, cycles, a, b, c)) not in described:
                    described[key] = describe(self.history, event)
                details["what"] = described[key]
            about = {"name": name, "cat": category, "args": details}
            yield from self._slice(lane, end - cycles, end, about, arrows.pop(event, []))
            if kind in (Kind.LAUNCH, Kind.END):  # commands overlap, so each is a span of its own
                phase, cycle = ("b", c) if kind == Kind.LAUNCH else ("e", end)
                edge = {"ph": phase, **self._at(lane, cycle, apart=True)}
                yield {**edge, "name": trace.texts[b], "cat": "command", "id2": {"local": hex(a)}}

    def zones(self) -> Iterator[Entry]:
        trace = self.trace
        marks, leaves = trace.where(Kind.ENTER_ZONE, Kind.LEAVE_ZONE), trace.where(Kind.LEAVE_ZONE)
        enters = self.history.zone(trace.lane[leaves], leaves - 1)
        # Perfetto puts an end before a beginning of the same time, so an empty zone must be an instant.
        empty: set[int] = set()
        for enter, leave, start, end in _rows(enters, leaves, trace.end[enters], trace.end[leaves]):
            empty.update((enter, leave) if self._nanoseconds(start) == self._nanoseconds(end) else ())
        for event, lane, cycle, text in _rows(marks, trace.lane[marks], trace.end[marks], trace.a[marks]):
            phases = ("i", "B") if trace.kind[event] == Kind.ENTER_ZONE else (None, "E")
            if phase := phases[event not in empty]:
                yield {
                    "ph": phase,
                    "name": trace.texts[text],
                    "cat": "zone",
                    **self._at(lane, cycle, apart=True),
                }

    def _arrows(self) -> dict[int, Arrows]:
        """By event, the ends of arrows: from what ended another lane's wait, and to where a write landed."""
        trace, causes = self.trace, find_causes(self.trace)
        effects = trace.where(Kind.STALL, Kind.LAND)
        effects = effects[(causes[effects] != NONE) & (trace.lane[causes[effects]] != trace.lane[effects])]
        # An arrow cannot point back in time, so it goes to the call that the wait held up.
        calls = np.flatnonzero(~trace.is_any(Kind.STALL, Kind.ENTER_ZONE, Kind.LEAVE_ZONE))
        held_up = Index(calls, trace.lane[calls]).following(trace.lane[effects], effects)
        targets = np.where(trace.kind[effects] == Kind.LAND, effects, held_up)
        ends = defaultdict(list)
        for number, cause, target in _rows(effects, causes[effects], targets):
            if target != NONE:
                ends[cause].append(("s", number))
                ends[target].append(("f", number))
        return ends

    def counters(self) -> Iterator[Entry]:
        trace = self.trace
        events = trace.where(Kind.PUSH, Kind.POP)
        change = np.where(trace.kind[events] == Kind.PUSH, trace.b[events], -trace.b[events])
        names = {number: str(trace.buffer(number)) for number in np.unique(trace.a[events]).tolist()}
        held = dict.fromkeys(names, 0)
        for lane, cycle, buffer, pages in _rows(
            trace.lane[events], trace.end[events], trace.a[events], change
        ):
            held[buffer] += pages
            yield {"ph": "C", "name": names[buffer], **self._at(lane, cycle), "args": {"pages": held[buffer]}}


def _rows(*columns: np.ndarray) -> Iterator[tuple[int, ...]]:
    for start in range(0, len(columns[0]), _BATCH):
        yield from zip(*(column[start : start + _BATCH].tolist() for column in columns), strict=True)
