"""What a comparison is, and the fixed rules that sample the tables and split them."""

import csv
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import tilesim as ts

DEFAULT_DATA = Path(__file__).parents[3] / "shared" / "data" / "silicon"


class Target(NamedTuple):
    """A line of the error table."""

    order: int
    name: str
    mean: float | None = None  # the absolute errors, in percent, that the tests allow on their samples
    worst: float | None = None
    constants: tuple[str, ...] = ()  # those that the fit tunes on it, such as "noc.port_cycles"
    fit_packets: int = 8000  # the fit leaves out rows of more packets, which would only slow it down


@dataclass(frozen=True)
class Case:
    """One measurement. `predict` runs the same work on a device and gives the same quantity, in cycles."""

    target: Target
    series: str  # the experiment that it belongs to
    point: str  # and which of that experiment's measurements it is
    preset: str
    measured: float
    predict: Callable[[ts.DeviceSpec], float]
    sampled: bool = False  # its table is large, so that only some rows are run
    packets: int = 0  # its cost to simulate, where that can be very large
    checks_only: bool = False  # no fit may use it
    tuned_on: bool = False  # some setting was chosen to suit its table

    @property
    def name(self) -> str:
        return f"{self.preset} {self.series} {self.point}"

    @property
    def fitted(self) -> bool:
        """Whether the fit may use it. The other half is held out."""
        return not self.checks_only and self._lot % 2 == 0

    @property
    def seen(self) -> bool:
        return self.fitted or self.tuned_on

    def is_in_sample(self, every: int, most_packets: int) -> bool:
        return self.packets <= most_packets and (not self.sampled or self._lot // 2 % every == 0)

    @property
    def _lot(self) -> int:
        # A hash cannot fall into step with a table's sweeps of size and count, as every nth row would.
        return int.from_bytes(hashlib.sha256(self.name.encode()).digest()[:4])


class Comparison(NamedTuple):
    case: Case
    predicted: float

    @property
    def error(self) -> float:
        """In percent; negative where the simulator is too fast."""
        return 100 * (self.predicted / self.case.measured - 1)


def compare(cases: Iterable[Case], device: Callable[[str], ts.DeviceSpec] | None = None) -> list[Comparison]:
    """Run each case on `device(case.preset)`, or on the preset as it is."""
    specs: dict[str, ts.DeviceSpec] = {}
    comparisons = []
    for case in cases:
        if case.preset not in specs:
            specs[case.preset] = (device or ts.load_device)(case.preset)
        comparisons.append(Comparison(case, case.predict(specs[case.preset])))
    return comparisons


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
