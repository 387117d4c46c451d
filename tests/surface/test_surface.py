import ast
import importlib
import inspect
from pathlib import Path

import pytest

from tests.surface.describe import MODULES, pinned, public_objects, surface

ROOT = Path(__file__).parents[2]


def test_the_public_surface_changes_only_on_purpose():
    now, promised = surface(), pinned()
    assert sorted(promised - now) == [], "users depend on these"
    assert sorted(now - promised) == [], "if these are meant to be kept for good, run tests.surface.describe"


def test_every_public_function_and_class_has_a_docstring():
    documentable = [
        (name, value)
        for name, value in public_objects()
        if inspect.isfunction(value) or inspect.isclass(value) or isinstance(value, property)
    ]
    assert [name for name, value in documentable if not value.__doc__] == []


@pytest.mark.parametrize("folder", ["kernels", "lessons"])
def test_workloads_and_lessons_import_only_public_names(folder):
    public = {module: set(importlib.import_module(module).__all__) for module in MODULES}
    allowed = {*MODULES, *(f"{module}.{name}" for module, names in public.items() for name in names)}
    imported = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported |= {f"{node.module}.{alias.name}" for alias in node.names}
    ours = {
        name for name in imported if name.startswith("tilesim") and not name.startswith("tilesim.kernels")
    }
    assert ours - allowed == set()
