"""Random expression graphs, built twice: with the builder, and with NumPy on the same numbers."""

import os

import numpy as np
import pytest
from scipy import special

import tilesim as ts
from tilesim import expr

GRAPHS = int(os.environ.get("TILESIM_RANDOM_GRAPHS", 60))
DEVICES = [
    {"preset": "wormhole", "grid": [3, 2]},
    {"preset": "blackhole", "grid": [4, 4]},
    {"preset": "blackhole", "grid": [1, 1]},
    {"preset": "blackhole", "grid": [2, 2], "l1_bytes": 200_000},
]
FORMATS = ["bfloat16", "float32"] * 3 + ["float16", "bfloat8_b", "bfloat4_b"]

# Each keeps its argument within its domain. Many turn a padding of zeros into something else.
UNARY = [
    (expr.relu, lambda x: np.maximum(x, 0)),
    (expr.tanh, np.tanh),
    (expr.sigmoid, special.expit),
    (expr.erf, special.erf),
    (expr.silu, lambda x: x * special.expit(x)),
    (expr.gelu, lambda x: x * special.ndtr(x)),
    (lambda x: expr.exp(-abs(x)), lambda x: np.exp(-abs(x))),
    (lambda x: expr.log(x * x + 1), lambda x: np.log(x * x + 1)),
    (lambda x: expr.sqrt(abs(x)), lambda x: np.sqrt(abs(x))),
    (lambda x: (x**2 + 0.5) ** -0.5, lambda x: (x**2 + 0.5) ** -0.5),
    (lambda x: 3 / (1 + abs(x)), lambda x: 3 / (1 + abs(x))),
    (lambda x: 1.5 - x / 4, lambda x: 1.5 - x / 4),
    (lambda x: expr.minimum(0.25, x), lambda x: np.minimum(0.25, x)),
]
BINARY = [
    (lambda x, y: x + y,) * 2,
    (lambda x, y: x - y,) * 2,
    (lambda x, y: x * y,) * 2,
    (lambda x, y: x / (abs(y) + 1),) * 2,
    (expr.maximum, np.maximum),
]
ALONG_AN_AXIS = [
    (expr.sum, lambda x, axis: x.sum(axis, keepdims=True)),
    (expr.max, lambda x, axis: x.max(axis, keepdims=True)),
    (expr.min, lambda x, axis: x.min(axis, keepdims=True)),
    (expr.mean, lambda x, axis: x.mean(axis, keepdims=True)),
    (expr.softmax, special.softmax),
    (lambda x, axis: x - expr.mean(x, axis), lambda x, axis: x - x.mean(axis, keepdims=True)),
]


class Twins:
    """Values as pairs: a `Matrix`, and what NumPy has for it."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.format = self.pick(FORMATS)
        self.session = ts.Session(self.pick(DEVICES), checks=True)
        self.made = []

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def side(self):
        return self.pick(self.pick([[1, 2, 31, 32, 33, 64], range(1, 100), range(100, 300)]))

    def leaf(self, shape):
        values = self.rng.integers(-7, 8, shape) / 4  # exact in every format
        kind = self.pick(["tile", "tensor", "rows", "columns", "padded rows", "padded columns"])
        if kind == "tile":
            return expr.matrix(values, layout="tile"), values
        if kind == "tensor":
            return expr.matrix(self.session.tensor(values, self.format)), values
        if kind in ("rows", "columns"):
            return expr.matrix(values if kind == "rows" else np.asfortranarray(values)), values
        lines, layout = (values, "row_major") if kind == "padded rows" else (values.T, "column_major")
        flat = np.pad(lines, ((0, 0), (0, self.pick([1, 3, 40]))), constant_values=np.nan).ravel()
        return expr.matrix(flat, shape=shape, layout=layout), values

    def other(self, shapes):
        """An earlier value, so that subexpressions are shared, or else a new input."""
        earlier = [pair for pair in self.made if pair[1].shape in shapes]
        earlier += [(x.T, value.T) for x, value in self.made if value.T.shape in shapes]
        return self.pick(earlier) if earlier and self.pick([True, False]) else self.leaf(self.pick(shapes))

    def grow(self, pair):
        self.made.append(pair)
        rows, columns = pair[1].shape
        kind = self.pick(["binary", "binary", "unary", "axis", "product", "transpose"])
        if kind == "transpose":
            return pair[0].T, pair[1].T
        if kind == "unary":
            return tuple(function(x) for function, x in zip(self.pick(UNARY), pair, strict=True))
        if kind == "axis":
            axis = self.pick([1, 0, None])
            return tuple(f(x, axis) for f, x in zip(self.pick(ALONG_AN_AXIS), pair, strict=True))
        on_the_left, side = self.pick([True, False]), self.side()
        if kind == "product":
            functions = (lambda x, y: x @ y / 8,) * 2
            shapes = [(columns, side), (columns, rows)] if on_the_left else [(side, rows), (columns, rows)]
        else:
            functions = self.pick(BINARY)
            shapes = [(rows, columns), (1, columns), (rows, 1), (1, 1)]
            shapes += [(rows if rows > 1 else side, columns if columns > 1 else side)]
        left, right = (pair, self.other(shapes))[:: 1 if on_the_left else -1]
        return tuple(function(x, y) for function, x, y in zip(functions, left, right, strict=True))


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_random_graphs_equal_numpy_fused_and_unfused(seed):
    twins = Twins(seed)
    with twins.session as session:
        pair = twins.leaf((twins.side(), twins.side()))
        for _ in range(twins.pick(range(1, 9))):
            pair = twins.grow(pair)
        (expression, expected), exact = pair, twins.format == "float32"
        options = {
            "format": twins.format,
            "layout": twins.pick([None, None, "tile", "row_major", "column_major"]),
            "math_fidelity": "HiFi4" if exact else twins.pick(["HiFi4", "HiFi3", "HiFi2", "LoFi"]),
        }
        scale = max(1, *(np.abs(value).max() for _, value in [*twins.made, pair]))
        for fuse in (True, False):
            done = expr.evaluate(session, expression, fuse=fuse, **options)
            error, tolerance = np.abs(done.read() - expected), done.tolerance()
            np.testing.assert_allclose(done.reference(), expected, atol=1e-9 * scale)
            assert ((error <= tolerance + 1e-9 * scale) | np.isinf(tolerance)).all(), done.ir("fuse")
            if exact:  # a bound that owes nothing to the code under test
                assert error.max() <= 0.01 * scale, done.ir("fuse")
