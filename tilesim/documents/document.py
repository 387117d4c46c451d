"""Plain data that remembers where each key was written."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from tilesim.errors import InputError

KeyPath = tuple[str | int, ...]


class Origin(NamedTuple):
    """A line of a file or, without a line, a whole file or a command-line option."""

    source: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source


def dotted(keys: KeyPath) -> str:
    """A key as messages and `--set` write it, such as params.sparse.shape[0]."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")


@dataclass(frozen=True)
class Document:
    """A mapping, the origin of its keys, and the folder that its paths are relative to.

    Nothing changes `data` in place: aliases, presets and the points of a sweep share its parts.
    """

    data: Mapping[str, Any]
    origins: Mapping[KeyPath, Origin] = field(default_factory=dict)
    folder: Path = Path()
    prefix: KeyPath = ()  # the keys above this mapping, if it is a section of a larger one
    typed: frozenset[str] = frozenset()  # text that came from the command line

    def origin(self, keys: KeyPath) -> Origin | None:
        """Where a key was written, or failing that the nearest key above it."""
        above = (keys[:length] for length in range(len(keys), -1, -1))
        return next((self.origins[path] for path in above if path in self.origins), None)

    def error(self, keys: KeyPath, code: str, message: str) -> InputError:
        """An error that names the file, line and key."""
        parts = (str(self.origin(keys) or ""), dotted(self.prefix + keys), message)
        return InputError(code, ": ".join(filter(None, parts)))

    @contextmanager
    def blaming(self, *keys: str | int) -> Iterator[None]:
        """Put this key's file and line on any input error from the block."""
        try:
            yield
        except InputError as error:
            raise self.error(keys, error.code, error.message) from None

    def locate(self, written: str) -> Path:
        """The file that a path in this document means."""
        path = Path(os.path.expanduser(written))
        beside = self.folder / path
        if os.path.exists(beside):
            return beside
        if written in self.typed and os.path.exists(path):  # a shell completes names from its own folder
            return path
        from_windows = self.folder / os.path.expanduser(written.replace("\\", "/"))
        return from_windows if os.path.exists(from_windows) else beside

    def section(self, key: str) -> "Document":
        """The mapping under a key, which is empty if the key is absent."""
        origins = {keys[1:]: origin for keys, origin in self.origins.items() if keys[:1] == (key,)}
        if origin := self.origin((key,)):
            origins[()] = origin
        return replace(self, data=self.data.get(key) or {}, origins=origins, prefix=(*self.prefix, key))

    def without(self, *keys: str) -> "Document":
        return replace(self, data={key: value for key, value in self.data.items() if key not in keys})

    def with_value(self, keys: KeyPath, value: Any, origin: Origin | None) -> "Document":
        """A copy with one value replaced, or added with any mappings that it needs above it."""
        origins = {path: old for path, old in self.origins.items() if path[: len(keys)] != keys}
        if origin:
            origins = {keys[:length]: origin for length in range(1, len(keys) + 1)} | origins
        return replace(self, data=_replaced(self.data, keys, value), origins=origins)

    def over(self, base: "Document") -> "Document":
        """This document's keys laid over another's, section by section."""
        inherited = {keys: origin for keys, origin in base.origins.items() if not _sets(self.data, keys)}
        return replace(self, data=_merged(base.data, self.data), origins=inherited | dict(self.origins))


def _replaced(data: Any, keys: KeyPath, value: Any) -> Any:
    if not keys:
        return value
    key = keys[0]
    if isinstance(data, list) and isinstance(key, int):
        return [*data[:key], _replaced(data[key], keys[1:], value), *data[key + 1 :]]
    section = data if isinstance(data, Mapping) else {}
    return {**section, key: _replaced(section.get(key), keys[1:], value)}


def _sets(data: Any, keys: KeyPath) -> bool:
    """Whether `data` gives this key a value, itself or as part of a list or scalar above it."""
    if not keys or not isinstance(data, Mapping):
        return True
    return keys[0] in data and _sets(data[keys[0]], keys[1:])


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_sections = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both_sections else value
    return merged
