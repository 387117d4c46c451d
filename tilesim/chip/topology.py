"""Where cores and DRAM banks sit on the torus, and the routes between them."""

from itertools import cycle, islice
from typing import NamedTuple

from tilesim.chip.spec import Coordinates, DeviceSpec


class Link(NamedTuple):
    """The one-way link that leaves the router at (x, y) along an axis: 0 for x and 1 for y."""

    noc: int
    x: int
    y: int
    axis: int


class Topology:
    """The two tori of a device.

    A *node* is anything with memory: cores are numbered first, along rows, and DRAM banks follow.
    A grid larger than the die extends the torus, and extra banks share the die's bank positions.
    """

    def __init__(self, spec: DeviceSpec) -> None:
        self.width, columns = _extended(spec.die.torus[0], spec.die.worker_columns, spec.grid[0])
        self.height, rows = _extended(spec.die.torus[1], spec.die.worker_rows, spec.grid[1])
        cores = [(x, y) for y in rows for x in columns]
        self.core_count = len(cores)
        self.positions: list[list[Coordinates]] = [
            cores + list(islice(cycle(banks), spec.dram_banks)) for banks in spec.die.bank_positions
        ]

    def route(self, noc: int, source: int, target: int) -> list[Link]:
        """The links from one node to another: +x then +y on NoC 0, and -y then -x on NoC 1."""
        here, there = list(self.positions[noc][source]), self.positions[noc][target]
        step, axes = (1, (0, 1)) if noc == 0 else (-1, (1, 0))
        links = []
        for axis in axes:
            while here[axis] != there[axis]:
                links.append(Link(noc, here[0], here[1], axis))
                here[axis] = (here[axis] + step) % (self.width, self.height)[axis]
        return links


def _extended(size: int, lines: tuple[int, ...], wanted: int) -> tuple[int, list[int]]:
    """The torus's size along one axis, and which of its lines hold the `wanted` workers."""
    added = max(0, wanted - len(lines))
    return size + added, [*lines, *range(size, size + added)][:wanted]
