"""Finds a workload, in the library or in a user's file, and imports it."""

import errno
import importlib
import importlib.util
import inspect
import itertools
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any

import tilesim.kernels
from tilesim.documents import Locate
from tilesim.documents.spelling import squashed
from tilesim.errors import InputError, TilesimError, suggest
from tilesim.workload.params import Params
from tilesim.workload.reads import announce, own_modules

_USER_MODULE = "_tilesim_workload"


@dataclass(frozen=True)
class Source:
    """Where a workload's code is: a .py file or a package's folder."""

    name: str
    path: Path
    in_library: bool = False


@dataclass(frozen=True)
class Workload:
    source: Source
    summary: str
    params: type[Params]
    run: Callable[..., Any]


def library() -> dict[str, Source]:
    """The library's workloads by name. A name that starts with `_` is code that they share."""
    sources = {}
    for folder in map(Path, tilesim.kernels.__path__):
        for _, name, is_package in pkgutil.iter_modules([str(folder)]):
            if not name.startswith("_"):
                sources[name] = Source(name, folder / (name if is_package else f"{name}.py"), in_library=True)
    return dict(sorted(sources.items()))


def find_workload(written: str, locate: Locate = Path) -> Source:
    """The workload that a name or a path means. A bare name is the library's before it is a file's."""
    sources = library()
    for name, source in sources.items():
        if squashed(name) == squashed(written):
            return source
    for path in (locate(written), locate(f"{written}.py")):
        path = Path(os.path.abspath(path.parent if path.name == "__init__.py" else path))
        if os.path.isfile(path / "__init__.py"):
            return Source(path.name, path)
        if path.suffix == ".py" and os.path.isfile(path):
            return Source(path.stem, path)
    if Path(written).name != written or Path(written).suffix:
        raise InputError("unknown_workload", f"{locate(written)} is not a .py file or a package that exists.")
    raise InputError("unknown_workload", f"There is no workload '{written}'. {suggest(written, sources)}")


@contextmanager
def opened(source: Source) -> Iterator[Workload]:
    """Import a workload for the length of a block. What a user's code raises there names their line."""
    if source.in_library:
        yield _workload_in(importlib.import_module(f"tilesim.kernels.{source.name}"), source)
        return
    with _importing_from(source.path.parent), _blaming_user(source):
        yield _workload_in(_imported(source.path), source)


def _imported(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(
        _USER_MODULE, path / "__init__.py" if path.is_dir() else path
    )
    assert spec is not None and spec.loader is not None
    module = sys.modules[_USER_MODULE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _workload_in(module: ModuleType, source: Source) -> Workload:
    params, run = getattr(module, "Params", Params), getattr(module, "run", None)
    if not (isinstance(params, type) and issubclass(params, Params)):
        raise InputError("bad_workload", f"{source.path}: Params must be a subclass of tilesim.Params.")
    if not callable(run) or inspect.iscoroutinefunction(run) or not _takes_three_arguments(run):
        raise InputError("bad_workload", f"{source.path} must have a plain `def run(session, params, rng)`.")
    return Workload(source, " ".join((inspect.getdoc(module) or "").split("\n\n")[0].split()), params, run)


def _takes_three_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None, None, None)
    except TypeError:
        return False
    return True


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Let a workload import the files beside it."""
    # After installed code, so that a workload called queue.py hides nothing. Before the current folder,
    # which `python -m` adds, and whose helper.py is not the one beside the workload.
    search_path = sys.path[:]
    current = [entry for entry in search_path if os.path.abspath(entry) == os.getcwd()]
    sys.path[:] = [*(entry for entry in search_path if entry not in current), str(folder), *current]
    try:
        with fresh_imports(folder):
            yield
    finally:
        sys.path[:] = search_path


@contextmanager
def fresh_imports(folder: Path) -> Iterator[None]:
    """Forget the user's modules that the block imports, so that none is stale. `folder` is the workload's."""
    known = set(map(_package_of, sys.modules))
    # Cached bytecode would hide an edit of the same length made within the same second.
    without_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = without_bytecode
        files = [(_package_of(name), file) for name, file in own_modules().items()]
        compiled = {package for package, file in files if file.endswith(tuple(EXTENSION_SUFFIXES))}
        own = {_USER_MODULE, *(package for package, _ in files)} - known - compiled  # which cannot reload
        for name in [name for name in sys.modules if _package_of(name) in own]:
            del sys.modules[name]
        for package in own - {_USER_MODULE}:
            forms = f"{package}.py", f"{package}/__init__.py"
            if not any((folder / form).exists() for form in forms):
                for entry, form in itertools.product(sys.path, forms):
                    announce(Path(entry, form))  # a module that appears there may hide this one


def _package_of(module: str) -> str:
    return module.partition(".")[0]


@contextmanager
def _blaming_user(source: Source) -> Iterator[None]:
    try:
        yield
    except (BrokenPipeError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        is_ours = isinstance(error, TilesimError) and not isinstance(error, InputError)
        disk_is_full = isinstance(error, OSError) and error.errno == errno.ENOSPC
        frame = _users_frame(error, source)
        if is_ours or disk_is_full or frame is None:
            raise
        place = f"{frame.filename}:{frame.lineno}"
        if isinstance(error, InputError):
            raise InputError(error.code, f"{error.message} (from {place})") from error
        what = error.msg if isinstance(error, SyntaxError) else str(error)
        quoted = f"\n    {frame.line}" if frame.line else ""
        raise InputError("workload_error", f"{place}: {type(error).__name__}: {what}{quoted}") from error


def _users_frame(error: BaseException, source: Source) -> traceback.FrameSummary | None:
    """The innermost line of the user's own code that led to an error."""
    if isinstance(error, SyntaxError) and os.path.isfile(error.filename or ""):
        return traceback.FrameSummary(str(error.filename), error.lineno or 1, "")
    innermost = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = _package_of(str(frame.f_globals.get("__name__")))
        file, home = Path(frame.f_code.co_filename), source.path.parent / package
        beside = package != "tilesim" and (file == Path(f"{home}.py") or home in file.parents)
        if package == _USER_MODULE or beside:
            innermost = traceback.FrameSummary(frame.f_code.co_filename, line, frame.f_code.co_name)
    return innermost
