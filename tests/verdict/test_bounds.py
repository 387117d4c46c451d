"""The bounds hold what the card's units give, on data of any kind, and little more."""

import importlib.util

import numpy as np
import pytest

import tilesim as ts
from tilesim import bounds, numerics
from tilesim.workload.outcome import judge

DEVICE = ts.load_device("blackhole")
FLOAT32 = numerics.FORMATS["float32"]
DRAWS = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "one sign": lambda rng, shape: rng.uniform(0.5, 2, shape),
    "constant": lambda rng, shape: np.full(shape, rng.uniform(0.5, 2)),
    "many sizes": lambda rng, shape: rng.standard_normal(shape) * 10 ** rng.uniform(-3, 1, shape),
}
any_data = pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)


def new_dst(fidelity="HiFi4", wide=True, formats=()):
    return numerics.Dst(numerics.Arithmetic.of("blackhole", fidelity, wide, formats))


def pages(matrix):
    return numerics.encode_tiles(numerics.to_tiles(matrix), FLOAT32).tobytes(), FLOAT32


def held(dst, format="float32"):
    return numerics.decode_tiles(dst.pack(0, numerics.FORMATS[format]), numerics.FORMATS[format])[0]


def holds(interval, values):
    return ((interval.low <= values) & (values <= interval.high)).all()


@any_data
@pytest.mark.parametrize("format", ["bfloat16", "float32"])
def test_the_matrix_units_arithmetic(draw, format):
    rng = np.random.default_rng(0)
    a, b = (bounds.stored(draw(rng, (32, 32)), format) for _ in range(2))
    for operator, bound in {"add": bounds.add, "sub": bounds.subtract, "mul": bounds.multiply}.items():
        dst = new_dst()
        dst.elementwise(operator, 0, *pages(a), *pages(b))
        interval = bound(bounds.hull(a), bounds.hull(b))
        assert holds(interval, held(dst))
        assert (interval.high - interval.low < 2.0**-7 * (abs(a) + abs(b) + abs(a * b))).all()
    for axis, dim in enumerate(["col", "row"]):
        dst = new_dst()
        dst.reduce("sum", dim, 0, *pages(a), *pages(np.ones((32, 32))))
        assert holds(bounds.total(bounds.hull(a), axis), held(dst).take([0], axis))


@any_data
@pytest.mark.parametrize("fidelity", numerics.FIDELITY_PHASES)
def test_a_long_product(draw, fidelity):
    rng, dst = np.random.default_rng(0), new_dst(fidelity)
    a, b = (bounds.stored(draw(rng, shape), "float32") for shape in [(32, 1024), (1024, 32)])
    dst.matmul(0, *pages(a), *pages(b), steps=32)
    interval = bounds.matmul(bounds.hull(a), bounds.hull(b), DEVICE, format="float32", math_fidelity=fidelity)
    assert holds(interval, held(dst))
    assert not holds(interval, held(dst) - a[:, :32] @ b[:32])


@any_data
@pytest.mark.parametrize("format", ["float32", "bfloat16", "float16", "bfloat8_b", "bfloat4_b"])
@pytest.mark.parametrize("float16", [False, True])
def test_the_packer(draw, format, float16):
    values = bounds.stored(draw(np.random.default_rng(0), (32, 32)), "float32")
    dst = new_dst(formats=["float16" if float16 else format])
    dst.copy(0, *pages(values), unpack_to_dest=True)
    low, high = interval = bounds.packed(bounds.hull(values), format, float16)
    assert holds(interval, held(dst, format))
    assert float16 or (low == high)[abs(values) > 1e-4].all()


@pytest.mark.parametrize(("tiles", "width"), [(64, 32), (1024, 32), (16, 4)])
def test_a_product_that_is_summed_in_another_order_is_still_told_from_one_that_lacks_a_term(tiles, width):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((32, 32 * tiles)), rng.standard_normal((32 * tiles, width))
    left, right = (bounds.stored(each, "bfloat16") for each in (a, b))

    def summed(order):
        total = 0
        for run in np.array_split(order, 1 + len(order) // 16):
            dst = new_dst(wide=False)
            for inner in (slice(32 * tile, 32 * tile + 32) for tile in run):
                dst.matmul(0, *pages(left[:, inner]), *pages(right[inner]))
            total = bounds.stored(total + held(dst, "bfloat16"), "bfloat16")
        return ts.Outcome(total[:, :width], bounds.Product(a, b, DEVICE))

    order = rng.permutation(tiles)
    assert summed(order).verified()
    assert not summed(order[1:]).verified()
    assert not summed(np.append(order, 0)).verified()


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("fidelity", ["LoFi", "HiFi4"])
def test_the_products_of_an_outside_model_of_the_card(shared_data, wide, fidelity):
    spec = importlib.util.spec_from_file_location("model", shared_data.parent / "numerics_model.py")
    spec.loader.exec_module(model := importlib.util.module_from_spec(spec))
    core, rng = model.Core("blackhole", fidelity, wide, False), np.random.default_rng(0)
    a, b = rng.standard_normal((32, 1024)), rng.standard_normal((1024, 32))
    left, right = (bounds.stored(each, "bfloat16").astype(float) for each in (a, b))
    expected = bounds.Product(a, b, DEVICE, math_fidelity=fidelity, fp32_dest_acc_en=wide)

    sums = [np.zeros((32, 32))]
    for start in range(0, 1024, 32):
        sums.append(core.matmul(sums[-1], left[:, start : start + 32], right[start : start + 32]))
    assert judge(ts.Outcome(core.pack(sums[-1], "bfloat16"), expected))[1].problem == ""
    assert not ts.Outcome(core.pack(sums[-2], "bfloat16"), expected).verified()


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (63, {}, "no product"),
        (64, {"steps": [range(1)]}, "cut the tiles"),
        (64, {"format": "int32"}, "integers"),
    ],
)
def test_a_product_that_makes_no_sense_is_refused(rows, options, words):
    with pytest.raises(ts.InputError, match=words):
        bounds.Product(np.ones((4, 64)), np.ones((rows, 4)), DEVICE, **options)
