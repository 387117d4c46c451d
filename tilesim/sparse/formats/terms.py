"""Terms: the one language in which relations, inspectors and executors are written.

Equal terms are one object, so whatever two arrays have in common is one node of the graph.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any, ClassVar
from weakref import WeakValueDictionary


def _remainder(dividend: Any, divisor: int) -> Any:
    """NumPy's own remainder is several times slower than either of these."""
    return (
        dividend & (divisor - 1) if divisor & (divisor - 1) == 0 else dividend - dividend // divisor * divisor
    )


ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": _remainder,
}


class Term:
    """An operation `op` on `args`. Building the same term again gives the same object."""

    __slots__ = ("__weakref__", "args", "label", "op")
    __match_args__ = ("op", "args", "label")
    _built: ClassVar[WeakValueDictionary[tuple[Any, ...], "Term"]] = WeakValueDictionary()

    op: str
    args: tuple["Term", ...]
    label: Any

    def __new__(cls, op: str, args: tuple["Term", ...] = (), label: Any = None) -> "Term":
        term = super().__new__(cls)
        term.op, term.args, term.label = op, args, label
        return cls._built.setdefault((op, args, label), term)

    def __reduce__(self) -> tuple[Any, ...]:
        return Term, (self.op, self.args, self.label)

    def __add__(self, other: "Term | int") -> "Term":
        return _combine("+", self, other)

    def __sub__(self, other: "Term | int") -> "Term":
        return _combine("-", self, other)

    def __mul__(self, other: "Term | int") -> "Term":
        return _combine("*", self, other)

    def __floordiv__(self, other: "Term | int") -> "Term":
        return _combine("/", self, other)

    def __mod__(self, other: int) -> "Term":
        return _combine("%", self, other)

    def __call__(self, index: "Term") -> "Term":
        """An array, read as an uninterpreted function."""
        return Term("read", (self, index))

    def __repr__(self) -> str:
        return show(self)

    def rewrite(self, rule: Callable[["Term"], "Term"]) -> "Term":
        """Apply `rule` from the leaves up."""
        done: dict[Term, Term] = {}
        for term in in_order([self]):
            done[term] = rule(Term(term.op, tuple(done[arg] for arg in term.args), term.label))
        return done[self]

    def substitute(self, changes: Mapping["Term", "Term"]) -> "Term":
        if self in changes:
            return changes[self]
        return Term(self.op, tuple(arg.substitute(changes) for arg in self.args), self.label)


def number(value: int) -> Term:
    return Term("number", label=value)


def variable(name: str) -> Term:
    """A loop's iterator."""
    return Term("variable", label=name)


def stored(name: str) -> Term:
    """An array that the inspector leaves for the executor."""
    return Term("stored", label=name)


ZERO, ONE = number(0), number(1)

# The CSR matrix that every composition starts from, and the point of its space at which an entry lies.
ROWS, COLUMNS, ENTRIES, INDEX, COL, VALUES = (
    Term("input", label=name) for name in ("N", "M", "NNZ", "index", "col", "A")
)
ENTRY_I, ENTRY_J = Term("entry", label="i"), Term("entry", label="j")


def _combine(op: str, left: Term, other: Term | int) -> Term:
    right = number(other) if isinstance(other, int) else other
    if left.op == right.op == "number":
        return number(ARITHMETIC[op](left.label, right.label))
    if (op in "+-" and right == ZERO) or (op in "*/" and right == ONE):
        return left
    if left == ZERO and op != "-":
        return right if op == "+" else ZERO
    return Term(op, (left, right))


def in_order(roots: list[Term]) -> list[Term]:
    """The distinct terms under `roots`, each after its arguments."""
    seen: dict[Term, None] = {}

    def visit(term: Term) -> None:
        if term not in seen:
            for arg in term.args:
                visit(arg)
            seen[term] = None

    for root in roots:
        visit(root)
    return list(seen)


def show(term: Term, names: Mapping[Term, str] | None = None) -> str:
    """A term as text, with `names` standing in for the terms that have one."""

    def text(part: Term, binding: int = 0) -> str:
        if names and part in names:
            return names[part]
        if part.op in ARITHMETIC:
            left, right = part.args
            if part.op in "+-":
                joined = f"{text(left)} {part.op} {text(right, part.op == '-')}".removeprefix("0 ")
                return f"({joined})" if binding > 0 else joined
            joined = f"{text(left, 1)}{part.op}{text(right, 2)}"
            return f"({joined})" if binding > 1 else joined
        if part.op == "read":
            return f"{text(part.args[0])}({text(part.args[1])})"
        if part.op == "rank":
            (order,) = part.args
            return f"{text(order)}({', '.join(text(key) for key in order.args[0].args)})"
        if part.op in ("key", "carried"):
            return text(part.args[0], binding)
        if part.args:
            return f"{part.op}({', '.join(text(arg) for arg in part.args)})"
        return str(part.label)

    return text(term)
