"""A trace as Chrome trace-event JSON, which Perfetto opens: a process a core, and a thread a processor."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np

from tilesim.trace.causes import find_causes
from tilesim.trace.model import Trace
from tilesim.trace.narration import describe
from tilesim.trace.schema import L1, LANES, NONE, ROLES, WAITS, Kind
from tilesim.trace.state import History

Entry = dict[str, Any]

_BATCH = 4096
_ZONES = LANES  # added to a thread's number for the track of its zones
_NAMED_BY_TEXT = (Kind.COMPUTE, Kind.FUNCTION)


def write_chrome_trace(trace: Trace, file: BinaryIO) -> None:
    export = _Export(trace)
    entries = chain(export.names(), export.slices(), export.zones(), export.flows(), export.counters())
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

    def _at(self, lane: int, cycle: int) -> Entry:
        return {"pid": lane // LANES + 1, "tid": _thread(lane), "ts": self._nanoseconds(cycle) / 1000}

    def _slice(self, lane: int, name: str, category: str, start: int, end: int, **details: Any) -> Entry:
        length = (self._nanoseconds(end) - self._nanoseconds(start)) / 1000
        details = {"cycle": start, "cycles": end - start, **details}
        return {
            "ph": "X",
            "name": name,
            "cat": category,
            **self._at(lane, start),
            "dur": length,
            "args": details,
        }

    def names(self) -> Iterator[Entry]:
        trace = self.trace
        for core in np.unique(trace.lanes.keys // LANES).tolist():
            name = "host" if core == trace.device.core_count else trace.device.node_name(core)
            yield {"ph": "M", "name": "process_name", "pid": core + 1, "args": {"name": name}}
        for lane in trace.lanes.keys.tolist():
            name = "commands" if lane == trace.host else "L1" if lane % LANES == L1 else ROLES[lane % LANES]
            tracks = {0: name, _ZONES: f"{name} zones"} if self.history.has_zones(lane) else {0: name}
            for offset, name in tracks.items():
                place = {"pid": lane // LANES + 1, "tid": _thread(lane) + offset}
                yield {"ph": "M", "name": "thread_name", **place, "args": {"name": name}}

    def slices(self) -> Iterator[Entry]:
        trace = self.trace
        lines = {number: str(trace.site_numbered(number)) for number in np.unique(trace.site).tolist()}
        described: dict[tuple[int, ...], str] = {}
        for event, lane, kind, end, cycles, site, a, b, c in _rows(
            np.arange(trace.count),
            trace.lane,
            trace.kind,
            trace.end,
            trace.duration,
            trace.site,
            trace.a,
            trace.b,
            trace.c,
        ):
            name = trace.texts[a] if kind in _NAMED_BY_TEXT else Kind(kind).name.lower().replace("_", " ")
            category = "wait" if kind == Kind.STALL else "work" if site != NONE else "mark"
            details: Entry = {} if site == NONE else {"line": lines[site]}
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
            yield self._slice(lane, name, category, end - cycles, end, **details)
            if kind in (Kind.LAUNCH, Kind.END):  # commands overlap, so each is a span of its own
                edge = (
                    {"ph": "b", **self._at(lane, c)}
                    if kind == Kind.LAUNCH
                    else {"ph": "e", **self._at(lane, end)}
                )
                yield {**edge, "name": trace.texts[b], "cat": "command", "id2": {"local": hex(a)}}

    def zones(self) -> Iterator[Entry]:
        trace = self.trace
        marks = trace.where(Kind.ENTER_ZONE, Kind.LEAVE_ZONE)
        for lane, kind, cycle, text in _rows(
            trace.lane[marks], trace.kind[marks], trace.end[marks], trace.a[marks]
        ):
            edge = "B" if kind == Kind.ENTER_ZONE else "E"
            place = {**self._at(lane, cycle), "tid": _thread(lane) + _ZONES}
            yield {"ph": edge, "name": trace.texts[text], "cat": "zone", **place}

    def flows(self) -> Iterator[Entry]:
        """An arrow from each event that ended another lane's wait, and from each write to where it landed."""
        trace = self.trace
        causes = find_causes(trace)
        effects = trace.where(Kind.STALL, Kind.LAND)
        effects = effects[(causes[effects] != NONE) & (trace.lane[causes[effects]] != trace.lane[effects])]
        ends = [
            # An arrow binds to the slice around its time, so it is aimed at the slice's middle.
            (trace.lane[events], trace.end[events] - (trace.duration[events] + 1) // 2)
            for events in (causes[effects], effects)
        ]
        for number, origin, left, target, arrived in _rows(effects, *ends[0], *ends[1]):
            flow = {"name": "cause", "cat": "cause", "id": number}
            yield {"ph": "s", **flow, **self._at(origin, left)}
            if trace.kind[number] == Kind.LAND:
                yield {"ph": "f", "bp": "e", **flow, **self._at(target, arrived)}
            else:  # an arrow cannot point back in time, so it goes to the call that the wait held up
                yield {"ph": "f", **flow, **self._at(target, int(trace.end[number]))}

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


def _thread(lane: int) -> int:
    """Perfetto wants a thread's number to be unique across processes, and unlike any process's."""
    return 100_000 + lane // LANES * 2 * LANES + lane % LANES


def _rows(*columns: np.ndarray) -> Iterator[tuple[int, ...]]:
    for start in range(0, len(columns[0]), _BATCH):
        yield from zip(*(column[start : start + _BATCH].tolist() for column in columns), strict=True)
