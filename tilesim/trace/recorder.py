"""Records a session: what the host did, each operation, and how it all ended."""

import atexit
import os
import sys
from pathlib import Path
from typing import Any

from tilesim.engine.buffers import BufferOperation
from tilesim.engine.control import WORD_STRIDE, WORDS_BYTES, LoadedProgram, Opened, events
from tilesim.engine.memory import Block
from tilesim.engine.movers import WaitSemaphore
from tilesim.engine.time import Place, Processor, locate, observes
from tilesim.errors import InputError, KernelError, TilesimError
from tilesim.program import Tensor
from tilesim.trace.device import describe_device
from tilesim.trace.operations import OperationRecorder
from tilesim.trace.schema import KERNELS, LANES, NONE, WAITS, Kind
from tilesim.trace.writer import TraceWriter

# Recorders that are still open, by the file that each will become.
_unfinished: dict[str, "Recorder"] = {}


@atexit.register
def _finish_all() -> None:
    # What ended the script. At a prompt, it is only the last error of many.
    fatal = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
    for recorder in list(_unfinished.values()):
        recorder.abandon(fatal)


class Recorder(OperationRecorder):
    def __init__(self, path: Path, *, values: bool) -> None:
        path = path.expanduser().absolute()
        self._target = os.path.realpath(path)
        if self._target in _unfinished:  # as when a notebook's cell is run again
            _unfinished[self._target].abandon()
        super().__init__(TraceWriter(path), keeps_values=values)
        self._error: BaseException | None = None
        self._owners = 0
        self._owner_of: dict[Tensor | LoadedProgram, int] = {}

    def _record_host(self, kind: int, a: int, b: int, c: int = 0) -> None:
        self._writer.add("events", self._host, kind, self._chip.timeline.now, NONE, a, b, c)

    @observes(Opened)
    def _opened(self, event: Opened) -> None:
        self._attach(chip := event.chip)
        self._host = len(chip.cores) * LANES
        self._writer.begin({"device": describe_device(chip.spec, chip.fabric.topology)})
        _unfinished[self._target] = self

    @observes(events.TensorMade)
    def _tensor_made(self, event: events.TensorMade) -> None:
        tensor, blocks, _ = event
        self._allocated(tensor, repr(tensor)[1:-1], list(blocks.items()) if tensor.memory == "l1" else [])

    @observes(events.TensorFreed)
    def _tensor_freed(self, event: events.TensorFreed) -> None:
        tensor = event.tensor
        self._record_host(Kind.FREE, self._owner_of.pop(tensor), self._text(tensor.name))

    @observes(events.ProgramLoaded)
    def _program_loaded(self, event: events.ProgramLoaded) -> None:
        loaded = event.loaded
        program, add, text, words = loaded.program, self._writer.add, self._text, loaded.words_address
        words_end = words + WORDS_BYTES
        number = add("programs", self._owners, text(program.math_fidelity), words, words_end)
        self._programs[loaded] = number
        for index, value in enumerate(program.semaphores):
            add("semaphores", number, words + index * WORD_STRIDE, value % 2**32)
        blocks = []
        for core, buffers in zip(self._chip.cores, loaded.buffers, strict=True):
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

    @observes(events.ProgramStopped)
    def _program_stopped(self, event: events.ProgramStopped) -> None:
        loaded = event.loaded
        self._record_host(Kind.FREE, self._owner_of.pop(loaded), self._text(f"program {loaded.program.name}"))
        del self._programs[loaded]
        for buffers in loaded.buffers:
            for buffer in buffers.values():
                del self._buffers[buffer]

    @observes(events.CommandStarted)
    def _command_started(self, event: events.CommandStarted) -> None:
        command = event.command
        self._record_host(Kind.LAUNCH, command.number, self._text(command.handler), command.released or 0)

    @observes(events.CommandEnded)
    def _command_ended(self, event: events.CommandEnded) -> None:
        command = event.command
        self._record_host(Kind.END, command.number, self._text(command.handler))

    @observes(events.Failed)
    def _failed(self, event: events.Failed) -> None:
        self._error = event.error

    def abandon(self, error: BaseException | None = None) -> None:
        """Finish the trace of a session that nobody has closed."""
        try:
            self._closed(events.Closed(self._error or error))
        except InputError as failure:
            print(f"error: {failure}", file=sys.stderr)

    @observes(events.Closed)
    def _closed(self, event: events.Closed) -> None:
        error = event.error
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
        chip = self._chip
        busy = list(chip.busy_processors())
        clocks = (processor.now for processor in chip.processors())
        last = max([chip.timeline.now, *clocks])
        blocked = {self._lanes[processor.index] for processor in busy if self._record_block(processor, last)}
        ending: dict[str, Any] = {
            "outcome": "unfinished" if chip.dispatcher.active else "finished",
            "cycles": last if chip.dispatcher.active else chip.dispatcher.last_end,
            "l1_peak_bytes": [core.allocator.peak for core in chip.cores],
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
        if not (wait := processor.stuck_on):
            return False
        lane, site = self._lanes[processor.index], self._writer.new_site(processor.site)
        self._writer.add("events", lane, Kind.STALL, until, site, WAITS.index(wait.waits_for), 1, 0)
        if isinstance(wait, BufferOperation):
            self._writer.add("blocked", lane, self._buffers[wait.buffer], 0, wait.pages, 0)
        elif isinstance(wait, WaitSemaphore):
            self._writer.add("blocked", lane, NONE, wait.address, wait.value, int(wait.at_least))
        else:
            self._writer.add("blocked", lane, NONE, 0, 0, 0)
        return True

    def _record_fault(self, error: KernelError, blocked: set[int], last: int) -> None:
        core = self._chip.core_at.get(error.core, self._chip.cores[0])
        lanes = [core.index * LANES + role for role in KERNELS.get(error.kernel, KERNELS["reader"])]
        there = [
            self._lanes[processor.index]
            for processor in self._chip.busy_processors()
            if processor.core is core and locate(*processor.site).line == error.line
        ]
        lane = next((lane for lane in there if lane in lanes), lanes[0])
        site = self._writer.place(Place(error.file, error.line))
        cycle = last if lane in blocked or error.code == "deadlock" else min(error.cycle, last)
        self._writer.add("events", self._host, Kind.FAULT, cycle, site, lane, 0, 0)
