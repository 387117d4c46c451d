"""Parameters that stand for matrices: a file, or the recipe for a random one."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from tilesim.documents.spelling import number_in
from tilesim.errors import InputError
from tilesim.limits import MATRIX_DIMENSION, TENSOR_BYTES
from tilesim.workload.params import Params
from tilesim.workload.progress import show_progress

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_DRAWN_AT_ONCE = 2**16  # in float64, whatever is kept, so that a seed gives the same values


def _existing(path: Path) -> Path:
    if not os.path.exists(path):
        raise InputError("cannot_read", f"There is no file {path}.")
    return path


def _within_limit(length: int) -> int:
    MATRIX_DIMENSION.check(length, "the dimension")
    return length


def _pattern_name(written: str) -> str:
    from tilesim.sparse.patterns import pattern_named

    return pattern_named(written)


def _share(written: Any) -> Any:
    percent = number_in(written[:-1]) if isinstance(written, str) and written.endswith("%") else None
    return written if percent is None else percent / 100


_File = Annotated[Path, AfterValidator(_existing)]
_Dimension = Annotated[PositiveInt, AfterValidator(_within_limit)]


class SparseOperand(Params):
    """A parameter for a sparse matrix: a file's name, or `{pattern, shape, density}`.

    `density` is the share of blocks that are present. `block` may give their side, or 1 for single values.
    In `{file, tensor, density}`, `tensor` names a weight of a .safetensors file, and `density` prunes it.
    """

    file: _File | None = None
    tensor: str | None = None
    pattern: Annotated[str, AfterValidator(_pattern_name)] = "uniform"
    shape: tuple[_Dimension, _Dimension] | None = None
    density: Annotated[float, Field(ge=0, le=1), BeforeValidator(_share)] | None = None
    block: _Dimension | tuple[_Dimension, _Dimension] | None = None

    def load(
        self, rng: np.random.Generator, *, block: int | tuple[int, int] = 32, format: str | None = None
    ) -> "csr_array":
        """The matrix, in float64. It is made of, or pruned by, `block`s unless it names its own.

        A file with a value that the number `format` cannot hold is refused.
        """
        from tilesim.sparse.files import read_matrix
        from tilesim.sparse.patterns import generate

        if self.file is not None:
            show_progress(f"Reading {self.file.name}")
            return read_matrix(
                self.file, format=format, tensor=self.tensor, density=self.density, block=self.block or block
            )
        assert self.shape is not None and self.density is not None
        return generate(self.pattern, self.shape, density=self.density, block=self.block or block, rng=rng)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, written: Any) -> Any:
        if isinstance(written, dict | SparseOperand):
            return written
        if not isinstance(written, str | os.PathLike):
            raise ValueError(
                "expected a matrix file, or {pattern: uniform, shape: [512, 512], density: 0.1}."
            )
        return {"file": written}

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.file is not None and self.model_fields_set & {"pattern", "shape"}:
            raise ValueError("give a file or a pattern, not both.")
        if self.file is None and self.tensor is not None:
            raise ValueError("a tensor needs its .safetensors file.")
        if self.file is not None and self.block and self.density is None:
            raise ValueError("a file's block is for pruning, so give the density to prune it to.")
        missing = [name for name in ("shape", "density") if getattr(self, name) is None]
        if self.file is None and missing:
            raise ValueError(f"a pattern needs its {' and '.join(missing)}.")
        return self

    @model_serializer(mode="wrap")
    def _as_written(self, as_mapping: SerializerFunctionWrapHandler) -> Any:
        fields = {name: value for name, value in as_mapping(self).items() if value is not None}
        if self.file is not None:
            del fields["pattern"]
        return fields["file"] if set(fields) == {"file"} else fields


class DenseOperand(Params):
    """A parameter for a dense matrix: the free dimension of a random one, or a .npy file's name."""

    size: _Dimension | None = None
    file: _File | None = None

    def load(
        self,
        rng: np.random.Generator,
        shape: tuple[int | None, ...],
        *,
        format: str | None = None,
        dtype: DTypeLike = np.float64,
    ) -> NDArray[Any]:
        """The operand, as an array of `dtype`, with `None` in `shape` for the free dimension.

        Random values are standard normal. A file of another shape, or with a value that the number
        `format` cannot hold, is refused.
        """
        if self.file is None:
            sides = [(self.size or 1) if side is None else side for side in shape]
            TENSOR_BYTES.check(8 * math.prod(sides), f"The size in bytes of a random {sides} operand")
            values = np.empty(math.prod(sides), dtype)
            for part in np.array_split(values, 1 + len(values) // _DRAWN_AT_ONCE):
                part[...] = rng.standard_normal(len(part))
            return values.reshape(sides)

        from tilesim.sparse.files import read_dense

        array = read_dense(self.file, format=format)
        if array.ndim == 1 and len(shape) == 2:
            array = array[None, :] if shape[0] is None and shape[1] is not None else array[:, None]
        elif len(shape) == 1 and 1 in array.shape:
            array = array.ravel()
        fits = (side in (None, found) for side, found in zip(shape, array.shape, strict=True))
        if array.ndim != len(shape) or not all(fits):
            needed = ", ".join("any" if side is None else str(side) for side in shape)
            raise InputError("shape_mismatch", f"{self.file} has shape {list(array.shape)}, not [{needed}].")
        with np.errstate(all="ignore"):
            values = array.astype(dtype, copy=False)
        if (changed := values != array if values.dtype.kind in "biu" else np.isinf(values)).any():
            message = f"{self.file} holds {array[changed][0]}, which {values.dtype} cannot."
            raise InputError("value_out_of_range", message)
        return values

    @model_validator(mode="before")
    @classmethod
    def _from_size_or_name(cls, written: Any) -> Any:
        if isinstance(written, dict | DenseOperand):
            return written
        if isinstance(written, os.PathLike) or (isinstance(written, str) and number_in(written) is None):
            return {"file": written}
        if not isinstance(written, int | float | str):
            raise ValueError("expected a size, such as 256, or a .npy file.")
        return {"size": written}

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if (self.size is None) == (self.file is None):
            raise ValueError("give either a size or a file.")
        return self

    @model_serializer(mode="wrap")
    def _as_written(self, as_mapping: SerializerFunctionWrapHandler) -> Any:
        fields = as_mapping(self)
        return fields["size"] or fields["file"]
