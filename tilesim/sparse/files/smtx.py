"""The Deep Learning Matrix Collection's patterns: lines of sizes, of row offsets and of column indices."""

import io
import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from tilesim.limits import LINE_LENGTH, MATRIX_ENTRIES
from tilesim.sparse.files.entries import Entries, expand_offsets
from tilesim.sparse.files.source import Source
from tilesim.sparse.files.text import PIECE, Passage, as_text, numbers, quick_table, sizes

_Lines = Iterator[tuple[int, Iterator[Passage]]]


def is_smtx(source: Source) -> bool:
    visible = source.head().translate(None, b"\x00\xef\xbb\xbf\xfe\xff")  # whatever the encoding
    return (
        source.name.lower().endswith(".smtx") or re.match(rb"\s*\d+ *,\s*\d+ *,\s*\d+\s", visible) is not None
    )


def read_smtx(source: Source) -> Entries:
    with as_text(source) as text:
        lines = groupby(_pieces(source, text), key=lambda piece: piece.line)
        for line, pieces in lines:
            written = next(pieces).text.replace(",", " ")
            rows, columns, count = sizes(source, written, line, ["rows,", "columns,", "entries"])
            break
        else:
            raise source.error("the file is empty.")
        source.check_shape((rows, columns), line)
        source.check(MATRIX_ENTRIES, count, "the number of entries", line)

        line, offsets = _indices(source, lines, "row offsets", rows + 1, count)
        row_of = expand_offsets(source, offsets, count, line)
        column_of = _indices(source, lines, "column indices", count, columns - 1)[1] if count else row_of
        for line, _ in lines:
            raise source.error(f"there is more here than the {count:,} entries declared.", line)
    return Entries(source, (rows, columns), row_of, column_of, np.ones(count))


def _pieces(source: Source, text: io.TextIOWrapper) -> Iterator[Passage]:
    """Whole words from one line at a time, since a line can be hundreds of megabytes long."""
    line, unfinished, blank = 1, "", 0
    while piece := text.readline(PIECE):
        words, unfinished = unfinished + piece, ""
        if len(piece) == PIECE and not piece[-1].isspace():
            *before, unfinished = words.rsplit(maxsplit=1)
            words = "".join(before)
            source.check(LINE_LENGTH, len(unfinished), "the length of one word so far", line)
        if words.replace("\x1a", "").strip():
            yield Passage(line, words)
        elif (blank := blank + 1) > 10_000:
            raise source.error("expected three lines of numbers, found thousands of blank ones.", line)
        line += piece.endswith("\n")
    if unfinished:
        yield Passage(line, unfinished)


def _indices(
    source: Source, lines: _Lines, name: str, count: int, most: int
) -> tuple[int, NDArray[np.int32]]:
    """The next line's number, and the `count` indices from 0 to `most` on it."""
    line, pieces = next(lines, (0, None))
    if pieces is None:
        raise source.error(f"the file ends before its {name}.")
    parts, found = [], 0
    for _, words in pieces:
        table = quick_table([words])
        indices = np.array(numbers(source, words, line)) if table is None else table[0]
        wrong = (indices < 0) | (indices > most) | (indices != indices.round())
        if wrong.any():
            raise source.error(f"{indices[wrong][0]:.15g} is out of range: {name} are 0 to {most}.", line)
        found += len(indices)
        if found > count:
            raise source.error(f"expected {count:,} {name}, found more.", line)
        parts.append(indices.astype(np.int32))
    if found < count:
        raise source.error(f"expected {count:,} {name}, found {found:,}.", line)
    return line, np.concatenate(parts)
