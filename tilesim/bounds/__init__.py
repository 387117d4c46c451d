"""References that bring their own bounds, derived from how the card rounds, for a workload's `Outcome`.

`Product` expects a matrix product. For anything else, follow the kernels' operations with the functions on
intervals, and give the last interval to an `Enclosure`.
"""

from tilesim.bounds.expectation import Bounded, Enclosure, Expectation
from tilesim.bounds.interval_products import matmul, matvec
from tilesim.bounds.intervals import (
    Interval,
    add,
    arithmetic,
    function,
    hull,
    multiply,
    packed,
    product_rounding,
    stored,
    subtract,
    total,
)
from tilesim.bounds.product import Product
from tilesim.bounds.replay import replay
from tilesim.bounds.units import Units

__all__ = [
    "Bounded",
    "Enclosure",
    "Expectation",
    "Interval",
    "Product",
    "Units",
    "add",
    "arithmetic",
    "function",
    "hull",
    "matmul",
    "matvec",
    "multiply",
    "packed",
    "product_rounding",
    "replay",
    "stored",
    "subtract",
    "total",
]
