"""Lists everything that users' programs can depend on, a line each.

After adding to it on purpose, run `python -m tests.surface.describe`. It refuses to drop a line.
"""

import importlib
import inspect
import re
from pathlib import Path

import typer
from pydantic import BaseModel

import tilesim
from tests.surface.codes import error_codes
from tests.surface.json_keys import json_lines
from tilesim import DenseOperand, DeviceSpec, SparseOperand
from tilesim.cli.app import app
from tilesim.documents.spelling import alternatives, choices, fields_of, type_under
from tilesim.sparse.placement.product import BlockPositions, Products
from tilesim.workload.loader import library

PINNED = Path(__file__).with_name("pinned.txt")
MODULES = [
    "tilesim",
    "tilesim.blocked",
    "tilesim.bounds",
    "tilesim.expr",
    "tilesim.paged",
    "tilesim.rowwise",
    "tilesim.sparse",
]
# Users are given these, and never call their constructors.
GIVEN = {
    *("Compute", "CoreResult", "Dataflow", "Group", "Handle", "Report", "Result", "Run", "Tensor"),
    *("Cost", "Evaluation", "Matrix", "Split"),
    *("Estimate", "Placement", "Plan", "Reordering", "StoredMatrix", "Subscript"),
}
# Nobody imports these, but users read the fields of the ones that they are given.
REACHED = {"tilesim.sparse.BlockProduct.a": BlockPositions, "tilesim.sparse.Placement.products": Products}
SHARED_TYPES = {name: getattr(tilesim, name) for name in ("FloatFormat", "MathFidelity", "NumberFormat")}
SPECIAL_METHODS = re.compile(r"__(enter|exit|r?(add|sub|mul|truediv|matmul)|pow|neg|pos|abs)__")


def public_objects():
    """Each public name, and each public member of a public class, with what it names."""
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            yield f"{module.__name__}.{name}", value
            if inspect.isclass(value):
                for owner in (each for each in value.__mro__ if each.__module__.startswith("tilesim")):
                    for member, held in vars(owner).items():
                        if not member.startswith(("_", "model_")):
                            yield f"{module.__name__}.{name}.{member}", getattr(held, "__func__", held)


def python_lines():
    for name, value in public_objects():
        yield name
        if inspect.isclass(value):
            yield from (f"{name}.{attribute}" for attribute in attributes_of(value))
        if inspect.isfunction(value) or is_built_by_users(value):
            yield from parameter_lines(name, value)
    for name, kind in REACHED.items():
        properties = [member for member, held in vars(kind).items() if isinstance(held, property)]
        yield from (f"{name}.{attribute}" for attribute in (*attributes_of(kind), *properties))


def attributes_of(kind):
    if issubclass(kind, BaseModel):
        return kind.model_fields
    names = re.findall(r"self\.(\w+)(?:: [^=]+)? = ", inspect.getsource(kind))
    names += [name for owner in kind.__mro__ for name in inspect.get_annotations(owner)]
    return [*(name for name in names if name[0] != "_"), *filter(SPECIAL_METHODS.fullmatch, vars(kind))]


def is_built_by_users(value):
    return inspect.isclass(value) and not issubclass(value, BaseModel) and value.__name__ not in GIVEN


def parameter_lines(name, value):
    parameters = [p for p in inspect.signature(value).parameters.values() if p.name not in ("self", "cls")]
    for position, parameter in enumerate(parameters):
        places = {
            parameter.KEYWORD_ONLY: "keyword",
            parameter.VAR_POSITIONAL: "*",
            parameter.VAR_KEYWORD: "**",
        }
        place = places.get(parameter.kind, position)
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        if not parameter.name.startswith("_"):
            yield re.sub(r" at 0x\w+", "", f"{name}({place}: {parameter.name}{default})")


def command_lines():
    group = typer.main.get_command(app)
    for name, command in [
        ("tilesim", group),
        *((f"tilesim {name}", c) for name, c in group.commands.items()),
    ]:
        for parameter in command.params:
            default = "" if parameter.default in (None, False) else f" = {parameter.default}"
            yield from (
                f"{name} {option}{default}" for option in (*parameter.opts, *parameter.secondary_opts)
            )


def file_lines():
    for name, kind in SHARED_TYPES.items():
        yield from (f"tilesim.{name} may be {choice}" for choice in choices(kind))
    yield from field_paths("device: ", DeviceSpec)
    for name in library():
        yield from field_paths(
            f"workload {name}: ", importlib.import_module(f"tilesim.kernels.{name}").Params
        )


def field_paths(prefix, annotation):
    """The keys of a model, at any depth. Those of the two operands are listed with their classes."""
    for key, kind in fields_of(annotation).items():
        yield prefix + key
        if choices(kind) not in map(choices, SHARED_TYPES.values()):
            yield from (f"{prefix}{key} may be {choice}" for choice in choices(kind))
        if not {DenseOperand, SparseOperand}.intersection(alternatives(kind)):
            yield from field_paths(f"{prefix}{key}.", kind)
            yield from field_paths(f"{prefix}{key}.*.", type_under(kind, "any name"))


def surface():
    codes = (f"error {code}" for code in error_codes())
    return {*python_lines(), *command_lines(), *file_lines(), *json_lines(), *codes}


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    lines = surface()
    if dropped := sorted(pinned() - lines):
        raise SystemExit("\n".join(["These are promised to users, and have gone:", *dropped]))
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)), encoding="utf-8")
