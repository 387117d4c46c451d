"""What lies between the three stages. The source registers are double-buffered, and so is Dst."""

from collections import deque
from typing import Any

from tilesim.chip.spec import ComputeTiming
from tilesim.engine.compute.matrix_functions import MatrixFunction
from tilesim.engine.compute.stage import Stage
from tilesim.engine.memory import Payload
from tilesim.numerics import Arithmetic, Dst, Format, Workers


class Half:
    """An acquired half of Dst or, in full sync, all of it."""

    __slots__ = ("_arithmetic", "_tiles", "_values", "_workers", "skipped")

    def __init__(self, arithmetic: Arithmetic, tiles: int, workers: Workers) -> None:
        self._arithmetic, self._tiles, self._workers = arithmetic, tiles, workers
        self._values: Dst | None = None
        self.skipped = 0  # a bit for each tile that came from data which a timing-only session skips

    @property
    def values(self) -> Dst:
        if self._values is None:
            self._values = Dst(self._arithmetic, self._tiles, self._workers)
        return self._values


class Registers:
    """Whatever one stage hands to another comes with the cycle at which it was handed over."""

    __slots__ = (
        "empty_halves",
        "empty_sources",
        "full_halves",
        "full_sources",
        "function",
        "math",
        "math_half",
        "math_is_starved",
        "pack",
        "pack_format",
        "pack_half",
        "source_formats",
        "timing",
        "unpack",
        "values",
        "workers",
    )
    math_half: Half
    pack_half: Half

    def __init__(
        self, timing: ComputeTiming, values: bool, workers: Workers, unpack: Stage, math: Stage, pack: Stage
    ) -> None:
        self.timing = timing
        self.values = values  # floating-point values are worked out
        self.workers = workers
        self.unpack, self.math, self.pack = unpack, math, pack
        self.empty_sources = deque([0, 0])
        self.full_sources: deque[tuple[int, Any, Payload, Payload]] = deque()  # with their `Unpack`
        self.math_is_starved = False  # it has done all that comes before the next `Unpack`
        self.empty_halves = deque([0, 0])
        self.full_halves: deque[tuple[int, Half]] = deque()
        # What the units are set up for. The first set-up is part of launch, and each change takes time.
        self.function: MatrixFunction | None = None
        self.source_formats: tuple[Format, ...] = ()
        self.pack_format: Format | None = None

    @property
    def last_pages(self) -> tuple[Any, Any]:
        """The bytes of the two operands that have just been unpacked."""
        _, _, first, second = self.full_sources[-1]
        return first, second
