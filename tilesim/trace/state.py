"""The state of the chip just after any event."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilesim import numerics
from tilesim.trace.causes import word_changes, word_key
from tilesim.trace.container import Column, UnreadableError
from tilesim.trace.index import Index, Spans, Totals
from tilesim.trace.model import Buffer, Trace
from tilesim.trace.schema import LANES, NONE, Kind

_WORD_STRIDE = 16  # between semaphores; fixed by the file format, so not taken from the engine


class Fill(NamedTuple):
    """How many pages have passed through a buffer, and how many more its producer has reserved."""

    buffer: Buffer
    pushed: int
    popped: int
    reserved: int

    @property
    def held(self) -> int:
        return self.pushed - self.popped


class Word(NamedTuple):
    name: str
    address: int
    value: int


class DstHalf(NamedTuple):
    """`holder` is "free", "math", "ready" (committed, and not yet taken) or "pack"."""

    holder: str
    tiles: int
    written: int  # a bit for each tile


class Block(NamedTuple):
    address: int
    size: int
    label: str


class History:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        a, core = trace.a, trace.lane // LANES

        pushes, pops = trace.where(Kind.PUSH), trace.where(Kind.POP)
        self._pushes, self._pops = Totals(pushes, a[pushes], trace.b), Totals(pops, a[pops], trace.b)
        self._reserves = trace.index_by(a, Kind.RESERVE)
        self._words = word_changes(trace)
        self._dst = {kind: trace.index_by(core, kind) for kind in _DST_TURNS}
        self._dst_writes = trace.index_by(core, Kind.ACQUIRE_DST, Kind.COMPUTE, Kind.FUNCTION)
        self._allocations, self._frees = trace.index_by(a, Kind.ALLOCATE), trace.index_by(a, Kind.FREE)
        self._blocks = _rows_by(trace.tables["blocks"]["core"])
        self._buffers = _rows_by(
            trace.tables["buffers"]["program"] * trace.host + trace.tables["buffers"]["core"]
        )
        self._zone_marks = trace.index_by(trace.lane, Kind.ENTER_ZONE, Kind.LEAVE_ZONE)
        self._zone_after = self._nest_zones()
        self._traffic = self._index_traffic()

    # Processors.
    def doing(self, lane: ArrayLike, event: ArrayLike) -> Any:
        """The event that each lane is in the midst of, or NONE. An unfinished stall lasts for ever."""
        trace = self.trace
        following, latest = trace.lanes.following(lane, event), trace.lanes.latest(lane, event)
        is_stuck = (latest != NONE) & (trace.kind[latest] == Kind.STALL) & (trace.b[latest] != 0)
        return np.where(is_stuck, latest, following)

    def zone(self, lane: ArrayLike, event: ArrayLike) -> Any:
        """The event that entered the innermost zone that a lane is in, or NONE."""
        first, after, _ = self._zone_marks.bounds(lane, event)
        return self._zone_after[np.where(after > first, after - 1, NONE)]

    def has_zones(self, lane: int) -> bool:
        return bool(len(self._zone_marks.of(lane)))

    def _nest_zones(self) -> Column:
        marks, innermost, entered = self._zone_marks, [], [NONE]
        kinds = self.trace.kind[marks.events].tolist()
        for event, kind, is_first in zip(marks.events.tolist(), kinds, marks.is_first.tolist(), strict=True):
            if is_first:
                entered = [NONE]
            if kind == Kind.ENTER_ZONE:
                entered.append(event)
            elif len(entered) > 1:
                entered.pop()
            innermost.append(entered[-1])
        return np.array([*innermost, NONE])

    # Memory.
    def _is_held(self, owners: Column, event: int) -> Any:
        return (self._allocations.latest(owners, event) != NONE) & (self._frees.latest(owners, event) == NONE)

    def _programs(self, event: int) -> list[int]:
        return np.flatnonzero(self._is_held(self.trace.tables["programs"]["owner"], event)).tolist()

    def l1_blocks(self, core: int, event: int) -> list[Block]:
        blocks, rows = self.trace.tables["blocks"], self._blocks.of(core)
        return sorted(
            Block(
                int(blocks["address"][row]), int(blocks["bytes"][row]), self.trace.texts[blocks["label"][row]]
            )
            for row in rows[self._is_held(blocks["owner"][rows], event)]
        )

    def buffers(self, core: int, event: int) -> list[Fill]:
        keys = [program * self.trace.host + core for program in self._programs(event)]
        return [self.fill(number, event) for key in keys for number in self._buffers.of(key).tolist()]

    def fill(self, buffer: int, event: int) -> Fill:
        pushed, reserve = self._pushes.total(buffer, event), int(self._reserves.latest(buffer, event))
        granted = 0 if reserve == NONE else self._pushes.total(buffer, reserve) + int(self.trace.b[reserve])
        return Fill(
            self.trace.buffer(buffer), pushed, self._pops.total(buffer, event), max(0, granted - pushed)
        )

    def page_values(self, buffer: Buffer, page: int) -> NDArray[Any] | None:
        """What the nth page ever pushed held as it was pushed: a tile, or else a row of numbers."""
        pushes, trace = self._pushes, self.trace
        first, _, last = pushes.bounds(buffer.number, 0)
        position = int(pushes.running[first]) + page
        place = int(np.searchsorted(pushes.running, position, "right")) - 1
        number_format = numerics.FORMATS.get(buffer.format)
        if not (first <= place < last and number_format) or trace.c[pushes.events[place]] == NONE:
            return None
        start = (
            int(trace.c[pushes.events[place]]) + (position - int(pushes.running[place])) * buffer.page_bytes
        )
        try:
            data = trace.value_bytes(start, buffer.page_bytes)
        except UnreadableError:
            return None
        if data and len(data) % number_format.tile_bytes == 0:
            return numerics.decode_tiles(data, number_format).reshape(-1, numerics.TILE)
        if data and number_format.element_bytes and len(data) >= number_format.element_bytes:
            whole = len(data) - len(data) % number_format.element_bytes
            return numerics.decode_elements(data[:whole], number_format).reshape(1, -1)
        return None

    def words(self, core: int, event: int) -> list[Word]:
        """The declared semaphores of the loaded programs, and those of their counters that have changed."""
        trace, programs, declared = self.trace, self.trace.tables["programs"], self.trace.tables["semaphores"]
        found = []
        for program in self._programs(event):
            own = declared["program"] == program
            values = dict(
                zip(declared["address"][own].tolist(), declared["value"][own].tolist(), strict=True)
            )
            loaded = self._allocations.latest(programs["owner"][program], event)
            edges = [word_key(core, programs[edge][program]) for edge in ("words", "words_end")]
            keys = self._words.keys[slice(*np.searchsorted(self._words.keys, edges))]
            for key, change in zip(keys, self._words.latest(keys, event), strict=True):
                if change > loaded and trace.kind[change] != Kind.STORE:
                    value = (trace.c if trace.kind[change] == Kind.LAND else trace.b)[change]
                    values[int(key - word_key(core, 0))] = int(value)
            found += [Word(self.word_name(at, event), at, value) for at, value in sorted(values.items())]
        return found

    def word_name(self, address: int, event: int) -> str:
        programs, declared = self.trace.tables["programs"], self.trace.tables["semaphores"]
        for program in self._programs(event):
            if programs["words"][program] <= address < programs["words_end"][program]:
                is_declared = address in declared["address"][declared["program"] == program]
                number = (address - programs["words"][program]) // _WORD_STRIDE
                return f"{'semaphore' if is_declared else 'counter'} {number}"
        return f"the word at {address:#x}"

    def dst(self, core: int, event: int) -> list[DstHalf]:
        """The two halves, which math and pack each take in turn; or none, if the core never computes."""
        trace, (acquires, commits, _, _) = self.trace, (self._dst[kind].of(core) for kind in _DST_TURNS)
        if not len(acquires):
            return []
        acquired, committed, taken, released = (self._dst[kind].count(core, event) for kind in _DST_TURNS)
        halves = [DstHalf("free", int(trace.a[acquires[max(acquired - 1, 0)]]), 0)] * 2
        for turn in range(max(released, acquired - 2), acquired):
            if turn < committed:
                holder, written = "pack" if turn < taken else "ready", trace.a[commits[turn]]
            else:
                latest = self._dst_writes.latest(core, event)
                holder, written = "math", 0 if trace.kind[latest] == Kind.ACQUIRE_DST else trace.c[latest]
            halves[turn % 2] = DstHalf(holder, int(trace.a[acquires[turn]]), int(written))
        return halves

    # Transfers.
    def in_flight(self, core: int, event: int, cycle: int) -> list[int]:
        """The transfers that a core has issued, or that reach its L1, and that are not yet done."""
        transfers, error = self.trace.transfers, self.trace.ending.error
        if event == self.trace.fault and error and error.code == "deadlock":
            return []  # it lasts for ever, so even the last acknowledgements come back
        numbers = self.trace.a[np.unique(self._traffic.open_at(core, event))]
        in_flight: list[int] = numbers[transfers.done[numbers] > cycle].tolist()
        return in_flight

    def _index_traffic(self) -> Spans:
        trace, transfers = self.trace, self.trace.transfers
        landings = trace.where(Kind.LAND)
        remote_reads = transfers.is_read & ~transfers.is_dram
        events = [transfers.event, transfers.event[remote_reads], transfers.event[trace.a[landings]]]
        cores = [transfers.issuer, transfers.peer[remote_reads], trace.lane[landings] // LANES]
        order = np.argsort(np.concatenate(events), kind="stable")
        closes = np.zeros(trace.count, np.int64)
        closes[transfers.event] = np.searchsorted(trace.end, transfers.done)
        return Spans(np.concatenate(events)[order], np.concatenate(cores)[order], closes)


_DST_TURNS = (Kind.ACQUIRE_DST, Kind.COMMIT_DST, Kind.TAKE_DST, Kind.RELEASE_DST)


def _rows_by(keys: Column) -> Index:
    return Index(np.arange(len(keys)), keys)
