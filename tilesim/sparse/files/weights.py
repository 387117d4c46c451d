"""A model's weight in a .safetensors file. Only that tensor is read, however large the file is."""

import difflib
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  # which teaches NumPy the name bfloat16
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from tilesim.limits import TENSOR_BYTES
from tilesim.sparse.files.source import Source

_READABLE = {"F64", "F32", "F16", "BF16", "I64", "I32", "I16", "I8", "U64", "U32", "U16", "U8", "BOOL"}
_MOST_NAMES = 5


def is_safetensors(source: Source) -> bool:
    """Its header is a length of eight bytes, and then JSON."""
    return source.head()[4:9] == b"\0\0\0\0{" or source.name.lower().endswith(".safetensors")


def read_weight(source: Source, path: Path, name: str | None) -> NDArray[Any]:
    try:
        with safe_open(path, "numpy") as file:
            shapes = {key: file.get_slice(key).get_shape() for key in file.keys()}  # noqa: SIM118
            pair = f"{name}_orig", f"{name}_mask"  # as torch.nn.utils.prune leaves a weight
            if name not in shapes and shapes.get(pair[0], 0) == shapes.get(pair[1]):
                return np.asarray(_tensor(source, file, pair[0]) * _tensor(source, file, pair[1]))
            return _tensor(source, file, _chosen(source, shapes, name))
    except SafetensorError as error:
        raise source.error(f"it is not a whole .safetensors file ({error}).", code="damaged_file") from None


def _chosen(source: Source, shapes: dict[str, list[int]], name: str | None) -> str:
    matrices = [key for key, shape in shapes.items() if len(shape) == 2]
    if name is None and len(matrices) == 1:
        return matrices[0]
    if name is not None and name in shapes:
        return name
    if not matrices:
        raise source.error("none of its tensors has two dimensions.")
    near = difflib.get_close_matches(name or "", matrices, _MOST_NAMES) or matrices[:_MOST_NAMES]
    problem = "you must name one as the `tensor`" if name is None else f"none is called {name!r}"
    listed = ", ".join(f"{key!r} ({shapes[key][0]} x {shapes[key][1]})" for key in near)
    held = f"{len(matrices):,} matrices" if matrices[1:] else "one matrix"
    raise source.error(f"it holds {held}, and {problem}. Try {listed}.")


def _tensor(source: Source, file: Any, name: str) -> NDArray[Any]:
    stored = file.get_slice(name)
    if stored.get_dtype() not in _READABLE:
        raise source.error(f"{name!r} is {stored.get_dtype()}, which is not read. Save it as bfloat16.")
    source.check(TENSOR_BYTES, 4 * int(np.prod(stored.get_shape())), f"the size of {name!r} as float32")
    values: NDArray[Any] = file.get_tensor(name)
    return values.astype(np.float32) if values.dtype.itemsize < 4 else values
