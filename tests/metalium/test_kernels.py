"""C++ kernels give the right values, in the right time, beside Python kernels."""

import asyncio
import contextlib
import re
import runpy

import numpy as np
import pytest

import tilesim as ts
from tests.metalium.cases import (
    COMPUTE,
    IN,
    MOVER,
    OUT,
    SECOND,
    case,
    computed,
    line_of,
    operands,
    run,
    writer,
)
from tilesim import cli
from tilesim.trace.reading import open_trace
from tilesim.tui.app import Viewer

X, Y = operands()


def printed(capsys):
    return [line.partition("] ")[2] for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    ("name", "expected"), [("subtract", X - Y), ("multiply_matrices", X @ Y), ("exponential", np.exp(X))]
)
def test_three_kernels_compute_what_numpy_does(name, expected):
    np.testing.assert_allclose(computed(name, X, Y)[0], expected, rtol=0.01)


def test_a_reduce_packs_zeros_beside_its_result():
    expected = np.zeros_like(X)
    expected[:, 0] = X.sum(axis=1)
    assert (computed("sum_columns", X, np.ones_like(X))[0] == expected).all()


def test_the_packer_can_be_set_up_to_take_two_tiles_at_once():
    with ts.Session("wormhole") as session:
        out = session.empty((2, 32, 32))
        reader = case(MOVER, "read_pairs", session.tensor(X), session.tensor(Y), 1)
        run(session, reader=reader, compute=case(COMPUTE, "pack_two_at_once"), writer=writer(out, 2))
        assert (out.read() == [X[0], Y[0]]).all()


def test_checks_and_values_change_no_cycle():
    options = {}, {"checks": False}, {"values": False}
    assert len({computed("subtract", X, Y, **each)[1] for each in options}) == 1


def test_a_python_kernel_stands_between_two_in_cpp_and_takes_as_long():
    async def subtract(k):
        for _ in X:
            await k.cb_wait_front(IN, 1)
            await k.cb_wait_front(SECOND, 1)
            await k.tile_regs_acquire()
            k.sub_tiles(IN, SECOND, 0, 0, 0)
            k.tile_regs_commit()
            await k.cb_reserve_back(OUT, 1)
            await k.tile_regs_wait()
            k.pack_tile(0, OUT)
            k.tile_regs_release()
            k.cb_push_back(OUT, 1)
            k.cb_pop_front(IN, 1)
            k.cb_pop_front(SECOND, 1)

    with ts.Session("wormhole") as session:
        out = session.empty(X.shape)
        reader = case(MOVER, "read_pairs", session.tensor(X), session.tensor(Y), len(X))
        result = run(session, reader=reader, compute=subtract, writer=writer(out, len(X)))
        assert (out.read() == X - Y).all()
    assert result.cycles == pytest.approx(computed("subtract", X, Y)[1], rel=0.02)


def test_the_processor_does_integer_arithmetic_as_python_does():
    pairs = np.random.default_rng(0).integers(1, 2**32, (28, 2)).tolist()
    pairs += [[2**31, 1], [7, 2**32 - 2], [2**32 - 7, 2], [0, 33]]

    def signed(value, bits=32):
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)

    def results(a, b):
        x, y, shift = signed(a), signed(b), b % 32
        quotient = abs(x) // abs(y) * (1 if x * y > 0 else -1)
        yield from (a + b, a - b, a * b, a // b, a % b, quotient, x - quotient * y, a << shift, a >> shift)
        yield from (x >> shift, (a < b) + 2 * (x < y), (a & b) ^ (a | 0x555), a * b >> 32, x * y >> 32)
        yield from (x * b >> 32, signed(a, 8) + signed(b, 16))

    with ts.Session("wormhole") as session:
        out = session.empty((1, 512), format="uint32", layout="row_major")
        run(session, reader=case(MOVER, "arithmetic", out, len(pairs), pairs))
        assert out.read()[0].tolist() == [each % 2**32 for pair in pairs for each in results(*pair)]


def test_scalar_work_costs_cycles():
    with ts.Session("wormhole") as session:
        short, long = (run(session, reader=case(MOVER, "count_down", n)).cycles for n in (1000, 11_000))
    assert 3 <= (long - short) / 10_000 <= 5  # a nop, a subtraction and a taken branch


def test_a_kernel_has_its_defines_and_every_kind_of_argument(capsys):
    with ts.Session("wormhole") as session:
        run(session, reader=case(MOVER, "print", 7, 1.0))
    assert printed(capsys) == ["7 and 3f800000, 120"]


def test_a_multicast_and_its_increment_reach_each_core(capsys):
    with ts.Session("wormhole") as session:
        run(session, cores=3, reader=case(MOVER, "multicast_and_count"))
    assert sorted(printed(capsys)) == ["41", "42"]


def test_a_poll_ends_when_an_inline_write_lands(capsys):
    with ts.Session("wormhole") as session:
        assert run(session, cores=2, reader=case(MOVER, "poll", 500)).cycles > 1500
    assert printed(capsys) == ["77"]


def test_each_core_can_have_its_own_kernel(capsys):
    async def in_python(k):
        k.print("in Python")

    with ts.Session("wormhole") as session:
        run(session, cores=3, reader={(0, 0): in_python, (2, 0): case(MOVER, "print", 1, 2)})
    assert sorted(printed(capsys)) == ["1 and 2, 120", "in Python"]


def test_explain_shows_cpp_lines_and_zones(tmp_path, capsys):
    computed("subtract", X, Y, trace=tmp_path / "run.trace")
    assert cli.main(["explain", str(tmp_path / "run.trace")]) == 0
    said = capsys.readouterr().out
    assert re.search(rf"mover.cpp:{line_of(MOVER, 'read')[1]} +noc_async_read_page", said)
    assert re.search(r"page +writer +1 +3 ", said)


def test_the_viewer_shows_the_line_of_a_fault(tmp_path):
    with pytest.raises(ts.KernelError):
        computed("no_init", X, Y, trace=tmp_path / "run.trace")

    async def screen():
        async with Viewer(open_trace(tmp_path / "run.trace")).run_test(size=(200, 50)) as pilot:
            await pilot.press("x", "escape")
            return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())

    assert re.search(rf"{line_of(COMPUTE, 'no_init')[1]} +each_pair.*add_tiles", asyncio.run(screen()))


def test_a_constant_needs_no_reserve_and_no_wait_if_a_later_push_shows_that_it_is_there():
    with ts.Session("wormhole") as session:
        out, tiles = session.empty(X.shape), len(X)
        reader = case(MOVER, "push_a_constant", session.tensor(X), tiles)
        run(
            session,
            reader=reader,
            compute=case(COMPUTE, "scale_with_no_wait", tiles),
            writer=writer(out, tiles),
        )
        assert (out.read() == 2 * X).all()


def test_a_kernel_is_found_beside_the_python_file_that_names_it(tmp_path):
    (tmp_path / "beside.cpp").write_text("void kernel_main() {}")
    (tmp_path / "host.py").write_text("import tilesim as ts\nkernel = ts.CppKernel('beside.cpp')")
    with contextlib.chdir(tmp_path.parent), ts.Session("wormhole") as session:
        kernel = runpy.run_path(str(tmp_path / "host.py"))["kernel"]
        loaded = session.load(ts.Program("empty", reader=kernel))
        assert loaded.wait(loaded.submit("empty", group=(0, 1))).cycles > 0
        with pytest.raises(ts.InputError, match="in the current folder, or beside the Python file"):
            ts.CppKernel("beside.cpp")
