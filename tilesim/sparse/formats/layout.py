"""From a transformed space to what it stores, and to the executor that reads it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from tilesim.sparse.formats.compositions import Composition
from tilesim.sparse.formats.space import (
    ENTRY_LOOP,
    ROW_LOOP,
    Key,
    count_of,
    inverse_of,
    order_of,
    rank_in,
    unused_name,
)
from tilesim.sparse.formats.terms import (
    ENTRIES,
    ENTRY_J,
    INDEX,
    ONE,
    VALUES,
    ZERO,
    Term,
    in_order,
    stored,
)
from tilesim.sparse.formats.transformations import COLUMN_ORDER, ROW_ORDER

SLOT = Term("variable", label="slot")


class Level(NamedTuple):
    """A loop of the executor. Its points, over all iterations of the outer loops, are numbered in order."""

    name: str
    points: Term
    extent: Term = ZERO
    lower: Term = ZERO
    pointer: str | None = None  # of a ragged loop: the array of each outer point's first point here


@dataclass(frozen=True, eq=False)
class Layout:
    """A point of the innermost level is a slot, and does y[row] += A[slot] * x[column]."""

    levels: tuple[Level, ...]
    row: Term
    column: Term
    arrays: dict[str, Term]  # all that the relations define, read by the executor or not
    needed: tuple[str, ...]


@lru_cache(maxsize=256)
def lay_out(composition: Composition) -> Layout:
    space = composition.space
    arrays = dict(space.tables)
    levels = []
    position, points = ZERO, ONE  # each entry's point at the level reached, and how many points it has
    for depth, loop in enumerate(space.loops):
        if not loop.ragged:
            (key,) = loop.keys
            position = position * key.extent + (key.value - key.lower)
            points = key.extent if points == ONE else points * key.extent
            levels.append(Level(loop.name, points, key.extent, key.lower))
            continue
        pointer = unused_name("index", set(arrays))
        if space.loops[: depth + 1] == (ROW_LOOP, ENTRY_LOOP):
            arrays[pointer], position, points = INDEX, ENTRY_J, ENTRIES
        else:
            order = order_of([Key("outer", position, points), *loop.keys])
            arrays[pointer] = Term("starts", (Term("allocate", (points + 1,), pointer), inverse_of(order, 0)))
            arrays |= {key.meaning: inverse_of(order, n) for n, key in enumerate(loop.keys, 1)}
            position, points = rank_in(order), count_of(order)
        levels.append(Level(loop.name, points, pointer=pointer))

    def store_per_slot(name: str, value: Term) -> Term:
        # The name keeps two allocations of one size from being shared.
        arrays[name] = Term("map", (Term("allocate", (points,), name), position, value))
        return stored(name)(SLOT)

    column = space.column
    if column.op == "carried":
        column = store_per_slot(unused_name("col", set(arrays)), column.args[0])
    store_per_slot("A", VALUES(ENTRY_J))

    read = {term.label for term in in_order([space.row, column]) if term.op == "stored"}
    read |= {"A", ROW_ORDER, COLUMN_ORDER, *(level.pointer for level in levels)}
    return Layout(tuple(levels), space.row, column, arrays, tuple(name for name in arrays if name in read))
