"""Turns places on the recording chip's torus into the logical cores and banks that any device has."""

from collections.abc import Sequence

from tilesim.chip import Coordinates, DeviceSpec
from tilesim.host.replay.events import Recording


class Layout:
    def __init__(self, chip: DeviceSpec) -> None:
        self.chip = chip
        die = chip.die
        self.cores = {
            (column, row): (x, y)
            for x, column in enumerate(die.worker_columns)
            for y, row in enumerate(die.worker_rows)
        }
        self.banks = {place: bank for places in die.bank_positions for bank, place in enumerate(places)}

    def bank_near(self, place: Coordinates) -> int | None:
        """The bank at `place`, or the nearest in its column, since a bank has several ways in."""
        (x, y), height = place, self.chip.die.torus[1]
        in_column = [(abs(row - y), bank) for (column, row), bank in self.banks.items() if column == x]
        return min(in_column)[1] if in_column and 0 <= y < height else None

    def cores_between(self, corner: Coordinates, opposite: Coordinates) -> list[Coordinates]:
        (left, right), (top, bottom) = (sorted(ends) for ends in zip(corner, opposite, strict=True))
        return [core for (x, y), core in self.cores.items() if left <= x <= right and top <= y <= bottom]


def recognise(recording: Recording, chips: Sequence[DeviceSpec]) -> Layout:
    """The layout of the first of `chips` that has the most of the places that the trace names."""
    issuers = {place for place, _ in recording.processors}
    peers = {
        event.position("dx", "dy")
        for events in recording.processors.values()
        for event in events
        if "dx" in event.fields
    }

    def matches(layout: Layout) -> tuple[int, int]:
        return len(issuers & layout.cores.keys()), len(peers & (layout.cores.keys() | layout.banks.keys()))

    return max(map(Layout, chips), key=matches)
