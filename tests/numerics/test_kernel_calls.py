"""The rules, the integer formats and the vector functions, as a kernel's author meets them."""

import inspect
import subprocess
import sys

import numpy as np
import pytest

import tilesim as ts
from tests.api.test_compute import A, B, X, Y, evaluate  # noqa: F401
from tilesim.numerics import FUNCTIONS

hypot = ts.VectorFunction("hypot", lambda x, y, by: by * np.hypot(x, y), 700, tiles=2, scalars=("by",))


@pytest.fixture
def on_both(evaluate):  # noqa: F811
    """Run `math(k)` with the two operands in Dst tiles 0 and 1."""

    def run(math, *operands, **options):
        return evaluate(lambda k: (k.copy_tile(A, 0, 0), k.copy_tile(B, 0, 1), math(k)), *operands, **options)

    return run


def cycles_of(math, preset="blackhole", **options):
    async def compute(k):
        await k.tile_regs_acquire()
        math(k)
        k.tile_regs_commit()
        await k.tile_regs_wait()
        k.tile_regs_release()

    with ts.Session({"preset": preset, "grid": [1, 1]}, values=False) as session:
        run = session.load(ts.Program("math", compute=compute, **options))
        return run.wait(run.submit("math", group=(0, 1))).cycles


def test_the_product_that_a_card_gave_in_tt_metal_issue_12923(evaluate):  # noqa: F811
    operands = np.full((32, 32), 1.3125), np.full((32, 32), 7.96875)
    product = evaluate(lambda k: k.mul_tiles(A, B, 0, 0, 0), *operands, format="bfloat16", wide=False)
    assert (product == 10.5).all()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_of_the_table_is_a_call_that_takes_its_cost(name):
    parameters = list(inspect.signature(getattr(ts.Compute, name)).parameters.values())[1:]
    arguments = [1 for parameter in parameters if parameter.default is parameter.empty]
    cost = getattr(ts.load_device("blackhole").sfpu, FUNCTIONS[name].cost)
    assert cycles_of(lambda k: getattr(k, name)(*arguments)) == cycles_of(lambda k: None) + cost


def test_fast_forms_parts_and_a_users_function_have_their_own_costs():
    calls = {
        70: lambda k: k.exp_tile(0, approx=True),
        223: lambda k: k.gelu_tile(0, approx=True),
        184: lambda k: k.recip_tile(0, vector_mode="col"),
        92: lambda k: k.recip_tile(0, vector_mode="first_col"),
        36: lambda k: k.mul_unary_tile(0, 2, vector_mode="face"),
        0: lambda k: k.typecast_tile(0, "bfloat16", "bfloat8_b"),
        96: lambda k: k.typecast_tile(0, "float32", "bfloat16"),
        700: lambda k: k.apply_function(hypot, 0, 1, 0, 2),
    }
    assert [cycles_of(call) - cycles_of(lambda k: None) for call in calls.values()] == list(calls)


def test_an_exponential_takes_twice_as_long_in_wormholes_wide_dst():
    narrow, wide = (
        cycles_of(lambda k: k.exp_tile(0), "wormhole", fp32_dest_acc_en=on) for on in (False, True)
    )
    assert wide - narrow == 22 * 32


@pytest.mark.parametrize(("mode", "place"), [("face", np.s_[:16, :16]), ("first_col", np.s_[:, :16:2])])
def test_a_part_of_a_tile_changes_alone(on_both, mode, place):
    expected = X.copy()
    expected[place] *= 2
    assert np.array_equal(on_both(lambda k: k.mul_unary_tile(0, 2, vector_mode=mode)), expected)


def test_the_fast_roots_have_about_ten_bits(on_both):
    x = abs(X) + 0.01
    for name, power in (("sqrt_tile", 0.5), ("rsqrt_tile", -0.5)):
        error = on_both(lambda k, name=name: getattr(k, name)(0, approx=True), x) / x**power - 1
        assert 2**-12 < abs(error).max() < 2**-9


def test_a_users_function_is_stored_as_the_card_stores(on_both):
    exact = (2 * np.hypot(X, Y, dtype=np.float64)).astype(np.float32)
    assert np.array_equal(on_both(lambda k: k.apply_function(hypot, 0, 1, 0, 2)), exact)
    cut = (exact.view(np.uint32) & 0xFFFF0000).view(np.float32)
    assert np.array_equal(on_both(lambda k: k.apply_function(hypot, 0, 1, 0, 2), wide=False), cut)


@pytest.mark.parametrize("format", ["int32", "uint32", "uint16", "int8", "uint8"])
def test_integers_through_floats_and_back(on_both, format):
    def math(k):
        k.typecast_tile(0, format, "float32")
        k.sqrt_tile(0)
        k.floor_tile(0)
        k.typecast_tile(0, "float32", format)
        k.fill_tile_int(2, 100, format=format)
        k.where_tile(1, 0, 2, 0)

    values, choice = np.abs(X * Y).astype(int), (X > Y).astype(int)
    expected = np.where(choice, np.sqrt(values).astype(int), 100)
    assert np.array_equal(on_both(math, values, choice, format=format), expected)


@pytest.mark.parametrize(
    ("math", "code", "says"),
    [
        (lambda k: k.matmul_tiles(A, B, 0, 0, 2), "wrong_format", "takes no int32"),
        (lambda k: k.add_binary_tile(0, 1, 0), "wrong_format", "add_int_tile"),
        (lambda k: k.apply_function(hypot, 0, 1), "bad_argument", "dst0, dst1, out, by"),
        (lambda k: k.apply_function(abs, 0), "bad_argument", "takes a ts.VectorFunction"),
        (lambda k: k.apply_function(ts.VectorFunction("f", abs, "expp"), 2), "bad_argument", "'exp'"),
        (lambda k: k.apply_function(ts.VectorFunction("f", np.ravel, 9), 2), "kernel_exception", "f raised"),
        (lambda k: k.abs_tile(2, vector_mode="left"), "bad_argument", "vector_mode"),
    ],
)
def test_a_mistake_is_a_fault_at_its_line(on_both, math, code, says):
    with pytest.raises(ts.KernelError, match=says) as caught:
        on_both(math, format="int32")
    assert (caught.value.code, caught.value.line) == (code, math.__code__.co_firstlineno)


def test_values_that_are_not_computed_need_no_compiled_arithmetic():
    script = """
import sys, numpy as np, tilesim as ts
from tilesim.kernels import layer_norm
with ts.Session({"preset": "wormhole", "grid": [1, 1]}, values=False) as session:
    layer_norm.run(session, layer_norm.Params(shape=(32, 64)), np.random.default_rng(0))
print([name for name in sys.modules if name.startswith("tilesim.numerics.compiled.")])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
