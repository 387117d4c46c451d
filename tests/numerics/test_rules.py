"""`Dst` against a scalar statement of the rules, over the whole range of exponents."""

import itertools
import math

import numpy as np
import pytest

from tests.numerics.rules import Unit, to_bits
from tilesim.numerics import FORMATS, Arithmetic, Dst, decode_tiles, encode_tiles

F32 = FORMATS["float32"]
SETTINGS = [
    (wormhole, phases, wide, float16)
    for (wormhole, phases), wide, float16 in itertools.product(
        [(True, 4), (False, 1), (False, 3)], [False, True], [False, True]
    )
]
# The middle and the spread of each operand's exponents. Sums come near each end of each format's range.
RANGES = [
    (0, 0, 1),
    (0, 0, 12),
    (-7, -6, 2),
    (8, 7, 1),
    (-62, -61, 3),
    (63, 62, 2),
    (126, -120, 6),
    (0, 0, 150),
]

each_setting = pytest.mark.parametrize("settings", SETTINGS, ids=str)


class Bench:
    def __init__(self, settings):
        self.rng = np.random.default_rng(list(map(int, settings)))
        self.unit, self.arithmetic = Unit(*settings), Arithmetic(*settings)

    def tile(self, middle, spread):
        """Short mantissas make ties. There are zeros too, and infinities and denormals past the range."""
        size = 32, 32
        mantissas = 1 + self.rng.integers(0, 4096, size) / 4096
        mantissas = np.where(self.rng.random(size) < 0.5, np.floor(mantissas * 8) / 8, mantissas)
        signs = self.rng.choice([-1, 1, -1, 1, 0], size)
        with np.errstate(over="ignore"):
            powers = middle + self.rng.integers(-spread, spread + 1, size)
            return np.ldexp(signs * mantissas, powers).astype(np.float32)

    def cases(self):
        for first, second, spread in RANGES:
            yield Dst(self.arithmetic), self.tile(first, spread), self.tile(second, spread)

    def places(self, count):
        return self.rng.integers(0, 32, (count, 2)).tolist()

    def unpacked(self, values):
        return [self.unit.unpack(float(value)) for value in values]


def page(*tiles):
    return encode_tiles(np.array(tiles), F32).tobytes(), F32


def held(dst, index=0):
    return decode_tiles(dst.pack(index, F32), F32)[0].astype(np.float64).clip(-(2.0**128), 2.0**128)


@each_setting
def test_two_steps_of_a_product(settings):
    bench = Bench(settings)
    for dst, left, right in bench.cases():
        dst.matmul(0, *page(left, left.T), *page(right, right[::-1]), steps=2)
        for row, column in bench.places(2):
            total = bench.unit.dot(0, bench.unpacked(right[:, column]), bench.unpacked(left[row]))
            total = bench.unit.dot(total, bench.unpacked(right[::-1, column]), bench.unpacked(left[:, row]))
            assert held(dst)[row, column] == total


@each_setting
def test_a_sum_and_then_a_product_and_a_difference_added_to_it(settings):
    bench = Bench(settings)
    for dst, first, second in bench.cases():
        dst.elementwise("add", 0, *page(first), *page(second))
        dst.elementwise("mul", 0, *page(first), *page(second))
        dst.elementwise("sub", 0, *page(second), *page(first), accumulate=True)
        for row, column in bench.places(12):
            a, b = bench.unpacked([first[row, column], second[row, column]])
            total = bench.unit.dot(bench.unit.add(0, a, b), [a], [b])
            assert held(dst)[row, column] == bench.unit.add(total, b, -a)


@each_setting
def test_sums_of_rows_of_columns_and_of_everything(settings):
    bench = Bench(settings)
    unit, unpacked = bench.unit, bench.unpacked
    for (dst, tile, scaler), (row, column) in zip(bench.cases(), bench.places(3), strict=False):
        for index, dim in enumerate(["row", "col", "scalar"]):
            dst.reduce("sum", dim, index, *page(tile), *page(scaler))

        def down(total, top, column, tile=tile, scaler=scaler):
            weights = scaler[top, column // 16 * 16 :][:16]
            return unit.dot(total, unpacked(tile[top : top + 16, column]), unpacked(weights))

        assert held(dst, 0)[row, 0] == unit.dot(0, unpacked(scaler[0]), unpacked(tile[row]))
        assert held(dst, 1)[0, column] == down(down(0, 0, column), 16, column)
        if unit.phases == 1:
            sums = [down(down(down(down(0, 0, c), 0, 16 + c), 16, c), 16, 16 + c) for c in range(16)]
            sums = [to_bits(math.trunc, x, 11 if unit.wide or unit.float16 else 8) for x in sums]
            assert held(dst, 2)[0, 0] == unit.dot(0, sums, unpacked(scaler[16, 16:]))


@pytest.mark.parametrize("wide", [False, True])
def test_a_block_is_its_tile_products_even_when_one_step_is_extreme(wide):
    bench = Bench((True, 2, wide, False))
    lefts = [[bench.tile(-40 if step == 1 else 0, 2) for step in range(3)] for _ in range(2)]
    rights = [[bench.tile(40 if step == 1 else 0, 2) for _ in range(2)] for step in range(3)]
    whole, singly = Dst(bench.arithmetic), Dst(bench.arithmetic)
    whole.matmul(
        0, *page(*itertools.chain(*lefts)), *page(*itertools.chain(*rights)), 2, 2, 3, transpose=True
    )
    for step, r, c in np.ndindex(3, 2, 2):
        singly.matmul(2 * r + c, *page(lefts[r][step]), *page(rights[step][c].T))
    assert whole.pack(0, F32, 4) == singly.pack(0, F32, 4)
