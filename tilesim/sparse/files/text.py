"""Text in any usual encoding and line ending, and the numbers written in it."""

import codecs
import io
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.limits import LINE_LENGTH, LINES_WITHOUT_DATA
from tilesim.sparse.files.source import Source

PIECE = 2**19

_COMMENT = re.compile(r"[%#](?<!\S.).*")  # not the sign in '50%'
# Fortran's exponent letter, a typeset minus sign, and the end-of-file mark of DOS.
_RESPELLINGS = {"D": "e", "d": "e", "\N{MINUS SIGN}": "-", "\x1a": " "}
_NUMBER = re.compile(r"[+-]?((\d++\.?\d*+|\.\d++)(e[+-]?\d++)?|inf|infinity|nan)", re.ASCII | re.IGNORECASE)
_WITHOUT_LETTER = re.compile(r"([+-]?\d*+\.\d++)([+-]\d{3})", re.ASCII)  # Fortran drops the E of E-100


class Passage(NamedTuple):
    """Whole lines of text, and the number of the first."""

    line: int
    text: str


def as_text(source: Source) -> io.TextIOWrapper:
    head = source.head()
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    else:
        encoding = "utf-8-sig"  # in an 8-bit encoding only comments differ, and they are not needed
    return io.TextIOWrapper(source.stream, encoding, errors="replace")


def passages(source: Source, text: io.TextIOWrapper) -> Iterator[Passage]:
    """The text in pieces large enough to parse quickly and small enough to hold."""
    line = 1
    while piece := text.read(PIECE):
        whole_lines, unfinished = piece.count("\n"), len(piece) - piece.rfind("\n") - 1
        rest = text.readline(LINE_LENGTH.most + 1 - unfinished)
        source.check(
            LINE_LENGTH, unfinished + len(rest.rstrip("\n")), "the length so far", line + whole_lines
        )
        yield Passage(line, piece + rest)
        line += whole_lines + 1


def without_comments(text: str) -> str:
    return _COMMENT.sub("", text) if "%" in text or "#" in text else text


def respelled(text: str) -> str:
    for spelling, usual in _RESPELLINGS.items():
        text = text.replace(spelling, usual)
    return text


def quick_table(lines: list[str]) -> NDArray[np.float64] | None:
    """The numbers on lines that are not all blank, or None if they need a closer look."""
    try:
        return np.loadtxt(lines, comments=None, ndmin=2)
    except ValueError:
        return None


def quick_entries(lines: list[str], indices: int, values: int) -> NDArray[np.float64] | None:
    """`quick_table` for lines that should begin with integers, which parse twice as fast as reals."""
    fields = np.dtype([("indices", np.int32, (indices,)), ("values", np.float64, (values,))])
    try:
        # Older NumPy would truncate an index of 1.5, with only a warning.
        with warnings.catch_warnings(action="error"):
            entries = np.loadtxt(lines, fields, comments=None, ndmin=1)
    except (ValueError, DeprecationWarning):
        return quick_table(lines)
    return np.hstack([entries["indices"], entries["values"]])


def check_filler(source: Source, count: int, line: int) -> None:
    source.check(LINES_WITHOUT_DATA, count, "the number of blank and comment lines so far", line)


def numbers(source: Source, text: str, line: int) -> list[float]:
    """The numbers on one line, slowly and with a message for any word that is not one."""
    return [_number(source, word, line) for word in text.replace("\x1a", " ").split()]


def sizes(source: Source, text: str, line: int, names: list[str]) -> list[int]:
    """The whole numbers on a line that gives a matrix's size, one for each name."""
    found = numbers(source, text, line)
    if len(found) != len(names) or not all(size >= 0 and size.is_integer() for size in found):
        raise source.error(f"expected '{' '.join(names)}' as whole numbers, found {quoted(text)}.", line)
    return [int(size) for size in found]


def quoted(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _number(source: Source, word: str, line: int) -> float:
    usual = respelled(word)
    if _NUMBER.fullmatch(usual):
        return float(usual)
    if parts := _WITHOUT_LETTER.fullmatch(usual):
        return float("e".join(parts.groups()))
    hint = " Put spaces between numbers, and a point before decimals." if re.search("[,;]", word) else ""
    raise source.error(f"{quoted(word)} is not a number.{hint}", line)
