"""Softmax over the last axis, after an optional scale and mask."""

from functools import partial
from math import prod
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

import tilesim as ts
from tilesim import bounds, rowwise

from . import kernels
from .reference import work_out

MASKED = -(2.0**30)  # unlike minus infinity, every format holds it


class Params(rowwise.Params):
    scale: float | None = Field(default=None, ge=1e-3, le=8)
    """What the input, which is standard normal, is first multiplied by."""
    mask: Literal["padding", "causal"] | None = None
    """A mask in DRAM for each index of the first axis: a row that hides the last columns, or a triangle."""
    mask_format: Literal["bfloat16", "float32", "bfloat8_b", "bfloat4_b"] = "bfloat16"
    """The mask's number format."""
    numeric_stable: bool = True
    """Whether each row's maximum is first taken away."""
    math_approx_mode: bool = False
    """Whether the exponential is the fast one."""

    @model_validator(mode="after")
    def _shards_have_whole_rows(self) -> Self:
        if self.shard_shape and -(-self.shard_shape[1] // 32) * 32 < self.shape[-1]:
            raise ValueError(f"shard_shape must take whole rows, of {self.shape[-1]} columns.")
        return self


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    launch = rowwise.Launch(session, params)
    x, tensor = launch.input(rng.normal, "x")
    mask = make_mask(params, rng) if params.mask else None
    job = kernels.Job(
        tensor,
        launch.out,
        params.scale or (1 if params.mask else None),
        None if mask is None else session.tensor(mask, params.mask_format, name="mask"),
        params.numeric_stable,
        params.math_approx_mode,
        session.device.dataflow.store_cycles,
    )
    launch.run("softmax", kernels, job.spaces, job)
    reads = 1 if launch.rows.resident else 3 if params.numeric_stable else 2
    return ts.Outcome(
        launch.out.read,
        bounds.Enclosure(params.shape, partial(work_out, session.device, params, x, mask)),
        facts={"cores_used": len(launch.rows.cores), "reads_of_input": reads},
    )


def make_mask(params: Params, rng: np.random.Generator) -> NDArray[np.float32]:
    """What is added to the scaled input, with axes for the batch, the rows and the columns."""
    (rows, columns), batches = (1, *params.shape)[-2:], prod(params.shape[:-2][:1])
    if params.mask == "causal":
        seen = np.tri(rows, columns, max(0, columns - rows), bool)
    else:
        seen = np.arange(columns) <= rng.integers(columns // 2, columns, (batches, 1, 1))
    return np.broadcast_to(np.where(seen, 0, np.float32(MASKED)), (batches, *seen.shape[-2:]))
