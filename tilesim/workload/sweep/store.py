"""The results file: a header line, then a line of JSON for each point, added as it arrives."""

import json
import os
from pathlib import Path
from typing import Any

from tilesim.errors import InputError
from tilesim.outputs import explained, whole_file
from tilesim.workload.sweep.task import Figures

_FORMAT = "tilesim-sweep-results"
_VERSION = 1


class Store:
    """Figures by the key of the task that gave them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.figures: dict[str, Figures] = {}
        if os.path.isfile(path) and path.stat().st_size:
            self._read()
        else:
            with whole_file(path) as file:
                file.write(json.dumps({"format": _FORMAT, "version": _VERSION}).encode() + b"\n")

    def add(self, key: str, settings: dict[str, Any], figures: Figures) -> None:
        self._append(json.dumps({"key": key, "point": settings, "figures": figures}) + "\n")
        self.figures[key] = figures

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
            for line in file:
                entry = _object_in(line)  # empty for a line that a kill or a full disk cut short
                if isinstance(entry.get("key"), str) and isinstance(entry.get("figures"), dict):
                    self.figures[entry["key"]] = entry["figures"]
        self._append("" if line.endswith(b"\n") else "\n")  # also shows early that the file can be written


def _object_in(line: bytes) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
