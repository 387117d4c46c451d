"""The two readers. A file's kind is told from its contents, not from its name."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tilesim.limits import MATRIX_ENTRIES, TENSOR_BYTES
from tilesim.numerics import Format, format_named
from tilesim.sparse.files.containers import is_zip, opened
from tilesim.sparse.files.entries import Entries, assemble, first_bad_value
from tilesim.sparse.files.market import read_market
from tilesim.sparse.files.npy import is_npy, read_npy
from tilesim.sparse.files.npz import read_npz
from tilesim.sparse.files.smtx import is_smtx, read_smtx
from tilesim.sparse.files.source import Source


def read_matrix(path: str | os.PathLike[str], *, format: str | Format | None = None) -> csr_array:
    """Read a Matrix Market, .smtx, .npz or .npy file, which may be compressed or in an archive.

    The matrix is float64, with symmetry mirrored, duplicates summed and zeros dropped. A pattern's values
    are ones, and a vector is one column. Anything that cannot be read rightly, or a value that the number
    `format` cannot hold, raises an `InputError` that names the file, the line and the cause.
    """
    number_format = None if format is None else format_named(format)
    with opened(Path(os.path.expanduser(path))) as source, np.errstate(all="ignore"):
        contents = _contents(source)
        return assemble(
            contents if isinstance(contents, Entries) else _nonzeros(source, contents), number_format
        )


def read_dense(path: str | os.PathLike[str], *, format: str | Format | None = None) -> NDArray[np.float64]:
    """Read a .npy vector or matrix as float64, or any other file that `read_matrix` reads, as carefully."""
    number_format = None if format is None else format_named(format)
    with opened(Path(os.path.expanduser(path))) as source, np.errstate(all="ignore"):
        contents = _contents(source)
        source.check(TENSOR_BYTES, 8 * math.prod(contents.shape), "its size in bytes as a float64 array")
        if isinstance(contents, Entries):
            return np.asarray(assemble(contents, number_format).toarray())
        if fault := first_bad_value(contents.ravel(), number_format):
            index, cause = fault
            position = [int(axis) for axis in np.unravel_index(index, contents.shape)]
            raise source.error(f"at {position}, the value {cause}", code="value_out_of_range")
        return np.ascontiguousarray(contents.real, np.float64)


def _contents(source: Source) -> Entries | NDArray[Any]:
    contents: Entries | NDArray[Any]
    if is_npy(source):
        contents = read_npy(source)
    elif is_zip(source):
        contents = read_npz(source)
    else:
        contents = read_smtx(source) if is_smtx(source) else read_market(source)
    if len(contents.shape) not in (1, 2):
        raise source.error(f"its shape is {contents.shape}, and a matrix has two dimensions.")
    source.check_shape(contents.shape)
    return contents


def _nonzeros(source: Source, array: NDArray[Any]) -> Entries:
    matrix = array if array.ndim == 2 else array[:, None]
    source.check(MATRIX_ENTRIES, int(np.count_nonzero(matrix)), "the number of entries")
    rows, columns = matrix.nonzero()
    return Entries(source, (matrix.shape[0], matrix.shape[1]), rows, columns, matrix[rows, columns])
