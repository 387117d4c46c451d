"""Reads the profiler's JSON into each processor's events."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tilesim.chip import Coordinates
from tilesim.errors import InputError
from tilesim.limits import NOC_TRACE_BYTES
from tilesim.outputs import protect

PROCESSORS = {"NCRISC": "reader", "BRISC": "writer"}
ZONE = "ZONE"  # the type given to the start or end of a zone, which has none in the file

_LATEST_CYCLE = 2**60
_EXPECTED = "A NoC trace is a JSON array of events, as TT-Metalium's NoC profiler writes it."


@dataclass(frozen=True, slots=True)
class Event:
    path: Path
    ordinal: int  # its place in the file, from 1
    fields: Mapping[str, Any]

    @property
    def type(self) -> str:
        """Its type in capitals. Some profilers write `WRITE_` for `WRITE`."""
        if "type" not in self.fields and "zone" in self.fields:
            return ZONE
        return self.text("type").upper().rstrip("_")

    @property
    def timestamp(self) -> int:
        time = self.number("timestamp")
        if not 0 <= time < _LATEST_CYCLE:
            raise self.error("its 'timestamp' is negative, or too large to be a count of cycles.")
        return time

    @property
    def noc(self) -> int | None:
        """The NoC that it names, if any."""
        written = self.fields.get("noc")
        name = str(written).upper().removeprefix("NOC").lstrip("_")
        if name in ("0", "1"):
            return int(name)
        if written is None or name in ("UNDEF", "-1"):
            return None
        raise self.error(f"'noc' should be NOC_0 or NOC_1, not {json.dumps(written)}.")

    @property
    def places(self) -> list[Coordinates]:
        """A transfer's far end, or two corners of a multicast's rectangle."""
        if "MULTICAST" in self.type:
            return [self.position(f"mcast_{end}_x", f"mcast_{end}_y") for end in ("start", "end")]
        return [self.position("dx", "dy")]

    def position(self, x: str, y: str) -> Coordinates:
        return self.number(x), self.number(y)

    def number(self, key: str) -> int:
        value = self._field(key)
        if type(value) is int or (type(value) is float and value.is_integer()):
            return int(value)
        if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,20}", value):  # some tools quote large numbers
            return int(value)
        raise self.error(f"'{key}' should be a whole number, not {json.dumps(value)[:40]}.")

    def text(self, key: str) -> str:
        value = self._field(key)
        if isinstance(value, str):
            return value.strip()
        raise self.error(f"'{key}' should be text, not {json.dumps(value)[:40]}.")

    def error(self, problem: str) -> InputError:
        return InputError("bad_noc_trace", f"{self.path}, event {self.ordinal}: {problem}")

    def _field(self, key: str) -> Any:
        if key not in self.fields:
            raise self.error(f"it has no '{key}'.")
        return self.fields[key]


@dataclass(frozen=True)
class Recording:
    # The events of each core's reader and writer, in order of time. Cores go by their place on the torus.
    processors: dict[tuple[Coordinates, str], list[Event]] = field(default_factory=dict)
    other_processors: Counter[str] = field(default_factory=Counter)  # how many events each had
    workers: set[Coordinates] = field(default_factory=set)  # that ran any kernel
    ethernet: set[Coordinates] = field(default_factory=set)  # cores that did


def read_recording(path: Path) -> Recording:
    recording, chips = Recording(), set()
    for ordinal, fields in enumerate(_array_in(path), 1):
        event = Event(path, ordinal, fields)
        if not isinstance(fields, dict):
            raise event.error(f"expected an object. {_EXPECTED}")
        name = event.text("proc").upper()
        if name in PROCESSORS:
            recording.processors.setdefault((event.position("sx", "sy"), PROCESSORS[name]), []).append(event)
        elif name or event.type != ZONE:  # the profiler marks its own flushes with a nameless zone
            recording.other_processors[name or "a nameless processor"] += 1
        if "sx" in fields and (name in PROCESSORS or name.startswith("TRISC")):
            recording.workers.add(event.position("sx", "sy"))
        elif "sx" in fields and "ERISC" in name:
            recording.ethernet.add(event.position("sx", "sy"))
        if "src_device_id" in fields:
            chips.add(event.number("src_device_id"))
    if len(chips) > 1:
        raise InputError("bad_noc_trace", f"{path} holds events of {len(chips)} chips; replay one at a time.")
    if not recording.processors:
        raise InputError("bad_noc_trace", f"{path} holds no event of a BRISC or an NCRISC.")
    for events in recording.processors.values():
        events.sort(key=lambda event: event.timestamp)
    return recording


def _array_in(path: Path) -> list[Any]:
    protect(path)
    try:
        with path.open("rb") as file:
            data = file.read(NOC_TRACE_BYTES.most + 1)
        NOC_TRACE_BYTES.check(max(len(data), path.stat().st_size), f"The size of {path}")
    except OSError as error:
        raise InputError("cannot_read", f"Cannot read {path}: {error.strerror or error}.") from None
    if data.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PK")):
        raise InputError("bad_noc_trace", f"{path} is compressed; unpack it first. {_EXPECTED}")
    try:
        array = json.loads(data)
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}: this is not JSON ({error.msg.removesuffix(' at')})"
        raise InputError("bad_noc_trace", f"{path}, {problem}. {_EXPECTED}") from None
    except (ValueError, RecursionError):
        raise InputError("bad_noc_trace", f"{path} cannot be read as JSON. {_EXPECTED}") from None
    if not isinstance(array, list):
        raise InputError("bad_noc_trace", f"{path} does not hold an array. {_EXPECTED}")
    return array
