"""The results file: a header line, then a line of JSON for each point, added as it arrives."""

import functools
import hashlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from tilesim.errors import InputError
from tilesim.outputs import explained, protect, whole_file
from tilesim.workload.sweep.files import digest_of
from tilesim.workload.sweep.task import Answer, Figures

_FORMAT = "tilesim-sweep-results"
_VERSION = 1


class Store:
    """Figures by the key of the task that gave them, while the other files that it read are the same."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.figures: dict[str, Figures] = {}
        if os.path.isfile(path) and path.stat().st_size:
            self._read()
        else:
            with whole_file(path) as file:
                file.write(json.dumps({"format": _FORMAT, "version": _VERSION}).encode() + b"\n")

    def add(self, key: str, settings: dict[str, Any], answer: Answer) -> None:
        entry = {"key": key, "point": settings, "figures": answer.figures}
        if answer.read:
            entry |= {"read": answer.read, "search": _search_digest()}
        self._append(json.dumps(entry) + "\n")
        self.figures[key] = answer.figures

    def _append(self, text: str) -> None:
        with explained(self.path), self.path.open("ab") as file:
            file.write(text.encode())

    def _read(self) -> None:
        with self.path.open("rb") as file:
            line = file.readline(4096)
            header = _object_in(line)
            if header.get("format") != _FORMAT:
                message = f"{self.path} is not a sweep's results file. Name another with --results."
                raise InputError("bad_results_file", message)
            if (version := header.get("version", 1)) != _VERSION:
                message = f"{self.path} is version {version}, and this release reads version {_VERSION}."
                raise InputError("unsupported_version", message)
            current = functools.cache(digest_of)
            for line in file:
                entry = _object_in(line)  # empty for a line that a kill or a full disk cut short
                match entry.get("key"), entry.get("figures"), entry.get("read", {}):
                    case str(key), dict(figures), dict(read):
                        is_unchanged = all(current(path) == digest for path, digest in read.items())
                        if is_unchanged and (not read or entry.get("search") == _search_digest()):
                            self.figures[key] = figures
                            protect(*read)
        self._append("" if line.endswith(b"\n") else "\n")  # also shows early that the file can be written


def _search_digest() -> str:
    """From another folder, or with another PYTHONPATH, the same names may mean other files."""
    return hashlib.sha256(ascii([os.getcwd(), *sys.path]).encode()).hexdigest()


def _object_in(line: bytes) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
