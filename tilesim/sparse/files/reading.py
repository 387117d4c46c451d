"""The two readers. A file's kind is told from its contents, not from its name."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from tilesim.sparse.files.weights import is_safetensors, read_weight
from tilesim.sparse.pruning import prune


def read_matrix(
    path: str | os.PathLike[str],
    *,
    format: str | Format | None = None,
    tensor: str | None = None,
    density: float | None = None,
    block: int | Sequence[int] = 1,
) -> csr_array:
    """Read a Matrix Market, .smtx, .npz or .npy file, which may be compressed or in an archive.

    The matrix is float64, with symmetry mirrored, duplicates summed and zeros dropped. A pattern's values
    are ones, and a vector is one column. Anything that cannot be read rightly, or a value that the number
    `format` cannot hold, raises an `InputError` that names the file, the line and the cause.

    `tensor` names a weight in a .safetensors file. With a `density`, the matrix is pruned by `block`s.
    """
    number_format = None if format is None else format_named(format)
    with _read(path, tensor) as (source, contents):
        if isinstance(contents, Entries) or density is None:
            entries = contents if isinstance(contents, Entries) else _nonzeros(source, contents)
            matrix = assemble(entries, number_format)
        else:  # a weight may have more entries than the limit until it is pruned
            matrix = _checked(source, contents, number_format).reshape(len(contents), -1)
    return matrix if density is None else prune(matrix, density, block=block)


def read_dense(path: str | os.PathLike[str], *, format: str | Format | None = None) -> NDArray[np.float64]:
    """Read a .npy vector or matrix as float64, or any other file that `read_matrix` reads, as carefully."""
    number_format = None if format is None else format_named(format)
    with _read(path, None) as (source, contents):
        source.check(TENSOR_BYTES, 8 * math.prod(contents.shape), "its size in bytes as a float64 array")
        if isinstance(contents, Entries):
            return np.asarray(assemble(contents, number_format).toarray())
        return np.ascontiguousarray(_checked(source, contents, number_format), np.float64)


@contextmanager
def _read(
    written: str | os.PathLike[str], tensor: str | None
) -> Iterator[tuple[Source, Entries | NDArray[Any]]]:
    path = Path(os.path.expanduser(written))
    with opened(path) as source, np.errstate(all="ignore"):
        is_weights = source.name == str(path) and is_safetensors(source)
        if tensor is not None and not is_weights:
            raise source.error("`tensor` is for a .safetensors file, and this is not one.")
        contents = read_weight(source, path, tensor) if is_weights else _contents(source)
        if len(contents.shape) not in (1, 2):
            raise source.error(f"its shape is {contents.shape}, and a matrix has two dimensions.")
        source.check_shape(contents.shape)
        yield source, contents


def _checked(source: Source, array: NDArray[Any], number_format: Format | None) -> NDArray[Any]:
    if fault := first_bad_value(array.ravel(), number_format):
        index, cause = fault
        position = [int(axis) for axis in np.unravel_index(index, array.shape)]
        raise source.error(f"at {position}, the value {cause}", code="value_out_of_range")
    return array.real


def _contents(source: Source) -> Entries | NDArray[Any]:
    if is_npy(source):
        return read_npy(source)
    if is_zip(source):
        return read_npz(source)
    return read_smtx(source) if is_smtx(source) else read_market(source)


def _nonzeros(source: Source, array: NDArray[Any]) -> Entries:
    matrix = array if array.ndim == 2 else array[:, None]
    source.check(MATRIX_ENTRIES, int(np.count_nonzero(matrix)), "the number of entries")
    rows, columns = matrix.nonzero()
    return Entries(source, (matrix.shape[0], matrix.shape[1]), rows, columns, matrix[rows, columns])
