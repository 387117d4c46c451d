"""When each of a set of links is taken."""

from bisect import bisect_right

_NEVER = 2**62


class Calendar:
    """The bookings of links that are each one bit of a mask.

    The links in `_taken[i]` are busy from `_times[i]` until `_times[i + 1]`.
    """

    __slots__ = ("_taken", "_times")

    def __init__(self) -> None:
        self._times = [-_NEVER, _NEVER]
        self._taken = [0]

    def book(self, time: int, cycles: int, links: int, penalty: int = 0, exempt: int = 0) -> int:
        """Take the first `cycles` cycles from `time` on in which all `links` are free; return their end.

        The cycles need not be consecutive. Having to wait costs `penalty` more of them, once, unless
        what is waited for holds a link in `exempt`.
        """
        times, taken = self._times, self._taken
        at = bisect_right(times, time) - 1
        busy = taken[at]
        if not busy & links and times[at] != time:
            at += 1
            times.insert(at, time)
            taken.insert(at, busy)
        while True:  # over the stretch that begins at `times[at]`
            if busy & links:
                if penalty and not busy & exempt:
                    cycles += penalty
                    penalty = 0
                at += 1
            else:
                end = times[at] + cycles
                if taken[at - 1] == busy | links:  # a stream of packets becomes one long booking
                    del times[at], taken[at]
                else:
                    taken[at] = busy | links
                    at += 1
                cycles = end - times[at]
                if cycles <= 0:
                    if cycles:
                        times.insert(at, end)
                        taken.insert(at, busy)
                    return end
            busy = taken[at]

    def forget(self, time: int) -> None:
        """Drop the bookings that ended by `time`."""
        current = bisect_right(self._times, time) - 1
        del self._times[1:current], self._taken[1:current]

    def __len__(self) -> int:
        return len(self._taken)
