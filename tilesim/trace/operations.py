"""Turns what processors do into a trace's rows."""

from functools import partial
from types import SimpleNamespace

from tilesim.engine import buffers, compute, movers, noc, time
from tilesim.engine.control import WORD_STRIDE, Chip, Finish, LoadedProgram, Start
from tilesim.engine.memory import Node, Skipped
from tilesim.engine.time import Processor, observes
from tilesim.trace.schema import BARRIERS, L1, LANES, NONE, WAITS, Kind
from tilesim.trace.writer import TraceWriter

_CELLS_PER_FLUSH = 7 * 2**13
# Plain numbers, since an enum's members are slow to reach and to convert.
_Kind = SimpleNamespace(**{kind.name: int(kind) for kind in Kind})
_WAITS = {name: number for number, name in enumerate(WAITS)}
_KINDS: dict[type, int] = {
    buffers.ReserveBack: _Kind.RESERVE,
    buffers.WaitFront: _Kind.WAIT,
    buffers.PopFront: _Kind.POP,
    noc.Read: _Kind.READ,
    noc.Write: _Kind.WRITE,
    noc.Multicast: _Kind.MULTICAST,
    noc.Increment: _Kind.ATOMIC,
    time.EnterZone: _Kind.ENTER_ZONE,
    time.LeaveZone: _Kind.LEAVE_ZONE,
    time.Spend: _Kind.SPEND,
    noc.SetState: _Kind.SPEND,
    compute.TakeDst: _Kind.TAKE_DST,
    compute.ReleaseDst: _Kind.RELEASE_DST,
}
_BARRIERS = {
    kind: BARRIERS.index(name)
    for kind, name in {
        noc.ReadBarrier: "read",
        noc.WriteBarrier: "write",
        noc.AtomicBarrier: "atomic",
        noc.Flush: "flush",
    }.items()
}


class OperationRecorder:
    def __init__(self, writer: TraceWriter, keeps_values: bool) -> None:
        self._writer = writer
        self._events, self._transfers = writer.cells["events"], writer.cells["transfers"]
        self._sites, self._text = writer.sites, writer.text
        self._keeps_values = keeps_values
        self._programs: dict[LoadedProgram, int] = {}
        self._buffers: dict[buffers.CircularBuffer, int] = {}
        self._in_flight: dict[int, noc.Transfer] = {}

    def _attach(self, chip: Chip) -> None:
        self._chip = chip
        self._lanes = [lane for lane in range(len(chip.cores) * LANES) if lane % LANES != L1]  # by processor
        self._dst_masks = [0] * len(chip.cores)
        self._firmware_bytes = chip.spec.l1_reserved_bytes

    def _record(
        self, processor: Processor, kind: int, a: int = 0, b: int = 0, c: int = 0, early: int = 0
    ) -> None:
        code, offset = processor.site
        try:
            site = self._sites[id(code)][offset]
        except KeyError:
            site = self._writer.new_site(processor.site)
        events = self._events
        events += (self._lanes[processor.index], kind, processor.now - early, site, a, b, c)
        if len(events) > _CELLS_PER_FLUSH:
            self._writer.flush()

    # Any processor.
    @observes(Start)
    def _start(self, processor: Processor, start: Start) -> None:
        command = start.job.command
        self._record(processor, _Kind.START, command.number, self._programs[command.loaded])

    @observes(Finish)
    def _finish(self, processor: Processor, finish: Finish) -> None:
        self._record(processor, _Kind.RETURN, finish.job.command.number)

    @observes(time.Stall)
    def _stall(self, processor: Processor, stall: time.Stall) -> None:
        self._record(processor, _Kind.STALL, _WAITS[stall.reason])

    @observes(time.Spend, noc.SetState, compute.TakeDst, compute.ReleaseDst)
    def _plain(self, processor: Processor, operation: time.Operation) -> None:
        self._record(processor, _KINDS[type(operation)])

    @observes(time.Print)
    def _print(self, processor: Processor, line: time.Print) -> None:
        if not line.processors:
            self._record(processor, _Kind.PRINT, self._text(line.text))

    @observes(time.EnterZone, time.LeaveZone)
    def _zone(self, processor: Processor, mark: time.EnterZone | time.LeaveZone) -> None:
        self._record(processor, _KINDS[type(mark)], self._text(mark.name))

    @observes(buffers.BufferOperation)
    def _buffer_call(self, processor: Processor, call: buffers.BufferOperation) -> None:
        self._record(processor, _KINDS[type(call)], self._buffers[call.buffer], call.pages)

    @observes(buffers.PushBack)
    def _push(self, processor: Processor, push: buffers.PushBack) -> None:
        values = self._keep_values(processor, push.buffer, push.pages) if self._keeps_values else NONE
        self._record(processor, _Kind.PUSH, self._buffers[push.buffer], push.pages, values)

    def _keep_values(self, processor: Processor, buffer: buffers.CircularBuffer, pages: int) -> int:
        data, size = bytearray(), buffer.page_bytes
        for page in range(buffer.pushed - pages, buffer.pushed):
            held = processor.core.read(buffer.address + page % buffer.pages * size, size, processor.now)
            if isinstance(held, Skipped):
                return NONE
            data += held
        return self._writer.values(bytes(data))

    # Readers and writers.
    @observes(noc.Transfer)
    def _issue(self, processor: Processor, transfer: noc.Transfer) -> None:
        self._in_flight[transfer.number] = transfer
        self._record(processor, _KINDS[type(transfer)], transfer.number, transfer.peer.index, transfer.size)

    @observes(noc.Itinerary)
    def _itinerary(self, times: noc.Itinerary) -> None:
        transfer = self._in_flight.pop(times.number)
        group = self._writer.group(transfer.targets) if isinstance(transfer, noc.Multicast) else NONE
        self._transfers += (times.number, transfer.noc, group, transfer.local, transfer.remote, *times[1:])
        if isinstance(transfer, noc.Read) and transfer.local < self._firmware_bytes:
            reader = transfer.port.processor
            self._record_words(
                reader.core, transfer.local, transfer.size, times.done, self._lanes[reader.index]
            )

    @observes(noc.Delivery)
    def _delivery(self, delivery: noc.Delivery) -> None:
        (send, node, cycle), address = delivery, delivery.send.remote
        if not node.is_bank:
            value = _word(node, address, cycle) if address < self._firmware_bytes else NONE
            self._events += (node.index * LANES + L1, _Kind.LAND, cycle, NONE, send.number, address, value)
            if send.size > WORD_STRIDE and value != NONE:
                self._record_words(node, address + WORD_STRIDE, send.size - WORD_STRIDE, cycle, NONE)

    def _record_words(self, core: Node, start: int, size: int, cycle: int, setter: int) -> None:
        for address in range(start, min(start + size, self._firmware_bytes), WORD_STRIDE):
            if (value := _word(core, address, cycle)) != NONE:
                self._change_word(core, cycle, address, value, setter)

    def _change_word(self, core: Node, cycle: int, address: int, value: int, setter: int) -> None:
        self._events += (core.index * LANES + L1, _Kind.CHANGE_WORD, cycle, NONE, address, value, setter)

    @observes(noc.Barrier)
    def _barrier(self, processor: Processor, barrier: noc.Barrier) -> None:
        self._record(processor, _Kind.BARRIER, _BARRIERS[type(barrier)], barrier.noc)

    @observes(movers.SetSemaphore)
    def _set_semaphore(self, processor: Processor, store: movers.SetSemaphore) -> None:
        self._record(processor, _Kind.SET_SEMAPHORE, store.address, store.value)
        # The changes to a core's L1 are kept in order of time.
        change = processor.core, processor.now, store.address, store.value, self._lanes[processor.index]
        processor.timeline.call_at(processor.now, partial(self._change_word, *change))

    @observes(movers.WaitSemaphore)
    def _wait_semaphore(self, processor: Processor, wait: movers.WaitSemaphore) -> None:
        self._record(processor, _Kind.WAIT_SEMAPHORE, wait.address, wait.value, wait.at_least)

    @observes(movers.Load)
    def _load(self, processor: Processor, load: movers.Load) -> None:
        self._record(processor, _Kind.LOAD, load.start, len(load.data))

    @observes(movers.Store)
    def _store(self, processor: Processor, store: movers.Store) -> None:
        self._record(processor, _Kind.STORE, store.address, len(store.data))

    @observes(movers.Copy)
    def _copy(self, processor: Processor, copy: movers.Copy) -> None:
        self._record(processor, _Kind.COPY, copy.targets.item(0), len(copy.targets) * copy.size)

    # Compute.
    @observes(compute.Unpack)
    def _unpack(self, processor: Processor, unpack: compute.Unpack) -> None:
        function, numbers = unpack.function, self._buffers
        second = numbers[function.second.buffer] if function.second else NONE
        self._record(
            processor, _Kind.UNPACK, self._text(function.name), numbers[function.first.buffer], second
        )

    @observes(compute.ReadValue)
    def _read_value(self, processor: Processor, read: compute.ReadValue) -> None:
        self._record(processor, _Kind.READ_VALUE, self._buffers[read.buffer])

    @observes(compute.AcquireDst)
    def _acquire(self, processor: Processor, acquire: compute.AcquireDst) -> None:
        self._dst_masks[processor.core.index] = 0
        self._record(processor, _Kind.ACQUIRE_DST, acquire.tiles)

    @observes(compute.MatrixStep)
    def _matrix_step(self, processor: Processor, step: compute.MatrixStep) -> None:
        function = step.unpack.function
        self._fill_dst(
            processor, _Kind.COMPUTE, function.name, (1 << function.dst_tiles) - 1 << step.unpack.dst
        )

    @observes(compute.VectorStep)
    def _vector_step(self, processor: Processor, step: compute.VectorStep) -> None:
        self._fill_dst(processor, _Kind.FUNCTION, step.function.name.replace("_tile", ""), 1 << step.output)

    def _fill_dst(self, processor: Processor, kind: int, name: str, written: int) -> None:
        self._dst_masks[processor.core.index] |= written
        self._record(processor, kind, self._text(name), written, self._dst_masks[processor.core.index])

    @observes(compute.CommitDst)
    def _commit(self, processor: Processor, _: compute.CommitDst) -> None:
        self._record(processor, _Kind.COMMIT_DST, self._dst_masks[processor.core.index])

    @observes(compute.Packing)
    def _pack(self, processor: Processor, pack: compute.Packing) -> None:
        buffer, tiles = self._buffers[pack.buffer], pack.tiles if isinstance(pack, compute.Pack) else 1
        for tile in range(tiles):
            self._record(
                processor, _Kind.PACK, buffer, pack.dst + tile, early=(tiles - 1 - tile) * pack.tile_cycles
            )


def _word(core: Node, address: int, cycle: int) -> int:
    data = core.read(address, 4, cycle)
    return NONE if isinstance(data, Skipped) else int.from_bytes(data, "little")
