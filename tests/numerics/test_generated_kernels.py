"""The expression compiler's kernels in the cases where the card's rules are a trap."""

import numpy as np
import pytest

import tilesim as ts
from tilesim import expr

rng = np.random.default_rng(0)


def evaluate(build, *arrays, format="bfloat16", grid=(1, 1)):
    with ts.Session({"preset": "wormhole", "grid": grid}) as session:
        inputs = [expr.matrix(array, f"x{number}", layout="tile") for number, array in enumerate(arrays)]
        return expr.evaluate(session, build(*inputs), format=format).read()


def test_a_product_is_not_added_to_what_its_register_held():
    a, b, c, d = rng.integers(-7, 8, (4, 64, 128))
    assert np.array_equal(evaluate(lambda a, b, c, d: a * b + c * d, a, b, c, d), a * b + c * d)


@pytest.mark.parametrize("axis", [0, 1])
def test_cores_that_share_a_maximum_of_negative_numbers_do_not_find_zero(axis):
    x = np.moveaxis(-rng.integers(1, 200, (32, 4096)), 1, axis)
    assert np.array_equal(evaluate(lambda x: expr.max(x, axis), x, grid=(3, 2)), x.max(axis, keepdims=True))


def test_float32_that_is_also_reduced_keeps_every_bit():
    x = rng.uniform(1, 2, (32, 64)).astype(np.float32)
    x[:, 0] = 2
    assert np.array_equal(evaluate(lambda x: x - expr.max(x, 1), x, format="float32"), x - 2)


@pytest.mark.parametrize(
    "build",
    [
        lambda x, row: expr.exp(x) / expr.sum(expr.exp(x), 1),
        lambda x, row: (x + row) * expr.max(x.T, 0).T,
        lambda x, row: (x * row + 1) @ x.T + row.T.T @ x.T,
        lambda x, row: expr.sum(x, 1) - expr.max(x * x),
    ],
)
def test_only_copies_read_a_buffer_that_is_unpacked_to_dst(monkeypatch, build):
    programs, read = [], set()
    load = ts.Session.load

    def note(name, operands):
        call = getattr(ts.Compute, name)

        def noting(k, *args, **options):
            read.update((len(programs) - 1, cb) for cb in args[:operands])
            call(k, *args, **options)

        monkeypatch.setattr(ts.Compute, name, noting)

    monkeypatch.setattr(
        ts.Session, "load", lambda self, program: programs.append(program) or load(self, program)
    )
    for name in (
        "reduce_tile",
        "matmul_block",
        "add_tiles",
        "mul_tiles",
        "add_tiles_bcast",
        "mul_tiles_bcast",
    ):
        note(name, 2)
    note("transpose_tile", 1)
    evaluate(build, rng.random((40, 1100)), rng.random((1, 1100)), format="float32", grid=(2, 2))
    buffers = [(number, buffer) for number, program in enumerate(programs) for buffer in program.buffers]
    whole = {(number, buffer.index) for number, buffer in buffers if buffer.unpack_to_dest}
    assert read and whole
    assert not read & whole
