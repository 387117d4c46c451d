"""The compute kernel's use of L1, and the way of garbage through Dst."""

from collections import deque
from collections.abc import Hashable

from tilesim.checks.clocks import CALL, LOAD, PACK, SLOTS, UNPACK, Access, Actor, Clock
from tilesim.checks.format_rules import check_operands, check_packing
from tilesim.checks.garbage import Garbage, bytes_of, either, garbage_in, lanes_in, mask_of
from tilesim.checks.lanes import LaneTracking
from tilesim.checks.ledger import Ledger
from tilesim.checks.report import Finding, were
from tilesim.checks.segments import Segment
from tilesim.checks.shadow import Shadow
from tilesim.checks.state import State
from tilesim.engine.buffers import CircularBuffer
from tilesim.engine.compute import (
    CommitDst,
    MatrixFunction,
    MatrixStep,
    Meet,
    Operand,
    Pack,
    Packing,
    PackRows,
    ReadValue,
    SetAccumulation,
    TakeDst,
    Unpack,
    VectorStep,
    matrix_functions,
)
from tilesim.engine.control import Finish, Start
from tilesim.engine.memory import Core
from tilesim.engine.time import Processor, observes
from tilesim.numerics import TILE, masks
from tilesim.numerics.dst import VECTOR_PARTS
from tilesim.quantities import counted

Tiles = dict[int, Garbage]  # those of a half of Dst that have bad elements

_SWITCH_OFF = "Call pack_reconfig_l1_acc(False) once the sum is complete."
_PARTS = {part: masks.lanes_at(*place) for part, place in VECTOR_PARTS.items()}


class _Stages:
    """What is on its way from the unpacker, through math, to the packer."""

    __slots__ = (
        "accumulating",
        "checked",
        "committed",
        "math",
        "packed",
        "packer",
        "shadow",
        "told",
        "unpacked",
        "unpacker_knew",
    )

    packer: Actor

    def __init__(self, shadow: Shadow) -> None:
        self.shadow = shadow
        self.checked: set[Hashable] = set()  # functions and packs whose formats are known to be sound
        self.accumulating: Access | None = None  # the call that switched L1 accumulation on
        self.told: deque[Clock] = deque()  # what the unpacker knew when it passed a value on
        self.unpacked: deque[tuple[Clock, list[Garbage | None] | None]] = deque()
        self.unpacker_knew: Clock | None = None  # at the operation that math did last
        self.math: Tiles = {}
        self.committed: deque[tuple[Clock | None, Tiles]] = deque()
        self.packed: Tiles = {}


class ComputeChecks:
    def __init__(self, state: State, lanes: LaneTracking) -> None:
        self._state = state
        self._lanes = lanes
        self._actors = state.actors
        self._ledgers = state.ledgers
        self._stages: dict[Core, _Stages] = {}

    @observes(Start)
    def kernel_started(self, processor: Processor, _: Start) -> None:
        if processor.kernel == "compute" and processor.core not in self._stages:
            self._stages[processor.core] = _Stages(self._state.shadows[processor.core.index])
        if processor.role == "pack":
            self._stages[processor.core].checked.clear()
            self._stages[processor.core].packer = self._actors[processor]

    @observes(Finish)
    def kernel_returned(self, processor: Processor, _: Finish) -> None:
        if processor.role == "pack" and (call := self._stages[processor.core].accumulating):
            self._stages[processor.core].accumulating = None
            problem = "The kernel returns with L1 accumulation left switched on."
            Finding("accumulation_left_on", problem, call, fix=_SWITCH_OFF).warn()

    @observes(SetAccumulation)
    def accumulation_set(self, processor: Processor, call: SetAccumulation) -> None:
        stages = self._stages[processor.core]
        if not (call.enable and stages.accumulating):
            stages.accumulating = Access(self._actors[processor], CALL) if call.enable else None

    @observes(Unpack)
    def unpacked(self, processor: Processor, unpack: Unpack) -> None:
        actor, function, stages = self._actors[processor], unpack.function, self._stages[processor.core]
        access, right = Access(actor, UNPACK), function.second
        if function not in stages.checked:
            stages.checked.add(function)
            check_operands(access, function)
            if isinstance(function, matrix_functions.Reduce):
                self._lanes.reducing(processor, unpack)
        bad_left = self._unpack(access, stages.shadow, function.first, unpack.first)
        bad_right = self._unpack(access, stages.shadow, right, unpack.second) if right else None
        results = _results(function, bad_left, bad_right) if bad_left or bad_right else None
        stages.unpacked.append((tuple(actor.clock), results))
        actor.clock[actor.slot] += 1

    @observes(ReadValue)
    def value_read(self, processor: Processor, read: ReadValue) -> None:
        buffer, address, size = read.buffer, read.start, read.size
        access, ledger = Access(self._actors[processor], LOAD), self._ledgers[buffer]
        _check_waited(access, ledger, address, address + size)
        # The kernel holds the whole page, and a list read word by word would be cut into as many segments.
        start = address - (address - buffer.address) % buffer.page_bytes
        garbage = self._stages[processor.core].shadow.read(
            access, start, max(start + buffer.page_bytes, address + size)
        )
        if garbage and garbage.part(address - start, address - start + size):
            self._state.results.loaded(access, garbage.origin)

    @observes(Meet)
    def stages_met(self, processor: Processor, meeting: Meet) -> None:
        stages = self._stages[processor.core]
        if processor.role == "unpack":
            unpack = self._actors[processor]
            stages.told.append(unpack.release())
            if meeting.both_ways:
                unpack.acquire(stages.packer.release())
        elif processor.role == "pack":
            stages.packer.acquire(stages.told.popleft())

    @observes(MatrixStep)
    def computed(self, processor: Processor, step: MatrixStep) -> None:
        operation, dst = step.unpack.function, step.unpack.dst
        stages = self._stages[processor.core]
        stages.unpacker_knew, results = stages.unpacked.popleft()
        tiles = stages.math
        if results or (tiles and not operation.accumulates):
            for index, result in enumerate(results or [None], dst):
                _put(tiles, index, either(tiles.get(index), result) if operation.accumulates else result)

    @observes(VectorStep)
    def function_applied(self, processor: Processor, step: VectorStep) -> None:
        name, inputs, dst = step.function.name, step.inputs, step.output
        stages = self._stages[processor.core]
        tiles = stages.packed if processor.role == "pack" else stages.math
        if not tiles:
            return
        operands = [tiles.get(index) for index in inputs]
        if name == "where_tile":  # which side it takes depends on values, so assume that it is the good one
            condition, yes, no = operands
            both = garbage_in(yes.origin, yes.mask & no.mask) if yes and no else None
            operands = [condition, both]
        result = None
        for operand in operands:
            result = either(result, operand)
        if step.part and (bad := result or tiles.get(dst)):
            part = _PARTS[step.part]
            result = garbage_in(bad.origin, mask_of(result) & part | mask_of(tiles.get(dst)) & ~part)
        _put(tiles, dst, result)

    @observes(CommitDst)
    def dst_committed(self, processor: Processor, _: CommitDst) -> None:
        stages = self._stages[processor.core]
        stages.committed.append((stages.unpacker_knew, stages.math))
        stages.math = {}

    @observes(TakeDst)
    def dst_taken(self, processor: Processor, _: TakeDst) -> None:
        stages = self._stages[processor.core]
        known, stages.packed = stages.committed.popleft()
        if known:
            self._actors[processor].acquire(known)

    @observes(Pack)
    def packed(self, processor: Processor, pack: Pack) -> None:
        buffer, start, size = pack.buffer, pack.address, pack.buffer.format.tile_bytes
        end, tiles = start + pack.tiles * size, self._stages[processor.core].packed
        access, shadow = self._pack(processor, pack, end), self._stages[processor.core].shadow
        added_to = shadow.overlapping(start, end) if pack.accumulate else ()
        for segment in added_to:
            if segment.pushed_in and segment.reads:
                _check_still_a_sum(access, segment, self._stages[processor.core].accumulating)
        if not (tiles or any(segment.garbage for segment in added_to)):
            shadow.write(access, start, end)
            return
        for dst, address in enumerate(range(start, end, size), pack.dst):
            tile = tiles.get(dst)
            garbage = tile and Garbage(tile.origin, bytes_of(tile.mask, buffer.format))
            if pack.accumulate:
                garbage = either(garbage, shadow.garbage_in(access, address, address + size, reading=True))
            shadow.write(access, address, address + size, garbage)

    @observes(PackRows)
    def packed_rows(self, processor: Processor, pack: PackRows) -> None:
        tile, width = self._stages[processor.core].packed.get(pack.dst), pack.width
        access = self._pack(processor, pack, pack.rows[-1] + width)
        for row, address in enumerate(pack.rows):
            bad = tile and garbage_in(
                tile.origin, masks.from_array(masks.to_tile(tile.mask)[row].repeat(width // TILE))
            )
            self._stages[processor.core].shadow.write(access, address, address + width, bad)

    def _pack(self, processor: Processor, pack: Packing, end: int) -> Access:
        actor, buffer, stages = self._actors[processor], pack.buffer, self._stages[processor.core]
        access, ledger = Access(actor, PACK), self._ledgers[buffer]
        if (buffer, pack.accumulate) not in stages.checked:
            stages.checked.add((buffer, pack.accumulate))
            check_packing(access, buffer, pack.accumulate)
        reserved = ledger.back.granted[actor.slot] - buffer.pushed
        # A kernel may pack over pages that it has itself waited for, and the search for races judges that.
        is_reserved = buffer.back <= pack.address and end <= buffer.back + reserved * buffer.page_bytes
        if not (is_reserved or ledger.front.granted[SLOTS["unpack"]]):
            _check_reserved(access, ledger, pack.address, end)
        if end > buffer.end:
            _past_the_end(access, buffer)
        return access

    def _unpack(
        self, access: Access, shadow: Shadow, operand: Operand, index: int
    ) -> list[Garbage | None] | None:
        """Read an operand, and give the bad elements of each of its tiles if any has some."""
        buffer, size = operand.buffer, operand.size
        ledger, start = self._ledgers[buffer], buffer.front + index * operand.step
        end = start + size if operand.count == 1 else start + operand.extent
        waited = ledger.front.granted[access.actor.slot] - buffer.popped
        if start < buffer.front or end > buffer.front + waited * buffer.page_bytes:
            _check_waited(access, ledger, start, end)
        if end > buffer.address + buffer.pages * buffer.page_bytes:
            _past_the_end(access, buffer)
        read = shadow.read
        if operand.count == 1:
            garbage = read(access, start, end)
            return _tiles_of([garbage], operand) if garbage else None
        if size >= buffer.format.tile_bytes:
            runs = shadow.read_runs(access, range(start, end, operand.stride), size)
            return _tiles_of(runs, operand) if any(runs) else None
        # One call tilizes every column of these rows, so it may as well read them as a whole.
        column = (start - buffer.front) % operand.stride // size
        garbage = read(access, start - column * size, start - column * size + TILE * operand.stride)
        if not garbage:
            return None
        rows = masks.to_array(garbage.mask, TILE * operand.stride).reshape(
            TILE, operand.stride // size, TILE, -1
        )
        return [garbage_in(garbage.origin, masks.from_array(rows[:, column].any(axis=2)))]


def _check_waited(access: Access, ledger: Ledger, start: int, end: int) -> None:
    buffer, front = ledger.buffer, ledger.front
    granted = front.granted[access.actor.slot]
    waited, page = max(granted - buffer.popped, 0), _page(buffer, buffer.front, start, end)
    if (
        0
        <= page
        < (buffer.pages if buffer.description.tensor and not (granted and buffer.pushed) else waited)
    ):
        return  # what a tensor holds is there with no wait
    if page >= 0 and ledger.needs_no_wait(access.actor, buffer.popped + page + 1):
        return
    Finding(
        "tile_index",
        f"This reads page {page} from the front of {buffer.description}, and {were(waited)} waited for.",
        access,
        [("The last cb_wait_front", front.last_grant(access.actor))],
        f"Wait at cb_wait_front({buffer.index}, {abs(page) + 1}) first. Tiles count from 0 at the front, "
        "which every pop moves.",
        buffer.description.ignore,
    ).stop()


def _check_reserved(access: Access, ledger: Ledger, start: int, end: int) -> None:
    buffer, back = ledger.buffer, ledger.back
    granted = back.granted[access.actor.slot]
    reserved, page = max(granted - buffer.pushed, 0), _page(buffer, buffer.back, start, end)
    if 0 <= page < (buffer.pages if buffer.description.tensor and not granted else reserved):
        return
    finding = Finding(
        "pack_without_reserve",
        f"This packs into page {page} from the back of {buffer.description}, and {were(reserved)} reserved.",
        access,
        [("The last cb_reserve_back", back.last_grant(access.actor))],
        f"Reserve every page before packing into it, and see that a tile of "
        f"{counted(buffer.format.tile_bytes, 'byte')} fits a page.",
        buffer.description.ignore,
    )
    if not (access.job.cuts_corners and 0 <= page < buffer.pages - buffer.pushed):
        finding.stop()
        return
    # The page has never been used, so nothing can go wrong while the kernel keeps the buffer to itself.
    back.granted[access.actor.slot] = buffer.pushed + page + 1
    ledger.on_wait = lambda consumer: finding.warn() if consumer.job is access.job else finding.stop()


def _check_still_a_sum(pack: Access, segment: Segment, switched_on: Access | None) -> None:
    """A partial sum may go round its buffer, but a page that has been read since was a finished result."""
    written = segment.write.cycle if segment.write else 0
    if switched_on and switched_on.cycle >= written:  # it was off in between, so this is meant
        return
    if use := next((read for read in segment.reads.values() if read.cycle > written), None):
        Finding(
            "accumulation_left_on",
            f"This pack adds to an old page of {segment.region.label}, which was pushed and used already.",
            pack,
            [("Accumulation was switched on at", switched_on), ("The page was used at", use)],
            _SWITCH_OFF,
            segment.region.ignored,
        ).warn()


def _past_the_end(access: Access, buffer: CircularBuffer) -> None:
    Finding(
        "straddled_wrap",
        f"This {access.kind} runs over the end of {buffer.description}, which has {buffer.pages} pages.",
        access,
        fix="A tile index does not wrap: make the buffer's size a multiple of the pages used at once.",
        ignored=buffer.description.ignore,
    ).stop()


def _page(buffer: CircularBuffer, origin: int, start: int, end: int) -> int:
    """The page furthest from `origin` that these bytes touch."""
    return ((start if start < origin else end - 1) - origin) // buffer.page_bytes


def _tiles_of(runs: list[Garbage | None], operand: Operand) -> list[Garbage | None]:
    size = operand.buffer.format.tile_bytes
    parts = [run and run.part(start, start + size) for run in runs for start in range(0, operand.size, size)]
    return [part and Garbage(part.origin, lanes_in(part.mask, operand.buffer.format)) for part in parts]


def _results(
    operation: MatrixFunction, left: list[Garbage | None] | None, right: list[Garbage | None] | None
) -> list[Garbage | None]:
    left = left or [None] * operation.first.tiles
    right = right or [None] * (operation.second.tiles if operation.second else 0)
    origin = next((tile.origin for tile in left + right if tile), None)
    if origin and isinstance(operation, matrix_functions.Reduce) and mask_of(right[0]) & operation.weights:
        origin = origin._replace(
            advice="Write the scaler's value into the first row of each of its four faces."
        )
    spread = operation.spread([*map(mask_of, left)], [*map(mask_of, right)])
    return [origin and garbage_in(origin, lanes) for lanes in spread]


def _put(tiles: Tiles, index: int, tile: Garbage | None) -> None:
    if tile:
        tiles[index] = tile
    else:
        tiles.pop(index, None)
