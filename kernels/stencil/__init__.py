"""Steps of a five-point stencil on a bfloat16 field with zeros around it. Neighbouring cores swap halos."""

from math import ceil

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

import tilesim as ts

from . import kernels
from .blocks import SIDE_NAMES, Block, cut
from .reference import expect

Array = NDArray[np.float64]


class Weights(ts.Params):
    centre: float = Field(default=0.5, ge=-100, le=100)
    north: float = Field(default=0.125, ge=-100, le=100)
    south: float = Field(default=0.125, ge=-100, le=100)
    west: float = Field(default=0.125, ge=-100, le=100)
    east: float = Field(default=0.125, ge=-100, le=100)


class Params(ts.Params):
    shape: tuple[PositiveInt, PositiveInt] = (300, 500)
    """The field's rows and columns. Two copies of it must fit in the cores' L1."""
    steps: PositiveInt = 4
    """How many times each point becomes a weighted sum of itself and its four neighbours."""
    weights: Weights = Weights()
    """They are rounded to bfloat16. North is the row above, and the defaults diffuse heat."""


def run(session: ts.Session, params: Params, rng: np.random.Generator) -> ts.Outcome:
    _refuse_overflow(params)
    out = session.empty(params.shape, name="out")
    tiles = ceil(params.shape[0] / 32), ceil(params.shape[1] / 32)
    width, height = session.device.grid
    grid = min(width, tiles[1]), min(height, tiles[0])
    blocks = cut(tiles, grid)
    halo_pages = {side: max(len(b.edges.get(side, ())) for b in blocks.values()) for side in SIDE_NAMES}
    program = ts.Program(
        "stencil",
        reader=kernels.reader,
        compute=kernels.compute,
        writer=kernels.writer,
        buffers=_buffers(blocks, halo_pages),
        semaphores=[0 for _ in SIDE_NAMES],  # each counts the halos that have come from its side
        math_fidelity="HiFi3",
        fp32_dest_acc_en=True,
    )
    loaded = session.load(program)

    start, pages = rng.uniform(-1, 1, params.shape), _weight_tiles(params.weights, params.shape)
    field, weights = session.tensor(start, name="field"), session.tensor(pages, name="weights")
    job = kernels.Job(field, weights, out, tiles, params.steps, halo_pages)
    loaded.wait(loaded.submit("stencil", group=list(blocks), args=[job, ts.PerCore(blocks)], exclusive=True))
    loaded.stop()

    expected = expect(start, _stencil(params.weights), pages, params.steps, session.device)
    largest = max(len(block.pages) for block in blocks.values())
    facts = {"cores_used": len(blocks), "most_tiles_on_a_core": largest}
    return ts.Outcome(out.read, expected, facts=facts)


def _refuse_overflow(params: Params) -> None:
    growth = abs(_stencil(params.weights)).sum()
    if growth > 1 and params.steps * np.log2(growth) > 126:
        raise ts.InputError(
            "bad_value",
            f"These weights can make the field {growth:g} times larger at each step, "
            f"so {params.steps} steps may overflow bfloat16. Use smaller weights or fewer steps.",
        )


def _buffers(blocks: dict[tuple[int, int], Block], halo_pages: dict[int, int]) -> list[ts.Buffer]:
    cores = list(blocks)
    table: list[tuple[int, str, int | dict[tuple[int, int], int]]] = [
        (kernels.WEIGHTS, "weights", kernels.WEIGHT_PAGES),
        (kernels.IN, "in", 2 * kernels.BATCH),
        (kernels.OUT, "out", 2),
        (kernels.FIELD, "field, twice", {core: 2 * len(block.pages) for core, block in blocks.items()}),
    ]
    for side, name in SIDE_NAMES.items():
        if edges := {core: len(block.edges[side]) for core, block in blocks.items() if side in block.edges}:
            table.append((kernels.EDGE + side, f"{name} edge", edges))
            table.append((kernels.HALO + side, f"{name} halo", dict.fromkeys(edges, 2 * halo_pages[side])))
    return [ts.Buffer(index, pages, "bfloat16", cores=cores, name=name) for index, name, pages in table]


def _stencil(w: Weights) -> Array:
    """The weights as the device holds them, laid out around the centre."""
    exact = np.array([[0, w.north, 0], [w.west, w.centre, w.east], [0, w.south, 0]])
    return exact.astype(ml_dtypes.bfloat16).astype(float)


def _weight_tiles(weights: Weights, shape: tuple[int, int]) -> Array:
    """The pages of the weights' buffer. Those for the last row and column of tiles keep the padding zero."""
    (_, north, _), (west, centre, east), (_, south, _) = _stencil(weights)
    top_right, bottom_left = np.eye(32, k=31), np.eye(32, k=-31)
    across_edges = [north * top_right, south * bottom_left, west * bottom_left, east * top_right]
    rows = centre * np.eye(32) + north * np.eye(32, k=-1) + south * np.eye(32, k=1)
    columns = west * np.eye(32, k=1) + east * np.eye(32, k=-1)
    real_rows, real_columns = (np.arange(32) <= (size - 1) % 32 for size in shape)
    return np.stack([*across_edges, rows, rows * real_rows[:, None], columns, columns * real_columns])
