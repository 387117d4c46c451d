"""Works out what each recorded event has its processor do, and the software time before it."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tilesim.chip import Coordinates
from tilesim.host.replay.events import ZONE, Event, read_recording

READ, WRITE, MULTICAST, INCREMENT, WAIT, NOTHING = "read", "write", "multicast", "increment", "wait", ""

# Between them, these hold every NocEventType of Metalium's event_metadata.hpp but the FABRIC_ ones.
_TRANSFERS = {
    **dict.fromkeys(("READ", "READ_WITH_TRID", "READ_DRAM_SHARDED"), READ),
    **dict.fromkeys(("READ_WITH_STATE", "READ_WITH_STATE_AND_TRID", "READ_DRAM_SHARDED_WITH_STATE"), READ),
    **dict.fromkeys(("WRITE", "WRITE_WITH_TRID", "WRITE_INLINE", "SEMAPHORE_SET_REMOTE"), WRITE),
    **dict.fromkeys(("WRITE_WITH_STATE", "WRITE_WITH_TRID_WITH_STATE"), WRITE),
    **dict.fromkeys(("WRITE_MULTICAST", "SEMAPHORE_SET_MULTICAST", "SEMAPHORE_INC_MULTICAST"), MULTICAST),
    "SEMAPHORE_INC": INCREMENT,
}
_STATES = {
    **dict.fromkeys(("READ_SET_STATE", "READ_DRAM_SHARDED_SET_STATE"), READ),
    **dict.fromkeys(("WRITE_SET_STATE", "WRITE_WITH_TRID_SET_STATE"), WRITE),
}
READS, _WRITES, _ATOMICS = "noc_async_read_barrier", "noc_async_write_barrier", "noc_async_atomic_barrier"
EVERYTHING = READS, _WRITES, _ATOMICS
_BARRIERS = {  # the kernel calls that each stands for; no event says which transaction id is meant
    **dict.fromkeys(("READ_BARRIER_START", "READ_BARRIER_WITH_TRID"), (READS,)),
    **dict.fromkeys(("WRITE_BARRIER_START", "WRITE_BARRIER_WITH_TRID"), (_WRITES,)),
    **dict.fromkeys(("WRITE_FLUSH", "WRITE_FLUSH_WITH_TRID"), ("noc_async_writes_flushed",)),
    "ATOMIC_BARRIER": (_ATOMICS,),
    "FULL_BARRIER": EVERYTHING,
}
_MARKS = {ZONE, "READ_BARRIER_END", "WRITE_BARRIER_END", "SEMAPHORE_SET", "READ_SET_TRID", "WRITE_SET_TRID"}
_UNPREDICTABLE = ("SEMAPHORE_WAIT", "FABRIC_", "UNDEF", "UNSUPPORTED")
_WORD_BYTES = 4


class Step(NamedTuple):
    gap: int  # cycles of software since the processor's previous event, or since the trace began
    action: str = NOTHING
    noc: int = -1  # for a barrier, any that the processor has used
    size: int = 0
    places: tuple[Coordinates, ...] = ()  # on the recording chip: the far end, or a multicast's corners
    barriers: tuple[str, ...] = ()
    type: str = ""


class Script:
    """Each processor's steps, and a count by name of the events that cannot be replayed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.recording = recording = read_recording(path)
        self.unknown_types: Counter[str] = Counter()
        self.not_predicted = Counter(
            {f"events of {name}": n for name, n in recording.other_processors.items()}
        )
        self._began = min(events[0].timestamp for events in recording.processors.values())
        self.recorded_cycles = (
            max(events[-1].timestamp for events in recording.processors.values()) - self._began
        )
        self.steps = {
            (place, role): list(self._steps(events, default_noc=int(role == "writer")))
            for (place, role), events in recording.processors.items()
        }

    def transfers(self) -> Iterator[Step]:
        return (step for steps in self.steps.values() for step in steps if step.places)

    def targets(self, noc: int) -> set[Coordinates]:
        return {step.places[0] for step in self.transfers() if step.noc == noc and step.action != MULTICAST}

    def corners(self) -> set[Coordinates]:
        return {place for step in self.transfers() if step.action == MULTICAST for place in step.places}

    def _steps(self, events: list[Event], default_noc: int) -> Iterator[Step]:
        saved: dict[tuple[str, int], Event] = {}  # the latest state for reads and for writes, on each NoC
        previous, was_waiting = self._began, False
        for event in events:
            # What follows a barrier came after its recorded wait, which must not be used.
            step = Step(0 if was_waiting else event.timestamp - previous, type=(name := event.type))
            previous, was_waiting = event.timestamp, name in _BARRIERS
            noc = default_noc if event.noc is None else event.noc
            if name in _BARRIERS:
                step = step._replace(
                    action=WAIT, noc=-1 if event.noc is None else noc, barriers=_BARRIERS[name]
                )
            elif name in _TRANSFERS:
                state = saved.get((_TRANSFERS[name], noc)) if "WITH_STATE" in name else event
                step = self._transfer(step, event, state, noc)
            elif name in _STATES:
                saved[_STATES[name], noc] = event
            elif name not in _MARKS:
                (self.not_predicted if name.startswith(_UNPREDICTABLE) else self.unknown_types)[name] += 1
            yield step

    def _transfer(self, step: Step, event: Event, state: Event | None, noc: int) -> Step:
        # A call with state has only an address within its target, which the profiler records as (0, 0).
        if state is None and "dx" in event.fields and event.places[0] not in ((0, 0), (-1, -1)):
            state = event
        if state is None:
            self.not_predicted[f"{step.type} with no earlier SET_STATE"] += 1
            return step
        is_a_word = step.type.startswith("SEMAPHORE") or step.type == "WRITE_INLINE"
        size = _WORD_BYTES if is_a_word else _size_of(event if event.fields.get("num_bytes") else state)
        if not size:
            self.not_predicted[f"{step.type} of no bytes"] += 1
            return step
        return step._replace(action=_TRANSFERS[step.type], noc=noc, size=size, places=tuple(state.places))


def _size_of(event: Event) -> int:
    size = event.number("num_bytes")
    if size < 0:
        raise event.error(f"'num_bytes' cannot be {size}.")
    return size
