"""Which tilesim this is."""

import functools
import hashlib
import sys
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, distributions, version
from pathlib import Path

import tilesim.kernels


def release() -> str:
    try:
        return version("tilesim")
    except PackageNotFoundError:
        return "(a checkout, not installed)"


@functools.cache
def code_digest() -> str:
    """Changes with any edit to the simulator or its library, which a version number would not."""
    package = Path(tilesim.__file__).parent
    files = {file.relative_to(package).as_posix(): file for file in package.rglob("*.py")}
    for folder in map(Path, tilesim.kernels.__path__):
        files |= {f"kernels/{file.relative_to(folder).as_posix()}": file for file in folder.rglob("*.py")}
    return _digest(f"{name}\0{file.read_text(encoding='utf-8')}" for name, file in files.items())


@functools.cache
def installation_digest() -> str:
    """Changes with Python and with any installed package, even one that keeps its version number."""
    return _digest([sys.version, *(each.read_text("RECORD") or each.version for each in distributions())])


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256(repr(sorted(set(map(str, texts)))).encode()).hexdigest()
