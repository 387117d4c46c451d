"""A sparse matrix times a vector, in any storage format that transformations can compose."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, field_validator
from scipy.sparse import csr_array

import tilesim as ts
from tilesim import bounds
from tilesim.sparse import convert

from .choice import FORMATS, RCM, fastest, stored_bytes
from .groups import LANES
from .launch import VALUE_BYTES, multiply


class Params(ts.Params):
    sparse: ts.SparseOperand = Field(
        examples=[{"pattern": "banded", "shape": [2048, 2048], "density": 0.005}]
    )
    """The matrix: a file, or a pattern of single values."""
    dense: ts.DenseOperand = ts.DenseOperand(size=1)
    """The vector, as a .npy file. It is random if absent."""
    storage: str | list[Any] = "csr"
    """csr, coo, ell, dia, bcsr, sliced_ell, block_diagonal, a list of transformations, or auto."""
    reorder: Literal["none", "rcm", "auto"] = "none"
    """Whether to reorder rows and columns first. `auto` does so only if that is faster."""
    format: ts.FloatFormat = "bfloat16"
    """The format of the matrix and the vector: bfloat16, float16 or float32. Sums are float32."""
    reduce: Literal["owner", "tree"] = "tree"
    """How the partial sums of a row that spans cores come together."""

    @field_validator("dense")
    @classmethod
    def _is_a_vector(cls, dense: ts.DenseOperand) -> ts.DenseOperand:
        if dense.size not in (None, 1):
            raise ValueError("spmv takes one vector, from a .npy file. For more columns use sparse_matmul.")
        return dense

    @field_validator("storage")
    @classmethod
    def _is_legal(cls, storage: str | list[Any]) -> str | list[Any]:
        if isinstance(storage, str) and storage.strip().lower() == "auto":
            return "auto"
        convert(csr_array((1, 1)), storage)
        return storage

    @field_validator("reorder", mode="before")
    @classmethod
    def _from_switch(cls, written: Any) -> Any:
        return ("rcm" if written else "none") if written in (True, False, None) else written

    @field_validator("format")
    @classmethod
    def _has_elements(cls, format: str) -> str:
        if format not in VALUE_BYTES:
            raise ValueError(f"{format} shares exponents, so x cannot be gathered from it. Use bfloat16.")
        return format


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    format, form = params.format, params.reduce
    matrix = params.sparse.load(rng, block=1, format=format)
    x = params.dense.load(rng, (matrix.shape[1],), format=format)

    candidates, tables = _candidates(params), {}
    steps = candidates[0]
    if len(candidates) > 1:
        steps, tables["formats_compared"] = fastest(
            session.device, matrix, candidates, format=format, form=form
        )
    stored = convert(matrix, steps, lanes=LANES)
    row_order = stored.arrays.get("row_order", np.arange(matrix.shape[0]))
    column_order = stored.arrays.get("column_order", np.arange(matrix.shape[1]))
    launched = multiply(session, stored, x[column_order], format=format, form=form)

    slots = stored.arrays["A"].size
    return ts.Outcome(
        lambda: launched.y.read().ravel()[np.argsort(row_order)],
        bounds.Enclosure(matrix.shape[:1], lambda: bounds.matvec(matrix, x, format)),
        facts={
            "storage": stored.storage,
            "nnz": matrix.nnz,
            "stored_bytes": stored_bytes(stored, format),
            "padding": round(1 - matrix.nnz / slots, 4) if slots else 0.0,
            "cores_used": launched.cores,
            "passes": launched.passes,
        },
        tables=tables,
    )


def _candidates(params: Params) -> list[list[Any]]:
    if params.storage == "auto":
        storages: list[list[Any]] = [[name] for name in FORMATS]
    else:
        storages = [[params.storage] if isinstance(params.storage, str) else params.storage]
    prefixes: dict[str, list[tuple[str, ...]]] = {"none": [()], "rcm": [RCM], "auto": [(), RCM]}
    return [[*prefix, *storage] for prefix in prefixes[params.reorder] for storage in storages]
