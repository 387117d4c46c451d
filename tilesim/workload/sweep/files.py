"""Carries the files that a run needs to a worker, which may share no disk with the user."""

import ast
import functools
import hashlib
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from tilesim.errors import InputError
from tilesim.limits import SWEEP_FILE_BYTES
from tilesim.outputs import protect
from tilesim.workload.loader import Source

Digests = Mapping[Path, str]


class Shipment:
    """Files as they were when first seen, so that an edit during a sweep cannot mislabel a result."""

    def __init__(self, ignored: Iterable[Path] = ()) -> None:
        self.contents: dict[str, bytes] = {}
        self._ignored = {Path(os.path.abspath(path)) for path in ignored}
        self._digests: dict[Path, Digests] = {}
        self._bytes = 0

    def add(self, path: Path) -> Digests:
        """The digest of a file, or of each file in a folder."""
        if path not in self._digests:
            protect(path)
            self._digests[path] = {
                file: self._read(file) for file in _files_in(path) if file not in self._ignored
            }
        return self._digests[path]

    def add_code(self, source: Source) -> Digests:
        """The digests of a user's workload and of the modules beside it that it imports."""
        digests: dict[Path, str] = {}
        waiting = [] if source.in_library else [source.path]
        while waiting:
            found = {file: digest for file, digest in self.add(waiting.pop()).items() if file not in digests}
            digests |= found
            for file, digest in found.items():
                if file.suffix == ".py":
                    waiting += _imported_from(source.path.parent, self.contents[digest])
        return digests

    def _read(self, file: Path) -> str:
        protect(file)
        try:
            self._bytes += file.stat().st_size
            SWEEP_FILE_BYTES.check(self._bytes, f"With {file}, the size in bytes of the sweep's files")
            content = file.read_bytes()
        except OSError as error:
            raise InputError("cannot_read", f"Cannot read {file}: {error.strerror}.") from None
        digest = hashlib.sha256(content).hexdigest()
        self.contents[digest] = content
        return digest


def digest_of(path: str | Path) -> str | None:
    """The digest of a file's contents or of a folder's names, as they are now. None if there is neither."""
    try:
        status = os.stat(path)
        if os.path.isdir(path):
            return hashlib.sha256(ascii(sorted(os.listdir(path))).encode()).hexdigest()
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        # A clock's tick can hold two edits, so a stamp tells them apart only once it is old.
        is_settled = time.time() - status.st_ctime > 2
        return _file_digest(path, stamp if is_settled else object()) if os.path.isfile(path) else None
    except (OSError, ValueError):
        return None


@functools.lru_cache(4096)
def _file_digest(path: str | Path, stamp: object) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def mirrored(path: Path, root: Path) -> Path:
    """Where a worker keeps a user's file: under `root`, by its whole path, so neighbours stay together."""
    return root.joinpath(*path.parts[1:])


def unpack(files: Digests, contents: Mapping[str, bytes], root: Path) -> None:
    for path, digest in files.items():
        target = mirrored(path, root)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(contents[digest])


def _files_in(path: Path) -> Iterator[Path]:
    if os.path.isfile(path):
        yield path
    elif os.path.isdir(path):
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and child.name != "__pycache__":
                yield from _files_in(child)


def _imported_from(folder: Path, code: bytes) -> Iterator[Path]:
    """The modules in `folder` that some code imports, at its top or inside a function."""
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError):
        return  # the worker will name the line, if the file is ever imported
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    for name in {name.partition(".")[0] for name in names} - {"tilesim", *sys.stdlib_module_names}:
        if (folder / name / "__init__.py").is_file():
            yield folder / name
        else:
            yield from (folder / f"{name}.py", *(folder / name).rglob("*.py"))
