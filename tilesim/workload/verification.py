"""Compares a result with its reference."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.errors import InputError
from tilesim.host.banded import Banded, band_of, bands

_CHUNK = 2**15  # elements compared at a time, so that float64 copies stay in the processor's cache
_MOST_RUNS = 4
WRONG, UNVERIFIABLE = "wrong_result", "unverifiable_result"


@dataclass(frozen=True)
class Verdict:
    """How far a result is from its reference. `problem` is empty if it is close enough."""

    problem: str
    max_error: float = math.nan
    tolerance_used: float = math.nan  # the largest ratio of an error to its bound
    code: str = WRONG  # of the problem


class _Chunk(NamedTuple):
    """Consecutive elements of each, in float64."""

    result: NDArray[np.float64]
    reference: NDArray[np.float64]
    tolerance: NDArray[np.float64]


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
    """Judge every element of `result`. Each argument is an array, a sparse matrix or a `Banded`."""
    shape = reference.shape
    if result.shape != shape:
        return Verdict(f"The result has shape {result.shape}, but the reference has {shape}.")
    with suppress(ValueError):
        if not (is_sparse(tolerance) or isinstance(tolerance, Banded)):
            tolerance = np.broadcast_to(tolerance, shape)
    if tolerance.shape != shape:
        raise InputError(
            "bad_workload", f"A tolerance of shape {tolerance.shape} does not fit a {shape} result."
        )

    if is_sparse(result) and is_sparse(reference):
        stored = (result.astype(bool) + reference.astype(bool)).nonzero()
        entries = [_at(values, stored) for values in (result, reference, tolerance)]
        return _compare(_chunks(*entries), lambda flat: [axis[flat] for axis in stored])
    chunks = _chunks(result, reference, tolerance)
    return _compare(chunks, lambda flat: np.unravel_index(flat, shape) if shape else ())


def _at(values: Any, positions: tuple[NDArray[Any], ...]) -> NDArray[Any]:
    if not len(positions[0]):
        return np.zeros(0)
    values = as_numbers(values, "tolerance")  # which alone can still be banded
    return np.asarray((values.tocsr() if is_sparse(values) else values)[positions]).ravel()


def _chunks(*arrays: Any) -> Iterator[_Chunk]:
    """Every element of the result, the reference and the tolerance, in order."""
    shape = arrays[0].shape
    arrays = tuple(a.tocsr() if is_sparse(a) else a if shape else a.reshape(1) for a in arrays)
    for rows in bands(shape or (1,)):
        flat = [
            as_numbers(array[rows].toarray() if is_sparse(array) else band_of(array, rows), name).ravel()
            for array, name in zip(arrays, _Chunk._fields, strict=True)
        ]
        for start in range(0, len(flat[0]), _CHUNK):
            yield _Chunk(*(values[start : start + _CHUNK].astype(np.float64) for values in flat))


def _compare(chunks: Iterable[_Chunk], locate: Callable[[Any], Any]) -> Verdict:
    """`locate` turns flat indices into the user's, one for each axis."""
    size, wrong, unbounded, most_used, max_error, worst = 0, 0, 0, 0.0, 0.0, ""
    spoilt: defaultdict[int, set[int]] = defaultdict(set)  # for each axis, the indices of wrong values
    for chunk in chunks:
        error, used, is_wrong = _errors(chunk)
        max_error = float(np.maximum(max_error, error.max()))
        unbounded += int(np.count_nonzero(np.isnan(chunk.tolerance) & ~is_wrong))
        if is_wrong.any():
            wrong += int(np.count_nonzero(is_wrong))
            for axis, indices in enumerate(locate(size + np.flatnonzero(is_wrong))):
                spoilt[axis].update(np.unique(indices).tolist())
        if used[at := int(used.argmax())] > most_used:
            most_used, allowed = float(used[at]), chunk.tolerance[at]
            within = "" if math.isnan(allowed) else f" within {allowed:.3g}"
            worst = (
                f"at {[int(index) for index in locate(size + at)]}, is {chunk.result[at]:.7g} "
                f"and should be {chunk.reference[at]:.7g}{within}"
            )
        size += len(error)
    if unbounded and not wrong:
        problem = f"{unbounded:,} of {size:,} values cannot be verified: their error has no bound."
        return Verdict(problem, max_error, code=UNVERIFIABLE)
    if not wrong:
        return Verdict("", max_error, most_used)
    telling = wrong > 1 and 2 * math.prod(map(len, spoilt.values())) <= size
    where = f", all within [{', '.join(map(_as_slices, spoilt.values()))}]" if telling else ""
    return Verdict(
        f"{wrong:,} of {size:,} values are wrong{where}. The worst, {worst}.", max_error, most_used
    )


@np.errstate(all="ignore")
def _errors(chunk: _Chunk) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
    """Each element's error, the share of its tolerance that this uses, and whether it is too much."""
    error = np.where(chunk.result == chunk.reference, 0.0, np.abs(chunk.result - chunk.reference))
    is_wrong = (error > chunk.tolerance) | ~np.isfinite(error)
    used = np.where(np.isnan(chunk.tolerance) | (error == 0), 0.0, error / chunk.tolerance)
    used[is_wrong & ~(used > 1)] = np.inf  # NaNs and negative bounds
    return error, used, is_wrong


def _as_slices(indices: set[int]) -> str:
    """Such as `31:33 or 63`, which points at the edges of tiles. Many runs are given as one."""
    starts = sorted(index for index in indices if index - 1 not in indices)
    ends = sorted(index + 1 for index in indices if index + 1 not in indices)
    runs = zip(starts, ends, strict=True) if len(starts) <= _MOST_RUNS else [(starts[0], ends[-1])]
    return " or ".join(str(start) if end == start + 1 else f"{start}:{end}" for start, end in runs)
