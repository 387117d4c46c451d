"""Stops polling loops that nothing can ever end.

A loop that loads the same values over and over may still be a finite one. So it is stopped only when nothing
else on the chip can move, and its kernel has come back to a state that it was in before or is past a limit.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from tilesim.engine.time import Processor

_SUSPECT_AFTER = 256  # loads in a row that told a kernel nothing new
_LONGEST_LOOP = 64  # loads, in which a kernel's state may come round again
_REVIEWS = 10
GIVE_UP_AFTER = 100_000  # such loads over all kernels, if each has come round
MOST_BY_ONE, MOST_BY_ALL = 2**21, 2**25  # and if not
_WORDS_REMEMBERED = 256


class _Poller:
    def __init__(self) -> None:
        self.seen: dict[int, bytes] = {}
        self.repeats = 0
        self.state: Hashable = None
        self.comes_round = False


class Watchdog:
    """`progress` changes whenever anything but a load happens, and is None while something is about to."""

    def __init__(self, busy: Callable[[], Iterable[Processor]], progress: Callable[[], Hashable]) -> None:
        self._busy = busy
        self._progress = progress
        self._pollers: defaultdict[Processor, _Poller] = defaultdict(_Poller)
        self._fruitless = 0
        self._last_progress: Hashable = None

    def is_endless(
        self, processor: Processor, address: int, data: bytes, state: Callable[[], Hashable]
    ) -> int:
        """Note a load. If the kernel should be stopped, give how many in a row have found nothing new."""
        poller = self._pollers[processor]
        if poller.seen.get(address) != data:
            if len(poller.seen) == _WORDS_REMEMBERED:
                poller.seen.clear()
            poller.seen[address] = data
            poller.repeats = self._fruitless = 0
            return 0
        poller.repeats = repeats = poller.repeats + 1
        self._fruitless += 1
        if repeats >= _SUSPECT_AFTER:
            since_sample = repeats - (1 << repeats.bit_length() - 1)
            if not since_sample:
                poller.state, poller.comes_round = state(), False
            elif since_sample <= _LONGEST_LOOP and not poller.comes_round:
                poller.comes_round = state() == poller.state
        return repeats if self._fruitless % (GIVE_UP_AFTER // _REVIEWS) == 0 and self._gives_up() else 0

    def _gives_up(self) -> bool:
        progress, running = self._progress(), [self._pollers[p] for p in self._busy() if not p.stuck_on]
        is_still = progress is not None and progress == self._last_progress
        if not (is_still and all(poller.repeats >= _SUSPECT_AFTER for poller in running)):
            self._last_progress, self._fruitless = progress, 0
            return False
        hopeless = all(poller.comes_round or poller.repeats >= MOST_BY_ONE for poller in running)
        return self._fruitless >= (GIVE_UP_AFTER if hopeless else MOST_BY_ALL)
