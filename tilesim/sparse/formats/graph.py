"""The inspector dependence graph, and its optimisation: share, drop what is dead, and fuse passes."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from tilesim.sparse.formats.layout import Layout
from tilesim.sparse.formats.terms import (
    ARITHMETIC,
    ENTRIES,
    ENTRY_I,
    ENTRY_J,
    Term,
    in_order,
)

# These nodes visit every entry of the matrix. The rest work on what those have found.
VISITORS = ("set", "map", "ordering")
_POINTWISE = (*ARITHMETIC, "read", "key")


class Passes(NamedTuple):
    """An inspector's passes over the entries, as derived and after each optimisation in turn."""

    derived: int
    shared: int
    live: int
    fused: int


class Stage(NamedTuple):
    """Nodes that need no pass, then the nodes that share one."""

    before: tuple[Term, ...]
    visitors: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Graph:
    outputs: dict[str | Term, Term]
    stages: tuple[Stage, ...]
    passes: Passes


@lru_cache(maxsize=256)
def inspector_graph(layout: Layout, arrays: tuple[str, ...]) -> Graph:
    """The graph that yields the named arrays, and the sizes of the layout's levels."""
    sizes = [size for level in layout.levels for size in (level.points, level.extent, level.lower)]
    sizes += [term for term in in_order([layout.row, layout.column]) if term.op in ("count", "input")]
    outputs: dict[str | Term, Term] = {name: layout.arrays[name].rewrite(_simplify) for name in arrays}
    outputs |= {size: size.rewrite(_simplify) for size in sizes}
    live = in_order(list(outputs.values()))
    stages = _fuse(live)
    passes = Passes(
        derived=sum(_count_visitors(in_order([array])) for array in layout.arrays.values()),
        shared=_count_visitors(in_order(list(layout.arrays.values()))),
        live=_count_visitors(live),
        fused=sum(bool(stage.visitors) for stage in stages),
    )
    return Graph(outputs, stages, passes)


def _count_visitors(nodes: list[Term]) -> int:
    return sum(node.op in VISITORS for node in nodes)


def _simplify(node: Term) -> Term:
    """Use what CSR already guarantees: its points [i, j] are distinct and in order, so j numbers them."""
    match node:
        case Term("count", (points,)) if _is_csr(points):
            return ENTRIES
        case Term("rank", (Term("order", (points,)),)) if _is_csr(points):
            return ENTRY_J
        case Term("invert", (Term("order", (points,)),), component) if _is_csr(points):
            value = (ENTRY_I, ENTRY_J)[component]
            return Term("map", (Term("allocate", (ENTRIES,), value.label), ENTRY_J, value))
        case Term("map", (Term("allocate", (size,)), position, Term("read", (array, index)))) if (
            size == ENTRIES and position == index == ENTRY_J
        ):
            return array
    return node


def _is_csr(points: Term) -> bool:
    return [key.args[0] for key in points.args] == [ENTRY_I, ENTRY_J]


def _fuse(nodes: list[Term]) -> tuple[Stage, ...]:
    """Put each visitor in the first pass that its inputs allow."""

    @cache
    def passes_before(node: Term) -> int:
        return max((passes_before(arg) + (arg.op in VISITORS) for arg in node.args), default=0)

    @cache
    def per_entry(node: Term) -> bool:
        return node.op in ("entry", "rank", "key") or (
            node.op in _POINTWISE and any(map(per_entry, node.args))
        )

    stages = []
    for depth in range(max(map(passes_before, nodes)) + 1):
        ready = [node for node in nodes if passes_before(node) == depth and not per_entry(node)]
        visitors = tuple(node for node in ready if node.op in VISITORS)
        stages.append(Stage(tuple(node for node in ready if node not in visitors), visitors))
    return tuple(stages)
