"""Follows lanes without meaning through transfers and compute, and warns where they reach a sum or an output.

Zeros there do no harm, and kernels mask such lanes in many ways. So this goes by the values, and a
timing-only session goes without it.
"""

from collections.abc import Sequence

from tilesim.checks.blanks import Blank, Blanks, summed
from tilesim.checks.clocks import CALL, Access
from tilesim.checks.dst_blanks import DstBlanks, Sources
from tilesim.checks.report import Finding
from tilesim.checks.state import State
from tilesim.checks.sums import check_shared_exponents
from tilesim.engine import compute, movers, noc
from tilesim.engine.compute.matrix_functions import Reduce
from tilesim.engine.compute.registers import Half
from tilesim.engine.control import events
from tilesim.engine.memory import Node, Payload, Skipped
from tilesim.engine.time import Processor, observes
from tilesim.numerics import TILE, Format, decode_tiles, format_named, masks
from tilesim.numerics.masks import Lanes
from tilesim.program import Tensor

_REDUCES = (
    'A reduce by "row" fills only the first column, by "col" the first row, and by "scalar" one element. '
    'Broadcast those with dim="col", "row" and "scalar".'
)
_SHAPES = (
    'To repeat a single row, column or element, broadcast it with dim="row", "col" or "scalar". Otherwise '
    "give the output the input's shape, or mask the padding."
)


class LaneChecks:
    def __init__(self, state: State) -> None:
        self._state = state
        self._nodes = [Blanks() for _ in state.chip.nodes]
        self._unpacked: dict[compute.Unpack, Sources] = {}
        self._halves: dict[Half, DstBlanks] = {}

    def pad(self, tensor: Tensor) -> None:
        size, source = format_named(tensor.format).tile_bytes, f"the padding of {tensor.name}"
        blanks: dict[tuple[int, int], Blank] = {}
        for node, address, corner in tensor._tiles():
            if corner != (TILE, TILE):
                blank = blanks.get(corner) or blanks.setdefault(
                    corner, Blank(masks.ALL_LANES ^ masks.corner(*corner), source)
                )
                self._nodes[node].replace(address, size, [(0, size, blank)])

    @observes(events.TensorFreed)
    def tensor_freed(self, event: events.TensorFreed) -> None:
        for node, address in event.tensor._homes:
            self._nodes[node].replace(address, event.tensor.page_bytes, [])

    @observes(events.ProgramStopped)
    def program_stopped(self, event: events.ProgramStopped) -> None:
        for blanks, buffers in zip(self._nodes, event.loaded.buffers, strict=False):
            for buffer in buffers.values():
                if not buffer.description.tensor:
                    blanks.replace(buffer.address, buffer.end - buffer.address, [])

    @observes(events.TensorRead)
    def tensor_read(self, event: events.TensorRead) -> None:
        tensor, number_format = event.tensor, format_named(event.tensor.format)
        for node, address, corner in tensor._tiles() if tensor.layout == "tile" else ():
            size, blank = self._nodes[node].tiles.get(address, (0, None))
            if not (blank and (lanes := blank.lanes & masks.corner(*corner))):
                continue
            ending = f"{lanes.bit_count():,} such lanes of a tile end up among the values of {tensor.name}."
            page = self._state.chip.nodes[node].contents.read(address, size)
            if blank.changed and (blank.is_broadcast or _holds_values(page, number_format, lanes)):
                problem = (
                    f"This {'repeats' if blank.is_broadcast else 'changes'} {blank.source}, and {ending}"
                )
                fix = _REDUCES if blank.reduce else _SHAPES
                Finding("blank_lanes", problem, blank.changed, [("The reduce", blank.reduce)], fix).warn()
                return
            if blank.reduce and _lies_across(~blank.lanes, *corner):
                problem = f"This reduce leaves all but one row or column blank, and {ending}"
                Finding("blank_lanes", problem, blank.reduce, fix=_REDUCES).warn()
                return

    @observes(noc.Read)
    def read(self, processor: Processor, read: noc.Read) -> None:
        self._copy(read.peer, read.remote, read.size, [processor.core.index], read.local)

    @observes(noc.Write)
    def written(self, processor: Processor, write: noc.Write) -> None:
        targets = write.targets if isinstance(write, noc.Multicast) else [write.peer.index]
        self._copy(processor.core, write.local, write.size, targets, write.remote)

    def _copy(self, source: Node, start: int, size: int, targets: Sequence[int], address: int) -> None:
        blanks = self._nodes[source.index]
        tiles = blanks.within(start, size) if blanks.tiles else []
        for target in targets:
            if tiles or self._nodes[target].tiles:
                self._nodes[target].replace(address, size, tiles)

    @observes(movers.Store, movers.Copy, compute.PackRows)
    def overwritten(
        self, processor: Processor, change: movers.Store | movers.Copy | compute.PackRows
    ) -> None:
        if (blanks := self._nodes[processor.core.index]).tiles:
            if isinstance(change, movers.Copy):
                blanks.replace(*movers.span(change.targets, change.size), [])
            else:
                size = (
                    len(change.data)
                    if isinstance(change, movers.Store)
                    else change.rows.stop - change.address
                )
                blanks.replace(change.address, size, [])

    @observes(compute.Unpack)
    def unpacked(self, processor: Processor, unpack: compute.Unpack) -> None:
        function, blanks = unpack.function, self._nodes[processor.core.index]
        is_reduce = isinstance(function, Reduce)
        if not (blanks.tiles or is_reduce):
            return
        first = blanks.in_operand(function.first, unpack.first)
        second = blanks.in_operand(function.second, unpack.second) if function.second else []
        if is_reduce or any(first) or any(second):
            are_inputs = self._is_input(function.first) and self._is_input(function.operands[-1])
            pages = unpack.registers.last_pages
            call = Access(self._state.actors[processor], CALL)
            self._unpacked[unpack] = Sources(call, first, second, pages, are_inputs)

    def _is_input(self, operand: compute.Operand) -> bool:
        producer = self._state.ledgers[operand.buffer].back.actor
        return producer is not None and producer.processor.kernel != "compute"

    @observes(compute.MatrixStep)
    def computed(self, processor: Processor, step: compute.MatrixStep) -> None:
        self._dst(step.registers.math_half).compute(step.unpack, self._unpacked.pop(step.unpack, None))

    @observes(compute.VectorStep)
    def applied(self, processor: Processor, step: compute.VectorStep) -> None:
        dst, call = self._dst(step.half(processor)), None
        if dst.tiles:
            call = Access(self._state.unpackers[processor.core], CALL)
            call.site, call.cycle = processor.site, processor.now
        dst.apply(step, call)

    @observes(compute.Pack)
    def packed(self, processor: Processor, pack: compute.Pack) -> None:
        blanks, size = self._nodes[processor.core.index], pack.buffer.format.tile_bytes
        half = pack.registers.pack_half
        tiles = self._dst(half).tiles
        for number in range(pack.tiles) if tiles or blanks.tiles else ():
            address, blank = pack.address + number * size, tiles.get(pack.dst + number)
            if blank and blank.changed and not pack.buffer.format.element_bytes:
                check_shared_exponents(blank, half.values.peek(pack.dst + number), pack.buffer)
            if pack.accumulate:
                blank = summed(blank, blanks.tiles.get(address, (0, None))[1])
            blanks.replace(address, size, [(0, size, blank)] if blank else [])

    @observes(compute.ReleaseDst)
    def released(self, processor: Processor, release: compute.ReleaseDst) -> None:
        self._halves.pop(release.registers.pack_half, None)

    def _dst(self, half: Half) -> DstBlanks:
        return self._halves.get(half) or self._halves.setdefault(half, DstBlanks(half))


class LaneTracking:
    """Most sessions have no such lanes. So `LaneChecks` observes only from the first padding or reduce on."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._checks: LaneChecks | None = None

    def padded(self, tensor: Tensor) -> None:
        if self._state.chip.values:
            (self._checks or self._begin()).pad(tensor)

    def reducing(self, processor: Processor, unpack: compute.Unpack) -> None:
        if self._state.chip.values and not self._checks:
            self._begin().unpacked(processor, unpack)

    def _begin(self) -> LaneChecks:
        self._checks = LaneChecks(self._state)
        self._state.chip.observers.add(self._checks)
        return self._checks


def _lies_across(filled: Lanes, rows: int, columns: int) -> bool:
    """Whether a row of results is stored as a single column, or a column of them as a single row."""
    beside, below = (filled & line & ~1 for line in (masks.FIRST_ROW, masks.FIRST_COLUMN))
    return bool((columns == 1 and beside) or (rows == 1 and below))


def _holds_values(page: Payload, number_format: Format, lanes: Lanes) -> bool:
    assert not isinstance(page, Skipped)
    return bool(decode_tiles(page, number_format)[0][masks.to_tile(lanes)].any())
