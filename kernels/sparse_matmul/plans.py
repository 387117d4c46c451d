"""A plan: the passes that compute a product, each placed on the cores and known to fit their L1."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import tilesim as ts
from tilesim import sparse

from .params import TILE
from .passes import Pass, schedule
from .problem import Blocking, Problem
from .regions import Region

Placer = Callable[[sparse.BlockProduct], sparse.Placement]


class Layout:
    """A way to place a product and any region of it. With `left_axis`, operands are multicast.

    `regions` are the passes to start from.
    """

    def __init__(
        self,
        method: str,
        blocking: Blocking,
        device: ts.DeviceSpec,
        placer: Placer,
        *,
        left_axis: int | None = None,
        regions: Iterable[Region] = (),
    ) -> None:
        self.method = method
        self.blocking = blocking
        self.device = device
        self.left_axis = left_axis
        self._placer = placer
        self._whole = Region.all_of(blocking.product)
        self._regions = list(regions) or [self._whole]
        self._placements: dict[object, sparse.Placement] = {}

    @cached_property
    def placement(self) -> sparse.Placement:
        """Of the whole product, whether or not it fits."""
        return self._place(self._whole)

    def plan(self, form: str) -> "Plan":
        return Plan(self, form, [each for region in self._regions for each in self._passes(region, form)])

    def _place(self, region: Region) -> sparse.Placement:
        if region.likeness not in self._placements:
            self._placements[region.likeness] = self._placer(region.part.product)
        return self._placements[region.likeness]

    def _passes(self, region: Region, form: str) -> Iterator[Pass]:
        if not len(region.part.out_pages):
            return
        trial = schedule(self.blocking, self.device, region, self._place(region), form, self.left_axis)
        spare, free = int(trial.spare_bytes.min()), self.device.l1_free_bytes
        if spare >= 0 and trial.is_addressable:
            yield trial
            return
        axis = region.axis_to_cut()
        if axis is None:
            m, k, n = (side * TILE for side in self.blocking.tiles)
            raise ts.InputError(
                "l1_overflow",
                f"One {m}x{k} by {k}x{n} block product needs {free - spare:,} bytes of L1, and a core has "
                f"{free:,}. Use a smaller block or narrower formats.",
            )
        for piece in region.cut(axis, 2):
            yield from self._passes(piece, form)


@dataclass(frozen=True, eq=False)
class Plan:
    layout: Layout
    form: str
    passes: list[Pass]

    @property
    def blocking(self) -> Blocking:
        return self.layout.blocking

    @property
    def rounds(self) -> int:
        """The most rounds that a reduce takes."""
        return max((len(sums.arrivals) for each in self.passes for sums in each.sums), default=0)


def placed_layout(
    problem: Problem, device: ts.DeviceSpec, method: str, split: str | None, parts: int | None
) -> Layout:
    """The layout of a method of `tilesim.sparse.place`, in which each core fetches its own operands."""

    def placer(product: sparse.BlockProduct) -> sparse.Placement:
        ts.show_progress("Placing")
        return sparse.place(
            product, device.core_count, method=method, split=split, parts=parts, progress=report
        )

    def report(stage: str, done: float) -> None:
        ts.show_progress(stage, done, 1)

    return Layout(method, _squarest_blocking(problem, device), device, placer)


def has_room(product: sparse.BlockProduct, device: ts.DeviceSpec) -> bool:
    """Whether a core can hold a few of each kind of block."""
    few = 2 * (product.a_bytes + product.b_bytes + product.c_bytes) + 5 * product.partial_bytes
    return few <= device.l1_free_bytes


def _squarest_blocking(problem: Problem, device: ts.DeviceSpec) -> Blocking:
    """Dense blocks are as long as the pattern's shorter side, or as near to it as L1 allows."""
    longest = min(min(problem.params.block) // TILE, problem.dense_tiles)
    lengths = (n for n in range(longest, 1, -1) if has_room(problem.blocked(n).product, device))
    return problem.blocked(next(lengths, 1))
