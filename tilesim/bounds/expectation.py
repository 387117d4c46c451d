"""What a result should be, in the form in which it is verified: a part at a time, with bounds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tilesim.bounds.intervals import Array, Interval, hull
from tilesim.host.banded import band_of, bands
from tilesim.numerics import to_tiles


class Part(NamedTuple):
    """Some elements of a result. Each is right if `found - reference` lies from `low` to `high`."""

    place: tuple[Array, ...]  # the elements' indices along each axis, as `np.ix_` gives them
    found: Array
    reference: Array
    low: Array  # NaN where no bound is known
    high: Array
    scale: Array | None = None  # the size of each element's terms, if they can cancel
    underflowed: float = 0  # how many of the elements were lost to underflow
    doubt: str = ""  # why being within the bounds is not enough


class Expectation(ABC):
    """A reference that brings its own bounds, for an `Outcome`. Calling it gives the reference."""

    shape: tuple[int, ...]

    @abstractmethod
    def _parts(self, result: Any) -> Iterator[Part]:
        """Cover `result`, or the reference itself if that is None. What is left out is zero in both."""

    def __call__(self) -> Any:
        return self._assemble(lambda part: part.reference)

    def tolerance(self) -> Any:
        """How far from the reference each element of a right result can be."""
        return self._assemble(lambda part: np.maximum(abs(part.low), abs(part.high)))

    def _assemble(self, values_of: Callable[[Part], Array]) -> Any:
        whole = np.zeros(self.shape)
        for part in self._parts(None):
            whole[part.place] = values_of(part)
        return whole


@dataclass(frozen=True)
class Bounded:
    """The float64 `reference`, and the `interval` in which the device's rounding can leave each element.

    `scale` is the size of each element's terms, if they can cancel, and `underflowed` is the share of each
    that was lost to underflow. If the interval can hide a missing tile product, give the norm of the
    `faintest` one. A result whose error in some tile is not below half of that must equal `replayed()`.
    """

    reference: Array
    interval: Interval
    _: KW_ONLY
    scale: Array | None = None
    underflowed: Array | float = 0
    faintest: float = 0
    replayed: Callable[[], Array] | None = None


class Enclosure(Expectation):
    """Expects a result of this `shape` to be as `work_out()` says, which a timing-only run never calls."""

    def __init__(self, shape: tuple[int, ...], work_out: Callable[[], Bounded]) -> None:
        self.shape, self._work_out = shape, work_out

    @cached_property
    def _bounded(self) -> Bounded:
        return self._work_out()

    @cached_property
    def _replayed(self) -> Array | None:
        return None if self._bounded.replayed is None else self._bounded.replayed()

    def _parts(self, result: Any) -> Iterator[Part]:
        return (self._part(self._bounded, result, rows) for rows in bands(self.shape))

    @np.errstate(all="ignore")
    def _part(self, bounded: Bounded, result: Any, rows: slice) -> Part:
        def band(values: Any) -> Array:
            whole = np.reshape(values, self.shape) if np.ndim(values) else np.broadcast_to(values, self.shape)
            return whole[rows]

        reference, interval, doubt = band(bounded.reference), bounded.interval.map(band), ""
        found = reference if result is None else dense_band(result, rows)
        if bounded.replayed and (result is None or 2 * _worst_tile(found - reference) >= bounded.faintest):
            if result is None or np.array_equal(found, band(self._replayed)):
                interval = hull(np.clip(band(self._replayed), *interval))
            else:
                doubt = "The result may lack a tile product: it is not what the expected order of sums gives."
        low, high = (np.where(np.isinf(reference), 0, end - reference) for end in interval)
        return Part(
            place_of(rows, self.shape),
            found,
            reference,
            low,
            high,
            None if bounded.scale is None else band(bounded.scale),
            float(band(bounded.underflowed).sum()),
            doubt,
        )


def _worst_tile(errors: Array) -> float:
    tiles = to_tiles(errors.reshape(-1, errors.shape[-1]))
    return float(np.linalg.norm(tiles, axis=(1, 2)).max())


def is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr")


def dense_band(values: Any, rows: slice) -> Array:
    """Those rows of an array, a `Banded` or a CSR matrix."""
    return np.asarray(values[rows].toarray()) if is_sparse(values) else band_of(values, rows)


def place_of(rows: slice, shape: tuple[int, ...]) -> tuple[Array, ...]:
    return np.ix_(np.arange(rows.start, rows.stop), *map(np.arange, shape[1:]))
