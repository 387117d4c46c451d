"""Reads by every core and sweeps of the grid, from Tenstorrent's tt-low-level-documentation (CC BY 4.0)."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.accuracy.cases import Case, Target, read_table
from benchmarks.accuracy.datasets._noc import CALLS, L1, ROUTERS
from benchmarks.accuracy.datasets.noc_l1 import pattern

MORE = Target(21, "Between cores: all from all, and unequal grids", 10, None, CALLS + ROUTERS + L1, 5000)


def cases(folder: Path) -> Iterator[Case]:
    return (pattern(MORE, row) for row in read_table(folder / "noc_more.csv"))
