"""Judges a result. It is verified if it is within its bounds, and a plainly wrong one would not have been."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilesim.bounds.expectation import Expectation, Part, dense_band, is_sparse, place_of
from tilesim.bounds.intervals import Array
from tilesim.errors import InputError
from tilesim.host.banded import Banded, bands
from tilesim.numerics import TILE
from tilesim.quantities import counted
from tilesim.workload.distance import Distance

WRONG, UNVERIFIABLE = "wrong_result", "unverifiable_result"

_CHUNK = 2**15  # elements compared at a time, so that their copies stay in the processor's cache
_MOST_RUNS = 4
_MOST_EXCUSED = 2**16
_RARE = 0.01  # the share of the values that may underflow, as some do in any real data
_CANCELLED = 2.0**-20  # a reference this small beside its terms is zero


@dataclass(frozen=True)
class Verdict:
    """How far a result is from its reference. `problem` is empty if it is verified."""

    problem: str
    code: str = WRONG  # of the problem
    max_error: float = math.nan
    relative_error: float = math.nan  # in the Frobenius norm
    pcc: float = math.nan
    tolerance_used: float = math.nan  # the largest ratio of an error to its bound
    infinities: int = 0  # that the reference has too
    adder_faults: int = 0  # sums that Wormhole's adder got wrong, as it does on the card


def as_numbers(value: Any, name: str) -> Any:
    """One of an outcome's values as an array or a sparse matrix."""
    value = value() if callable(value) else value
    if is_sparse(value):
        return value
    try:
        array = np.asarray(value)
    except ValueError:
        problem = (
            f"An Outcome's {name} must be one array. Flatten several, and join them with np.concatenate."
        )
        raise InputError("bad_workload", problem) from None
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise InputError(
            "bad_workload", f"An Outcome's {name} must be real numbers, not {type(value).__name__}."
        )
    return array


def verify(result: Any, reference: Any, tolerance: Any = 0.0, spoilt: Sequence[int] = ()) -> Verdict:
    """Each is an array, a sparse matrix or a `Banded`. A reference may be an `Expectation` too.

    `spoilt` counts the sums that the chip's adder got wrong. It is complete once the result has been read.
    """
    shape = reference.shape
    if result.shape != shape:
        return Verdict(f"The result has shape {result.shape}, but the reference has {shape}.")
    result = result.tocsr() if is_sparse(result) else result
    tally = _Tally()
    is_bounded = isinstance(reference, Expectation)
    for part in reference._parts(result) if is_bounded else _within(result, reference, tolerance):
        tally.add(part)
    return tally.verdict(sum(spoilt))


def _within(result: Any, reference: Any, tolerance: Any) -> Iterator[Part]:
    """The parts of a result whose tolerance is given in numbers."""
    shape = reference.shape
    with suppress(ValueError):
        if not (is_sparse(tolerance) or isinstance(tolerance, Banded)):
            tolerance = np.broadcast_to(tolerance, shape)
    if tolerance.shape != shape:
        raise InputError(
            "bad_workload", f"A tolerance of shape {tolerance.shape} does not fit a {shape} result."
        )

    def part(place: tuple[Array, ...], *values: Any) -> Part:
        names = "result", "reference", "tolerance"
        found, expected, allowed = (
            as_numbers(each, name).astype(np.float64) for each, name in zip(values, names, strict=True)
        )
        return Part(place, found, expected, -allowed, allowed)

    arrays = [each.tocsr() if is_sparse(each) else each for each in (result, reference, tolerance)]
    if is_sparse(result) and is_sparse(reference):
        stored = (result.astype(bool) + reference.astype(bool)).nonzero()
        if len(stored[0]):
            yield part(stored, *(np.ravel(as_numbers(each, "tolerance")[stored]) for each in arrays))
    elif not shape:
        yield part((), *(each.reshape(1) for each in arrays))
    else:
        for rows in bands(shape):
            yield part(place_of(rows, shape), *(dense_band(each, rows) for each in arrays))


class _Tally:
    """What is known of a result so far."""

    def __init__(self) -> None:
        self._distance = Distance()
        self._size = self._wrong = self._unbounded = self._infinities = 0
        self._spoilt: defaultdict[int, set[int]] = defaultdict(set)  # the wrong values' indices, by axis
        self._tiles: set[tuple[int, ...]] = set()  # that hold wrong values, while those are few
        self._most_used, self._worst = 0.0, ((0.0, 0.0), "")
        self._doubt = ""
        self._zeros_would_fail = self._has_values = False
        self._live = self._far = 0  # values that have a size, and those that are off by half of it
        self._underflowed = self._scale_squared = 0.0

    def add(self, part: Part) -> None:
        self._doubt = self._doubt or part.doubt
        self._underflowed += part.underflowed
        scale = part.reference if part.scale is None else part.scale
        arrays = [np.ravel(each) for each in (part.found, part.reference, part.low, part.high, scale)]
        for start in range(0, part.found.size, _CHUNK):
            self._add_chunk(part, start, *(each[start : start + _CHUNK] for each in arrays))

    @np.errstate(all="ignore")
    def _add_chunk(self, part: Part, start: int, *arrays: Array) -> None:
        found, reference, low, high, scale = arrays
        self._size += len(found)
        error = found - reference
        is_wrong = (error < low) | (error > high)
        measured: Any = np.s_[:]
        if not (is_finite := np.isfinite(error)).all():
            is_infinite = ~is_finite & (found == reference)
            is_wrong = np.where(is_finite, is_wrong, ~is_infinite)
            self._infinities += _count(is_infinite)
            error, reference, scale = (np.where(is_infinite, 0, each) for each in (error, reference, scale))
            measured = ~is_infinite
        error, allowed, scale = np.abs(error), np.maximum(high, -low), np.abs(scale)
        used = error / allowed
        self._most_used = float(np.fmax.reduce(used, initial=self._most_used))
        self._unbounded += _count(np.isnan(allowed) & ~is_wrong)
        if is_wrong.any():
            at = np.flatnonzero(is_wrong)
            self._note_wrong(part, start + at, *np.nan_to_num([used[at], error[at]], nan=np.inf))

        self._distance.add(found[measured], reference[measured])
        self._live += _count(scale > 0)
        self._far += _count(2 * error > scale)
        self._scale_squared += float(np.einsum("i,i", scale, scale, dtype=np.float64))
        if not self._zeros_would_fail:
            self._zeros_would_fail = bool(((-reference < low) | (-reference > high)).any())
            self._has_values |= bool((np.abs(reference) > _CANCELLED * scale).any())

    def _note_wrong(self, part: Part, flat: Array, used: Array, error: Array) -> None:
        self._wrong += len(flat)
        at = np.unravel_index(flat, part.found.shape)
        indices = [np.broadcast_to(axis, part.found.shape)[at] for axis in part.place]
        for axis, along in enumerate(indices):
            self._spoilt[axis].update(np.unique(along).tolist())
        if self._wrong <= _MOST_EXCUSED:
            self._tiles.update(zip(*indices[:-2], *(along // TILE for along in indices[-2:]), strict=True))
        worst = int(np.where(used == used.max(), error, -1).argmax())  # where no error is allowed, all tie
        badness = float(used[worst]), float(error[worst])
        if not self._worst[1] or badness > self._worst[0]:
            found, reference, low, high = (
                float(each[at][worst]) for each in (part.found, part.reference, part.low, part.high)
            )
            should = f"{reference:.7g}"
            if math.isfinite(high - low):
                within = f" within {(high - low) / 2:.3g}" if high > low else ""
                should = f"{reference + (low + high) / 2:.7g}{within}"
            place = [int(along[worst]) for along in indices]
            self._worst = badness, f"at {place}, is {found:.7g} and should be {should}"

    def verdict(self, spoilt: int) -> Verdict:
        """The adder's fault excuses one value each time, but not a cluster such as a lost product leaves."""
        distance, is_wrong = self._distance, self._wrong > min(spoilt, 2 * len(self._tiles))
        hint = f" Wormhole's adder spoilt {counted(spoilt, 'sum')} on the way. Compare with Blackhole."
        return Verdict(
            self._error() + hint * bool(spoilt) if is_wrong else self._reason_for_doubt(),
            WRONG if is_wrong else UNVERIFIABLE,
            distance.largest,
            distance.relative,
            distance.correlation,
            math.nan if self._unbounded else self._most_used,
            self._infinities,
            spoilt,
        )

    def _error(self) -> str:
        spoilt = self._spoilt.values()
        telling = self._wrong > 1 and 2 * math.prod(map(len, spoilt)) <= self._size
        where = f", all within [{', '.join(map(_as_slices, spoilt))}]" if telling else ""
        return f"{self._wrong:,} of {self._size:,} values are wrong{where}. The worst, {self._worst[1]}."

    def _reason_for_doubt(self) -> str:
        """Why a result that is within its bounds cannot be called right, if there is a reason."""
        if self._unbounded:
            return (
                f"{self._unbounded:,} of {self._size:,} values cannot be verified: their error has no bound."
            )
        if self._infinities == self._size > 0:
            return "Every value is infinite, as in the reference, so none can be checked."
        if self._underflowed > _RARE * self._live:
            return (
                "The result has underflowed: values on the way to it are too small for their number format. "
                "Scale the inputs up, or use a format with a wider range."
            )
        if self._doubt:
            return self._doubt
        if self._has_values and not self._zeros_would_fail:
            return "The tolerance is as wide as the values, so a result of zeros would have passed too."
        if 4 * self._far > self._live and not 2 * self._distance.squared < self._scale_squared:
            return "The result is within its tolerance, but it is mostly error. Try fp32_dest_acc_en."
        return ""


def _count(marks: Array) -> int:
    return int(np.count_nonzero(marks))


def _as_slices(indices: set[int]) -> str:
    """Such as `31:33 or 63`, which points at the edges of tiles. Many runs are given as one."""
    starts = sorted(index for index in indices if index - 1 not in indices)
    ends = sorted(index + 1 for index in indices if index + 1 not in indices)
    runs = zip(starts, ends, strict=True) if len(starts) <= _MOST_RUNS else [(starts[0], ends[-1])]
    return " or ".join(str(start) if end == start + 1 else f"{start}:{end}" for start, end in runs)
