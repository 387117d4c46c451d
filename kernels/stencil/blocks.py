"""How the field's tiles are shared out: one rectangular block to a core."""

from dataclasses import dataclass
from itertools import pairwise, product

Tile = tuple[int, int]
"""A tile's row and column in the whole field."""

NORTH, SOUTH, WEST, EAST = SIDES = range(4)
SIDE_NAMES = {NORTH: "north", SOUTH: "south", WEST: "west", EAST: "east"}
OPPOSITE = {NORTH: SOUTH, SOUTH: NORTH, WEST: EAST, EAST: WEST}
_TOWARDS = {NORTH: (-1, 0), SOUTH: (1, 0), WEST: (0, -1), EAST: (0, 1)}


def beside(place: tuple[int, int], side: int) -> tuple[int, int]:
    """The row and column next to these."""
    down, across = _TOWARDS[side]
    return place[0] + down, place[1] + across


@dataclass(frozen=True)
class Block:
    """One core's tiles."""

    pages: dict[Tile, int]
    """Each tile's place in L1 and in the work. Edges come first, to travel while the rest is computed."""
    edges: dict[int, list[Tile]]
    """For each side that has a neighbour, the tiles along it."""
    neighbours: dict[int, tuple[int, int]]
    """The (x, y) of the core on each of those sides."""


def cut(tiles: tuple[int, int], grid: tuple[int, int]) -> dict[tuple[int, int], Block]:
    """Cut rows x columns of tiles into a block for each (x, y) of a grid, in order of rank."""
    width, height = grid
    rows, columns = _spans(tiles[0], height), _spans(tiles[1], width)
    blocks = {}
    for y, x in product(range(height), range(width)):
        mine = list(product(rows[y], columns[x]))
        own = set(mine)
        neighbours = {}
        for side in SIDES:
            next_y, next_x = beside((y, x), side)
            if 0 <= next_x < width and 0 <= next_y < height:
                neighbours[side] = next_x, next_y
        edges = {side: [tile for tile in mine if beside(tile, side) not in own] for side in neighbours}
        rim = {tile for edge in edges.values() for tile in edge}
        order = sorted(rim) + sorted(own - rim)
        blocks[x, y] = Block({tile: page for page, tile in enumerate(order)}, edges, neighbours)
    return blocks


def _spans(count: int, parts: int) -> list[range]:
    return [range(*ends) for ends in pairwise(part * count // parts for part in range(parts + 1))]
