"""Matrix Market files. SciPy's reader is not used, because it misreads some numbers without a word."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.sparse.files.entries import Entries
from tilesim.sparse.files.market_header import Header, read_header
from tilesim.sparse.files.source import Source
from tilesim.sparse.files.text import (
    Passage,
    as_text,
    check_filler,
    numbers,
    passages,
    quick_entries,
    quoted,
    respelled,
    without_comments,
)

_Table = NDArray[np.float64]
_Integers = NDArray[np.int32]


def read_market(file: Source) -> Entries:
    with as_text(file) as text:
        header, body = read_header(file, passages(file, text))
        source, side = header.source, header.shape[0]
        # An array with symmetry should list a triangle, but some list the diagonal too, or all of it.
        is_triangle = header.mirror and not header.index_names
        counts = [header.count, side * (side + 1) // 2, side * side] if is_triangle else [header.count]
        nothing = np.empty(0, np.int32)
        parts: list[tuple[NDArray[Any], ...]] = [(nothing, nothing, np.empty(0), nothing)]
        count = 0
        for table, lines in _tables(source, header, body):
            if count + len(table) > counts[-1]:
                cause = f"this is one entry more than the {counts[-1]:,} that line {header.line} declares."
                raise source.error(cause, int(lines[counts[-1] - count]))
            if header.index_names:
                rows, columns = _listed_positions(source, header, table, lines)
            else:
                columns, rows = np.divmod(np.arange(count, count + len(table), dtype=np.int32), side)
            values = _values(table[:, len(header.index_names) :])
            kept = values != 0
            parts.append((rows[kept], columns[kept], values[kept], lines[kept]))
            count += len(table)
    if count not in counts:
        raise source.error(f"this declares {header.count:,} entries, but {count:,} follow.", header.line)
    rows, columns, values, lines = map(np.concatenate, zip(*parts, strict=True))
    if is_triangle and count < side * side:
        rows, columns = _triangle_positions(side, columns * side + rows, diagonal=count == counts[1])
    return Entries(file, header.shape, rows, columns, values, lines, header.mirror)


def _tables(source: Source, header: Header, body: Iterator[Passage]) -> Iterator[tuple[_Table, _Integers]]:
    """Each passage's entries, one to a row, and the lines that they are on."""
    value_names, count = header.value_names, 0
    for first, passage in body:
        check_filler(source, first - count, first)
        written = without_comments(passage).rstrip().rstrip("\x1a").rstrip()
        if not written:
            continue
        texts = respelled(written).split("\n")
        if value_names is None:
            value_names = [] if len(written.lstrip().partition("\n")[0].split()) == 2 else ["value"]
        names = header.index_names + value_names
        table = quick_entries(texts, len(header.index_names), len(value_names))
        if table is not None and len(table) == len(texts):
            lines = np.arange(first, first + len(texts), dtype=np.int32)
        else:
            lines = np.array([line for line, text in enumerate(texts, first) if text.strip()], np.int32)
        if table is None or table.shape != (len(lines), len(names)):
            texts = written.split("\n")
            table = np.array([_entry(source, texts[line - first], line, names) for line in lines.tolist()])
        count += len(table)
        yield table, lines


def _entry(source: Source, text: str, line: int, names: list[str]) -> list[float]:
    entry = numbers(source, text, line)
    if len(entry) != len(names):
        raise source.error(f"expected '{' '.join(names)}', found {quoted(text)}.", line)
    return entry


def _listed_positions(
    source: Source, header: Header, table: _Table, lines: _Integers
) -> tuple[_Integers, _Integers]:
    positions = np.zeros((2, len(table)), np.int32)
    for axis, name in enumerate(header.index_names):
        indices, length = table[:, axis], header.shape[axis]
        wrong = (indices < 1) | (indices > length) | (indices != indices.round())
        if wrong.any():
            index = indices[wrong][0]
            hint = " Matrix Market counts from 1." if index == 0 else ""
            cause = f"{name} {index:.15g} is out of range: the {name}s are 1 to {length}.{hint}"
            raise source.error(cause, int(lines[wrong][0]))
        positions[axis] = indices - 1
    return positions[0], positions[1]


def _triangle_positions(
    side: int, ordinals: _Integers, *, diagonal: bool
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The lower triangle goes down each column in turn, as a whole array does."""
    ends = np.arange(side - (not diagonal), 0, -1).cumsum()
    columns = np.searchsorted(ends, ordinals, "right")
    return side - (ends[columns] - ordinals), columns


def _values(table: _Table) -> NDArray[Any]:
    if table.shape[1] == 0:
        return np.ones(len(table))
    if table.shape[1] == 2 and table[:, 1].any():
        return np.ascontiguousarray(table).view(np.complex128)[:, 0]
    return table[:, 0]
