"""Lists everything that users' programs can depend on, a line each.

After adding to it on purpose, run `python -m tests.surface.describe`. It refuses to drop a line.
"""

import contextlib
import importlib
import inspect
import io
import json
import re
import tempfile
from pathlib import Path

import typer
from pydantic import BaseModel

from tests.surface.codes import error_codes
from tilesim import DenseOperand, DeviceSpec, SparseOperand, cli
from tilesim.cli.app import app
from tilesim.documents.spelling import alternatives, choices, fields_of, type_under
from tilesim.expr.compilation import PASSES
from tilesim.sparse.placement.product import BlockPositions, Products
from tilesim.workload.loader import library

PINNED = Path(__file__).with_name("pinned.txt")
MODULES = ["tilesim", "tilesim.blocked", "tilesim.expr", "tilesim.sparse"]
# Users are given these, and never call their constructors.
GIVEN = {
    *("Compute", "CoreResult", "Dataflow", "Group", "Handle", "Result", "Run", "Tensor"),
    *("Cost", "Evaluation", "Matrix", "Split"),
    *("Estimate", "Placement", "Plan", "Reordering", "StoredMatrix", "Subscript"),
}
# Nobody imports these, but users read the fields of the ones that they are given.
REACHED = {"tilesim.sparse.BlockProduct.a": BlockPositions, "tilesim.sparse.Placement.products": Products}
SPECIAL_METHODS = re.compile(r"__(enter|exit|r?(add|sub|mul|truediv|matmul)|pow|neg|pos|abs)__")
# JSON whose keys are the user's own, or are pinned elsewhere.
NOT_OPENED = {
    "diff": {"a", "b"},
    "explain": {"kernels"},
    "list": {"workloads.params.default", "workloads.params.example"},
    "replay": {"not_predicted", "unknown_types"},
    "run": {"cores.kernels", "cores.l1_contents", "params"},
    "sweep": {"best", "rows.facts", "rows.point"},
}
SPARSE = {"pattern": "uniform", "shape": [64, 64], "density": 0.5}
# Parameters with which each workload reports all its facts and tables.
REPORTING = {
    "expression": [{"expr": "a @ a @ a", "inputs": {"a": [8, 8]}, "show": [*PASSES, "schedule"]}],
    "layer_norm": [{"shape": [8, 8]}],
    "matmul": [{"m": 8, "k": 8, "n": 8}],
    "reduce": [{"cores": 2}],
    "sparse_matmul": [
        {"sparse": SPARSE, "dense": 8, "placement": placement, "reorder": "rcm"}
        for placement in ("block_group", "multicast", "auto")
    ],
    "spmv": [{"sparse": SPARSE, "storage": "auto"}],
    "stencil": [{"shape": [8, 8]}],
}
FAULTY = """
import tilesim as ts

async def reader(k):
    1 / 0

def run(session, params, rng):
    loaded = session.load(ts.Program("faulty", reader=reader))
    loaded.wait(loaded.submit("faulty", group=(0, 1)))
"""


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
        yield from (f"{name}.{attribute}" for attribute in attributes_of(kind))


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
    yield from field_paths("device: ", DeviceSpec)
    for name in library():
        yield from field_paths(
            f"workload {name}: ", importlib.import_module(f"tilesim.kernels.{name}").Params
        )


def field_paths(prefix, annotation):
    """The keys of a model, at any depth. Those of the two operands are listed with their classes."""
    for key, kind in fields_of(annotation).items():
        yield prefix + key
        yield from (f"{prefix}{key} may be {choice}" for choice in choices(kind))
        if not {DenseOperand, SparseOperand}.intersection(alternatives(kind)):
            yield from field_paths(f"{prefix}{key}.", kind)
            yield from field_paths(f"{prefix}{key}.*.", type_under(kind, "any name"))


def json_lines():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in library():
            job = {"device": {"preset": "wormhole", "grid": [2, 2]}, "workload": name}
            for params in REPORTING[name]:
                Path(f"{name}.yaml").write_text(json.dumps(job | {"params": params}))
                report = output_of(f"run {name}.yaml")
                for key in ("facts", "tables"):
                    yield from (f"json run, {name}: {key}.{path}" for path in key_paths(report[key], ()))
        Path("faulty.py").write_text(FAULTY)
        Path("m.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 1\n")
        read = {"proc": "NCRISC", "sx": 1, "sy": 1, "noc": "NOC_0", "type": "READ", "dx": 2, "dy": 2}
        Path("noc.json").write_text(json.dumps([read | {"num_bytes": 64, "timestamp": 0}]))
        for command in [
            "run reduce.yaml --trace t",
            "run reduce.yaml --trace other --set device=blackhole",
            "run reduce.yaml --trace faulted --set workload=faulty.py --set params={}",
            "explain t",
            "explain faulted",
            "diff t other",
            "place m.mtx --cores 2 --map",
            "inspect m.mtx --graph",
            "replay noc.json --device wormhole",
            "sweep reduce.yaml --vary params.cores=2,5 --workers 1",
            "list",
            "new reduce",
        ]:
            name = command.split()[0]
            yield from (
                f"json {name}: {path}" for path in key_paths(output_of(command), NOT_OPENED.get(name, ()))
            )


def output_of(command):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()):
        cli.main([*command.split(), "--json"])
    return json.loads(output.getvalue())


def key_paths(value, not_opened, prefix=""):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, not_opened, prefix)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield prefix + key
            if prefix + key not in not_opened:
                yield from key_paths(inner, not_opened, f"{prefix}{key}.")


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
