"""Padding never reaches a result, and the tolerance would notice if it did."""

import numpy as np
import pytest

import tilesim as ts
from tilesim import expr
from tilesim.expr.constants import Constants


def copy_pages(session, source, target):
    async def reader(k):
        for page in range(source.pages):
            k.noc_async_read_page(page, source, k.get_write_ptr(0))
            await k.noc_async_read_barrier()
            k.noc_async_write_page(page, target, k.get_write_ptr(0))
            await k.noc_async_write_barrier()

    run = session.load(ts.Program("copy", reader=reader, buffers=[ts.Buffer(0, 1, source.format)]))
    run.wait(run.submit("copy", group=(0, 1)))
    run.stop()
    return target


CASES = [
    (lambda a: expr.max(a, 1), lambda x: x.max(1, keepdims=True)),
    (lambda a: expr.sum(a / a, 0), lambda x: np.full((1, 45), 40)),
    (lambda a: expr.sum(a), lambda x: [[x.sum()]]),
    (lambda a: a @ a.T, lambda x: x @ x.T),
    (lambda a: (a / a) @ (a.T + 1), lambda x: np.ones((40, 45)) @ (x.T + 1)),
    (lambda a: a - expr.min(a, 0), lambda x: x - x.min(0)),
]


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize(("build", "expected"), CASES)
def test_a_tensor_whose_padding_is_nan(session, tiled, build, expected, fuse):
    x = tiled("x", 40, 45, -4, -1)[1]
    whole = session.tensor(np.pad(x, ((0, 24), (0, 19)), constant_values=np.nan), "float32")
    a = expr.matrix(copy_pages(session, whole, session.empty(x.shape, "float32")))
    np.testing.assert_allclose(expr.evaluate(session, build(a), fuse=fuse).read(), expected(x), rtol=1e-3)


def test_a_result_is_padded_with_zeros(session, tiled):
    done = expr.evaluate(session, 1 / tiled("a", 5, 40, 1, 4)[0])
    whole = copy_pages(session, done.tensor, session.empty((32, 64))).read()
    assert np.count_nonzero(whole) == 5 * 40


def test_padding_does_not_take_a_block_floats_precision(session, tiled):
    a, x = tiled("a", 5, 5, 6, 7)
    done = expr.evaluate(session, expr.exp(-a), format="bfloat8_b")
    np.testing.assert_allclose(done.read(), np.exp(-x), rtol=0.03)


def wrong_share(done, result):
    return (np.abs(result - done.reference()) > done.tolerance()).mean()


def test_the_tolerance_catches_one_leaked_column(session, monkeypatch):
    a = expr.matrix(np.random.default_rng(0).standard_normal((32, 31)), layout="tile")
    done = expr.evaluate(session, expr.sum(expr.exp(a), 1))
    assert wrong_share(done, done.read()) == 0
    monkeypatch.setattr(Constants, "mask", lambda *_: None)
    with pytest.warns(ts.KernelWarning, match="padding"):
        leaky = expr.evaluate(session, expr.sum(expr.exp(a), 1))
    assert wrong_share(leaky, leaky.read()) > 0.9


def test_the_tolerance_catches_one_missing_tile_in_two_layers(session):
    rng = np.random.default_rng(0)
    x, v, w = (rng.standard_normal(shape) for shape in [(32, 512), (512, 512), (512, 32)])
    a, b, c = (expr.matrix(each, layout="tile") for each in (x, v, w))
    done = expr.evaluate(session, expr.relu(a @ b) @ c)
    assert wrong_share(done, done.read()) == 0
    v[:32, :32] = 0
    assert wrong_share(done, np.maximum(x @ v, 0) @ w) > 0.5
