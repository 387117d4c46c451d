"""Gathers a trace's rows, and writes them out a chunk at a time."""

import linecache
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tilesim.engine.time import Place, Site, locate
from tilesim.errors import InputError, KernelError
from tilesim.outputs import Draft, explained
from tilesim.trace.container import LAST_CHUNK, ChunkWriter
from tilesim.trace.schema import DETAILS, NONE, TABLES

_CELLS_PER_CHUNK = 2**17
_VALUE_BYTES_PER_CHUNK = 2**20
_LIBRARY = Path(__file__).parents[1] / "kernels"  # its modules are workloads in their own right
_MOST_REMEMBERED = 2**13  # texts, sites and so on; one that is forgotten is simply written again


class TraceWriter:
    """A failure to write is kept for `finish`, so that it is never taken for a kernel's fault."""

    def __init__(self, path: Path) -> None:
        self._draft = Draft(path)
        self._chunks: ChunkWriter | None = ChunkWriter(self._draft.file)
        self._failure: InputError | None = None
        self.cells: dict[str, list[int]] = {name: [] for name in TABLES}  # of rows yet to be written
        self._rows = dict.fromkeys(TABLES, 0)
        self._new_texts: list[str] = []
        self._text_count = 0
        self._texts: dict[str, int] = {}
        self._sources: dict[str, int] = {}
        self._groups: dict[tuple[int, ...], int] = {}
        self._group_count = 0
        self._values = bytearray()
        self._value_bytes = 0
        self.sites: dict[int, dict[int, int]] = {}  # by the id of a code object, then by offset
        self._codes: list[object] = []  # kept alive, so that no other takes their ids

    def begin(self, header: dict[str, Any]) -> None:
        kinds = [{"name": kind.name.lower(), "details": DETAILS[kind]} for kind in sorted(DETAILS)]
        described = {**header, "tables": TABLES, "kinds": kinds}
        self._write(lambda chunks: chunks.write_json("header", described))

    def add(self, table: str, *row: int) -> int:
        """Add a row, and give its number."""
        self.cells[table] += row
        self._rows[table] += 1
        if len(self.cells[table]) > _CELLS_PER_CHUNK:
            self.flush()
        return self._rows[table] - 1

    def text(self, text: str) -> int:
        number = self._texts.get(text)
        if number is None:
            number = self._texts[text] = self._text_count
            self._text_count += 1
            self._new_texts.append(text)
        return number

    def group(self, cores: tuple[int, ...]) -> int:
        """The number of a multicast's set of receivers."""
        if cores not in self._groups:
            number = self._groups[cores] = self._group_count
            self._group_count += 1
            self.cells["targets"] += [cell for core in cores for cell in (number, core)]
        return self._groups[cores]

    def values(self, data: bytes) -> int:
        """Keep the bytes of some pages, and give their place among all such bytes."""
        if len(self._values) > _VALUE_BYTES_PER_CHUNK:
            self.flush()
        self._value_bytes += len(data)
        self._values += data
        return self._value_bytes - len(data)

    def new_site(self, site: Site) -> int:
        (code, offset), number = site, self.place(locate(*site))
        if id(code) not in self.sites:
            self._codes.append(code)
        self.sites.setdefault(id(code), {})[offset] = number
        return number

    def place(self, place: Place) -> int:
        """Add a site, and its file if that is new."""
        file, line, function, first, last, *_ = place
        if not file:
            return NONE
        if file not in self._sources:
            linecache.checkcache(file)
            content = "".join(linecache.getlines(file))
            self._sources[file] = self.add("sources", self.text(_short_name(file)), self.text(content))
        return self.add("sites", self._sources[file], line, self.text(function), first, last)

    def without_folders(self, message: str) -> str:
        """A trace is made to be passed on, so it names source files without saying where they were."""
        for file in sorted(self._sources, key=len, reverse=True):
            message = message.replace(file, _short_name(file))
        return message

    def flush(self) -> None:
        self._write(self._write_gathered)
        self._new_texts.clear()  # these are empty already, unless writing has failed or finished
        self._values.clear()
        for cells in self.cells.values():
            cells.clear()
        for remembered in (self._texts, self._groups, self._sources):
            if len(remembered) > _MOST_REMEMBERED:
                remembered.clear()
        if len(self._codes) > _MOST_REMEMBERED:
            self.sites.clear()
            self._codes.clear()

    def finish(self, ending: dict[str, Any], error: BaseException | None) -> None:
        """Give the file its name, or raise what kept it from being written. `error` is what ended the run."""
        path = self._draft.path
        # A fault or a failed assertion is what a trace is for. Any other error cut the run short.
        was_cut_short = error is not None and not isinstance(error, KernelError | AssertionError)
        try:
            if error and (not ending["cycles"] or (was_cut_short and path.is_file())):
                error.add_note(f"No trace of this run was written to {path}.")
                return
            self.flush()
            self._write(lambda chunks: chunks.write_json(LAST_CHUNK, ending))
            if self._failure:
                raise self._failure
            self._draft.commit()
        finally:
            self._chunks = None
            self._draft.discard()

    def _write_gathered(self, chunks: ChunkWriter) -> None:
        if self._new_texts:
            chunks.write_json("texts", self._new_texts)
        if self._values:
            chunks.write({"name": "values"}, bytes(self._values), self._values)
        for name, cells in self.cells.items():
            if cells:
                chunks.write_table(name, TABLES[name], cells)

    def _write(self, action: Callable[[ChunkWriter], None]) -> None:
        if self._chunks is None:
            return
        try:
            with explained(self._draft.path):
                action(self._chunks)
        except InputError as failure:
            self._chunks, self._failure = None, failure
            self._draft.discard()


def _short_name(file: str) -> str:
    """A file's name, after that of its package: many a workload has a kernels.py."""
    path = Path(file)
    is_in_package = os.path.isfile(path.parent / "__init__.py") and path.parent != _LIBRARY
    return f"{path.parent.name}/{path.name}" if is_in_package else path.name
