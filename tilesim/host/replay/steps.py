"""Works out what each recorded event has its processor do, and the software time before it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tilesim.chip import Coordinates
from tilesim.host.replay.events import ZONE, Event, Recording
from tilesim.host.replay.layout import Layout

READ, WRITE, MULTICAST, INCREMENT, WAIT, NOTHING = (
    "read",
    "write",
    "multicast",
    "increment",
    "wait",
    "nothing",
)

_READS, _WRITES, _ATOMICS = "noc_async_read_barrier", "noc_async_write_barrier", "noc_async_atomic_barrier"
# The kernel calls that each type of barrier stands for. No event says which transaction id is meant.
_BARRIERS = {
    "READ_BARRIER_START": (_READS,),
    "READ_BARRIER_WITH_TRID": (_READS,),
    "WRITE_BARRIER_START": (_WRITES,),
    "WRITE_BARRIER_WITH_TRID": (_WRITES,),
    "WRITE_FLUSH": ("noc_async_writes_flushed",),
    "WRITE_FLUSH_WITH_TRID": ("noc_async_writes_flushed",),
    "ATOMIC_BARRIER": (_ATOMICS,),
    "FULL_BARRIER": (_READS, _WRITES, _ATOMICS),
}
_MARKS = {ZONE, "READ_BARRIER_END", "WRITE_BARRIER_END", "SEMAPHORE_SET", "READ_SET_TRID", "WRITE_SET_TRID"}
_UNICAST = re.compile(r"(READ|WRITE)(_DRAM_SHARDED|_INLINE|_WITH_TRID|_AND_TRID|_WITH_STATE|_SET_STATE)*")
_WORD_BYTES = 4


class Step(NamedTuple):
    gap: int  # cycles of software since the processor's previous event, or since the trace began
    action: str
    noc: int = 0
    size: int = 0
    cores: tuple[Coordinates, ...] = ()  # the peer, or a multicast's receivers
    bank: int = 0  # the peer, if there are no `cores`
    barriers: tuple[str, ...] = ()


@dataclass
class Script:
    """What to replay, by logical core and role, and a count by name of what cannot be."""

    recorded_cycles: int
    steps: dict[tuple[Coordinates, str], list[Step]] = field(default_factory=dict)
    unknown_types: Counter[str] = field(default_factory=Counter)
    not_predicted: Counter[str] = field(default_factory=Counter)


def script_of(recording: Recording, layout: Layout) -> Script:
    first = min(events[0].timestamp for events in recording.processors.values())
    last = max(events[-1].timestamp for events in recording.processors.values())
    script = Script(last - first)
    for name, count in recording.other_processors.items():
        script.not_predicted[f"events of {name}"] = count
    for (place, role), events in recording.processors.items():
        if place not in layout.cores:
            raise events[0].error(f"{place} is not a worker core of {layout.chip.name}.")
        script.steps[layout.cores[place], role] = _Translator(script, layout, role).steps(events, first)
    return script


class _Translator:
    """Follows one processor's events."""

    def __init__(self, script: Script, layout: Layout, role: str) -> None:
        self._script = script
        self._layout = layout
        self._default_noc = 0 if role == "reader" else 1
        self._saved: dict[str, Event] = {}  # the latest SET_STATE for reads, and for writes

    def steps(self, events: list[Event], began: int) -> list[Step]:
        steps: list[Step] = []
        previous, waiting = began, False
        for event in events:
            # What follows a barrier came after its recorded wait, which must not be used.
            steps.append(self._step(event, 0 if waiting else event.timestamp - previous))
            previous, waiting = event.timestamp, steps[-1].action == WAIT
        return steps

    def _step(self, event: Event, gap: int) -> Step:
        name, noc = event.type, event.noc
        if name in _BARRIERS:
            return Step(gap, WAIT, -1 if noc is None else noc, barriers=_BARRIERS[name])
        noc = self._default_noc if noc is None else noc
        if name == "WRITE_MULTICAST":
            return self._multicast(event, gap, noc)
        if name == "SEMAPHORE_INC":
            return self._unicast(event, Step(gap, INCREMENT, noc, _WORD_BYTES), event.position("dx", "dy"))
        if unicast := _UNICAST.fullmatch(name):
            return self._read_or_write(event, Step(gap, unicast[1].lower(), noc))
        if name == "SEMAPHORE_WAIT":  # the trace says neither which semaphore nor which value
            self._script.not_predicted[name] += 1
        elif name not in _MARKS:
            self._script.unknown_types[name] += 1
        return Step(gap, NOTHING)

    def _read_or_write(self, event: Event, step: Step) -> Step:
        name = event.type
        if "SET_STATE" in name:
            self._saved[step.action] = event
            return Step(step.gap, NOTHING)
        addressed = sized = event
        if "WITH_STATE" in name and (saved := self._saved.get(step.action)):
            addressed = event if "dx" in event.fields and event.number("dx") >= 0 else saved
            sized = event if event.fields.get("num_bytes") else saved
        size = _WORD_BYTES if "INLINE" in name else _size_of(sized)
        return self._unicast(event, step._replace(size=size), addressed.position("dx", "dy"))

    def _unicast(self, event: Event, step: Step, place: Coordinates) -> Step:
        if not step.size:
            return self._left_out(f"{event.type} of no bytes", step.gap)
        if place in self._layout.cores:
            return step._replace(cores=(self._layout.cores[place],))
        bank = self._layout.bank_near(place)
        if bank is None or step.action == INCREMENT:
            return self._left_out(f"{event.type} with {place}, which is no worker or bank", step.gap)
        return step._replace(bank=bank)

    def _multicast(self, event: Event, gap: int, noc: int) -> Step:
        corners = (
            event.position("mcast_start_x", "mcast_start_y"),
            event.position("mcast_end_x", "mcast_end_y"),
        )
        cores, size = self._layout.cores_between(*corners), _size_of(event)
        if not cores or not size:
            return self._left_out(f"{event.type} of no bytes or to no worker", gap)
        return Step(gap, MULTICAST, noc, size, tuple(cores))

    def _left_out(self, what: str, gap: int) -> Step:
        self._script.not_predicted[what] += 1
        return Step(gap, NOTHING)


def _size_of(event: Event) -> int:
    size = event.number("num_bytes")
    if size < 0:
        raise event.error(f"'num_bytes' cannot be {size}.")
    return size
