"""A C++ kernel's mistake is reported at its line, and its harmless shortcuts are not."""

from unittest import mock

import pytest

import tilesim as ts
from tests.metalium.cases import COMPUTE, MOVER, OUT, SCRATCH, case, computed, line_of, operands, run, writer
from tilesim.metalium import cpu, loops

X, Y = operands()
TENSOR = object()


def move(name, *args, cores=1):
    with ts.Session("wormhole") as session:
        tensor = session.tensor(X[0])
        session.tensor(X[0])  # so that there is memory after the first
        run(session, cores, reader=case(MOVER, name, *(tensor if arg is TENSOR else arg for arg in args)))


@pytest.mark.parametrize(
    ("name", "args", "code", "line"),
    [
        ("no_barrier", [TENSOR], "missing_read_barrier", "push"),
        ("load_too_soon", [TENSOR], "missing_read_barrier", "early load"),
        ("store_too_soon", [TENSOR], "source_in_use", "early store"),
        ("write_all", [TENSOR, 1], "deadlock", "wait"),
        ("store_at", [0x4000_0000], "wild_pointer", "store at"),
        ("store_at", [0x10_0001], "misaligned", "store at"),
        ("store_at", [0x10_0000], "out_of_bounds", "store at"),
        ("jump_to", [0x1234], "wild_pointer", "jump"),
        ("recurse", [1], "wild_pointer", "recurse"),
        ("loop", [5], "endless_loop", "loop"),
        ("trap", [], "failed_assertion", "trap"),
        ("read_a_margin", [TENSOR, 512], "out_of_bounds", "margin"),
    ],
)
def test_a_movers_fault_is_at_its_line(name, args, code, line):
    with pytest.raises(ts.KernelError) as caught:
        move(name, *args)
    error = caught.value
    assert (error.code, error.file, error.line) == (code, *line_of(MOVER, line))
    assert f"// {line}" in error.message


def test_a_race_shows_both_lines():
    with pytest.raises(ts.KernelError, match=rf"mover.cpp:{line_of(MOVER, 'read')[1]},"):
        move("no_barrier", TENSOR)


def test_a_poll_that_nothing_will_end_is_stopped():
    with pytest.raises(ts.KernelError) as caught:
        move("poll", 0, cores=2)
    assert (caught.value.code, caught.value.line) == ("endless_poll", line_of(MOVER, "poll")[1])


@pytest.mark.parametrize("name", ["count_down", "feed_itself"])
def test_a_loop_that_never_repeats_itself_is_stopped_too(monkeypatch, name):
    monkeypatch.setattr(loops, "MOST_IDLE", 2**22)
    with pytest.raises(ts.KernelError, match="has passed no page"):
        move(name, 2**32 - 1)


def test_cores_that_repeat_themselves_share_one_allowance(monkeypatch):
    monkeypatch.setattr(loops, "MOST_IDLE", 2**25)
    with (
        mock.patch.object(cpu, "run", wraps=cpu.run) as batches,
        pytest.raises(ts.KernelError, match="no page"),
    ):
        move("count_down", 2**32 - 1, cores=8)
    assert batches.call_count * 2**20 < 4 * 2**25


def test_an_argument_past_the_last_is_warned_of():
    with pytest.warns(ts.KernelWarning, match="it has 1 here") as caught:
        move("missing_argument")
    assert caught[0].message.line == line_of(MOVER, "missing argument")[1]


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("no_startup", "missing_init", "compute_kernel_hw_startup"),
        ("no_init", "missing_init", "has had no init call"),
        ("another_init", "missing_init", "is set up for mul"),
        ("no_vector_init", "missing_init", "Call exp_tile_init first"),
        ("no_reconfig", "missing_reconfig", "is set for float32"),
        ("unmodelled", "not_modelled", "llk_of_the_future"),
        ("another_overload", "not_modelled", "this overload of llk_pack_reduce_mask_clear"),
    ],
)
def test_a_compute_fault_is_at_its_line(name, code, words):
    with pytest.raises(ts.KernelError, match=words) as caught:
        computed(name, X, Y)
    assert (caught.value.code, caught.value.file, caught.value.line) == (code, *line_of(COMPUTE, name))


def test_a_packer_left_set_up_for_a_reduce_gives_zeros_and_a_warning():
    with pytest.warns(ts.KernelWarning, match="reduce_uninit"):
        result, _ = computed("no_uninit", X, Y)
    assert (result[:, 0] == (X + Y)[:, 0]).all() and not result[:, 1:].any()


def test_a_tile_needs_its_wait_if_nothing_shows_that_it_was_pushed():
    with pytest.raises(ts.KernelError) as caught, ts.Session("wormhole") as session:
        reader, compute = (
            case(MOVER, "push_a_constant_late", session.tensor(X)),
            case(COMPUTE, "scale_with_no_wait", 1),
        )
        run(session, reader=reader, compute=compute, writer=writer(session.empty(X.shape), 1))
    assert (caught.value.code, caught.value.line) == ("tile_index", line_of(COMPUTE, "no wait")[1])


def test_a_read_may_be_rounded_up_past_its_tensor_if_the_margin_is_not_used(capsys):
    move("read_a_margin", TENSOR, 511)
    assert capsys.readouterr().out


def test_multicasts_may_race_on_a_core_until_it_uses_the_bytes():
    move("multicast_to_a_bystander", False, cores=3)
    with pytest.raises(ts.KernelError) as caught:
        move("multicast_to_a_bystander", True, cores=3)
    assert caught.value.code == "data_race"


@pytest.mark.parametrize(
    ("args", "code", "line"),
    [([1000, False], "source_in_use", "second value"), ([0, True, TENSOR], "missed_value", "exact wait")],
)
def test_a_semaphore_is_not_changed_straight_after_its_multicast(args, code, line):
    with pytest.raises(ts.KernelError) as caught:
        move("signal_twice", *args, cores=2)
    assert (caught.value.code, caught.value.line) == (code, line_of(MOVER, line)[1])


def test_a_value_that_lasts_long_but_has_no_reply_is_only_warned_of():
    with pytest.warns(ts.KernelWarning, match="can change it again"):
        move("signal_twice", 1000, True, TENSOR, cores=2)


def test_a_last_signal_needs_no_flush_if_its_receiver_waits_for_it():
    move("signal_and_return", True, cores=2)
    with pytest.raises(ts.KernelError) as caught:
        move("signal_and_return", False, cores=2)
    assert (caught.value.code, caught.value.line) == ("in_flight", line_of(MOVER, "last signal")[1])


def test_pages_that_only_fill_out_a_block_may_be_left():
    with ts.Session("wormhole") as session:
        out, reader = session.empty(X[0].shape), case(MOVER, "read_pairs", *map(session.tensor, (X, Y)), 2)
        run(session, reader=reader, compute=case(COMPUTE, "subtract", 1), writer=writer(out, 1))
        assert (out.read() == X[0] - Y[0]).all()


def test_a_first_pack_with_no_reserve_is_an_error_only_if_another_kernel_takes_the_page():
    def copy(through):
        with ts.Session("wormhole") as session:
            out, reader = (
                session.empty(X[0].shape),
                case(MOVER, "read_pairs", *map(session.tensor, (X, Y)), 1),
            )
            compute = case(COMPUTE, "pack_with_no_reserve", 1, through)
            run(session, reader=reader, compute=compute, writer=writer(out, 1))
            return out.read()

    with pytest.warns(ts.KernelWarning, match="0 were reserved"):
        assert (copy(SCRATCH) == X[0]).all()
    with pytest.raises(ts.KernelError) as caught:
        copy(OUT)
    assert (caught.value.code, caught.value.line) == (
        "pack_without_reserve",
        line_of(COMPUTE, "no reserve")[1],
    )
