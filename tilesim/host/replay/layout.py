"""Turns places on the recording chip's torus into the logical cores and banks that any device has."""

from collections.abc import Iterable, Mapping
from itertools import product

from tilesim.chip import Coordinates, DeviceSpec, load_device
from tilesim.errors import InputError
from tilesim.host.replay.steps import Script

# From Metalium's SoC descriptors: by column, the rows of each DRAM channel's three ways in.
_CHANNELS: dict[str, Mapping[int, Iterable[tuple[int, ...]]]] = {
    "wormhole": {0: [(0, 1, 11), (5, 6, 7)], 5: [(0, 1, 11), (2, 9, 10), (3, 4, 8), (5, 6, 7)]},
    "blackhole": dict.fromkeys((0, 9), ((0, 1, 11), (2, 3, 10), (4, 8, 9), (5, 6, 7))),
}
_OTHER_TILES = {  # Ethernet, PCIe and the management processor
    "wormhole": {(0, 3), (0, 10), *product((1, 2, 3, 4, 6, 7, 8, 9), (0, 6))},
    "blackhole": {(2, 0), (8, 0), (11, 0), *product((*range(1, 8), *range(10, 17)), [1])},
}


class Layout:
    """One reading of a trace's places. `mirrored` says which of NoC 1's targets count from the far corner."""

    def __init__(self, chip: DeviceSpec, script: Script, mirrored: str | None) -> None:
        self.chip, die = chip, chip.die
        self.cores = {
            (column, row): (x, y)
            for x, column in enumerate(die.worker_columns)
            for y, row in enumerate(die.worker_rows)
        }
        self.banks = {place: bank for places in die.bank_positions for bank, place in enumerate(places)}
        self._others: set[Coordinates] = set()
        for name in (name for name in _CHANNELS if load_device(name).die == die):
            self._others = _OTHER_TILES[name]
            for x, channels in _CHANNELS[name].items():
                for ways in ([(x, y) for y in rows] for rows in channels):
                    bank = min(self.banks[way] for way in ways if way in self.banks)
                    self.banks = dict.fromkeys(ways, bank) | self.banks
        self._script = script
        self.mirrored, self.remark = (mirrored, "") if mirrored else self._told_from_targets()

    def target(self, place: Coordinates, noc: int) -> Coordinates:
        """A transfer's far end, in NoC 0's coordinates."""
        is_mirrored = self.mirrored == "all" or (
            self.mirrored == "dram" and self._mirror(place) in self.banks
        )
        return self._mirror(place) if noc == 1 and is_mirrored else place

    def cores_between(self, corner: Coordinates, opposite: Coordinates, noc: int) -> list[Coordinates]:
        if noc == 1 and self.mirrored == "all":
            corner, opposite = self._mirror(corner), self._mirror(opposite)
        (left, right), (top, bottom) = (sorted(ends) for ends in zip(corner, opposite, strict=True))
        return [core for (x, y), core in self.cores.items() if left <= x <= right and top <= y <= bottom]

    def misfits(self) -> tuple[int, bool]:
        """How many of the trace's kernels are not on workers, and whether it names a place with no tile."""
        recording = self._script.recording
        named = {self.target(place, noc) for noc in (0, 1) for place in self._script.targets(noc)}
        nowhere = self._unserved(named | self._script.corners()) | recording.ethernet
        return len(recording.workers - self.cores.keys()), bool(nowhere - self._others)

    def _told_from_targets(self) -> tuple[str, str]:
        """Some profilers keep NoC 1's own coordinates, in which DRAM looks like workers and Ethernet."""
        targets = self._script.targets(1)
        odd = self._unserved(targets)
        like_dram = {place for place in targets if self._mirror(place) in self.banks}
        if targets & self.banks.keys():  # DRAM is named as on NoC 0
            like_dram = set()
        # One or two Ethernet cores may well be meant, but hardly three, or nothing else, beside such workers.
        is_telling = odd - self._others or (odd < like_dram and (len(odd) > 2 or like_dram == targets))
        undo = "--mirrored none takes them as written."
        if odd and odd <= like_dram and is_telling:
            return "dram", f"The DRAM targets on NoC 1 look mirrored, so they were turned round. {undo}"
        if odd - self._others and not self._unserved(map(self._mirror, targets)):
            return "all", f"The targets on NoC 1 look mirrored, so they were turned round. {undo}"
        if odd & like_dram or (like_dram == targets and len(targets - self._script.recording.workers) > 1):
            return "none", "Some targets on NoC 1 look like mirrored DRAM. If they are, use --mirrored dram."
        return "none", ""

    def _mirror(self, place: Coordinates) -> Coordinates:
        width, height = self.chip.die.torus
        return width - 1 - place[0], height - 1 - place[1]

    def _unserved(self, places: Iterable[Coordinates]) -> set[Coordinates]:
        return set(places) - self.cores.keys() - self.banks.keys()


def recognise(script: Script, device: DeviceSpec | None, mirrored: str | None) -> Layout:
    """The layout of the one chip that fits the whole trace: Wormhole, Blackhole, or else `device`."""
    chips = [*map(load_device, _CHANNELS)]
    chips += [device] if device and all(device.die != chip.die for chip in chips) else []
    layouts = [Layout(chip, script, mirrored) for chip in chips]
    least = min(layout.misfits() for layout in layouts)
    best = [layout for layout in layouts if layout.misfits() == least]
    if len(best) > 1 and not least[0]:  # otherwise the core that fits no chip is the better thing to report
        names = " and ".join(layout.chip.name for layout in best)
        message = f"its coordinates fit {names} equally well. Say which recorded it with --recorded-on."
        raise InputError("bad_noc_trace", f"{script.path}: {message}")
    return best[0]
