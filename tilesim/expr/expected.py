"""What an expression's result is judged against, and what to tell the user where that can say little."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tilesim.bounds import Bounded, Enclosure, Interval
from tilesim.bounds.intervals import underflows
from tilesim.errors import InputError
from tilesim.expr.compilation import Compiled
from tilesim.expr.enclosure import Enclosed
from tilesim.expr.ir import Instruction
from tilesim.expr.operations import Array
from tilesim.expr.reference import reference

_RARE = 0.01  # the share of a result that may lie at a pole, where rounding leaves it without a bound
_CAUSE = (
    "rounding can lead to an overflow, a division by zero or the root of a negative number there, "
    "or hide a tile product"
)


class Expected(NamedTuple):
    """The `reference` and the `advice` of an `Outcome`."""

    reference: Enclosure
    advice: list[str]


@np.errstate(all="ignore")
def expected(
    compiled: Compiled, stored: Mapping[Instruction, Array], result: Array, enclosed: Enclosed
) -> Expected:
    given = {load: _as_given(load, lines) for load, lines in stored.items()}
    exact = reference(compiled.function, compiled.shapes, given)
    if not (np.isfinite(exact).all() and np.isfinite(result).all()):
        # Storing an input can move it onto a pole, or off one.
        held = reference(compiled.function, compiled.shapes, stored)
        exact = np.where(np.isfinite(exact) & np.isfinite(held), exact, held)
    undefined = np.isnan(exact)
    _refuse_undefined(undefined, result)
    exact = np.where(undefined, result, exact)

    low, high = enclosed.interval
    unbounded, advice = undefined | ~np.isfinite(high - low) & np.isfinite(exact), []
    is_rare = unbounded.mean() <= _RARE
    if not is_rare:
        fixes = "A wider format, fused kernels or a narrower range of inputs may give them one."
        advice.append(f"{unbounded.sum():,} values have no bound: {_CAUSE}. {fixes}")
    elif unbounded.any():
        advice.append(f"{unbounded.sum():,} values have no bound: {_CAUSE}.")
    reach = np.inf if is_rare else np.nan
    interval = Interval(np.where(unbounded, -reach, low), np.where(unbounded, reach, high))

    # An underflow on the way is harmless unless it shows in the result.
    has_underflow = enclosed.has_underflow or any(
        underflows(lines, compiled.target.format) for lines in given.values()
    )
    is_lost = (np.abs(result - exact) > np.abs(exact) / 16) | (not result.any())
    bounded = Bounded(exact, interval, underflowed=is_lost & has_underflow)
    return Expected(Enclosure(exact.shape, lambda: bounded), advice)


def _as_given(load: Instruction, stored: Array) -> Array:
    if not isinstance(load.data, np.ndarray):
        return stored
    return load.data.reshape(len(stored), -1)[:, : stored.shape[1]]


def _refuse_undefined(undefined: Array, result: Array) -> None:
    if undefined.mean() > _RARE or np.isnan(result[undefined]).any():
        raise InputError(
            "undefined_result",
            f"NumPy gives NaN for {undefined.sum():,} of the result's {undefined.size:,} values, as for 0/0 "
            "or the root of a negative number. A random input can have a range, as in "
            "{shape: [64, 64], range: [2, 3]}.",
        )
