"""The iteration space of y += A x: a nest of loops, and where the statement finds its row and column."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from tilesim.errors import InputError, suggest
from tilesim.sparse.formats.terms import (
    COL,
    ENTRIES,
    ENTRY_I,
    ENTRY_J,
    ROWS,
    ZERO,
    Term,
    variable,
)


class Key(NamedTuple):
    """A coordinate: its `value` at each entry of the matrix, its range, and a word for what it holds."""

    meaning: str
    value: Term
    extent: Term
    lower: Term = ZERO

    @property
    def term(self) -> Term:
        return Term("key", (self.value, self.lower, self.extent))


@dataclass(frozen=True)
class Loop:
    """A dense loop runs over the whole range of its one key.

    A ragged loop runs over just those values of its keys that some entry has, given the loops outside it.
    Its iterator is a position in the list of all such values, and each key's `meaning` names the array that
    turns a position back into that key.
    """

    name: str
    keys: tuple[Key, ...]
    ragged: bool = False

    @property
    def iterator(self) -> Term:
        return variable(self.name)


@dataclass(frozen=True)
class Space:
    loops: tuple[Loop, ...]
    row: Term
    column: Term
    guarded: bool = False  # some points hold no entry, and only a search of the row would tell which
    tables: tuple[tuple[str, Term], ...] = ()  # stored arrays that no later transformation can change

    @property
    def names(self) -> list[str]:
        return [loop.name for loop in self.loops]

    def __str__(self) -> str:
        return f"[{', '.join(self.names + ['j'] * self.guarded)}]"

    def find(self, name: str) -> Loop:
        for loop in self.loops:
            if loop.name == name:
                return loop
        if name == "j" and self.guarded:
            raise illegal("j only searches the row for the guard, and stays innermost until the guard goes.")
        raise illegal(f"there is no loop '{name}'. {suggest(name, self.names)}")

    def find_dense(self, name: str) -> Loop:
        loop = self.find(name)
        if loop.ragged:
            advice = " Apply make_dense first." if loop == ENTRY_LOOP else ""
            raise illegal(f"the bounds of {name} come from an index array, so they are not affine.{advice}")
        return loop

    def replacing(self, old: list[Loop], new: list[Loop], inverse: dict[Term, Term]) -> "Space":
        """Put `new` where the adjacent loops `old` are. `inverse` gives the old iterators from the new."""
        at = self.loops.index(old[0])
        return replace(
            self,
            loops=(*self.loops[:at], *new, *self.loops[at + len(old) :]),
            row=self.row.substitute(inverse),
            column=self.column.substitute(inverse),
        )

    def array_names(self) -> set[str]:
        return {name for name, _ in self.tables} | {
            key.meaning for loop in self.loops if loop.ragged for key in loop.keys
        }


def illegal(reason: str) -> InputError:
    return InputError("illegal_composition", reason)


def unused_name(name: str, taken: set[str]) -> str:
    return next(
        free for n in range(1, len(taken) + 2) if (free := f"{name}{n}" if n > 1 else name) not in taken
    )


def carried(value: Term) -> Term:
    """A value that the loops do not determine, so that it is stored beside each element of A."""
    return Term("carried", (value,))


def order_of(keys: list[Key]) -> Term:
    """The numbering, in lexicographic order, of the tuples of `keys` that the entries have."""
    return Term("order", (Term("set", tuple(key.term for key in keys)),))


def count_of(order: Term) -> Term:
    return Term("count", order.args)


def rank_in(order: Term) -> Term:
    """Each entry's number under `order`."""
    return Term("rank", (order,))


def inverse_of(order: Term, component: int) -> Term:
    return Term("invert", (order,), component)


ROW_LOOP = Loop("i", (Key("row", ENTRY_I, ROWS),))
ENTRY_LOOP = Loop("j", (Key("entry", ENTRY_J, ENTRIES),), ragged=True)
CSR = Space((ROW_LOOP, ENTRY_LOOP), row=variable("i"), column=carried(COL(ENTRY_J)))
