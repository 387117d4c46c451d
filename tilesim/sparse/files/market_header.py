"""The banner and the size line of a Matrix Market file."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from tilesim.errors import suggest
from tilesim.limits import MATRIX_ENTRIES
from tilesim.sparse.files.source import KINDS, Source
from tilesim.sparse.files.text import Passage, check_filler, quoted, sizes, without_comments

_REAL_FIELDS = ("real", "double", "float", "integer", "unsigned-integer")
_VALUE_NAMES = {field: ["value"] for field in _REAL_FIELDS} | {
    "complex": ["real", "imaginary"],
    "pattern": [],
}
# Only real values are accepted, and for those hermitian means symmetric.
_MIRRORS = {"general": 0, "symmetric": 1, "skew-symmetric": -1, "hermitian": 1}

_BANNER = re.compile(r"matrixmarket[^\S\n]++(?=(matrix|vector)\b)(.*)", re.IGNORECASE)
_LIKE_A_BANNER = re.compile(r"%%[^\S\n]?matrix|\b(symmetric|hermitian)\b", re.IGNORECASE)
_FIRST_DATA = re.compile(r"^[^\S\n]*+(?!matrixmarket)[^\s%#\ufeff].*", re.IGNORECASE | re.MULTILINE)
_SIZE_IN_A_COMMENT = re.compile(r"(?<![\d.])\d++(?:[ \t]++\d++){1,2}[ \t]*+$", re.MULTILINE)


@dataclass(frozen=True)
class Header:
    source: Source
    shape: tuple[int, int]
    count: int
    """How many entries must follow."""
    line: int
    """Where the size is given."""
    index_names: list[str]
    value_names: list[str] | None
    """None in a file with no banner, whose first entry decides."""
    mirror: int


def read_header(source: Source, passages: Iterator[Passage]) -> tuple[Header, Iterator[Passage]]:
    """The header, and the text after it."""
    banner: Passage | None = None
    lookalike: int | None = None
    for line, text in passages:
        check_filler(source, line, line)
        if text.isspace():
            continue
        data = _FIRST_DATA.search(text)
        comments = text[: data.start()] if data else text
        if banner is None and (found := _BANNER.search(comments)):
            banner = Passage(line + text.count("\n", 0, found.start()), found[2])
        if banner is None and lookalike is None and (found := _LIKE_A_BANNER.search(comments)):
            lookalike = line + text.count("\n", 0, found.start())
        for found in list(_SIZE_IN_A_COMMENT.finditer(comments))[-1:]:
            where = line + text.count("\n", 0, found.start())
            hint = f" Is {quoted(found[0])} on line {where} the size? It is in a comment, so it was not read."
            source = replace(source, hint=hint)
        if data:
            if banner is None and lookalike is not None:  # to read on could lose half of the matrix
                raise source.error(
                    "expected a banner like '%%MatrixMarket matrix coordinate real general'.", lookalike
                )
            size = Passage(line + comments.count("\n"), without_comments(data[0]))
            header = _with_banner(source, banner, size) if banner else _without_banner(source, size)
            source.check_shape(header.shape, size.line)
            source.check(MATRIX_ENTRIES, header.count, "the number of entries", size.line)
            return header, chain([Passage(size.line, text[data.end() :])], passages)
    raise source.error("the file ends before the matrix's size." if source.size else "the file is empty.")


def _without_banner(source: Source, size: Passage) -> Header:
    if not re.fullmatch(r"[0-9]+\s+[0-9]+\s+[0-9]+", size.text.strip()):
        found = f"begins with {quoted(size.text)}" if size.text.expandtabs().isprintable() else "is binary"
        raise source.error(f"this is not a matrix file: it {found}. tilesim reads {KINDS}.", size.line)
    rows, columns, count = sizes(source, size.text, size.line, ["rows", "columns", "entries"])
    return Header(source, (rows, columns), count, size.line, ["row", "column"], None, 0)


def _with_banner(source: Source, banner: Passage, size: Passage) -> Header:
    def known(word: str, choices: Collection[str]) -> str:
        if word not in choices:
            raise source.error(
                f"{quoted(word)} does not belong in a banner. {suggest(word, choices)}", banner.line
            )
        return word

    words = without_comments(banner.text).lower().replace("_", "-").split()
    if len(words) not in (3, 4):
        cause = f"the banner should end like 'matrix coordinate real general', not {quoted(banner.text)}."
        raise source.error(cause, banner.line)
    is_matrix = known(words[0], ["matrix", "vector"]) == "matrix"
    is_sparse = known(words[1], ["coordinate", "array"]) == "coordinate"
    value_names = _VALUE_NAMES[known(words[2], _VALUE_NAMES)]
    mirror = _MIRRORS[known(words[3], _MIRRORS)] if len(words) == 4 else 0
    if not is_sparse and not value_names:
        raise source.error("an 'array' lists values, so it cannot be a 'pattern'.", banner.line)

    axes = ["row", "column"] if is_matrix else ["row"]
    found = sizes(source, size.text, size.line, [f"{axis}s" for axis in axes] + ["entries"] * is_sparse)
    rows, columns = found[0], found[1] if is_matrix else 1
    if mirror and rows != columns:
        raise source.error(f"a {words[3]} matrix must be square, not {rows} x {columns}.", size.line)
    if is_sparse:
        return Header(source, (rows, columns), found[-1], size.line, axes, value_names, mirror)
    count = rows * (rows + mirror) // 2 if mirror else rows * columns
    return Header(source, (rows, columns), count, size.line, [], value_names, mirror)
