"""Where cores and DRAM banks sit on the torus, and the routes between them."""

from collections.abc import Iterable
from itertools import cycle, islice
from typing import NamedTuple

from tilesim.chip.spec import Coordinates, DeviceSpec
from tilesim.errors import InputError


class Link(NamedTuple):
    """The one-way link that leaves the router at (x, y) along an axis: 0 for x and 1 for y."""

    noc: int
    x: int
    y: int
    axis: int


class Leg(NamedTuple):
    """A run of `hops` links along `axis`, on row or column `line`, from the router at place `origin`."""

    axis: int
    line: int
    origin: int
    hops: int


class Topology:
    """The two tori of a device.

    A *node* is anything with memory: cores are numbered first, along rows, and DRAM banks follow.
    A grid larger than the die extends the torus, and extra banks share the die's bank positions.
    """

    def __init__(self, spec: DeviceSpec) -> None:
        die = spec.die
        self.width, columns = _fitted(die.torus[0], die.worker_columns, die.fused_columns, spec.grid[0])
        self.height, rows = _fitted(die.torus[1], die.worker_rows, die.fused_rows, spec.grid[1])
        cores = [(x, y) for y in rows for x in columns]
        self.core_count = len(cores)
        self.positions: list[list[Coordinates]] = [
            cores + list(islice(cycle(banks), spec.dram_banks)) for banks in spec.die.bank_positions
        ]

    def legs(self, noc: int, source: int, target: int) -> tuple[Leg, Leg]:
        """The two straight runs from one node to another: +x then +y on NoC 0, -y then -x on NoC 1."""
        (x0, y0), (x1, y1) = self.positions[noc][source], self.positions[noc][target]
        if noc == 0:
            return Leg(0, y0, x0, (x1 - x0) % self.width), Leg(1, x1, y0, (y1 - y0) % self.height)
        return Leg(1, x0, y0, (y0 - y1) % self.height), Leg(0, y1, x0, (x0 - x1) % self.width)

    def hops(self, noc: int, source: int, target: int) -> int:
        """How many links lie between two nodes."""
        first, last = self.legs(noc, source, target)
        return first.hops + last.hops

    def route(self, noc: int, source: int, target: int) -> list[Link]:
        """The links from one node to another, in the order that a packet crosses them."""
        step = -1 if noc else 1
        links = []
        for axis, line, origin, hops in self.legs(noc, source, target):
            for hop in range(hops):
                place = (origin + step * hop) % self.ring_size(axis)
                links.append(Link(noc, line, place, axis) if axis else Link(noc, place, line, axis))
        return links

    def multicast_links(self, noc: int, source: int, targets: Iterable[int]) -> list[Link]:
        """The links that a multicast crosses, each once: the routes to all its receivers, merged."""
        return list(dict.fromkeys(link for target in targets for link in self.route(noc, source, target)))

    def ring_size(self, axis: int) -> int:
        """How many routers a ring along this axis has."""
        return self.height if axis else self.width


def nearest_cores(device: DeviceSpec, noc: int = 0) -> list[Coordinates]:
    """For each DRAM bank, a core of its own that its data reaches soonest on that NoC.

    The routes share as few links as they can, so that every bank can be read at its full rate.
    """
    if device.dram_banks > device.core_count:
        raise InputError("bad_device", f"{device.name} has more DRAM banks than cores.")
    topology, free = Topology(device), list(range(device.core_count))
    banks = range(device.core_count, device.core_count + device.dram_banks)
    chosen: dict[int, int] = {}
    taken: set[Link] = set()
    for bank in sorted(banks, key=lambda bank: min(topology.hops(noc, bank, core) for core in free)):
        routes = {core: topology.route(noc, bank, core) for core in free}
        _, _, core = min((len(taken.intersection(route)), len(route), core) for core, route in routes.items())
        chosen[bank] = core
        free.remove(core)
        taken.update(routes[core])
    return [device.cores[chosen[bank]] for bank in banks]


def _fitted(size: int, lines: tuple[int, ...], fused: tuple[int, ...], wanted: int) -> tuple[int, list[int]]:
    """The torus's size along one axis, and which of its lines hold the `wanted` workers."""
    added = max(0, wanted - len(lines))
    best_first = [*sorted(lines, key=fused.__contains__), *range(size, size + added)]
    return size + added, sorted(best_first[:wanted])
