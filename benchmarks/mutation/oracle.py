"""Whether a run goes wrong, judged with the checks off, from what happens under hostile timings."""

import random

from tilesim.engine import buffers, compute, control, movers, noc
from tilesim.engine.time import observes

STALL = 200_000  # cycles

# Which processors are held up before each of their steps.
ADVERSARIES = {
    "slow readers": lambda p, dice: p.role == "reader",
    "slow writers": lambda p, dice: p.role == "writer",
    "slow compute": lambda p, dice: p.kernel == "compute",
    "slow odd cores": lambda p, dice: sum(p.core.coordinates) % 2,
    "random stalls": lambda p, dice: dice.random() < 0.1,
}


class WentWrongError(Exception):
    pass


class Oracle:
    """Poisons fresh buffers, stalls kernels, and watches for harm that the result would not show."""

    def __init__(self, is_slow=None):
        self.pages_left = 0
        self._is_slow = is_slow
        self._dice = random.Random(0)
        self._commands = {}  # that each processor is running
        self._in_flight = {}

    @observes(control.Opened)
    def opened(self, event):
        self._chip = event.chip

    @observes(control.events.ProgramLoaded)
    def poison(self, event):
        for core, own in zip(self._chip.cores, event.loaded.buffers, strict=True):
            for buffer in own.values():
                if not buffer.description.tensor and buffer.description.alias is None:
                    size = buffer.end - buffer.address
                    core.contents.write(buffer.address, size, b"\x7e" * size)

    @observes(control.events.ProgramStopped)
    def count_pages(self, event):
        used = [buffer for core in event.loaded.buffers for buffer in core.values()]
        # A buffer that is never popped holds a constant, as in production kernels.
        self.pages_left += sum(
            abs(b.pushed - b.popped) for b in used if b.popped and not b.description.tensor
        )

    @observes(noc.Transfer)
    def issued(self, processor, transfer):
        self._in_flight[transfer.number] = transfer, self._commands[processor], []
        if isinstance(transfer, noc.Write):
            # The engine takes a write's bytes when it is issued, and the card takes them until it is flushed.
            processor.core.watchers.append(self._watcher(transfer))

    def _watcher(self, write):
        core, issued, changes = (
            write.port.processor.core,
            write.port.processor.now,
            self._in_flight[write.number][2],
        )

        sent = core.read(write.local, write.size, issued)

        def watch(time, address, size, ahead):
            if write.number not in self._in_flight:
                core.watchers.remove(watch)
            elif time > issued and core.read(write.local, write.size, time) != sent:
                changes.append(time)

        return watch

    @observes(noc.Itinerary)
    def finished(self, times):
        transfer, command, changes = self._in_flight.pop(times.number)
        if any(time < times.flushed for time in changes):
            raise WentWrongError("a write's source changes under it")
        if isinstance(transfer, noc.Read) and command.ended.triggered:
            raise WentWrongError("a transfer outlives its command")

    @observes(noc.Delivery)
    def delivered(self, delivery):
        if self._in_flight[delivery.send.number][1].ended.triggered:
            raise WentWrongError("a transfer outlives its command")

    @observes(control.Start)
    def started(self, processor, start):
        self._commands[processor] = start.job.command
        self.hold_up(processor, start)

    @observes(buffers.ReserveBack, buffers.WaitFront, movers.WaitSemaphore, compute.TakeDst)
    def hold_up(self, processor, operation):
        if self._is_slow and self._is_slow(processor, self._dice):
            processor.now += STALL
