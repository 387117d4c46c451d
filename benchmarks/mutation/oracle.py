"""Whether a run goes wrong, judged with the checks off, from what happens under hostile timings."""

import random

from tilesim.engine.clock import MEMORY
from tilesim.engine.observer import Observer
from tilesim.engine.transfer import ATOMIC, READ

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


class Oracle(Observer):
    """Poisons fresh buffers, stalls kernels, and watches for harm that the result would not show."""

    times = True

    def __init__(self, is_slow=None):
        self.pages_left = 0
        self._is_slow = is_slow
        self._dice = random.Random(0)
        self._last_done = {}

    def attached(self, machine):
        self._machine = machine

    def program_loaded(self, loaded):
        for core, buffers in zip(self._machine.cores, loaded.buffers, strict=True):
            for buffer in buffers.values():
                if not buffer.description.tensor and buffer.description.alias is None:
                    size = buffer.pages * buffer.page_bytes
                    core.memory.write(buffer.address, size, b"\x7e" * size)

    def program_stopped(self, loaded):
        buffers = [buffer for core in loaded.buffers for buffer in core.values()]
        self.pages_left += sum(abs(b.pushed - b.popped) for b in buffers if not b.description.tensor)

    def booked(self, processor, transfer):
        command = processor.job.command
        last = (
            max(transfer.arrivals)
            if hasattr(transfer, "arrivals")
            else getattr(transfer, "landed", transfer.done)
        )
        self._last_done[command] = max(self._last_done.get(command, 0), last)
        if command.ended:
            raise WentWrongError("a transfer outlives its command")
        if transfer.kind in (READ, ATOMIC):
            return
        # The engine takes a write's bytes at its start, and the card takes them until it is flushed.
        memory, span = processor.core.memory, (transfer.local_address, transfer.size)
        sent = memory.read(*span)

        def compare():
            if memory.read(*span) != sent:
                raise WentWrongError("a write's source changes under it")

        self._machine.clock.call_at(transfer.flushed - 1, MEMORY, compare)

    def command_ended(self, command):
        if self._last_done.get(command, 0) > command.end:
            raise WentWrongError("a transfer outlives its command")

    def _hold_up(self, processor, *details):
        if self._is_slow and self._is_slow(processor, self._dice):
            processor.now += STALL

    kernel_started = reserved = waited = semaphore_waited = dst_taken = _hold_up
