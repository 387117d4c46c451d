"""The compute kernel's use of L1, and the way of garbage through Dst."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from tilesim.checks.clocks import LOAD, PACK, UNPACK, Access, Clock
from tilesim.checks.garbage import Garbage, Mask, bytes_of, either, elements_of, garbage_in, results_of
from tilesim.checks.ledger import End
from tilesim.checks.report import fault, were
from tilesim.checks.state import State
from tilesim.engine.circular import CircularBuffer
from tilesim.engine.nodes import Core
from tilesim.engine.observer import Observer
from tilesim.engine.operations import Operand, Operation
from tilesim.engine.processor import Processor
from tilesim.numerics import TILE
from tilesim.quantities import counted

Tiles = dict[int, Garbage]  # those of a half of Dst that have bad elements

_CLEAN: Mask = np.zeros((TILE, TILE), np.bool_)


class _Stages:
    """What is on its way from the unpacker, through math, to the packer."""

    __slots__ = ("committed", "math", "pack", "packed", "unpacked", "unpacker_knew")

    def __init__(self) -> None:
        self.unpacked: deque[tuple[Clock, list[Garbage | None] | None]] = deque()
        self.unpacker_knew: Clock | None = None  # at the operation that math did last
        self.math: Tiles = {}
        self.committed: deque[tuple[Clock | None, Tiles]] = deque()
        self.packed: Tiles = {}
        self.pack: Access | None = None  # the last from this half


class ComputeChecks(Observer):
    def __init__(self, state: State) -> None:
        self._state = state
        self._actors = state.actors
        self._ledgers = state.ledgers
        self._stages: dict[Core, _Stages] = {}

    def kernel_started(self, processor: Processor) -> None:
        if processor.kernel == "compute" and processor.core not in self._stages:
            self._stages[processor.core] = _Stages()

    def unpacking(self, processor: Processor, operation: Operation, first: int, second: int) -> None:
        actor = self._actors[processor]
        access, right = Access(actor, UNPACK), operation.second
        bad_left = self._unpack(access, operation.first, first)
        bad_right = self._unpack(access, right, second) if right else None
        if right and operation.pool:
            self._ledgers[right.buffer].is_scaler = True
        results = _results(operation, bad_left, bad_right) if bad_left or bad_right else None
        self._stages[processor.core].unpacked.append((actor.release(), results))

    def value_read(self, processor: Processor, buffer: CircularBuffer, address: int, size: int) -> None:
        access, ledger = Access(self._actors[processor], LOAD), self._ledgers[buffer]
        _check_waited(access, buffer, ledger.front, address, address + size)
        # The kernel holds the whole page, and a list read word by word would be cut into as many segments.
        start = address - (address - buffer.address) % buffer.page_bytes
        garbage = ledger.shadow.read(access, start, max(start + buffer.page_bytes, address + size))
        if garbage and garbage.part(address - start, address - start + size):
            self._state.results.loaded(access, garbage.origin)

    def stages_met(self, unpacker: Processor, packer: Processor, both_ways: bool) -> None:
        unpack, pack = self._actors[unpacker], self._state.actor(packer)
        pack.acquire(unpack.release())
        if both_ways:
            unpack.acquire(pack.release())

    def computed(self, processor: Processor, operation: Operation, dst: int) -> None:
        stages = self._stages[processor.core]
        stages.unpacker_knew, results = stages.unpacked.popleft()
        tiles = stages.math
        if results or (tiles and not operation.accumulate):
            for index, result in enumerate(results or [None], dst):
                _put(tiles, index, either(tiles.get(index), result) if operation.accumulate else result)

    def function_applied(self, processor: Processor, name: str, inputs: tuple[int, ...], dst: int) -> None:
        tiles = self._stages[processor.core].math
        if not tiles:
            return
        operands = [tiles.get(index) for index in inputs]
        if name == "where":  # which side it takes depends on values, so assume that it is the good one
            condition, yes, no = operands
            both = garbage_in(yes.origin, _mask(yes) & _mask(no)) if yes and no else None
            operands = [condition, both]
        result = None
        for operand in operands:
            result = either(result, operand)
        _put(tiles, dst, result)

    def dst_committed(self, processor: Processor) -> None:
        stages = self._stages[processor.core]
        stages.committed.append((stages.unpacker_knew, stages.math))
        stages.math = {}

    def dst_taken(self, processor: Processor) -> None:
        stages = self._stages[processor.core]
        known, stages.packed = stages.committed.popleft()
        stages.pack = None
        if known:
            self._actors[processor].acquire(known)

    def packing(
        self,
        processor: Processor,
        dst: int,
        buffer: CircularBuffer,
        addresses: Sequence[int],
        size: int,
        accumulate: bool,
    ) -> None:
        actor, ledger = self._actors[processor], self._ledgers[buffer]
        stages, shadow = self._stages[processor.core], ledger.shadow
        access = stages.pack
        if access is None or access.site is not processor.site:  # one call can pack many tiles
            access = stages.pack = Access(actor, PACK)
        start, end = addresses[0], addresses[-1] + size
        reserved = ledger.back.granted[actor.slot] - buffer.pushed
        if start < buffer.back or end > buffer.back + reserved * buffer.page_bytes:
            _check_reserved(access, buffer, ledger.back, start, end)
        if end > buffer.address + buffer.pages * buffer.page_bytes:
            _past_the_end(access, buffer)
        tile = stages.packed.get(dst)
        if len(addresses) > 1:
            for row, address in enumerate(addresses):
                bad = tile and garbage_in(tile.origin, _mask(tile)[row].repeat(size // TILE))
                shadow.write(access, address, address + size, bad)
            return
        garbage = tile and Garbage(tile.origin, bytes_of(_mask(tile), buffer.format))
        if accumulate:
            garbage = either(garbage, shadow.garbage_in(access, start, end, reading=True))
        shadow.write(access, start, end, garbage)

    def packing_block(
        self, processor: Processor, dsts: range, buffer: CircularBuffer, address: int, accumulate: bool
    ) -> None:
        size = buffer.format.tile_bytes
        end = address + len(dsts) * size
        added_to = self._ledgers[buffer].shadow.overlapping(address, end) if accumulate else ()
        if self._stages[processor.core].packed or any(segment.garbage for segment in added_to):
            for dst, start in zip(dsts, range(address, end, size), strict=True):
                self.packing(processor, dst, buffer, (start,), size, accumulate)
        else:
            self.packing(processor, dsts[0], buffer, (address,), end - address, accumulate=False)

    def _unpack(self, access: Access, operand: Operand, start: int) -> list[Garbage | None] | None:
        """Read an operand, and give the bad elements of each of its tiles if any has some."""
        buffer, size = operand.buffer, operand.size
        ledger = self._ledgers[buffer]
        end = start + size if operand.count == 1 else start + operand.extent
        waited = ledger.front.granted[access.actor.slot] - buffer.popped
        if start < buffer.front or end > buffer.front + waited * buffer.page_bytes:
            _check_waited(access, buffer, ledger.front, start, end)
        if end > buffer.address + buffer.pages * buffer.page_bytes:
            _past_the_end(access, buffer)
        read = ledger.shadow.read
        if operand.count == 1:
            garbage = read(access, start, end)
            return _tiles_of([garbage], operand) if garbage else None
        if size >= buffer.format.tile_bytes:
            runs = ledger.shadow.read_runs(access, range(start, end, operand.stride), size)
            return _tiles_of(runs, operand) if any(runs) else None
        # One call tilizes every column of these rows, so it may as well read them as a whole.
        column = (start - buffer.front) // size
        garbage = read(access, buffer.front, buffer.front + TILE * operand.stride)
        if not garbage:
            return None
        rows = garbage.spread(TILE * operand.stride).reshape(TILE, operand.stride // size, TILE, -1)
        return [garbage_in(garbage.origin, np.asarray(rows[:, column].any(axis=2)))]


def _check_waited(access: Access, buffer: CircularBuffer, front: End, start: int, end: int) -> None:
    granted = front.granted[access.actor.slot]
    waited, page = max(granted - buffer.popped, 0), _page(buffer, buffer.front, start, end)
    if 0 <= page < (buffer.pages if buffer.description.tensor and not granted else waited):
        return  # what a tensor holds is there with no wait
    raise fault(
        "tile_index",
        f"This reads page {page} from the front of {buffer.description}, and {were(waited)} waited for.",
        access,
        [("The last cb_wait_front", front.last_grant(access.actor))],
        f"Await cb_wait_front({buffer.index}, {abs(page) + 1}) first. Tiles count from 0 at the front, "
        "which every pop moves.",
    )


def _check_reserved(access: Access, buffer: CircularBuffer, back: End, start: int, end: int) -> None:
    granted = back.granted[access.actor.slot]
    reserved, page = max(granted - buffer.pushed, 0), _page(buffer, buffer.back, start, end)
    if 0 <= page < (buffer.pages if buffer.description.tensor and not granted else reserved):
        return
    raise fault(
        "pack_without_reserve",
        f"This packs into page {page} from the back of {buffer.description}, and {were(reserved)} reserved.",
        access,
        [("The last cb_reserve_back", back.last_grant(access.actor))],
        f"Reserve every page before packing into it, and see that a tile of "
        f"{counted(buffer.format.tile_bytes, 'byte')} fits a page.",
    )


def _past_the_end(access: Access, buffer: CircularBuffer) -> None:
    raise fault(
        "straddled_wrap",
        f"This {access.kind} runs over the end of {buffer.description}, which has {buffer.pages} pages.",
        access,
        fix="A tile index does not wrap: make the buffer's size a multiple of the pages used at once.",
    )


def _page(buffer: CircularBuffer, origin: int, start: int, end: int) -> int:
    """The page furthest from `origin` that these bytes touch."""
    return ((start if start < origin else end - 1) - origin) // buffer.page_bytes


def _tiles_of(runs: list[Garbage | None], operand: Operand) -> list[Garbage | None]:
    size = operand.buffer.format.tile_bytes
    parts = [run and run.part(start, start + size) for run in runs for start in range(0, operand.size, size)]
    return [part and _tile_of(part, operand.buffer) for part in parts]


def _tile_of(garbage: Garbage, buffer: CircularBuffer) -> Garbage:
    return Garbage(garbage.origin, elements_of(garbage.spread(buffer.format.tile_bytes), buffer.format))


def _results(
    operation: Operation, left: list[Garbage | None] | None, right: list[Garbage | None] | None
) -> list[Garbage | None]:
    left = left or [None] * (operation.first.tiles * operation.calls)
    right = right or [None] * (operation.second.tiles * operation.calls if operation.second else 0)
    origin = next((tile.origin for tile in left + right if tile), None)
    masks = results_of(operation, [_mask(tile) for tile in left], [_mask(tile) for tile in right])
    return [origin and garbage_in(origin, mask) for mask in masks]


def _mask(tile: Garbage | None) -> Mask:
    return _CLEAN if tile is None or tile.mask is None else tile.mask


def _put(tiles: Tiles, index: int, tile: Garbage | None) -> None:
    if tile:
        tiles[index] = tile
    else:
        tiles.pop(index, None)
