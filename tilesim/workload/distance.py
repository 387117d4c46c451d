"""How far a result is from its reference, measured a stretch of values at a time."""

import math

import numpy as np

from tilesim.bounds.intervals import Array


class Distance:
    """`largest` is the largest error, and `squared` the sum of the errors' squares."""

    def __init__(self) -> None:
        self.largest = self.squared = 0.0
        self._count = 0
        self._means = np.zeros(2)
        self._moments = np.zeros((2, 2))  # about the means, so that a large mean costs no precision

    @np.errstate(all="ignore")
    def add(self, found: Array, reference: Array) -> None:
        if not len(found):
            return
        both = np.array([found, reference], np.float64)
        error = both[0] - both[1]
        self.largest = float(np.maximum(self.largest, np.abs(error).max()))
        self.squared += float(error @ error)

        means = both.mean(axis=1)
        both -= means[:, None]
        shift, weight = means - self._means, len(error) / (self._count + len(error))
        self._moments += [[x @ y for y in both] for x in both] + self._count * weight * np.outer(shift, shift)
        self._means += weight * shift
        self._count += len(error)

    @property
    @np.errstate(all="ignore")
    def relative(self) -> float:
        """The norm of the error over that of the reference."""
        whole = self._moments[1, 1] + self._count * self._means[1] ** 2
        return float(np.sqrt(self.squared / whole)) if self.largest else 0.0

    @property
    @np.errstate(all="ignore")
    def correlation(self) -> float:
        """Pearson's coefficient. It is 1 for equal values, and otherwise NaN if either side is constant."""
        spread = math.prod(np.sqrt(self._moments.diagonal()))
        return float(np.clip(self._moments[0, 1] / spread, -1, 1)) if self.largest else 1.0
