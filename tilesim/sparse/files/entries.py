"""From the entries that a file lists to one canonical matrix, with every value checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from tilesim.errors import InputError
from tilesim.limits import MATRIX_ENTRIES
from tilesim.numerics import Format
from tilesim.sparse.files.source import Source


@dataclass(frozen=True)
class Entries:
    """Entries as listed, with 0-based indices that are known to be in range."""

    source: Source
    shape: tuple[int, int]
    rows: NDArray[Any]
    columns: NDArray[Any]
    values: NDArray[Any]
    lines: NDArray[Any] | None = None
    """Each entry's line, in a text file."""
    mirror: int = 0
    """1 if the matrix is symmetric and -1 if it is skew-symmetric."""

    def error(self, entry: int, cause: str, code: str = "bad_matrix_file") -> InputError:
        if self.lines is not None:
            return self.source.error(cause, int(self.lines[entry]), code)
        return self.source.error(f"at [{self.rows[entry]}, {self.columns[entry]}], {cause}", code=code)

    def listed_at(self, row: int, column: int) -> NDArray[np.intp]:
        return np.flatnonzero((self.rows == row) & (self.columns == column))

    def summed(self, chosen: NDArray[np.bool_] | slice = slice(None)) -> csr_array:
        values = self.values[chosen].real.astype(np.float64, copy=False)
        indices = [axis[chosen].astype(np.int32, copy=False) for axis in (self.rows, self.columns)]
        matrix = coo_array((values, indices), shape=self.shape).tocsr()
        matrix.eliminate_zeros()
        return matrix


def assemble(entries: Entries, format: Format | None) -> csr_array:
    """The matrix: mirrored, with duplicates summed and zeros dropped."""
    if fault := first_bad_value(entries.values, format):
        entry, cause = fault
        raise entries.error(entry, f"the value {cause}", "value_out_of_range")
    matrix = _mirrored(entries) if entries.mirror else entries.summed()
    if fault := first_bad_value(matrix.data, format):
        stored, cause = fault
        row, column = int(np.searchsorted(matrix.indptr, stored, "right")) - 1, matrix.indices[stored]
        listed = np.concatenate([entries.listed_at(row, column), entries.listed_at(column, row)])
        raise entries.error(listed[0], f"once summed or mirrored, the value {cause}", "value_out_of_range")
    return matrix


def first_bad_value(values: NDArray[Any], format: Format | None) -> tuple[int, str] | None:
    """The index of the first value that cannot be used, and the rest of a sentence that says why."""
    real = values.real.astype(np.float64, copy=False)
    faults = {"is not a finite number.": ~np.isfinite(real)}
    if values.dtype.kind == "c":
        faults["is complex, and the device computes with real numbers."] = values.imag != 0
    if format is not None and format.is_integer:
        limits = np.iinfo(format.name)
        cause = f"is not a whole number from {limits.min:,} to {limits.max:,}, as {format.name} needs."
        faults[cause] = real.clip(limits.min, limits.max).round() != real
    elif format is not None:
        cause = f"is beyond the range of {format.name}, whose largest is {format.largest:.5g}."
        faults[cause] = abs(real) > format.largest * (1 + format.epsilon / 4)  # less rounds to the largest
    found = [(int(bad.argmax()), cause) for cause, bad in faults.items() if bad.any()]
    if not found:
        return None
    index, cause = min(found, key=lambda fault: fault[0])
    value = values[index]
    return index, f"{value if value.imag else value.real} {cause}"


def expand_offsets(
    source: Source, offsets: NDArray[Any], count: int, line: int | None = None
) -> NDArray[np.int32]:
    """The row of each of `count` entries, from compressed rows' offsets."""
    if offsets[0] != 0 or offsets[-1] != count or (offsets[1:] < offsets[:-1]).any():
        raise source.error(f"the offsets must rise from 0 to the number of entries, {count:,}.", line)
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets).astype(np.intp))


def _mirrored(entries: Entries) -> csr_array:
    on_diagonal = entries.rows == entries.columns
    if entries.mirror < 0 and (wrong := on_diagonal & (entries.values != 0)).any():
        raise entries.error(int(wrong.argmax()), "a skew-symmetric matrix must have zeros on its diagonal.")
    below = entries.summed(entries.rows > entries.columns)
    from_above = entries.mirror * entries.summed(entries.rows < entries.columns).T.tocsr()
    twice = below.astype(bool).multiply(from_above.astype(bool))
    if twice.nnz:
        _require_equal_triangles(entries, below != from_above, twice)
    else:
        below = below + from_above
    diagonal = entries.summed(on_diagonal)
    entries.source.check(MATRIX_ENTRIES, 2 * below.nnz + diagonal.nnz, "the number of entries once mirrored")
    return below + entries.mirror * below.T + diagonal


def _require_equal_triangles(entries: Entries, differing: csr_array, twice: csr_array) -> None:
    """A file that spells out the whole matrix is clear. One that repeats only a part of it is not."""
    if not differing.nnz:
        return
    clashing = differing.multiply(twice)
    row, column = (int(axis[0]) for axis in (clashing if clashing.nnz else twice).nonzero())
    first, second = sorted([entries.listed_at(row, column)[0], entries.listed_at(column, row)[0]])
    assert entries.lines is not None  # only text files have symmetry
    problem = "their values disagree" if clashing.nnz else "other entries are listed only once"
    raise entries.error(
        second,
        f"this entry mirrors the one on line {entries.lines[first]}, but {problem}. "
        "List one triangle, or make the banner say 'general'.",
    )
