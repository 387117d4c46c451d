"""Random block-sparse matrices with the patterns that real ones have."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import bsr_array, csr_array

from tilesim.arguments import block_sides, two_sides
from tilesim.errors import InputError, suggest
from tilesim.limits import MATRIX_DIMENSION, MATRIX_ENTRIES
from tilesim.sparse.pruning import block_count

_Indices = NDArray[np.int64]
_Span = Callable[[_Indices, int], tuple[_Indices, _Indices]]


def generate(
    pattern: str,
    shape: Sequence[int],
    *,
    density: float,
    block: int | Sequence[int] = 32,
    rng: np.random.Generator | int = 0,
) -> csr_array:
    """A matrix in which the share `density` of the blocks is present, each full of normal random values.

    `pattern` is `uniform`, `banded` (along the diagonal), `power_law` (a few crowded rows and columns),
    `block_local` (attention within separate windows), `row` or `column` (the first ones, filled). `block` is
    a side or a (height, width), and `rng` a generator or a seed. Any density above zero gives a block.
    """
    choose = _PATTERNS[pattern_named(pattern)]
    rows, columns = two_sides(shape, "shape")
    height, width = block_sides(block)
    MATRIX_DIMENSION.check(max(rows, columns), "The generated matrix's longer side")
    height, width = min(height, rows), min(width, columns)
    down, across = -(-rows // height), -(-columns // width)
    count = block_count(density, down * across)
    MATRIX_ENTRIES.check(
        min(count * height * width, rows * columns), "The generated matrix's number of entries"
    )

    generator = np.random.default_rng(rng)
    block_rows, block_columns = np.divmod(np.sort(choose(down, across, count, generator)), across)
    offsets = np.searchsorted(block_rows, np.arange(down + 1))
    blocks = generator.standard_normal((count, height, width))
    structure = block_columns.astype(np.int32), offsets.astype(np.int32)
    matrix = bsr_array((blocks, *structure), shape=(down * height, across * width)).tocsr()
    matrix.resize(rows, columns)
    return matrix


def pattern_named(name: str) -> str:
    """The pattern with this name, however it is capitalised or hyphenated."""
    spelling = "_".join(str(name).lower().replace("-", " ").split())
    spelling = _ALIASES.get(spelling, spelling)
    if spelling not in _PATTERNS:
        raise InputError("unknown_pattern", f"There is no pattern '{name}'. {suggest(spelling, _PATTERNS)}")
    return spelling


def _scattered(down: int, across: int, count: int, rng: np.random.Generator, *, skew: float) -> _Indices:
    """Blocks drawn without replacement. The n-th most popular row or column has the weight 1 / n^skew."""
    weights = [(1.0 + rng.permutation(length)) ** -skew for length in (down, across)]
    if down * across <= 8 * count:
        # Give every block a random arrival time, and take the first to arrive.
        arrivals = rng.exponential(size=(down, across)) / np.outer(*weights)
        return np.argpartition(arrivals.ravel(), count - 1)[:count]
    # The same distribution for a sparse grid, which may be far too large to hold.
    drawn = np.empty(0, np.int64)
    while len(drawn) < count:
        rows, columns = (rng.choice(len(weight), 2 * count, p=weight / weight.sum()) for weight in weights)
        drawn = np.concatenate([drawn, rows * across + columns])
        drawn = drawn[np.sort(np.unique(drawn, return_index=True)[1])]
    return drawn[:count]


def _diagonal(down: int, across: int, count: int, rng: np.random.Generator, *, span: _Span) -> _Indices:
    """The narrowest spans that hold enough blocks, less the surplus farthest from the diagonal."""
    if down < across:
        columns, rows = np.divmod(_diagonal(across, down, count, rng, span=span), down)
        return np.asarray(rows * across + columns)
    centres = (2 * np.arange(down) + 1) * across // (2 * down)

    def starts_and_lengths(size: int) -> tuple[_Indices, _Indices]:
        starts, stops = (edge.clip(0, across) for edge in span(centres, size))
        return starts, stops - starts

    size = bisect_left(range(across), count, lo=1, key=lambda size: int(starts_and_lengths(size)[1].sum()))
    starts, lengths = starts_and_lengths(size)
    rows = np.repeat(np.arange(down), lengths)
    columns = np.arange(len(rows)) + (starts + lengths - lengths.cumsum())[rows]
    distances = abs(columns - centres[rows]) + rng.random(len(rows))
    return np.asarray(rows * across + columns)[np.argsort(distances)[:count]]


def _band(centres: _Indices, size: int) -> tuple[_Indices, _Indices]:
    return centres - size + 1, centres + size


def _window(centres: _Indices, size: int) -> tuple[_Indices, _Indices]:
    starts = centres // size * size
    return starts, starts + size


_PATTERNS: dict[str, Callable[[int, int, int, np.random.Generator], _Indices]] = {
    "uniform": partial(_scattered, skew=0.0),
    "banded": partial(_diagonal, span=_band),
    "power_law": partial(_scattered, skew=1.0),
    "block_local": partial(_diagonal, span=_window),
    "row": lambda down, across, count, rng: np.arange(count),
    "column": lambda down, across, count, rng: np.arange(count) % down * across + np.arange(count) // down,
}
_ALIASES = {
    "random": "uniform",
    "band": "banded",
    "powerlaw": "power_law",
    "attention": "block_local",
    "block_local_attention": "block_local",
}
