import numpy as np
import pytest
from scipy import special

import tilesim as ts
from tilesim import expr

TILE_BYTES = 2048


def test_a_chain_moves_each_operand_once(session, tiled):
    (a, x), (b, y), (c, z) = (tiled(name, 256, 256) for name in "abc")
    expression = expr.relu(a * b + c) - a
    done, plain = expr.evaluate(session, expression), expr.evaluate(session, expression, fuse=False)
    assert (done.read() == np.maximum(x * y + z, 0) - x).all() and (plain.read() == done.read()).all()
    assert (len(done.kernels), len(plain.kernels)) == (1, 4)
    assert (done.dram_bytes, plain.dram_bytes) == (4 * 64 * TILE_BYTES, 11 * 64 * TILE_BYTES)
    assert done.unfused.dram_bytes == plain.dram_bytes
    assert done.unfused.cycles == pytest.approx(plain.cycles, rel=0.01) and done.cycles < plain.cycles / 2


def test_chains_fuse_into_a_product_and_out_of_it(session, tiled):
    (a, x), (b, y), (c, z) = tiled("a", 200, 70, -1, 1), tiled("b", 200, 70, 0, 1), tiled("c", 150, 70, -1, 1)
    (bias, w), (skip, s) = tiled("bias", 1, 150), tiled("skip", 200, 150)
    done = expr.evaluate(session, expr.relu((a + b) @ c.T + bias) + skip)
    assert (done.read() == np.maximum((x + y) @ z.T + w, 0) + s).all()
    assert [kernel.computes for kernel in done.kernels] == ["%4 = relu((a + b) @ c.T + bias) + skip"]
    assert "multicast a, b" in done.schedule()


def test_equal_subexpressions_are_computed_once(session, tiled):
    (a, x), (b, y) = tiled("a", 40, 40), tiled("b", 40, 40)
    done = expr.evaluate(session, expr.tanh(a + b) * expr.relu(expr.tanh(b + a)))
    np.testing.assert_allclose(done.read(), np.maximum(np.tanh(x + y), 0) ** 2, rtol=2**-8)
    assert done.schedule().count("tanh_tile") == 1


def test_a_chain_too_wide_for_dst_goes_through_l1_in_one_kernel(session, tiled):
    a, x = tiled("a", 70, 70)

    def tangle(parts):
        return sum(parts[1:], parts[0]) * sum((-part for part in parts[:0:-1]), parts[0])

    done = expr.evaluate(session, tangle([a + n for n in range(1, 8)]), format="float32")
    assert (done.read() == tangle([x + n for n in range(1, 8)])).all()
    assert len(done.kernels) == 1 and "because Dst is full" in done.schedule()


def test_more_inputs_than_buffers_are_split(tiled):
    pairs = [tiled(f"x{n}", 32, 32) for n in range(40)]
    with ts.Session("wormhole") as session:
        done = expr.evaluate(session, sum(matrix for matrix, _ in pairs))
        assert (done.read() == sum(values for _, values in pairs)).all()
    assert len(done.kernels) == 2 and "32 circular buffers" in done.splits[0].reason


def test_rows_too_long_for_l1_are_split_and_streamed(tiled):
    a, x = tiled("a", 32, 4000)
    with ts.Session({"preset": "blackhole", "grid": [1, 1], "l1_bytes": 250_000}) as session:
        done = expr.evaluate(session, expr.softmax(a))
        np.testing.assert_allclose(done.read(), special.softmax(x, 1), rtol=0.02)
    assert len(done.kernels) == 3 and "bytes of L1" in done.report()


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", [(20, 1100), (150, 550), (400, 1560)])
def test_cores_share_long_lines(session, tiled, axis, shape):
    a, x = tiled("a", *shape[:: 1 if axis else -1], -9, -1)
    done = expr.evaluate(session, expr.softmax(a, axis))
    np.testing.assert_allclose(done.read(), special.softmax(x, axis), rtol=0.02)
    assert len(done.kernels) == 1 and "cores that share" in done.schedule()


def test_a_costly_operand_is_computed_once_rather_than_on_every_core(session, tiled):
    (a, x), (b, y) = tiled("a", 256, 256), tiled("b", 256, 128)
    done = expr.evaluate(session, expr.tanh(a) @ b)
    np.testing.assert_allclose(done.read(), np.tanh(x) @ y, atol=0.6)
    assert "would repeat it" in done.splits[0].reason


def test_small_intermediates_stay_in_l1_and_large_ones_do_not(tiled):
    (x, _), (w, _) = tiled("x", 256, 64), tiled("w", 64, 64)
    for l1_bytes, memory, tiles in (1_000_000, "l1", 16 + 8 + 16), (160_000, "dram", None):
        with ts.Session({"preset": "blackhole", "grid": [1, 1], "l1_bytes": l1_bytes}) as session:
            done = expr.evaluate(session, expr.relu(x @ w) @ w)
            assert [split.memory for split in done.splits] == [memory]
            assert tiles is None or done.dram_bytes == tiles * TILE_BYTES
            assert session.l1_available_bytes == session.device.l1_free_bytes


def test_attention(session, tiled):
    (q, x), (k, y), (v, z) = (tiled(name, 100, 48, -1, 1) for name in "qkv")
    done = expr.evaluate(session, expr.softmax(q @ k.T / 8) @ v)
    np.testing.assert_allclose(done.read(), special.softmax(x @ y.T / 8, 1) @ z, atol=0.01)
    assert len(done.kernels) == 3 and {split.memory for split in done.splits} == {"l1"}


def test_column_major_data_needs_no_transposes(session, tiled):
    x, y = (np.asfortranarray(tiled(name, 40, 40)[1]) for name in "xy")
    done = expr.evaluate(session, expr.matrix(x) @ expr.matrix(y) + 1, format="float32")
    assert (done.read() == x @ y + 1).all() and (done.tensor.read() == (x @ y + 1).T).all()
    assert "transpose_tile" not in done.schedule()


def test_timing_only_gives_the_same_cycles(tiled):
    a, b = tiled("a", 70, 300)[0], expr.matrix(np.ones((300, 50)))
    cycles = set()
    for options in {}, {"values": False}, {"checks": False}:
        with ts.Session("wormhole", **options) as session:
            done = expr.evaluate(session, expr.gelu(expr.softmax(a) @ b + 1))
            cycles |= {done.cycles, session.summary().cycles}
    assert len(cycles) == 1


def test_results_and_tensors_are_inputs(session, tiled):
    x = tiled("x", 50, 70)[1]
    first = expr.evaluate(session, expr.matrix(session.tensor(x, "float32", memory="l1")) * 2)
    lines = session.tensor(np.pad(x.T, ((0, 0), (0, 3))), "float16", "row_major")
    second = expr.matrix(first.tensor) - expr.matrix(lines, shape=(50, 70), layout="column_major")
    done = expr.evaluate(session, second)
    assert (done.read() == x).all() and done.tensor.format == "float32"
    first.tensor.free()
    with pytest.raises(ts.InputError, match="freed"):
        expr.evaluate(session, second)


@pytest.mark.parametrize(("stored", "format"), [("float16", "bfloat16"), ("bfloat8_b", "float16")])
def test_float16_beside_a_longer_exponent_is_refused(session, stored, format):
    with pytest.raises(ts.InputError, match="cannot mix float16"):
        expr.evaluate(session, expr.matrix(session.tensor(np.ones((4, 4)), stored)) + 1, format=format)
