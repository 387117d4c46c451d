"""The transformations. Each takes a space to a new one, and states the relation between their points.

A loop keeps its name when it is changed; in a relation, a prime marks its new value.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tilesim.errors import suggest
from tilesim.limits import MATRIX_DIMENSION
from tilesim.sparse.formats.space import (
    CSR,
    ENTRY_LOOP,
    ROW_LOOP,
    Key,
    Loop,
    Space,
    carried,
    count_of,
    illegal,
    inverse_of,
    order_of,
    rank_in,
    unused_name,
)
from tilesim.sparse.formats.terms import (
    COL,
    COLUMNS,
    ENTRY_I,
    ENTRY_J,
    INDEX,
    ROWS,
    ZERO,
    Term,
    stored,
    variable,
)

ROW_ORDER, COLUMN_ORDER = "row_order", "column_order"


class Relation(NamedTuple):
    """The space that a transformation gives, the constraints that define it, and the loops that changed."""

    space: Space
    constraints: str
    changed: tuple[str, ...] = ()


def make_dense(space: Space, of: str = "column") -> Relation:
    """Add a loop k over every column, or every slot of a row, with a guard that picks out the entries."""
    if space.loops[-1] != ENTRY_LOOP:
        raise illegal("it needs CSR's own loop j, which an earlier transformation has replaced.")
    if of == "column":
        key, text = Key("col", space.column.args[0], COLUMNS), "col(j)"
        space = replace(space, column=variable("k"))
    elif of == "slot":
        key, text = Key("slot", ENTRY_J - INDEX(ENTRY_I), COLUMNS), f"j - index({space.row})"
    else:
        raise illegal(f"'{of}' cannot be made dense. {suggest(of, ['column', 'slot'])}")
    dense = space.replacing([ENTRY_LOOP], [Loop("k", (key,))], {})
    return Relation(replace(dense, guarded=True), f"0 <= k < M and k = {text}")


def skew(space: Space, loop: str = "k", by: str = "i", factor: int = -1) -> Relation:
    """Add `factor` times the loop `by` to `loop`. With the defaults, columns become diagonals."""
    if not space.guarded:
        raise illegal("skewing adds points with no entry, so it must follow make_dense and precede padding.")
    moved, other = space.find_dense(loop), space.find_dense(by)
    if moved == other:
        raise illegal(f"{loop} cannot be skewed by itself.")
    if not 0 < abs(factor) <= MATRIX_DIMENSION.most:
        raise illegal(f"the factor must not be 0, nor beyond {MATRIX_DIMENSION.most:,} either way.")
    (key,), (shift,), size = moved.keys, other.keys, abs(factor)
    if factor > 0:
        value, lower = key.value + shift.value * size, key.lower + shift.lower * size
        forward, back = moved.iterator + other.iterator * size, moved.iterator - other.iterator * size
    else:
        value, lower = key.value - shift.value * size, key.lower - (shift.lower + shift.extent - 1) * size
        forward, back = moved.iterator - other.iterator * size, moved.iterator + other.iterator * size
    skewed = Loop(loop, (Key("offsets", value, key.extent + shift.extent * size, lower),))
    return Relation(
        space.replacing([moved], [skewed], {moved.iterator: back}), f"{loop}' = {forward}", (loop,)
    )


def tile(space: Space, loop: str, size: int) -> Relation:
    """Split `loop` in two. The new outer loop doubles its letter: i becomes ii and i."""
    whole = space.find_dense(loop)
    if not 0 < size <= MATRIX_DIMENSION.most:
        raise illegal(f"the size must be from 1 to {MATRIX_DIMENSION.most:,}.")
    name = loop + loop[0]
    while name in space.names:
        name += loop[0]
    (key,) = whole.keys
    from_zero = key.value - key.lower
    outer = Loop(name, (Key(f"block_{key.meaning}", from_zero // size, (key.extent + (size - 1)) // size),))
    inner = Loop(loop, (Key(key.meaning, from_zero % size, ZERO + size),))
    tiled = space.replacing(
        [whole], [outer, inner], {whole.iterator: outer.iterator * size + inner.iterator + key.lower}
    )
    start = "" if key.lower == ZERO else f" + min({loop})"
    return Relation(tiled, f"{loop} = {name}*{size} + {loop}'{start} and 0 <= {loop}' < {size}", (loop,))


def permute(space: Space, *loops: str) -> Relation:
    """Nest the loops in this order, outermost first. The data is laid out in the order of the loops."""
    if space.guarded and loops[-1:] == ("j",):
        loops = loops[:-1]
    nest = tuple(space.find(name) for name in loops)
    if sorted(loops) != sorted(space.names):
        raise illegal(f"it must name each of {', '.join(space.names)} once.")
    for depth, loop in enumerate(space.loops):
        outside = space.names[:depth]
        if loop.ragged and set(loops[: loops.index(loop.name)]) != set(outside):
            advice = " Apply make_dense first." if loop == ENTRY_LOOP else ""
            raise illegal(
                f"the bounds of {loop.name} are read from an index array at [{', '.join(outside)}], "
                f"so just those loops must stay outside it.{advice}"
            )
    return Relation(replace(space, loops=nest), "")


def compact(space: Space, loop: str = "k", per: str | None = None) -> Relation:
    """Drop the values of `loop` that no entry has: anywhere, or in each iteration of the loop `per`."""
    dense = space.find_dense(loop)
    depth = space.loops.index(dense)
    if per is not None and space.loops.index(space.find(per)) != depth - 1:
        raise illegal(f"{per} must be the loop just outside {loop}. Apply permute first.")
    return _keep_used(space, [dense], ragged=per is not None)


def compact_and_pad(space: Space, loop: str = "k", per: str | None = None) -> Relation:
    """Compact `loop`, then store a zero at each remaining point with no entry, so that the guard can go."""
    if not space.guarded:
        raise illegal("there is no guard to replace with padding. It must follow make_dense.")
    compacted = compact(space, loop, per)
    constraints = f"{compacted.constraints} and A' = A(j) where the guard held, else 0"
    return Relation(replace(compacted.space, guarded=False), constraints, compacted.changed)


def coalesce(space: Space, outer: str = "i", inner: str = "j") -> Relation:
    """Merge two adjacent loops into one, named as the inner, over the pairs that some entry has."""
    pair = [space.find(outer), space.find(inner)]
    depth = space.loops.index(pair[0])
    if space.loops.index(pair[1]) != depth + 1:
        raise illegal(f"{outer} must be the loop just outside {inner}. Apply permute first.")
    return _keep_used(space, pair, ragged=depth > 0)


def _keep_used(space: Space, loops: list[Loop], *, ragged: bool) -> Relation:
    """Replace adjacent loops with one that counts through the values that entries have."""
    name, position = loops[-1].name, loops[-1].iterator
    keys: list[Key] = []
    inverse = {}
    for loop in loops:
        if loop.ragged:
            keys += loop.keys
            inverse[loop.iterator] = position
        else:
            taken = space.array_names() | {key.meaning for key in keys}
            keys.append(loop.keys[0]._replace(meaning=unused_name(loop.keys[0].meaning, taken)))
            inverse[loop.iterator] = stored(keys[-1].meaning)(position)
    if ragged:
        merged = Loop(name, tuple(keys), ragged=True)
    else:
        order = order_of(keys)
        merged = Loop(name, (Key("position", rank_in(order), count_of(order)),))
        inverses = [(key.meaning, inverse_of(order, n)) for n, key in enumerate(keys)]
        space = replace(space, tables=(*space.tables, *inverses))
    result = space.replacing(loops, [merged], inverse)
    if result.loops[-1] == merged and (ragged or len(result.loops) == 1):
        result = replace(result, guarded=False)  # every point that is left is an entry
    outside = space.names[: space.loops.index(loops[0])] if ragged else []
    point = ", ".join(outside + [loop.name for loop in loops])
    return Relation(result, f"{name}' = order({point}) and 0 <= {name}' < count({point})", (name,))


def reorder_iterations(space: Space, by: str = "rcm") -> Relation:
    """Visit the rows in another order, and keep y in that order."""
    if space.loops != CSR.loops:
        raise illegal("rows are reordered once, before any loop is changed.")
    order = _ordering("rows", by, ["rcm", "length"])
    loop = Loop("i", (Key("row", Term("invert", (order,))(ENTRY_I), ROWS),))
    moved = replace(space.replacing([ROW_LOOP], [loop], {}), tables=(*space.tables, (ROW_ORDER, order)))
    return Relation(moved, f"{ROW_ORDER}(i') = i and y'(i') = y(i)", ("i",))


def reorder_data(space: Space, by: str = "rcm") -> Relation:
    """Store x in another order, and renumber the columns to match."""
    if space.column != CSR.column or space.loops[-1] != ENTRY_LOOP:
        raise illegal("x is reordered once, before make_dense or coalesce.")
    order = _ordering("columns", by, ["rcm", "first_touch"])
    column = carried(Term("invert", (order,))(COL(ENTRY_J)))
    moved = replace(space, column=column, tables=(*space.tables, (COLUMN_ORDER, order)))
    return Relation(moved, f"{COLUMN_ORDER}(col'(j)) = col(j) and x'(col'(j)) = x(col(j))")


def _ordering(axis: str, by: str, choices: list[str]) -> Term:
    if by not in choices:
        raise illegal(f"there is no order '{by}' of {axis}. {suggest(by, choices)}")
    return Term("pick", (Term("ordering", (INDEX, COL), by),), axis)


TRANSFORMATIONS: dict[str, Callable[..., Relation]] = {
    transformation.__name__: transformation
    for transformation in (
        coalesce,
        make_dense,
        skew,
        tile,
        permute,
        compact,
        compact_and_pad,
        reorder_iterations,
        reorder_data,
    )
}
