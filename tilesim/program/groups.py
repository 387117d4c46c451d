"""Which cores run a command, and how each of them is ranked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from tilesim.chip import Coordinates, DeviceSpec
from tilesim.errors import InputError


@dataclass(frozen=True)
class Rect:
    """A rectangle of cores, ranked along rows."""

    x: int
    y: int
    width: int
    height: int

    @property
    def cores(self) -> list[Coordinates]:
        """Each core's (x, y), in rank order."""
        return [(self.x + i, self.y + j) for j in range(self.height) for i in range(self.width)]


class PerCore:
    """A kernel argument that differs from core to core: a list by rank, or `{(x, y): value}`."""

    def __init__(self, values: Iterable[Any] | Mapping[Coordinates, Any]) -> None:
        self._values = dict(values) if isinstance(values, Mapping) else list(values)

    def _by_rank(self, cores: Sequence[Coordinates]) -> list[Any]:
        values = self._values
        if isinstance(values, dict):
            if missing := [core for core in cores if core not in values]:
                raise InputError("bad_arguments", f"A PerCore argument has no value for core {missing[0]}.")
            return [values[core] for core in cores]
        if len(values) != len(cores):
            raise InputError(
                "bad_arguments", f"A PerCore argument has {len(values)} values for {len(cores)} cores."
            )
        return values


class Group:
    """The cores that run a command, as one of them sees it: its `rank` among `size`."""

    __slots__ = ("_cores", "rank", "size")

    def __init__(self, cores: Sequence[Coordinates], rank: int) -> None:
        self._cores = cores
        self.rank = rank
        self.size = len(cores)

    def core(self, rank: int) -> Coordinates:
        """The logical (x, y) of the core with that rank."""
        if not 0 <= rank < self.size:
            raise IndexError(f"there is no rank {rank} in a group of {self.size} cores")
        return self._cores[rank]


Cores = tuple[int, int] | Rect | Iterable[Coordinates]


def list_cores(cores: Cores, device: DeviceSpec, subject: str) -> list[Coordinates]:
    """The cores of `(first, count)`, a `Rect` or a list, in rank order. `subject` names them in errors."""
    width, height = device.grid
    if _is_pair(cores):
        first, count = cores  # type: ignore[misc]
        listed = _consecutive(int(first), int(count), device, subject)  # type: ignore[arg-type]
    else:
        items = cores.cores if isinstance(cores, Rect) else cores
        given: list[Any] = list(items) if isinstance(items, Iterable) else [items]
        if not all(map(_is_pair, given)):
            raise InputError(
                "bad_cores", f"{subject} must be (first, count), a Rect or a list of (x, y), not {cores!r}."
            )
        listed = [(int(x), int(y)) for x, y in given]
    if not listed:
        raise InputError("bad_cores", f"{subject} has no cores.")
    seen = set()
    for core in listed:
        if not (0 <= core[0] < width and 0 <= core[1] < height):
            raise InputError("bad_cores", f"{subject} names core {core}, outside the {width}x{height} grid.")
        if core in seen:
            raise InputError("bad_cores", f"{subject} names core {core} twice.")
        seen.add(core)
    return listed


def _is_pair(value: Any) -> bool:
    return (
        isinstance(value, tuple | list)
        and len(value) == 2
        and isinstance(value[0], int | Integral)
        and isinstance(value[1], int | Integral)
    )


def _consecutive(first: int, count: int, device: DeviceSpec, subject: str) -> list[Coordinates]:
    if first < 0 or count < 0 or first + count > device.core_count:
        raise InputError(
            "bad_cores", f"{subject} is {count} cores from core {first}; the device has {device.core_count}."
        )
    return device.cores[first : first + count]
