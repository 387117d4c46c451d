import numpy as np
import pytest
from scipy import special

import tilesim as ts
from tilesim.rowwise import pack

A, B, OUT = 0, 1, 16
rng = np.random.default_rng(0)
X, Y = rng.integers(-8, 9, (2, 32, 32)).astype(np.float32)
POSITIVE = np.abs(X) + 1


@pytest.fixture
def evaluate(run_kernels):
    """Run `math(k)` within one acquire, on operands that lie in L1, and give the first tiles of Dst."""

    def evaluate(math, a=X, b=Y, *, tiles=1, format="float32", to_dest=False, wide=True):
        async def reader(k):
            for cb, tensor in ((A, left), (B, right)):
                await k.cb_reserve_back(cb, tensor.pages)
                k.cb_push_back(cb, tensor.pages)

        async def compute(k):
            await k.cb_wait_front(A, left.pages)
            await k.cb_wait_front(B, right.pages)
            await k.tile_regs_acquire()
            math(k)
            k.tile_regs_commit()
            k.cb_pop_front(A, left.pages)
            k.cb_pop_front(B, right.pages)
            await k.cb_reserve_back(OUT, tiles)
            await k.tile_regs_wait()
            for tile in range(tiles):
                k.pack_tile(tile, OUT)
            k.tile_regs_release()
            k.cb_push_back(OUT, tiles)

        async def writer(k):
            await k.cb_wait_front(OUT, tiles)
            for tile in range(tiles):
                k.noc_async_write_page(tile, out, k.get_read_ptr(OUT) + tile * k.get_tile_size(OUT))
            await k.noc_async_write_barrier()
            k.cb_pop_front(OUT, tiles)

        with ts.Session({"preset": "wormhole", "grid": [1, 1]}) as session:
            left, right = (session.tensor(array, format, memory="l1") for array in (a, b))
            out = session.empty((32, 32 * tiles), format)
            buffers = [
                ts.Buffer(A, tensor=left, unpack_to_dest=to_dest),
                ts.Buffer(B, tensor=right),
                ts.Buffer(OUT, tiles, format),
            ]
            run_kernels(
                session, reader=reader, compute=compute, writer=writer, buffers=buffers, fp32_dest_acc_en=wide
            )
            return out.read()

    return evaluate


def placed(values):
    tile = np.zeros((32, 32))
    tile[: values.shape[0], : values.shape[1]] = values
    return tile


MATRIX_UNIT = {
    "copy": (lambda k: k.copy_tile(A, 0, 0), X),
    "transpose": (lambda k: k.transpose_tile(A, 0, 0), X.T),
    "add": (lambda k: k.add_tiles(A, B, 0, 0, 0), X + Y),
    "sub": (lambda k: k.sub_tiles(A, B, 0, 0, 0), X - Y),
    "mul": (lambda k: k.mul_tiles(A, B, 0, 0, 0), X * Y),
    "accumulate": (lambda k: (k.copy_tile(A, 0, 0), k.mul_tiles(A, B, 0, 0, 0, acc_to_dest=True)), X + X * Y),
    "add row": (lambda k: k.add_tiles_bcast(A, B, 0, 0, 0, dim="row"), X + Y[:1]),
    "sub col": (lambda k: k.sub_tiles_bcast(A, B, 0, 0, 0, dim="col"), X - Y[:, :1]),
    "mul scalar": (lambda k: k.mul_tiles_bcast(A, B, 0, 0, 0, dim="scalar"), X * Y[0, 0]),
    "matmul": (lambda k: (k.matmul_tiles(A, B, 0, 0, 0), k.matmul_tiles(B, A, 0, 0, 0)), X @ Y + Y @ X),
    "matmul transposed": (lambda k: k.matmul_tiles(A, B, 0, 0, 0, transpose=True), X @ Y.T),
    "matmul onto a copy": (lambda k: (k.copy_tile(A, 0, 0), k.matmul_tiles(A, B, 0, 0, 0)), X + X @ Y),
    "copy over a matmul": (lambda k: (k.matmul_tiles(A, B, 0, 0, 0), k.copy_tile(A, 0, 0)), X),
    "row sums": (
        lambda k: k.reduce_tile(A, B, 0, 0, 0, op="sum", dim="row"),
        placed(X @ Y[0, :, None]),
    ),
    "column maxima": (
        lambda k: k.reduce_tile(A, B, 0, 0, 0, op="max", dim="col"),
        placed(X.max(0, keepdims=True) * 2 ** np.floor(np.log2(abs(Y[0, 0])))),
    ),
    "untouched": (lambda k: None, 0 * X),
}


def test_a_total_has_the_scaler_twice(evaluate):
    total = evaluate(lambda k: k.reduce_tile(A, B, 0, 0, 0, op="sum", dim="scalar"), b=np.full((32, 32), 0.5))
    assert np.array_equal(total, placed(X.sum(keepdims=True) / 4))


@pytest.mark.parametrize("name", MATRIX_UNIT)
def test_matrix_unit(evaluate, name):
    math, expected = MATRIX_UNIT[name]
    assert np.array_equal(evaluate(math), expected)


def test_a_maximum_of_negative_numbers_ignores_the_zeroed_dst(evaluate):
    def math(k):
        for tile in range(2):
            k.reduce_tile(A, B, tile, 0, 0, op="max", dim="row")

    wide = -np.hstack([POSITIVE + 3, POSITIVE.T])
    assert np.array_equal(evaluate(math, wide, np.ones((32, 32)))[:, 0], wide.max(axis=1))


def test_matmul_block_takes_one_step_of_k(evaluate):
    a, b = rng.integers(-4, 5, (64, 96)), rng.integers(-4, 5, (96, 64))

    def math(k):
        for step in range(3):
            k.matmul_block(A, B, step, step * 2, 0, False, 2, 2, 3)

    assert np.array_equal(np.vstack(np.hsplit(evaluate(math, a, b, tiles=4), 2)), a @ b)


UNARY = {
    "relu": lambda x: np.maximum(x, 0),
    "abs": np.abs,
    "negative": np.negative,
    "square": np.square,
    "exp": np.exp,
    "sigmoid": special.expit,
    "silu": lambda x: x * special.expit(x),
    "tanh": np.tanh,
    "erf": special.erf,
    "gelu": lambda x: x * special.erfc(-x / 2**0.5) / 2,
}
OF_POSITIVES = {"recip": np.reciprocal, "sqrt": np.sqrt, "rsqrt": lambda x: x**-0.5, "log": np.log}


@pytest.mark.parametrize("name", UNARY | OF_POSITIVES)
def test_unary_functions(evaluate, name):
    x = X if name in UNARY else POSITIVE
    result = evaluate(lambda k: (k.copy_tile(A, 0, 0), getattr(k, f"{name}_tile")(0)), x)
    np.testing.assert_allclose(result, (UNARY | OF_POSITIVES)[name](x.astype(float)), rtol=1e-6)


VECTOR_UNIT = {
    "add": (lambda k: k.add_binary_tile(1, 2, 0), X + POSITIVE),
    "sub": (lambda k: k.sub_binary_tile(1, 2, 0), X - POSITIVE),
    "mul": (lambda k: k.mul_binary_tile(1, 2, 0), X * POSITIVE),
    "div": (lambda k: k.div_binary_tile(1, 2, 0), X / POSITIVE),
    "max": (lambda k: k.binary_max_tile(1, 3, 0), np.maximum(X, 0)),
    "min": (lambda k: k.binary_min_tile(1, 3, 0), np.minimum(X, 0)),
    "where": (lambda k: k.where_tile(1, 2, 3, 0), np.where(X != 0, POSITIVE, 0)),
    "fill": (lambda k: k.fill_tile(0, 2.5), 0 * X + 2.5),
    "add scalar": (lambda k: (k.copy_dest_values(1, 0), k.add_unary_tile(0, 0.5)), X + 0.5),
    "sub scalar": (lambda k: (k.copy_dest_values(1, 0), k.sub_unary_tile(0, 2)), X - 2),
    "rsub scalar": (lambda k: (k.copy_dest_values(1, 0), k.rsub_unary_tile(0, 2)), 2 - X),
    "mul scalar": (lambda k: (k.copy_dest_values(1, 0), k.mul_unary_tile(0, 3)), X * 3),
    "div scalar": (lambda k: (k.copy_dest_values(1, 0), k.div_unary_tile(0, 4)), X / 4),
}


@pytest.mark.parametrize("name", VECTOR_UNIT)
def test_vector_unit(evaluate, name):
    math, expected = VECTOR_UNIT[name]
    assert np.array_equal(
        evaluate(lambda k: (k.copy_tile(A, 0, 1), k.copy_tile(B, 0, 2), math(k)), X, POSITIVE), expected
    )


def test_float32_is_cut_to_tf32_unless_it_is_unpacked_to_dst(evaluate):
    fine = np.full((32, 32), 1 + 2**-10 + 2**-20, np.float32)
    assert (evaluate(lambda k: k.copy_tile(A, 0, 0), fine) == 1 + 2**-10).all()
    assert (evaluate(lambda k: k.copy_tile(A, 0, 0), fine, to_dest=True) == fine).all()


def test_a_16_bit_dst_rounds_after_every_tile_product(evaluate):
    """Above 256 a bfloat16 steps by 2, so each product of 0.5 is lost."""
    a = np.hstack([np.eye(32) * 256, np.eye(32) * 0.5])

    def math(k):
        for tile in (0, 1, 1, 1, 1):
            k.matmul_tiles(A, B, tile, 0, 0)

    assert evaluate(math, a, np.eye(32), format="bfloat16", wide=False)[0, 0] == 256
    assert evaluate(math, a, np.eye(32), format="bfloat16", wide=True)[0, 0] == 258


def test_integers_pass_through_dst_exactly(evaluate):
    large = rng.integers(-(2**30), 2**30, (32, 32))
    assert np.array_equal(evaluate(lambda k: k.copy_tile(A, 0, 0), large, large, format="int32"), large)


def row_reader(pages):
    """A reader that pushes all the rows of its first tensor as so many pages of buffer 0."""

    async def reader(k, source, _):
        await k.cb_reserve_back(0, pages)
        for row in range(source.shape[0]):
            k.noc_async_read_page(row, source, k.get_write_ptr(0) + row * source.page_bytes)
        await k.noc_async_read_barrier()
        k.cb_push_back(0, pages)

    return reader


def test_rows_are_tilized_summed_by_the_packer_and_untilized(run_kernels):
    x = rng.integers(-8, 9, (32, 96))

    reader = row_reader(pages=3)

    async def compute(k, *_):
        await k.cb_wait_front(0, 3)
        await k.cb_reserve_back(1, 3)
        k.tilize_block(0, 3, 1)
        k.cb_pop_front(0, 3)
        await k.tile_regs_acquire()
        k.fill_tile(0, 100)
        k.tile_regs_commit()
        await k.tile_regs_wait()
        k.pack_reconfig_l1_acc(True)
        k.pack_tile(0, 1, index=1)
        k.pack_reconfig_l1_acc(False)
        k.tile_regs_release()
        k.cb_push_back(1, 3)

        await k.cb_wait_front(1, 3)
        assert await k.read_tile_value(1, 2, 256) == x[0, 80]  # the second face starts at column 16
        await k.cb_reserve_back(16, 3)
        k.untilize_block(1, 3, 16)
        k.cb_push_back(16, 3)
        k.cb_pop_front(1, 3)

    async def writer(k, _, target):
        await k.cb_wait_front(16, 3)
        for row in range(32):
            k.noc_async_write_page(row, target, k.get_read_ptr(16) + row * target.page_bytes)
        await k.noc_async_write_barrier()
        k.cb_pop_front(16, 3)

    with ts.Session() as session:
        tensors = session.tensor(x, layout="row_major"), session.empty(x.shape, layout="row_major")
        buffers = [ts.Buffer(index, 3, "bfloat16") for index in (0, 1, 16)]
        run_kernels(session, reader=reader, compute=compute, writer=writer, buffers=buffers, args=tensors)
        assert np.array_equal(tensors[1].read(), x + np.repeat([0, 100, 0], 32))


@pytest.mark.parametrize("row", [0, 5, 31])
def test_a_chosen_band_is_tilized_and_a_chosen_row_is_broadcast(run_kernels, row):
    x = np.random.default_rng(0).integers(-50, 50, (64, 64))

    reader = row_reader(pages=4)

    async def compute(k, *_):
        await k.cb_wait_front(0, 4)
        await k.cb_reserve_back(1, 4)
        k.tilize_block(0, 2, 1, 0, 2)
        k.tilize_block(0, 2, 1, 2, 0)  # so the lower band comes first
        k.cb_push_back(1, 4)
        k.cb_pop_front(0, 4)
        await k.cb_wait_front(1, 4)
        await k.tile_regs_acquire()
        k.sub_tiles_bcast(1, 1, 1, 2, 0, row, dim="row")
        k.cb_pop_front(1, 4)
        await pack(k, 16)

    async def writer(k, _, target):
        await k.cb_wait_front(16, 1)
        k.noc_async_write_page(0, target, k.get_read_ptr(16))
        await k.noc_async_write_barrier()
        k.cb_pop_front(16, 1)

    with ts.Session() as session:
        tensors = session.tensor(x, layout="row_major"), session.empty((32, 32))
        buffers = [ts.Buffer(index, 4, "bfloat16") for index in (0, 1, 16)]
        run_kernels(session, reader=reader, compute=compute, writer=writer, buffers=buffers, args=tensors)
        assert np.array_equal(tensors[1].read(), x[32:, 32:] - x[row, :32])
