"""Compares a result with its reference."""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.errors import InputError

_CHUNK = 2**18  # elements compared at a time, so that float64 copies stay small
_MOST_RUNS = 4
WRONG, UNVERIFIABLE = "wrong_result", "unverifiable_result"


@dataclass(frozen=True)
class Verdict:
    """How far a result is from its reference. `problem` is empty if it is close enough."""

    problem: str
    max_error: float = math.nan
    tolerance_used: float = math.nan  # the largest ratio of an error to its bound
    code: str = WRONG  # of the problem


def as_numbers(value: Any, name: str) -> Any:
    """One of an outcome's values as an array or a sparse matrix."""
    value = value() if callable(value) else value
    if is_sparse(value):
        return value
    array = np.asarray(value)
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise InputError(
            "bad_workload", f"An Outcome's {name} must be real numbers, not {type(value).__name__}."
        )
    return array


def is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr")


def verify(result: Any, reference: Any, tolerance: Any) -> Verdict:
    """Judge every element of `result`. Each argument is an array or a sparse matrix."""
    shape = reference.shape
    if result.shape != shape:
        return Verdict(f"The result has shape {result.shape}, but the reference has {shape}.")
    with suppress(ValueError):
        tolerance = tolerance if is_sparse(tolerance) else np.broadcast_to(tolerance, shape)
    if tolerance.shape != shape:
        raise InputError(
            "bad_workload", f"A tolerance of shape {tolerance.shape} does not fit a {shape} result."
        )

    if is_sparse(result) and is_sparse(reference):
        stored = (result.astype(bool) + reference.astype(bool)).nonzero()
        got, expected, bound = (_at(values, stored) for values in (result, reference, tolerance))
        return _compare(got, expected, bound, lambda flat: [axis[flat] for axis in stored])
    got, expected, bound = (v.toarray() if is_sparse(v) else v for v in (result, reference, tolerance))
    return _compare(got, expected, bound, lambda flat: np.unravel_index(flat, shape) if shape else ())


def _at(values: Any, positions: tuple[NDArray[Any], ...]) -> NDArray[Any]:
    if not len(positions[0]):
        return np.zeros(0)
    return np.asarray((values.tocsr() if is_sparse(values) else values)[positions]).ravel()


@np.errstate(all="ignore")
def _compare(
    result: NDArray[Any], reference: NDArray[Any], tolerance: NDArray[Any], locate: Callable[[Any], Any]
) -> Verdict:
    """`locate` turns flat indices into the user's, one for each axis."""
    wrong, unbounded, worst, most_used, max_error = 0, 0, 0, 0.0, 0.0
    spoilt: defaultdict[int, set[int]] = defaultdict(set)  # for each axis, the indices of wrong values
    for start in range(0, result.size, _CHUNK):
        got, expected, bound = (
            values.flat[start : start + _CHUNK].astype(np.float64)
            for values in (result, reference, tolerance)
        )
        error = np.where(got == expected, 0.0, np.abs(got - expected))
        is_wrong = (error > bound) | ~np.isfinite(error)
        is_unbounded = np.isnan(bound) & ~is_wrong
        used = np.where(is_unbounded | (error == 0), 0.0, error / bound)
        used[is_wrong & ~(used > 1)] = np.inf  # NaNs and negative bounds
        wrong += int(np.count_nonzero(is_wrong))
        unbounded += int(np.count_nonzero(is_unbounded))
        for axis, indices in enumerate(locate(start + np.flatnonzero(is_wrong))):
            spoilt[axis].update(np.unique(indices).tolist())
        max_error = float(np.maximum(max_error, error.max()))
        if used.max() > most_used:
            worst, most_used = start + int(used.argmax()), float(used.max())
    if unbounded and not wrong:
        problem = f"{unbounded:,} of {result.size:,} values cannot be verified: their error has no bound."
        return Verdict(problem, max_error, code=UNVERIFIABLE)
    if not wrong:
        return Verdict("", max_error, most_used)
    telling = wrong > 1 and 2 * math.prod(map(len, spoilt.values())) <= result.size
    where = f", all within [{', '.join(map(_as_slices, spoilt.values()))}]" if telling else ""
    allowed = float(tolerance.flat[worst])
    within = "" if math.isnan(allowed) else f" within {allowed:.3g}"
    problem = (
        f"{wrong:,} of {result.size:,} values are wrong{where}. "
        f"The worst, at {[int(index) for index in locate(worst)]}, is "
        f"{float(result.flat[worst]):.7g} and should be {float(reference.flat[worst]):.7g}{within}."
    )
    return Verdict(problem, max_error, most_used)


def _as_slices(indices: set[int]) -> str:
    """Such as `31:33 or 63`, which points at the edges of tiles. Many runs are given as one."""
    starts = sorted(index for index in indices if index - 1 not in indices)
    ends = sorted(index + 1 for index in indices if index + 1 not in indices)
    runs = zip(starts, ends, strict=True) if len(starts) <= _MOST_RUNS else [(starts[0], ends[-1])]
    return " or ".join(str(start) if end == start + 1 else f"{start}:{end}" for start, end in runs)
