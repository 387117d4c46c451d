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
        after = bisect_right(times, time)
        busy = taken[after - 1]
        if not busy & links and times[after - 1] != time:
            times.insert(after, time)
            taken.insert(after, busy)
            after += 1
        while True:
            if busy & links:
                if penalty and not busy & exempt:
                    cycles += penalty
                    penalty = 0
            else:
                end = times[after - 1] + cycles
                cycles = end - times[after]
                if taken[after - 2] == busy | links:  # a stream of packets becomes one long booking
                    after -= 1
                    del times[after], taken[after]
                else:
                    taken[after - 1] = busy | links
                if cycles <= 0:
                    if cycles:
                        times.insert(after, end)
                        taken.insert(after, busy)
                    return end
            busy = taken[after]
            after += 1

    def forget(self, time: int) -> None:
        """Drop the bookings that ended by `time`."""
        current = bisect_right(self._times, time) - 1
        del self._times[1:current], self._taken[1:current]

    def __len__(self) -> int:
        return len(self._taken)
