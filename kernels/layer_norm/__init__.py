"""Layer norm over the last axis of a bfloat16 array, with a gain and a bias for each column."""

from functools import cache
from math import ceil, prod

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

import tilesim as ts

from . import kernels
from .kernels import BATCH, TILE_BYTES

Array = NDArray[np.float64]

# Every buffer but the input's, which takes the room that these leave: index, name, pages and format.
_BUFFERS = [
    (kernels.GAIN, "gain", 4 * BATCH, "bfloat16"),  # a batch stays until the last of four stages
    (kernels.BIAS, "bias", 4 * BATCH, "bfloat16"),
    (kernels.CONSTANTS, "constants", BATCH, "bfloat16"),
    (kernels.OUT, "out", 2 * BATCH, "bfloat16"),
    (kernels.MEAN, "mean", 1, "float32"),
    (kernels.SQUARES, "squares", 1, "float32"),
    (kernels.SCALE, "scale", 1, "float32"),
    (kernels.CENTRED, "centred", 2 * BATCH, "float32"),
    (kernels.NORMALISED, "normalised", 2 * BATCH, "float32"),
    (kernels.GAINED, "gained", 2 * BATCH, "float32"),
]
_BUFFERS_BYTES = sum(pages * TILE_BYTES * (2 if format == "float32" else 1) for *_, pages, format in _BUFFERS)


class Params(ts.Params):
    shape: tuple[PositiveInt, ...] = Field(default=(500, 300), min_length=1)
    """The input's shape. A core takes 32 rows at a time."""
    mean: float = Field(default=1.0, ge=-100, le=100)
    """The mean of the random input, whose variance is 1."""
    epsilon: float = Field(default=1e-5, ge=1e-30, le=1e30)
    """What is added to the variance."""


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    rows, columns = prod(params.shape[:-1]), params.shape[-1]
    out = session.empty((rows, columns), name="out")
    x = session.tensor(rng.normal(params.mean, 1, out.shape), name="x")
    gain = session.tensor(rng.uniform(0.5, 1.5, columns), name="gain")
    bias = session.tensor(rng.uniform(-1, 1, columns), name="bias")
    ones_and_mask = np.ones((2, 32, 32))
    ones_and_mask[kernels.MASK, :, (columns - 1) % 32 + 1 :] = 0
    constants = session.tensor(ones_and_mask, name="constants")

    group = 0, min(session.device.core_count, ceil(rows / 32))
    room = session.l1_available_bytes - _BUFFERS_BYTES
    row_pages = ceil(gain.pages / BATCH) * BATCH
    rows_held = min(2, room // (row_pages * TILE_BYTES))
    resident = rows_held > 0
    x_pages = rows_held * row_pages if resident else 2 * BATCH
    table = [(kernels.X, "x", x_pages, "bfloat16"), *_BUFFERS]
    program = ts.Program(
        "layer_norm",
        reader=kernels.reader,
        compute=kernels.compute,
        writer=kernels.writer,
        buffers=[ts.Buffer(cb, pages, format, cores=group, name=name) for cb, name, pages, format in table],
        fp32_dest_acc_en=True,
    )
    job = kernels.Job(x, gain, bias, constants, out, params.epsilon, resident)
    loaded = session.load(program)
    loaded.wait(loaded.submit("layer_norm", group=group, args=[job]))
    loaded.stop()

    @cache
    def expected() -> tuple[Array, Array]:
        exact, bound = _exact_and_bound(x.read().astype(float), gain.read(), bias.read(), params.epsilon)
        return exact.reshape(params.shape), bound.reshape(params.shape)

    return ts.Outcome(
        lambda: out.read().reshape(params.shape),
        lambda: expected()[0],
        lambda: expected()[1],
        facts={"cores_used": group[1], "reads_of_input": 1 if resident else 3},
    )


def _exact_and_bound(x: Array, gain: Array, bias: Array, epsilon: float) -> tuple[Array, Array]:
    mean = x.mean(axis=1, keepdims=True)
    scale = 1 / np.sqrt(x.var(axis=1, keepdims=True) + epsilon)
    gained = (x - mean) * scale * gain
    # The matrix unit cuts a float32 to 10 bits of mantissa, or to 9 as a product's first operand. That
    # shifts the mean, and costs 7 parts in 1,024 over the squares, the scale and the three later stages.
    summing = (x.shape[1] / 32 + 32) * 2.0**-24
    shift = scale * (2.0**-10 * abs(mean) + summing * abs(x).mean(axis=1, keepdims=True))
    error = shift * abs(gain) + abs(gained) * (7 * 2.0**-10 + summing + shift**2 / 2)
    return gained + bias, error + 2.0**-8 * (abs(gained + bias) + error)
