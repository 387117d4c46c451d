"""Lists everything that users' programs can depend on, a line each.

After adding to it on purpose, run `python -m tests.surface.describe`. It refuses to drop a line.
"""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import re
import tempfile
from pathlib import Path

import typer
from pydantic import BaseModel

from tilesim import cli
from tilesim.cli.app import app

PINNED = Path(__file__).with_name("pinned.txt")
MODULES = ["tilesim", "tilesim.blocked", "tilesim.expr", "tilesim.sparse"]
KEYED_BY_DATA = {
    "l1_contents",
    "kernels",
    "params",
    "parameters",
    "values",
    "events",
    "not_predicted",
    "a",
    "b",
    "point",
}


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
        if inspect.isclass(value) and issubclass(value, BaseModel):
            yield from (f"{name}.{field}" for field in value.model_fields)
        elif inspect.isfunction(value) or inspect.isclass(value):
            if dataclasses.is_dataclass(value):
                yield from (f"{name}.{f.name}" for f in dataclasses.fields(value) if f.name[0] != "_")
            elif inspect.isclass(value):
                assigned = re.findall(r"self\.([a-z]\w*)(?:: [^=]+)? = ", inspect.getsource(value))
                yield from (f"{name}.{attribute}" for attribute in assigned)
            if inspect.isfunction(value) or not is_made_for_users(value):
                yield from parameter_lines(name, value)


def is_made_for_users(kind):
    """Users are given these, and never call their constructors."""
    return kind.__name__ in {
        "Compute",
        "Dataflow",
        "Group",
        "Handle",
        "Run",
        "Tensor",
        "Result",
        "CoreResult",
    }


def parameter_lines(name, value):
    parameters = [p for p in inspect.signature(value).parameters.values() if p.name not in ("self", "cls")]
    for position, parameter in enumerate(parameters):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        if not parameter.name.startswith("_"):
            yield re.sub(r" at 0x\w+", "", f"{name}({place}: {parameter.name}{default})")


def command_lines():
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"tilesim {name} {option}" for parameter in command.params for option in parameter.opts)
    for path in sorted((Path(__file__).parents[2] / "kernels").glob("[a-z]*")):
        params = importlib.import_module(f"tilesim.kernels.{path.stem}").Params
        yield from (f"workload {path.stem}: {field}" for field in params.model_fields)


def json_lines():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("job.yaml").write_text("workload: reduce\nparams: {cores: 2}\n")
        Path("m.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 1\n")
        read = {"proc": "NCRISC", "sx": 1, "sy": 1, "noc": "NOC_0", "type": "READ", "dx": 2, "dy": 2}
        Path("noc.json").write_text(json.dumps([read | {"num_bytes": 64, "timestamp": 0}]))
        for command in [
            "run job.yaml --trace t",
            "run missing.yaml",
            "explain t",
            "diff t t",
            "place m.mtx --cores 2",
            "inspect m.mtx",
            "replay noc.json --device wormhole",
            "sweep job.yaml --vary params.cores=2 --workers 1",
            "list reduce",
            "new reduce",
        ]:
            with contextlib.redirect_stdout(io.StringIO()) as output:
                cli.main([*command.split(), "--json"])
            yield from key_paths(f"json {command.split()[0]}: ", json.loads(output.getvalue()))


def key_paths(prefix, value):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(prefix, item)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield prefix + key
            if key not in KEYED_BY_DATA:
                yield from key_paths(f"{prefix}{key}.", inner)


def surface():
    return {*python_lines(), *command_lines(), *json_lines()}


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    lines = surface()
    if dropped := sorted(pinned() - lines):
        raise SystemExit("\n".join(["These are promised to users, and have gone:", *dropped]))
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)), encoding="utf-8")
