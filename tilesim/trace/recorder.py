"""Turns the engine's events into a trace's rows. It is the only part of tracing that sees the engine."""

import atexit
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tilesim.engine.allocator import Block
from tilesim.engine.circular import CircularBuffer
from tilesim.engine.commands import PROGRAM_WORDS, WORD_STRIDE, Command, LoadedProgram
from tilesim.engine.machine import Machine
from tilesim.engine.memory import Addresses, Skipped
from tilesim.engine.nodes import Core
from tilesim.engine.observer import Observer
from tilesim.engine.operations import Operation
from tilesim.engine.processor import Processor
from tilesim.engine.sites import line_of
from tilesim.engine.transfer import MULTICAST, READ, Transfer
from tilesim.errors import InputError, KernelError, TilesimError
from tilesim.program import Tensor
from tilesim.trace.device import describe_device
from tilesim.trace.schema import BARRIERS, ISSUES, KERNELS, L1, LANES, NONE, WAITS, Kind
from tilesim.trace.writer import TraceWriter

_CELLS_PER_FLUSH = 7 * 2**13
# Plain numbers, since an enum's members are slow to reach and to convert.
_Kind = SimpleNamespace(**{kind.name: int(kind) for kind in Kind})
_ISSUE_KINDS = {kind.name.lower(): int(kind) for kind in ISSUES}
_WAITS = {name: number for number, name in enumerate(WAITS)}

# Recorders that are still open, by the file that each will become.
_unfinished: dict[str, "Recorder"] = {}


@atexit.register
def _finish_all() -> None:
    # What ended the script. At a prompt, it is only the last error of many.
    fatal = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
    for recorder in list(_unfinished.values()):
        recorder.abandon(fatal)


class Recorder(Observer):
    times = True

    def __init__(self, path: Path, *, values: bool) -> None:
        path = path.expanduser().absolute()
        self._target = os.path.realpath(path)
        if self._target in _unfinished:  # as when a notebook's cell is run again
            _unfinished[self._target].abandon()
        self._writer = writer = TraceWriter(path)
        self._events, self._transfers = writer.cells["events"], writer.cells["transfers"]
        self._sites, self._text = writer.sites, writer.text
        self._keeps_values = values
        self._error: BaseException | None = None
        self._issued = 0
        self._owners = 0
        self._owner_of: dict[Tensor | LoadedProgram, int] = {}
        self._programs: dict[LoadedProgram, int] = {}
        self._buffers: dict[CircularBuffer, int] = {}
        self._word_reads: dict[Processor, list[Transfer]] = {}  # reads that will change semaphores

    def _record(self, processor: Processor, kind: int, a: int = 0, b: int = 0, c: int = 0) -> None:
        code, offset = processor.site
        try:
            site = self._sites[id(code)][offset]
        except KeyError:
            site = self._writer.new_site(code, offset, line_of(processor.site))
        events = self._events
        events += (self._lanes[processor.index], kind, processor.now, site, a, b, c)
        if len(events) > _CELLS_PER_FLUSH:
            self._writer.flush()

    def _record_host(self, kind: int, a: int, b: int, c: int = 0) -> None:
        self._writer.add("events", self._host, kind, self._machine.clock.now, NONE, a, b, c)

    # The host.
    def attached(self, machine: Machine) -> None:
        self._machine = machine
        self._host = machine.core_count * LANES
        self._lanes = [lane for lane in range(self._host) if lane % LANES != L1]  # by processor
        self._dst_masks = [0] * machine.core_count
        self._firmware_bytes = machine.spec.l1_reserved_bytes
        self._writer.begin({"device": describe_device(machine.spec, machine.topology)})
        _unfinished[self._target] = self

    def tensor_made(self, tensor: Tensor, blocks: dict[int, Block], filled: bool) -> None:
        self._allocated(tensor, repr(tensor)[1:-1], list(blocks.items()) if tensor.memory == "l1" else [])

    def tensor_freed(self, tensor: Tensor, blocks: dict[int, Block]) -> None:
        self._record_host(Kind.FREE, self._owner_of.pop(tensor), self._text(tensor.name))

    def program_loaded(self, loaded: LoadedProgram) -> None:
        program, add, text, words = loaded.program, self._writer.add, self._text, loaded.words_address
        words_end = words + PROGRAM_WORDS * WORD_STRIDE
        number = add("programs", self._owners, text(program.math_fidelity), words, words_end)
        self._programs[loaded] = number
        for index, value in enumerate(program.semaphores):
            add("semaphores", number, words + index * WORD_STRIDE, value % 2**32)
        blocks = []
        for core, buffers in zip(self._machine.cores, loaded.buffers, strict=True):
            for index, buffer in sorted(buffers.items()):
                names = text(buffer.description.name or ""), text(buffer.format.name)
                shape = buffer.address, buffer.pages, buffer.page_bytes
                self._buffers[buffer] = add("buffers", number, core.index, index, *names, *shape)
            own = {(buffer.address, repr(buffer.description)) for buffer in buffers.values()}
            blocks += [(core.index, b) for b in core.allocator.blocks if (b.address, b.label) in own]
        self._allocated(loaded, f"program {program.name}", blocks)

    def _allocated(self, owner: Tensor | LoadedProgram, name: str, blocks: list[tuple[int, Block]]) -> None:
        number = self._owner_of[owner] = self._owners
        self._owners += 1
        self._record_host(Kind.ALLOCATE, number, self._text(name))
        for core, block in blocks:
            self._writer.add("blocks", number, core, block.address, block.size, self._text(block.label))

    def program_stopped(self, loaded: LoadedProgram) -> None:
        self._record_host(Kind.FREE, self._owner_of.pop(loaded), self._text(f"program {loaded.program.name}"))
        del self._programs[loaded]
        for buffers in loaded.buffers:
            for buffer in buffers.values():
                del self._buffers[buffer]

    def command_started(self, command: Command) -> None:
        self._record_host(Kind.LAUNCH, command.number, self._text(command.handler), command.released or 0)

    def command_ended(self, command: Command) -> None:
        self._record_host(Kind.END, command.number, self._text(command.handler))

    def failed(self, error: BaseException) -> None:
        self._error = error

    def abandon(self, error: BaseException | None = None) -> None:
        """Finish the trace of a session that nobody has closed."""
        try:
            self.closed(self._error or error)
        except InputError as failure:
            print(f"error: {failure}", file=sys.stderr)

    def closed(self, error: BaseException | None) -> None:
        if _unfinished.get(self._target) is not self:
            return
        del _unfinished[self._target]
        try:
            self._writer.finish(self._ending(error), error)
        except InputError as failure:
            if error is None:
                raise
            print(f"error: {failure}", file=sys.stderr)  # the run's own error matters more

    def _ending(self, error: BaseException | None) -> dict[str, Any]:
        machine = self._machine
        busy = list(machine.busy_processors())
        clocks = (processor.now for driver in machine.drivers.values() for processor in driver.processors)
        last = max([machine.clock.now, *clocks])
        blocked = {self._lanes[processor.index] for processor in busy if self._record_block(processor, last)}
        ending: dict[str, Any] = {
            "outcome": "unfinished" if machine.dispatcher.active else "finished",
            "cycles": last if machine.dispatcher.active else machine.dispatcher.last_end,
            "l1_peak_bytes": [core.allocator.peak for core in machine.cores],
        }
        if isinstance(error, KernelError):
            self._record_fault(error, blocked, last)
            ending["outcome"] = "faulted"
        elif isinstance(error, KeyboardInterrupt):
            ending["outcome"] = "interrupted"
        if isinstance(error, TilesimError):
            ending["error"] = {"code": error.code, "message": self._writer.without_folders(error.message)}
        return ending

    def _record_block(self, processor: Processor, until: int) -> bool:
        wait = processor.wait
        if wait is None or wait.is_met:
            return False
        lane, (code, offset) = self._lanes[processor.index], processor.site
        site = self._writer.new_site(code, offset, line_of(processor.site))
        buffer = self._buffers[wait.buffer] if wait.buffer else NONE
        self._writer.add("events", lane, Kind.STALL, until, site, _WAITS[wait.reason], 1, 0)
        self._writer.add("blocked", lane, buffer, wait.address, wait.amount, int(wait.at_least))
        return True

    def _record_fault(self, error: KernelError, blocked: set[int], last: int) -> None:
        core = self._machine.core_at.get(error.core, self._machine.cores[0])
        lanes = [core.index * LANES + role for role in KERNELS.get(error.kernel, KERNELS["reader"])]
        there = [
            self._lanes[processor.index]
            for processor in self._machine.busy_processors()
            if processor.core is core and line_of(processor.site) == error.line
        ]
        lane = next((lane for lane in there if lane in lanes), lanes[0])
        site = self._writer.place(error.file, error.line, "", 0, 0)
        cycle = last if lane in blocked or error.code == "deadlock" else min(error.cycle, last)
        self._writer.add("events", self._host, Kind.FAULT, cycle, site, lane, 0, 0)

    # Any processor.
    def kernel_started(self, processor: Processor) -> None:
        command = processor.job.command
        self._record(processor, _Kind.START, command.number, self._programs[command.loaded])

    def kernel_returned(self, processor: Processor) -> None:
        self._record(processor, _Kind.RETURN, processor.job.command.number)

    def stalled(self, processor: Processor, reason: str) -> None:
        self._record(processor, _Kind.STALL, _WAITS[reason])

    def spent(self, processor: Processor) -> None:
        self._record(processor, _Kind.SPEND)

    def printed(self, processor: Processor, text: str) -> None:
        self._record(processor, _Kind.PRINT, self._text(text))

    def zone_marked(self, processor: Processor, name: str, entering: bool) -> None:
        self._record(processor, _Kind.ENTER_ZONE if entering else _Kind.LEAVE_ZONE, self._text(name))

    def reserved(self, processor: Processor, buffer: CircularBuffer, pages: int) -> None:
        self._record(processor, _Kind.RESERVE, self._buffers[buffer], pages)

    def pushing(self, processor: Processor, buffer: CircularBuffer, pages: int) -> None:
        values = self._keep_values(processor.core, buffer, pages) if self._keeps_values else NONE
        self._record(processor, _Kind.PUSH, self._buffers[buffer], pages, values)

    def _keep_values(self, core: Core, buffer: CircularBuffer, pages: int) -> int:
        data, size = bytearray(), buffer.page_bytes
        for page in range(buffer.pushed, buffer.pushed + pages):
            held = core.memory.read(buffer.address + page % buffer.pages * size, size)
            if isinstance(held, Skipped):
                return NONE
            data += held
        return self._writer.values(bytes(data))

    def waited(self, processor: Processor, buffer: CircularBuffer, pages: int) -> None:
        self._record(processor, _Kind.WAIT, self._buffers[buffer], pages)

    def popping(self, processor: Processor, buffer: CircularBuffer, pages: int) -> None:
        self._record(processor, _Kind.POP, self._buffers[buffer], pages)

    # Readers and writers.
    def issued(self, processor: Processor, transfer: Transfer) -> None:
        transfer.number = number = self._issued
        self._issued = number + 1
        self._record(processor, _ISSUE_KINDS[transfer.kind], number, transfer.peer, transfer.size)

    def booked(self, processor: Processor, transfer: Transfer) -> None:
        is_read = transfer.kind is READ
        self._transfers += (
            transfer.number,
            transfer.noc,
            self._writer.group(transfer.targets) if transfer.kind is MULTICAST else NONE,
            transfer.local_address,
            transfer.remote_address,
            transfer.start,
            transfer.start if is_read else transfer.flushed,
            transfer.done,
            transfer.contention,
            transfer.dram_cycles,
        )
        if is_read and transfer.local_address < self._firmware_bytes:
            self._word_reads.setdefault(processor, []).append(transfer)

    def landed(self, transfer: Transfer, core: Core, time: int) -> None:
        address = transfer.remote_address
        value = _word(core, address) if address < self._firmware_bytes else NONE
        self._events += (core.index * LANES + L1, _Kind.LAND, time, NONE, transfer.number, address, value)
        if transfer.size > WORD_STRIDE and value != NONE:
            self._record_words(core, address + WORD_STRIDE, address + transfer.size, time, NONE)

    def _record_words(self, core: Core, start: int, end: int, time: int, setter: int) -> None:
        lane = core.index * LANES + L1
        for address in range(start, min(end, self._firmware_bytes), WORD_STRIDE):
            if (value := _word(core, address)) != NONE:
                self._events += (lane, Kind.CHANGE_WORD, time, NONE, address, value, setter)

    def barrier_passed(self, processor: Processor, kind: str, noc: int, trid: int | None) -> None:
        self._record(processor, _Kind.BARRIER, BARRIERS.index(kind), noc)
        if self._word_reads and kind == READ:
            for read in self._word_reads.pop(processor, []):
                start, lane = read.local_address, self._lanes[processor.index]
                self._record_words(processor.core, start, start + read.size, processor.now, lane)

    def semaphore_set(self, processor: Processor, address: int, value: int) -> None:
        self._record(processor, _Kind.SET_SEMAPHORE, address, value)

    def set_applied(self, processor: Processor, address: int, value: int, time: int) -> None:
        lane, setter = processor.core.index * LANES + L1, self._lanes[processor.index]
        self._events += (lane, Kind.CHANGE_WORD, time, NONE, address, value, setter)

    def semaphore_waited(self, processor: Processor, address: int, value: int, at_least: bool) -> None:
        self._record(processor, _Kind.WAIT_SEMAPHORE, address, value, at_least)

    def loaded(self, processor: Processor, addresses: Sequence[int] | Addresses, size: int) -> None:
        self._record(processor, _Kind.LOAD, int(addresses[0]) if len(addresses) else 0, len(addresses) * size)

    def storing(self, processor: Processor, address: int, data: bytes) -> None:
        self._record(processor, _Kind.STORE, address, len(data))

    def copying(self, processor: Processor, sources: Addresses, targets: Addresses, size: int) -> None:
        self._record(processor, _Kind.COPY, int(targets[0]) if len(targets) else 0, len(targets) * size)

    # Compute.
    def unpacking(self, processor: Processor, operation: Operation, first: int, second: int) -> None:
        buffers = self._buffers
        other = buffers[operation.second.buffer] if operation.second else NONE
        name = self._text(operation.name)
        self._record(processor, _Kind.UNPACK, name, buffers[operation.first.buffer], other)

    def value_read(self, processor: Processor, buffer: CircularBuffer, address: int, size: int) -> None:
        self._record(processor, _Kind.READ_VALUE, self._buffers[buffer])

    def dst_acquired(self, processor: Processor) -> None:
        self._dst_masks[processor.core.index] = 0
        wide = processor.job.command.loaded.program.fp32_dest_acc_en
        self._record(processor, _Kind.ACQUIRE_DST, 4 if wide else 8)

    def computed(self, processor: Processor, operation: Operation, dst: int) -> None:
        written, core = (1 << operation.dst_tiles) - 1 << dst, processor.core.index
        held = self._dst_masks[core] = self._dst_masks[core] | written
        self._record(processor, _Kind.COMPUTE, self._text(operation.name), written, held)

    def function_applied(self, processor: Processor, name: str, inputs: tuple[int, ...], dst: int) -> None:
        core = processor.core.index
        held = self._dst_masks[core] = self._dst_masks[core] | 1 << dst
        self._record(processor, _Kind.FUNCTION, self._text(name), 1 << dst, held)

    def dst_committed(self, processor: Processor) -> None:
        self._record(processor, _Kind.COMMIT_DST, self._dst_masks[processor.core.index])

    def dst_taken(self, processor: Processor) -> None:
        self._record(processor, _Kind.TAKE_DST)

    def packing(
        self,
        processor: Processor,
        dst: int,
        buffer: CircularBuffer,
        addresses: Sequence[int],
        size: int,
        accumulate: bool,
    ) -> None:
        self._record(processor, _Kind.PACK, self._buffers[buffer], dst)

    def dst_released(self, processor: Processor) -> None:
        self._record(processor, _Kind.RELEASE_DST)


def _word(core: Core, address: int) -> int:
    data = core.memory.read(address, 4)
    return NONE if isinstance(data, Skipped) else int.from_bytes(data, "little")
