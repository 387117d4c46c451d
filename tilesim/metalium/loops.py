"""Tells a C++ kernel's endless loop from a long one. The engine's watchdog sees to polls."""

from weakref import WeakKeyDictionary, WeakSet

from tilesim.engine.control import Chip
from tilesim.metalium import cpu

# Work is counted in instructions. A call, or a run of L1, counts for as many as take the host as long.
MOST_IDLE = 2**29
CALL_WORD, RUN, ACCESS = 64, 512, 8
_LONG_IDLE = 2**20
_idlers: WeakKeyDictionary[Chip, WeakSet["LoopDetector"]] = WeakKeyDictionary()


class LoopDetector:
    def __init__(self, chip: Chip) -> None:
        self.idle = 0  # the work since the kernel passed a page to or from another
        self._repeated = 0  # the part of that since it made calls that it had not made before
        self._batches_seen: set[int] = set()
        self._idlers = _idlers.setdefault(chip, WeakSet())
        self._pushes: dict[int, bool] = {}  # for each buffer, whether it first pushed it or popped it
        self._own_buffers: set[int] = set()  # that it does both to
        self.forget_state()

    def passed_pages(self, cb: int, is_push: bool) -> None:
        if self._pushes.setdefault(cb, is_push) is not is_push:
            self._own_buffers.add(cb)
        elif cb not in self._own_buffers:
            self.idle = self._repeated = 0

    def returned(self) -> None:
        self._idlers.discard(self)

    def is_stuck(self, calls: list[int], instructions: int) -> bool:
        """Kernels that only repeat themselves share one allowance, so that many are stopped as soon."""
        self.idle += (work := instructions + len(calls) * CALL_WORD)
        if self.idle < _LONG_IDLE:
            return False
        batch = hash(tuple(calls))
        self._repeated = self._repeated + work if batch in self._batches_seen else 0
        self._batches_seen.add(batch)
        self._idlers.add(self)
        is_suspect = self._repeated > MOST_IDLE // 256
        return self.idle > MOST_IDLE or (
            is_suspect and sum(each._repeated for each in self._idlers) > 2 * MOST_IDLE
        )

    def forget_state(self) -> None:
        self._batches, self._sample = 0, (b"", b"")

    def has_come_round(self, state: cpu.Words, private: cpu.Bytes) -> bool:
        """Brent's method, between batches. With no load from L1, a state that recurs does so for ever."""
        registers = state[: cpu.PC + 1].tobytes()
        if registers == self._sample[0] and private.tobytes() == self._sample[1]:
            return True
        self._batches += 1
        if self._batches > 2 and self._batches.bit_count() == 1:
            self._sample = registers, private.tobytes()
        return False
