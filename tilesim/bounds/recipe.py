"""How a product is made, and the sizes of error that follow from that."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tilesim.bounds import intervals
from tilesim.bounds.intervals import Array, half_step
from tilesim.bounds.replay import replay
from tilesim.chip import DeviceSpec
from tilesim.errors import InputError
from tilesim.numerics import FIDELITY_PHASES, format_named

_MARGIN = 4  # times the largest error of one rounding, which is about ten standard deviations


class Recipe(NamedTuple):
    """The options of a `Product`."""

    device: DeviceSpec
    format: str
    partial_format: str
    output_format: str
    math_fidelity: str
    fp32_dest_acc_en: bool
    steps: Sequence[range]
    packings: int

    @property
    def dst_format(self) -> str:
        return "float32" if self.fp32_dest_acc_en else self.register_format

    @property
    def register_format(self) -> str:
        """One float16 buffer gives the whole program float16's range."""
        formats = self.format, self.partial_format, self.output_format
        return "float16" if "float16" in formats else "bfloat16"

    def replay(self, left: Array, right: Array) -> Array:
        return replay(
            left,
            right,
            self.device,
            format=self.register_format if self.register_format == "float16" else self.format,
            math_fidelity=self.math_fidelity,
            fp32_dest_acc_en=self.fp32_dest_acc_en,
            steps=self.steps,
        ).astype(np.float64)

    def usual_error(self, tiles: int) -> float:
        """The share of an element's size that its error seldom exceeds, after so many tiles of K."""
        return _MARGIN * math.hypot(
            *(2.0**-bits for bits in intervals.MULTIPLIED_BITS[FIDELITY_PHASES[self.math_fidelity]]),
            2.0**-intervals.REGISTER_BITS * math.sqrt(intervals.GROUP),
            half_step(self.format) * math.sqrt(2),
            half_step(self.dst_format) * self._longest_run(tiles) / 2,  # ties go away from zero, and add up
            self.error_of_order(tiles),
        )

    def error_of_order(self, tiles: int) -> float:
        """The part of that error, without its margin, which changes with the order of the sums."""
        roundings = 2 * FIDELITY_PHASES[self.math_fidelity] * self._longest_run(tiles) + len(self.steps)
        return math.hypot(
            half_step(self.dst_format) * math.sqrt(roundings) / 2,
            half_step(self.partial_format) * math.sqrt(self.packings),
            half_step(self.output_format),
        )

    def _longest_run(self, tiles: int) -> int:
        return max(map(len, self.steps), default=tiles)

    def require_range(self, left: Array, right: Array, sums: Array) -> None:
        sizes = dict.fromkeys(("output_format", "partial_format", "dst_format"), sums)
        if self.register_format == "float16":
            sizes["register_format"] = np.array([_largest(left), _largest(right)])
        for role, values in sizes.items():
            if (largest := _largest(values)) > format_named(name := getattr(self, role)).largest:
                kind = "operands" if role == "register_format" else "sums"
                wider = f", or set {role} to float32" if name == "float16" and role in self._fields else ""
                raise InputError(
                    "value_out_of_range",
                    f"The product's {kind} reach {largest:.3g}, which {name} cannot hold. "
                    f"Scale the operands down{wider}.",
                )

    def underflowed(self, left: Array, right: Array) -> Array:
        """The share of each element's terms that is too small for the formats."""
        whole = np.square(left) @ np.square(right)
        kept = np.matmul(
            *(np.square(intervals.flushed(each, self.register_format)) for each in (left, right))
        )
        is_unpacked = self.partial_format != "float32" or not self.fp32_dest_acc_en
        least = intervals.smallest(self.register_format if is_unpacked else self.output_format)
        return np.asarray(np.nan_to_num(1 - np.where(np.sqrt(kept) < least, 0, kept) / whole))


def _largest(values: Array) -> float:
    return float(max(values.max(initial=0), -values.min(initial=0)))
