"""Padding, and the blank part of a reduce's result, are warned of exactly when they change a result."""

import warnings

import numpy as np
import pytest
from gallery.bench import fetch, pack_out, save

import tilesim as ts

X, Y, ONES, BETWEEN, OUT = 0, 1, 2, 3, 16
RAGGED = -1.0 - np.arange(32 * 20).reshape(32, 20) % 5
MASK = np.tile(np.arange(32) < 20, (32, 1))


def run(first, second, shape, y=MASK, scaler=np.ones((32, 32)), out_format="bfloat16"):  # noqa: B008
    """`first` makes a tile, and `second` the output from that. Gives the output, and any warning."""

    async def reader(k):
        for cb, tensor in zip((X, Y, ONES), inputs, strict=True):
            await k.cb_reserve_back(cb, 1)
            await fetch(k, 0, tensor, k.get_write_ptr(cb))
            k.cb_push_back(cb, 1)

    async def compute(k):
        for step, waits, cb in ((first, (X, Y, ONES), BETWEEN), (second, (BETWEEN,), OUT)):
            for each in waits:
                await k.cb_wait_front(each, 1)
            await k.tile_regs_acquire()
            step(k)
            await pack_out(k, cb)

    async def writer(k):
        await k.cb_wait_front(OUT, 1)
        await save(k, 0, out, k.get_read_ptr(OUT))

    with (
        warnings.catch_warnings(action="ignore"),
        ts.Session(ts.load_device("wormhole", grid=[1, 1])) as session,
    ):
        inputs, out = [session.tensor(each) for each in (RAGGED, y, scaler)], session.empty(shape, out_format)
        buffers = [ts.Buffer(cb, 1, "bfloat16") for cb in (X, Y, ONES, BETWEEN)] + [
            ts.Buffer(OUT, 1, out_format)
        ]
        program = ts.Program("p", reader=reader, compute=compute, writer=writer, buffers=buffers)
        session.load(program).submit("p", group=(0, 1))
        return out.read(), "".join(f"{each.code}: {each.message}" for each in session.warnings)


def copied(k):
    k.copy_tile(X, 0, 0)


def squared(k):
    copied(k)
    k.square_tile(0)


def shifted(k):
    squared(k)
    k.add_unary_tile(0, 2.0)


def shifted_and_masked(k):
    shifted(k)
    k.copy_tile(Y, 0, 1)
    k.mul_binary_tile(0, 1, 0)


def added_to_a_whole_tile(k):
    k.copy_tile(ONES, 0, 1)
    squared(k)
    k.add_binary_tile(0, 1, 0)


def test_padding_may_be_added_to_whole_tiles_before_a_sum():
    result, warning = run(added_to_a_whole_tile, SECOND["row sums"][0], (32, 1))
    assert (warning, result.tolist()) == ("", ((RAGGED**2).sum(1, keepdims=True) + 32).tolist())


def shifted_by_a_tile(k):
    k.add_tiles(X, ONES, 0, 0, 0)


FIRST = {
    shifted_by_a_tile: RAGGED + 1,
    copied: RAGGED,
    squared: RAGGED**2,
    shifted: RAGGED**2 + 2,
    shifted_and_masked: RAGGED**2 + 2,
}
SECOND = {
    "row sums": (lambda k: k.reduce_tile(BETWEEN, ONES, 0, 0, 0), lambda x: x.sum(1, keepdims=True)),
    "column sums": (
        lambda k: k.reduce_tile(BETWEEN, ONES, 0, 0, 0, dim="col"),
        lambda x: x.sum(0, keepdims=True),
    ),
    "row maxima": (
        lambda k: k.reduce_tile(BETWEEN, ONES, 0, 0, 0, op="max"),
        lambda x: x.max(1, keepdims=True),
    ),
    "product": (lambda k: k.matmul_tiles(BETWEEN, ONES, 0, 0, 0), lambda x: x @ np.ones((20, 32))),
    "product from the left": (
        lambda k: k.matmul_tiles(ONES, BETWEEN, 0, 0, 0),
        lambda x: np.ones((32, 32)) @ x,
    ),
    "Gram matrix": (lambda k: k.matmul_tiles(BETWEEN, BETWEEN, 0, 0, 0, True), lambda x: x @ x.T),
    "wider copy": (lambda k: k.copy_tile(BETWEEN, 0, 0), lambda x: np.pad(x, ((0, 0), (0, 12)))),
}


@pytest.mark.parametrize("second", SECOND)
@pytest.mark.parametrize("first", FIRST)
def test_padding_is_warned_of_exactly_when_it_changes_the_result(first, second):
    step, in_numpy = SECOND[second]
    expected = in_numpy(FIRST[first])
    result, warning = run(first, step, expected.shape)
    is_spoilt = first in (shifted, shifted_by_a_tile) and second == "Gram matrix"  # by less than its rounding
    assert bool(warning) == (is_spoilt or not np.allclose(result, expected, rtol=0.02))
    assert ("add_unary_tile" in warning) == bool(warning and first is shifted)


@pytest.mark.parametrize("dim", ["row", "col", "scalar"])
@pytest.mark.parametrize(("reduced", "sound"), [("row", {"col", "scalar"}), ("scalar", {"scalar"})])
def test_a_broadcast_may_repeat_only_what_a_reduce_has_filled(reduced, sound, dim):
    _, warning = run(
        lambda k: k.reduce_tile(Y, ONES, 0, 0, 0, dim=reduced),
        lambda k: k.mul_tiles_bcast(ONES, BETWEEN, 0, 0, 0, dim=dim),
        (32, 32),
    )
    assert ("mul_tiles_bcast" in warning and "reduce_tile" in warning) == (dim not in sound)


@pytest.mark.parametrize(
    ("rows", "columns", "dim"), [(1, 1, "row"), (1, 32, "row"), (1, 32, "col"), (17, 32, "col")]
)
def test_a_scaler_needs_its_value_in_the_first_row_of_each_face(rows, columns, dim):
    scaler = np.pad(np.ones((rows, columns)), ((0, 32 - rows), (0, 32 - columns)))
    result, warning = run(
        lambda k: k.copy_tile(Y, 0, 0),
        lambda k: k.reduce_tile(BETWEEN, ONES, 0, 0, 0, dim=dim),
        (1, 1),
        np.ones((32, 32)),
        scaler,
    )
    assert warning.startswith("partial_scaler") == (result.item() != 32)


@pytest.mark.parametrize("is_broadcast", [True, False])
def test_a_maximum_is_subtracted_with_a_broadcast(is_broadcast):
    def subtract(k):
        k.sub_tiles_bcast(Y, BETWEEN, 0, 0, 0, dim="col") if is_broadcast else k.sub_tiles(
            Y, BETWEEN, 0, 0, 0
        )

    y = 1.0 + np.arange(1024).reshape(32, 32) % 7
    result, warning = run(lambda k: k.reduce_tile(Y, ONES, 0, 0, 0, op="max"), subtract, (32, 32), y=y)
    assert (result == y - 7).all() == is_broadcast == ("blank_lanes" not in warning)


@pytest.mark.parametrize("dim", ["row", "col"])
def test_a_column_of_sums_comes_from_a_reduce_by_row(dim):
    result, warning = run(
        lambda k: k.copy_tile(Y, 0, 0), lambda k: k.reduce_tile(BETWEEN, ONES, 0, 0, 0, dim=dim), (32, 1)
    )
    assert (result == 20).all() == (dim == "row") == ("blank_lanes" not in warning)


def test_nan_in_the_padding_swamps_the_values_that_share_its_exponent():
    def divided_by_itself(k):
        k.copy_tile(BETWEEN, 0, 0)
        k.div_binary_tile(0, 0, 0)

    values, warning = run(copied, divided_by_itself, (32, 20), out_format="bfloat8_b")
    assert (values[:, :16] == 1).all() and (values[:, 16:] == 0).all()
    assert "share an exponent" in warning
