"""Finds out which files a user's code reads, by listening to Python's audit events."""

import functools
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tilesim.kernels

_listeners: list[Callable[[str, bool], None]] = []


@contextmanager
def watching_reads(listener: Callable[[str], None]) -> Iterator[None]:
    """Pass `listener` each file that the block tries to read, and each folder that it lists, just before.

    What is installed is left out, and so are files that the block has made itself.
    """
    seen: set[str] = set()

    def hear(path: str, is_read: bool) -> None:
        if path not in seen:
            seen.add(path)
            if is_read and not is_installed(path):
                listener(path)

    _start_listening()
    _listeners.append(hear)
    try:
        yield
        for file in own_modules().values():  # these may have been imported before the block
            announce(file)
    finally:
        _listeners.remove(hear)


def announce(path: str | Path, is_read: bool = True) -> None:
    for hear in _listeners:
        hear(str(Path(path).absolute()), is_read)


def own_modules() -> dict[str, str]:
    """The file of each imported module that is the user's own, by the module's name."""
    files = {name: getattr(each, "__dict__", {}).get("__file__") for name, each in list(sys.modules.items())}
    return {name: file for name, file in files.items() if isinstance(file, str) and not is_installed(file)}


def is_installed(path: str) -> bool:
    """Whether a file belongs to the system, Python, an installed package or tilesim."""
    return "site-packages" in path or "dist-packages" in path or (path + os.sep).startswith(_system_folders())


@functools.cache
def _system_folders() -> tuple[str, ...]:
    python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")]
    python.append(str(Path(python[0]).with_name(f"python{sysconfig.get_config_var('py_version_nodot')}.zip")))
    folders = [*python, *tilesim.kernels.__path__, os.path.dirname(tilesim.__file__), "/proc", "/sys"]
    return tuple(os.path.join(folder, "") for folder in folders)


@functools.cache
def _start_listening() -> None:
    # Only on demand: a hook slows the simulator, which looks at frames, and can never be removed.
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in {"open", "os.listdir", "os.scandir"} or not _listeners or isinstance(arguments[0], int):
        return
    path, is_read = os.fsdecode(arguments[0] or "."), True
    if event == "open":
        flags = arguments[2]
        if os.path.isdir(path) or (flags & os.O_WRONLY and not flags & (os.O_TRUNC | os.O_EXCL)):
            return
        is_read = not flags & (os.O_TRUNC | os.O_EXCL)
        with suppress(ValueError):
            path = importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
    elif "importlib" in sys._getframe(1).f_globals.get("__name__", ""):
        return  # the search for a module or a package's metadata lists every folder on the path
    announce(path, is_read)
