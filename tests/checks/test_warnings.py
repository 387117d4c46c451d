"""How warnings reach their user, and how one check is switched off."""

import json

import pytest

import tilesim as ts
from tilesim.cli import main

WORKLOAD = """
import tilesim as ts

class Params(ts.Params):
    pass

async def reader(k):
    if k.group.rank:
        k.noc_semaphore_inc(k.get_noc_addr(0, 0, k.get_semaphore(0)), 1){comment}
    else:
        await k.noc_semaphore_wait(k.get_semaphore(0), 3)

def run(session, params, rng):
    loaded = session.load(ts.Program("p", reader=reader, semaphores=[0]))
    for _ in range(1):
        loaded.wait(loaded.submit("p", group=(0, 4)))
    return ts.Outcome([1], [1])
"""


def run_workload(tmp_path, capsys, *options, comment=""):
    (tmp_path / "hasty.py").write_text(WORKLOAD.format(comment=comment))
    (tmp_path / "job.yaml").write_text("device: wormhole\nworkload: hasty.py\n")
    assert main(["run", str(tmp_path / "job.yaml"), *options]) == 0
    return capsys.readouterr()


def test_a_warning_on_three_cores_is_shown_once_in_the_report(tmp_path, capsys):
    shown = run_workload(tmp_path, capsys)
    assert (shown.out + shown.err).count("noc_async_atomic_barrier") == 1


def test_json_has_the_warning_with_its_line(tmp_path, capsys):
    [warning] = json.loads(run_workload(tmp_path, capsys, "--json").out)["warnings"]
    assert (warning["code"], warning["line"], warning["kernel"]) == ("unacknowledged", 9, "reader")


def test_a_warning_is_shown_beside_a_later_error(tmp_path, capsys):
    (tmp_path / "hasty.py").write_text(
        WORKLOAD.format(comment="").replace("0), 3)", "0), 3); k.cb_pop_front(7, 1)")
    )
    (tmp_path / "job.yaml").write_text("device: wormhole\nworkload: hasty.py\n")
    assert main(["run", str(tmp_path / "job.yaml"), "--json"]) == 1
    fields = json.loads(capsys.readouterr().out)
    assert (fields["error"]["code"], fields["warnings"][0]["code"]) == ("unknown_buffer", "unacknowledged")


def test_a_sweep_shows_its_points_warnings_once(tmp_path, capsys):
    run_workload(tmp_path, capsys)
    assert main(["sweep", str(tmp_path / "job.yaml"), "--vary", "seed=1,2", "--workers", "1"]) == 0
    assert capsys.readouterr().out.count("Warning: unacknowledged") == 1


@pytest.mark.parametrize(("codes", "left"), [("data_race, unacknowledged", 0), ("data_race", 1)])
def test_a_comment_switches_off_only_the_checks_that_it_names(tmp_path, capsys, codes, left):
    shown = run_workload(tmp_path, capsys, "--json", comment=f"  # tilesim: ignore[{codes}]")
    assert len(json.loads(shown.out)["warnings"]) == left


def test_a_comment_with_a_misspelt_code_is_pointed_out(tmp_path, capsys):
    shown = run_workload(tmp_path, capsys, "--json", comment="  # tilesim: ignore[unacknowleged]")
    (warning,) = json.loads(shown.out)["warnings"]
    assert "ignores unacknowleged, but the code of this fault is unacknowledged" in warning["message"]


@pytest.mark.parametrize(
    ("ignore", "code"),
    [
        ((), "push_without_reserve"),
        (["push_without_reserve"], "pages_left"),
        (["push_without_reserve", "pages_left"], None),
    ],
)
def test_a_buffer_switches_off_one_check_and_keeps_the_rest(ignore, code):
    async def reader(k):
        k.cb_push_back(0, 1)

    try:
        with ts.Session("wormhole") as session:
            buffers = [ts.Buffer(0, 1, "uint32", ignore=ignore)]
            session.load(ts.Program("p", reader=reader, buffers=buffers)).submit("p", group=(0, 1))
        found = None
    except ts.KernelError as error:
        found = error.code
    assert found == code


def test_a_misspelt_check_is_refused():
    with pytest.raises(ts.InputError, match="Did you mean 'data_race'"):
        ts.Buffer(0, 1, "uint32", ignore=["datarace"])
