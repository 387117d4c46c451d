"""Layer norm over the last axis of a bfloat16 array, with a gain and a bias for each column."""

from math import ceil, prod

import numpy as np
from pydantic import Field, PositiveInt

import tilesim as ts

from . import kernels
from .kernels import BATCH, TILE_BYTES
from .reference import expect

_INPUTS = "x", "gain", "bias"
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
    given = rng.normal(params.mean, 1, out.shape), rng.uniform(0.5, 1.5, columns), rng.uniform(-1, 1, columns)
    x, gain, bias = (session.tensor(each, name=name) for each, name in zip(given, _INPUTS, strict=True))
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

    return ts.Outcome(
        lambda: out.read().reshape(params.shape),
        expect(params.shape, given, params.epsilon, session.device),
        facts={"cores_used": group[1], "reads_of_input": 1 if resident else 3},
    )
