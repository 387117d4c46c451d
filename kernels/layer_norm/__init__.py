"""Layer norm over the last axis, with an optional residual, and a gain and a bias for each column."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

import tilesim as ts
from tilesim import bounds, rowwise

from . import exchange, kernels
from .reference import work_out


class Params(rowwise.Params):
    mean: float = Field(default=1.0, ge=-100, le=100)
    """The mean of the random input, whose variance is 1."""
    epsilon: float = Field(default=1e-5, ge=1e-30, le=1e30)
    """What is added to the variance."""
    rms: bool = False
    """Whether to divide by the root mean square, and not take the mean away."""
    residual: bool = False
    """Whether a second input is first added to the input."""
    gamma: bool = True
    """Whether each column has a gain."""
    beta: bool = True
    """Whether each column has a bias."""
    gamma_format: Literal["bfloat16", "float32"] = "bfloat16"
    """The number format of the gains and biases, which are in DRAM."""
    gamma_layout: Literal["tile", "row_major"] = "tile"
    """Their layout. A whole tile is read for every 32 of them unless they are row-major."""


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    launch, columns = rowwise.Launch(session, params), params.shape[-1]
    given, tensors = {}, {}
    given["x"], tensors["x"] = launch.input(partial(rng.normal, params.mean), "x")
    if params.gamma:
        given["gain"] = rng.uniform(0.5, 1.5, columns)
    elif columns % 16 and not params.rms and launch.out.format in ("bfloat8_b", "bfloat4_b"):
        given["gain"] = np.ones(columns)  # it clears the padding, which would share the values' exponents
    if params.beta:
        given["bias"] = rng.uniform(-1, 1, columns)
    for name in [*given][1:]:
        values = given[name]
        if params.gamma_layout == "row_major":
            values = np.pad(values, (0, -columns % 32)).reshape(-1, 32)
        tensors[name] = session.tensor(values, params.gamma_format, params.gamma_layout, name=name)
    if params.residual:
        given["residual"], tensors["residual"] = launch.input(rng.normal, "residual")

    job = kernels.Job(params.epsilon, params.rms, launch.out, **tensors)
    launch.run("layer_norm", kernels, job.spaces, job, semaphores=[0] * exchange.SEMAPHORES)
    reads = 1 if launch.rows.resident else 2 if params.rms else 3
    return ts.Outcome(
        launch.out.read,
        bounds.Enclosure(params.shape, partial(work_out, session.device, params, launch.rows, given)),
        facts={"cores_used": len(launch.rows.cores), "reads_of_input": reads},
    )
