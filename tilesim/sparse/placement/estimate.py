"""Block-group's closed-form model of a core's memory, which assumes a uniform pattern."""

import math
from dataclasses import dataclass

import numpy as np

from tilesim import limits
from tilesim.arguments import check_choice, whole_number
from tilesim.sparse.placement.product import BlockProduct, is_transposed

SPLITS = ("col", "row")
TIE = 1e-9  # the splits often cost exactly the same, and rounding must not choose between them


@dataclass(frozen=True)
class Estimate:
    """The model's bytes for one core in each phase, with K cut into `parts` slices."""

    split: str
    parts: int
    multiply_bytes: float
    reduce_bytes: float

    @property
    def peak_bytes(self) -> float:
        """The larger phase."""
        return max(self.multiply_bytes, self.reduce_bytes)


def estimate_memory(
    product: BlockProduct,
    cores: int,
    *,
    split: str | None = None,
    parts: int | None = None,
    scan: bool = False,
) -> Estimate:
    """The closed-form estimate for a split and a number of parts; the model chooses whichever is not given.

    It chooses among the minima of the multiply phase and the points where the two phases cross or, with
    `scan`, among all numbers of parts. This is a guide for the search, and no check of capacity.
    """
    check_request(cores, split, parts)
    estimates = []
    for each in SPLITS if split is None else (split,):
        model = MemoryModel(product, cores, each)
        if parts is not None:
            estimates.append(model.at(parts))
        else:
            estimates.append(_first_least([model.at(p) for p in model.candidates(scan)]))
    return _first_least(estimates) if product.product_count else estimates[0]


def check_request(cores: int, split: str | None, parts: int | None) -> None:
    whole_number(cores, "cores")
    limits.CORES.check(cores, "The number of cores")
    if split is not None:
        check_choice("split", split, SPLITS)
    if parts is not None:
        whole_number(parts, "parts")


class MemoryModel:
    """One split's bytes as a function of the parts P.

    The multiply phase holds `growing * P + streamed + shared / P`: partial sums, the operand that each
    product reads once, and the operand that a core's products share.
    """

    def __init__(self, product: BlockProduct, cores: int, split: str) -> None:
        m, k, n = product.shape
        a, b = product.a_bytes, product.b_bytes
        if is_transposed(product):
            m, n, a, b = n, m, b, a
        blocks, sampled = len(product.present), product.mode == "sampled"
        self.product = product
        self.split = split
        self.outputs = (blocks if sampled else m * n) / cores
        self.chain = k if sampled else blocks / max(n, 1)  # products for each output
        self.growing = (product.partial_bytes + product.multiply_overhead) * self.outputs
        self.streamed = (a if split == "col" else b) * self.outputs * self.chain
        # Only along a row of a sparse B can a core skip some of the shared blocks.
        skips = split == "row" and not sampled
        self.density = blocks / max(k * n, 1) if skips else 1.0
        self.shared = b * self.chain if split == "col" else a * k
        self.shared_bounds = [self.shared, self.shared * self.density] if skips else [self.shared]

    def at(self, parts: int) -> Estimate:
        product = self.product
        needed = 1 - (1 - self.density) ** max(1, _round(self.outputs * parts))
        multiply = self.growing * parts + self.streamed + needed * self.shared / parts
        inbox = product.c_bytes + product.reduce_overhead + product.partial_bytes * parts
        return Estimate(self.split, int(parts), multiply, max(1.0, self.outputs) * inbox)

    def candidates(self, scan: bool = False) -> list[int]:
        if not self.product.product_count:
            return [1]
        if scan:
            return list(range(1, max(1, _round(self.chain)) + 1))
        minima = [min(self.chain, math.sqrt(shared / self.growing)) for shared in self.shared_bounds]
        return [max(1, _round(parts)) for parts in minima + self._crossings()]

    def _crossings(self) -> list[float]:
        """Where the reduce phase overtakes the multiply phase, which takes less than one output a core."""
        square = self.growing - self.product.partial_bytes
        if self.outputs >= 1 or square == 0:
            return []
        linear = self.streamed - self.product.c_bytes - self.product.reduce_overhead
        roots = [root for q in reversed(self.shared_bounds) for root in np.roots([square, linear, q])]
        return [float(root.real) for root in roots if root.imag == 0 and root.real > 0]


def _first_least(estimates: list[Estimate]) -> Estimate:
    least = min(estimate.peak_bytes for estimate in estimates)
    return next(estimate for estimate in estimates if estimate.peak_bytes <= least * (1 + TIE))


def _round(value: float) -> int:
    """Halves go up, where Python's `round` sends them to the even neighbour."""
    return math.floor(value + 0.5)
