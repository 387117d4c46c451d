"""NumPy's .npy files, whose headers are believed only after they are checked. Nothing is unpickled."""

import io
import math
import tokenize
import warnings
from typing import Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from tilesim.limits import DECOMPRESSED_BYTES, Limit
from tilesim.sparse.files.source import Source

_LONGEST_HEADER = 10_000


def is_npy(source: Source) -> bool:
    return source.head().startswith(npy_format.MAGIC_PREFIX)


def read_npy(source: Source, *, kinds: str = "biufc", values: Limit | None = None) -> NDArray[Any]:
    """The array, if its dtype is of one of these `kinds` and it holds no more than `values`."""
    shape, fortran_order, dtype = _read_header(source)
    if dtype.hasobject:
        raise source.error(
            "it holds pickled Python objects, which are never loaded. "
            "Save an array of numbers, or use scipy.sparse.save_npz."
        )
    if dtype.kind not in kinds:
        hint = " NumPy saves bfloat16 without its type: save it as float32." if dtype == "V2" else ""
        raise source.error(f"its values are of the wrong type, {dtype}.{hint}")
    count = math.prod(shape)
    size = count * dtype.itemsize
    source.check(DECOMPRESSED_BYTES, size, "the array's size in bytes")
    if values is not None:
        source.check(values, count, "the number of values")
    if size != (present := source.size - source.stream.tell()):
        raise source.error(f"its header declares {size:,} bytes of values, but {present:,} follow.")
    data = bytearray()
    while piece := source.stream.read(2**20):  # an archive may overstate the size, so grow as bytes arrive
        data += piece
    if len(data) != size:
        raise source.error(f"it is cut short after {len(data):,} of {size:,} bytes.", code="damaged_file")
    return np.frombuffer(data, dtype).reshape(shape, order="F" if fortran_order else "C")


def _read_header(source: Source) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    head = io.BytesIO(source.stream.read(_LONGEST_HEADER))
    try:
        with warnings.catch_warnings(action="ignore"):  # about headers written by Python 2
            major, _ = npy_format.read_magic(head)
            read = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
            shape, fortran_order, dtype = read(head)
        if min(shape, default=0) < 0:
            raise ValueError(shape)
    except (ValueError, TypeError, SyntaxError, LookupError, OverflowError, tokenize.TokenError):
        raise source.error("its .npy header is damaged.", code="damaged_file") from None
    source.stream.seek(head.tell())
    return tuple(map(int, shape)), fortran_order, dtype
