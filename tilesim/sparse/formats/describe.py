"""A format as text: its relations, its inspector dependence graph and its executor."""

from tilesim.sparse.formats.compositions import Composition
from tilesim.sparse.formats.graph import Graph, inspector_graph
from tilesim.sparse.formats.layout import Layout, lay_out
from tilesim.sparse.formats.space import unused_name
from tilesim.sparse.formats.terms import ZERO, Term, show, stored, variable
from tilesim.sparse.formats.transformations import COLUMN_ORDER, ROW_ORDER

# What each kind of node is called when it is not one of the format's arrays.
_NAMES = {
    "set": "S",
    "count": "n",
    "order": "c",
    "invert": "c_inv",
    "allocate": "new",
    "starts": "starts",
    "map": "array",
    "ordering": "P",
    "pick": "p",
}


def describe(composition: Composition) -> dict[str, list[str]]:
    """Lines of text under the headings `relations`, `inspector` and `executor`."""
    layout = lay_out(composition)
    graph = inspector_graph(layout, layout.needed)
    names = _name_nodes(graph)
    return {
        "relations": [
            f"{step}: {relation}"
            for step, relation in zip(composition.steps, composition.relations, strict=True)
        ],
        "inspector": _inspector(graph, names),
        "executor": _executor(layout, graph, names),
    }


def _name_nodes(graph: Graph) -> dict[Term, str]:
    names = {
        node: _array_name(name, graph)
        for name, node in graph.outputs.items()
        if isinstance(name, str) and node.op != "input"
    }
    for stage in graph.stages:
        for node in (*stage.before, *stage.visitors):
            if node.op in _NAMES and node not in names:
                names[node] = unused_name(_NAMES[node.op], set(names.values()))
    return names


def _array_name(name: str, graph: Graph) -> str:
    """A prime tells a new array from CSR's own of the same name."""
    return f"{name}'" if name in ("A", "index", "col") and graph.outputs[name].op != "input" else name


def _inspector(graph: Graph, names: dict[Term, str]) -> list[str]:
    lines = []
    for number, stage in enumerate(graph.stages, 1):
        lines += [f"{names[node]} = {_definition(node, names)}" for node in stage.before if node in names]
        if stage.visitors:
            lines.append(f"pass {number}, over each entry [i, j]:")
            lines += [f"  {names[node]} = {_definition(node, names)}" for node in stage.visitors]
    return lines


def _definition(node: Term, names: dict[Term, str]) -> str:
    args = [show(arg, names) for arg in node.args]
    match node.op:
        case "set":
            return f"set{{[{', '.join(args)}]}}"
        case "map":
            return f"map({args[0]}[{args[1]}] <- {args[2]})"
        case "starts":
            return f"running count({args[1]}) in {args[0]}"
        case "invert" if node.label is not None and len(node.args[0].args[0].args) > 1:
            return f"invert({args[0]})[{node.label}]"
        case "ordering":
            return f"order by {node.label}"
        case "pick":
            return f"{node.label} of {args[0]}"
    return f"{node.op}({', '.join(args)})"


def _executor(layout: Layout, graph: Graph, names: dict[Term, str]) -> list[str]:
    def text(term: Term) -> str:
        sizes = {size: node for size, node in graph.outputs.items() if isinstance(size, Term)}
        arrays = {stored(name): _array_name(name, graph) for name in layout.needed}
        return show(term.substitute(sizes), names | arrays)

    lines, point = [], ZERO
    for depth, level in enumerate(layout.levels):
        iterator = variable(level.name)
        if level.pointer:
            first, end = stored(level.pointer)(point), stored(level.pointer)(point + 1)
            point = iterator
        else:
            first, end = level.lower, level.lower + level.extent
            point = point * level.extent + (iterator - level.lower)
        lines.append(f"{'  ' * depth}for {level.name} in {text(first)} .. {text(end)}:")
    y, x = ("y'" if ROW_ORDER in layout.needed else "y"), ("x'" if COLUMN_ORDER in layout.needed else "x")
    column = layout.column.substitute({variable("slot"): point})
    statement = f"{y}[{text(layout.row)}] += {text(stored('A'))}[{text(point)}] * {x}[{text(column)}]"
    return [*lines, "  " * len(lines) + statement]
