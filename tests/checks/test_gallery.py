"""Every fault is found, at its line, whichever kernel is late; no sound kernel is reported."""

import re

import pytest
from gallery import FAULTS, IDIOMS, Bench, marked_lines

import tilesim as ts

LATE = 20_000  # cycles; far longer than any case takes

# How long each kernel is held back, by role and column, and whether the session keeps values.
TIMINGS = {
    "on time": (None, True),
    "readers late": (lambda role, x: LATE * (role == "reader"), False),
    "writers late": (lambda role, x: LATE * (role == "writer"), True),
    "first core first": (lambda role, x: LATE * x, False),
    "last core first": (lambda role, x: LATE * max(0, 3 - x), True),
}
WARNINGS = {
    *("stale_data", "unacknowledged", "shared_noc", "multicast_to_self", "multicast_outside_group"),
    *("write_past_page", "accumulation_left_on", "trid_left_set"),
}
WARNED = {
    *("last_tile_never_popped", "page_sent_after_its_pop", "float16_buffer_beside_bfloat16_arithmetic"),
    *("second_lap_fills_the_wrong_free_page", "another_core_writes_over_a_pushed_page"),
}
DEVICE = ts.load_device("wormhole", grid=[4, 1])


@pytest.fixture(autouse=True)
def impatient_watchdog(monkeypatch):
    monkeypatch.setattr("tilesim.engine.control.watchdog.GIVE_UP_AFTER", 1000)


def run(case, *arguments, timing="on time", checks=True):
    delay, values = TIMINGS[timing]
    with ts.Session(DEVICE, values=values, checks=checks) as session:
        case(Bench(session, delay), *arguments)
        return session.summary().cycles


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_explained(name, timing):
    case, code, says = FAULTS[name]
    with pytest.raises(ts.TilesimError) as raised:
        run(case, True, timing=timing)
    error = raised.value
    assert error.code == code, error.message
    assert [words for words in says if words not in error.message] == [], error.message
    if code == "l1_overflow":  # found before any kernel runs
        return
    assert type(error) is (ts.KernelWarning if code in WARNINGS or name in WARNED else ts.KernelError)
    assert error.file == case.__code__.co_filename, error.message
    assert error.line in marked_lines(case, "here"), error.message
    assert f"{error.kernel} on core {error.core}" in error.message
    assert f"cycle {error.cycle:,}" in error.message
    assert "# here" in error.message
    shown = {int(line) for line in re.findall(rf"{re.escape(error.file)}:(\d+)", error.message)}
    assert marked_lines(case, "and here") <= shown, error.message
    assert not re.search(r"tilesim/(api|checks|engine|host)/", error.message)


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("name", FAULTS)
def test_its_twin_is_clean_and_takes_the_same_cycles_unchecked(name, timing):
    case = FAULTS[name].case
    assert run(case, False, timing=timing) == run(case, False, timing=timing, checks=False)


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_is_clean_and_takes_the_same_cycles_unchecked(name, timing):
    assert run(IDIOMS[name], timing=timing) == run(IDIOMS[name], timing=timing, checks=False)
