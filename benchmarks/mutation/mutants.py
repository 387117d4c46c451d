"""Finding the library's barriers, waits, reserves, pushes and pops, and deleting one at a time."""

import ast
import importlib
import pkgutil
import re
from contextlib import ExitStack, contextmanager
from functools import cache, reduce
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple

PACKAGES = "tilesim.kernels", "tilesim.blocked", "tilesim.expr", "tilesim.rowwise"
COLLECTIVES = "tilesim.api.collectives"
CALLS = re.compile(
    r"cb_(reserve_back|wait_front|push_back|pop_front)|noc_\w*(barrier|flushed|wait)|tile_regs_wait"
)


class Site(NamedTuple):
    module: ModuleType
    path: tuple[str, ...]  # of the function or method that holds it
    line: int
    call: str

    def __str__(self):
        return f"{self.module.__name__.removeprefix('tilesim.')}:{self.line} {self.call}"


def find_sites():
    names = [COLLECTIVES]
    for package in map(importlib.import_module, PACKAGES):
        names += [found.name for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    return [
        Site(module, path, statement.lineno, call)
        for module in map(importlib.import_module, names)
        for path, function in _functions(ast.parse(_source(module)))
        for statement in ast.walk(function)
        if (call := _call_of(statement))
    ]


def deleted(site):
    return _rewritten(site.module, site.path, lambda s: ast.Pass() if s.lineno == site.line else s)


@contextmanager
def counting(sites, hits):
    """Count in `hits` how often each site runs."""
    with ExitStack() as stack:
        for module, path in {(site.module, site.path) for site in sites}:
            lines = {site.line: site for site in sites if site.module is module}
            module.count_hit = lambda line, lines=lines: hits.update([lines[line]])
            stack.enter_context(
                _rewritten(module, path, lambda s: [*ast.parse(f"count_hit({s.lineno})").body, s])
            )
        yield


@contextmanager
def _rewritten(module, path, change):
    class Rewriter(ast.NodeTransformer):
        def visit_Expr(self, statement):
            return change(statement) if _call_of(statement) else statement

    tree = ast.fix_missing_locations(Rewriter().visit(ast.parse(_source(module))))
    code = compile(tree, module.__file__, "exec")
    for name in path:
        code = next(c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == name)
    function = reduce(getattr, path, module)
    original, function.__code__ = function.__code__, code
    try:
        yield
    finally:
        function.__code__ = original


@cache
def _source(module):
    return Path(module.__file__).read_text(encoding="utf-8")


def _functions(scope, path=()):
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node, (*path, node.name))
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield (*path, node.name), node


def _call_of(statement):
    if not isinstance(statement, ast.Expr):
        return None
    call = statement.value.value if isinstance(statement.value, ast.Await) else statement.value
    name = getattr(getattr(call, "func", None), "attr", "")
    return name if CALLS.match(name) else None
