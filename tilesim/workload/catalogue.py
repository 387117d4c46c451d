"""Describes a workload's parameters, and copies a library workload for a user to edit."""

import json
import os
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from tilesim.chip.load import DEFAULT_PRESET
from tilesim.documents.spelling import alternatives, choices
from tilesim.errors import InputError
from tilesim.outputs import check_writable, whole_file
from tilesim.reports.wording import as_yaml
from tilesim.workload.loader import Workload
from tilesim.workload.operands import DenseOperand, SparseOperand

_EXAMPLES = {SparseOperand: {"pattern": "uniform", "shape": [512, 512], "density": 0.1}, DenseOperand: 128}


class Parameter(NamedTuple):
    name: str
    required: bool
    default: Any
    example: Any
    choices: list[Any]
    description: str

    @property
    def explanation(self) -> str:
        listed = f"[{'|'.join(map(str, self.choices))}]" if len(self.choices) > 1 else ""
        return f"{self.description} {listed}".strip()


def parameters_of(workload: Workload) -> list[Parameter]:
    return [_parameter(field.alias or name, field) for name, field in workload.params.model_fields.items()]


def _parameter(name: str, field: FieldInfo) -> Parameter:
    required = field.is_required()
    default = None if required else field.get_default(call_default_factory=True, validated_data={})
    by_type = [_EXAMPLES[kind] for kind in alternatives(field.annotation) if required and kind in _EXAMPLES]
    example = [*(field.examples or ()), *by_type, default][0]
    default, example = to_jsonable_python([default, example], fallback=str)
    description = " ".join((field.description or "").split())
    return Parameter(name, required, default, example, choices(field.annotation), description)


def copy_workload(workload: Workload, target: Path) -> tuple[Path, Path]:
    """Copy a workload's code to `target`, with a workload file beside it. Returns both paths."""
    source = workload.source.path
    stem = target.stem if target.suffix in (".py", ".yaml", ".yml") else target.name
    code, starter = target.with_name(stem + source.suffix), target.with_name(f"{stem}.yaml")
    for path in (code, starter):
        if os.path.lexists(path):
            raise InputError("already_exists", f"{path} exists already. Give the copy another name.")
    if code.resolve().is_relative_to(source.resolve()):
        raise InputError("cannot_write", f"Cannot copy {source} into itself. Give the copy another folder.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError("cannot_write", f"Cannot make {target.parent}: {error.strerror}.") from None
    check_writable(starter)
    try:
        if source.is_dir():
            shutil.copytree(source, code, ignore=shutil.ignore_patterns("__pycache__"), copy_function=_copy)
        else:
            _copy(source, code)
        with whole_file(starter) as file:
            file.write(_starter(workload, f"./{code.name}").encode())
    except BaseException:
        shutil.rmtree(code) if code.is_dir() else code.unlink(missing_ok=True)
        raise
    return code, starter


def _copy(source: str | Path, target: str | Path) -> None:
    with whole_file(Path(target), made_from=Path(source)) as file:
        file.write(Path(source).read_bytes())


def _starter(workload: Workload, code: str) -> str:
    lines = ["version: 1", f"device: {DEFAULT_PRESET}", f"workload: {json.dumps(code, ensure_ascii=False)}"]
    lines += ["seed: 0", "params:"]
    for parameter in parameters_of(workload):
        if parameter.explanation:
            lines.append(f"  # {parameter.explanation}")
        # A default stays a comment, so that a change to it in the copied code takes effect.
        is_default = not parameter.required and parameter.example == parameter.default
        lines.append(f"  {'# ' if is_default else ''}{parameter.name}: {as_yaml(parameter.example)}")
    return "\n".join(lines) + "\n"
