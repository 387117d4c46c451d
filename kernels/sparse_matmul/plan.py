"""What every way of running the product has in common."""

from abc import ABC, abstractmethod
from typing import Any

import tilesim as ts

from .blocks import Stack
from .problem import Problem


class Plan(ABC):
    """A product that is ready to run, and known to fit the device."""

    problem: Problem  # as this plan orders it
    name: str
    variant: str  # what tells it from others of that name
    reduce = "none"
    passes = 1
    tile_products: int
    estimated_cycles: int | None = None  # if a planner has one

    # How sums are rounded, for verification.
    fp32_dest_acc_en = True
    partial_format = "float32"
    packings = 1  # the most times that one sum is packed in that format

    @abstractmethod
    def execute(self, session: ts.Session) -> Stack:
        """Compute the product, and give its blocks."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """What the report says about this kind of plan."""

    def advice(self) -> list[str]:
        return []
