"""Where the viewer is in a trace, and every way of moving from there."""

from typing import NamedTuple

import numpy as np

from tilesim.trace.causes import find_causes
from tilesim.trace.container import Column
from tilesim.trace.index import Index
from tilesim.trace.model import Trace
from tilesim.trace.schema import KERNELS, L1, LANES, NONE, Kind
from tilesim.trace.search import search
from tilesim.trace.state import History

_LEAST_SPAN = 16


class Position(NamedTuple):
    """Just after `event`, at a `cycle` before the next one ends, with the processor `lane` chosen."""

    event: int
    cycle: int
    lane: int


class CannotMoveError(Exception):
    """Says why the cursor stays where it is."""


def kernel_of(lane: int) -> str:
    return next(name for name, roles in KERNELS.items() if lane % LANES in roles)


class Cursor:
    """All that the viewer shows follows from `position`, so stepping there and back changes nothing."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.history = History(trace)
        self._causes = find_causes(trace)
        self._stalls = trace.index_by(trace.lane, Kind.STALL)
        self._lane_shown = _lanes_shown(trace)
        self._trail: list[Position] = []
        self._query, self._matches = "", np.empty(0, np.int64)

        first = next(iter(trace.where(Kind.START).tolist()), 0)
        self.position = self._at(first if trace.fault is None else trace.fault)
        self._anchor = self.position  # the last position that was not reached by a step
        self._first_cycle = int(trace.end[first])
        self.fit()

    @property
    def core(self) -> int:
        return self.position.lane // LANES

    @property
    def is_on_event(self) -> bool:
        """Whether the event just passed is the subject, and not merely the latest somewhere on the chip."""
        return self.position == self._at(self.position.event)

    def subject(self, lane: int) -> int:
        """The event to show for a lane: the one that it has just finished, or else the one that it is in."""
        event, cycle, _ = self.position
        if self.trace.lane[event] == lane and self.trace.end[event] == cycle:
            return event
        return int(self.history.doing(lane, event))

    def _at(self, event: int) -> Position:
        return Position(event, int(self.trace.end[event]), int(self._lane_shown[event]))

    def _settle(self, position: Position) -> None:
        self.position = self._anchor = position

    def _jump(self, position: Position) -> None:
        self._trail.append(self.position)
        self._settle(position)

    # Steps.
    def step(self, direction: int) -> None:
        event = self.position.event + direction
        if not 0 <= event < self.trace.count:
            raise CannotMoveError(f"This is the {'last' if direction > 0 else 'first'} event.")
        self.position = self._anchor if event == self._anchor.event else self._at(event)

    def step_in_kernel(self, direction: int) -> None:
        self._step_among(self._kernel_lanes(), direction, "kernel")

    def step_in_core(self, direction: int) -> None:
        self._step_among([self.core * LANES + role for role in range(LANES)], direction, "core")

    def _step_among(self, lanes: list[int], direction: int, scope: str) -> None:
        here, anchor = self.position.event, self._anchor
        stops = self._neighbours(self.trace.lanes, lanes, direction)
        if anchor.lane in lanes and (anchor.event - here) * direction > 0:
            stops.append(anchor.event)
        if not stops:
            raise CannotMoveError(f"This {scope} has no {'later' if direction > 0 else 'earlier'} event.")
        event = min(stops, key=lambda stop: abs(stop - here))
        self.position = anchor if event == anchor.event and anchor.lane in lanes else self._at(event)

    def _neighbours(self, index: Index, lanes: list[int], direction: int) -> list[int]:
        here = self.position.event
        found = index.following(lanes, here) if direction > 0 else index.latest(lanes, here - 1)
        return [event for event in found.tolist() if event != NONE]

    def _kernel_lanes(self) -> list[int]:
        return [self.core * LANES + role for role in KERNELS[kernel_of(self.position.lane)]]

    # Choices that leave the time as it is.
    def choose(self, lane: int) -> None:
        self._settle(self.position._replace(lane=lane))

    def choose_core(self, x: int, y: int) -> None:
        width, height = self.trace.device.grid
        if 0 <= x < width and 0 <= y < height:
            self.choose((y * width + x) * LANES + self.position.lane % LANES)

    def choose_next_lane(self, direction: int) -> None:
        self.choose(self.core * LANES + (self.position.lane % LANES + direction) % L1)

    # Jumps.
    def go_to_cycle(self, cycle: int, *, remember: bool = True) -> None:
        cycle = max(int(self.trace.end[0]), min(cycle, self.trace.span))
        position = Position(self.trace.event_at(cycle), cycle, self.position.lane)
        self._jump(position) if remember else self._settle(position)

    def go_to_event(self, event: int) -> None:
        self._jump(self._at(event))

    def next_stall(self, direction: int) -> None:
        stalls = self._neighbours(self._stalls, self._kernel_lanes(), direction)
        if not stalls:
            raise CannotMoveError(f"This kernel has no {'later' if direction > 0 else 'earlier'} stall.")
        self.go_to_event(min(stalls) if direction > 0 else max(stalls))

    def follow_cause(self) -> None:
        """From a wait, go to what ended it. From anything else, go to the wait that last held it up."""
        trace, (event, _, lane) = self.trace, self.position
        if not self.is_on_event or trace.kind[event] == Kind.FAULT:
            subject = self.subject(lane)
            is_waiting = subject != NONE and trace.kind[subject] == Kind.STALL
            event = subject if is_waiting else int(trace.lanes.latest(lane, event))
        if event != NONE and trace.kind[event] == Kind.STALL and trace.b[event]:
            raise CannotMoveError("Nothing ended this wait: it was still going on when the run stopped.")
        if event == NONE or self._causes[event] == NONE:
            cause = int(self._stalls.latest(lane, event - 1))
        else:
            cause = int(self._causes[event])
            while trace.lane[cause] % LANES == L1 and self._causes[cause] != NONE:
                cause = int(self._causes[cause])  # past the arrival, to the call that sent it
        if cause == NONE:
            raise CannotMoveError("This processor had not waited for anything before this.")
        self.go_to_event(cause)

    def go_back(self) -> None:
        if not self._trail:
            raise CannotMoveError("There is no jump to go back from.")
        self._settle(self._trail.pop())

    def find(self, query: str) -> str:
        self._query, self._matches = query, search(self.trace, query)
        return self.next_match(1)

    def next_match(self, direction: int) -> str:
        matches = self._matches
        if not len(matches):
            raise CannotMoveError(
                f"Nothing matches '{self._query}'." if self._query else "Search with / first."
            )
        following = int(np.searchsorted(matches, self.position.event + (direction > 0)))
        place = (following - (direction < 0)) % len(matches)
        self.go_to_event(int(matches[place]))
        return f"Match {place + 1:,} of {len(matches):,} for '{self._query}'. n and N find the others."

    # The timeline's window, which turns a page whenever the cursor leaves it.
    @property
    def window(self) -> tuple[int, int]:
        """Its first cycle, and how many it spans."""
        start = self._start + (self.position.cycle - self._start) // self._span * self._span
        return max(0, min(start, self.trace.span + 1 - self._span)), self._span

    def fit(self) -> None:
        self._start, self._span = self._first_cycle, max(_LEAST_SPAN, self.trace.span + 1 - self._first_cycle)

    def zoom(self, factor: float) -> None:
        self._span = max(_LEAST_SPAN, min(round(self._span / factor), self.trace.span + 1))
        self._start = self.position.cycle - self._span // 2

    def pan(self, direction: int) -> None:
        shift = direction * max(1, self._span // 4)
        self._start = self.window[0] + shift
        self.go_to_cycle(self.position.cycle + shift, remember=False)


def _lanes_shown(trace: Trace) -> Column:
    """The processor to choose at each event. An arrival shows its core's reader, and the host's the last."""
    is_host = trace.lane == trace.host
    lanes = np.where(trace.lane % LANES == L1, trace.lane - L1, trace.lane)
    first = int(is_host.argmin())
    lanes = lanes[np.maximum.accumulate(np.where(is_host, first, np.arange(trace.count)))] % trace.host
    return np.where(trace.kind == Kind.FAULT, trace.a - (trace.a % LANES == L1) * L1, lanes)
