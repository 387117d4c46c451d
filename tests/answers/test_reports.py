"""What the command line tells, a script and a notebook get as objects."""

import html
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import tilesim as ts
from tests.trace import scenarios
from tilesim.cli import main


@pytest.fixture
def printed(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    Path("job.yaml").write_text("{workload: reduce, device: {preset: wormhole, name: '<b>[red]chip'}}")

    def printed(command):
        main(command.split())
        return capsys.readouterr().out

    return printed


def test_each_object_is_its_commands_json_and_prints_as_its_report(printed):
    ts.run_workload("job.yaml", trace="a")
    reports = {
        "run job.yaml --set params.cores=3": ts.run_workload("job.yaml", {"params.cores": 3}, trace="b"),
        "run job.yaml --timing-only": ts.run_workload(Path("job.yaml"), values=False),
        "explain a": ts.explain("a"),
        "diff a b": ts.diff("a", Path("b")),
    }
    for command, report in reports.items():
        assert {"schema": 1, **report} == json.loads(printed(f"{command} --json"))
        assert f"{report}\n" == printed(command) == f"{pickle.loads(pickle.dumps(report))}\n"
        shown = html.unescape(re.sub("<[^>]*>", "", report._repr_html_()))
        assert shown.split() == str(report).split()
    assert "&lt;b&gt;[red]chip" in reports["explain a"]._repr_html_()
    speedup = reports["explain a"].cycles / ts.explain("b").cycles
    assert reports["diff a b"].speedup == pytest.approx(speedup) and speedup > 1


def test_a_session_has_a_report_with_or_without_a_verdict():
    with ts.Session("wormhole") as session:
        scenarios.relay(session)
        bare = ts.report(session, name="relay")
        wrong = ts.report(session, ts.Outcome(np.ones(3), np.arange(3), facts={"n": np.int64(3)}))
        assert bare.cycles == session.summary().cycles
    assert (bare.verified, wrong.verified, wrong.error["code"], wrong.facts) == (
        None,
        False,
        "wrong_result",
        {"n": 3},
    )
    assert re.match(r"relay on wormhole.*\n.*\n +result +not checked\n", str(bare))
    with pytest.raises(AttributeError, match="cycles"):
        _ = bare.cycels


def test_zones_are_summed_over_entries_and_cores(printed):
    async def reader(k):
        for _ in range(3):
            with k.zone("outer"):
                k.spend(100)
                with k.zone("inner"):
                    k.spend(10 + k.group.rank)

    async def writer(k):
        with k.zone("outer"):
            k.spend(7)
        with k.zone("never left"):
            await k.noc_semaphore_wait(k.get_semaphore(0), 1)

    with pytest.raises(ts.KernelError), ts.Session("wormhole", trace="t") as session:
        scenarios.launch(session, 2, reader=reader, writer=writer, semaphores=[0])
    assert [tuple(row.values()) for row in ts.explain("t").zones] == [
        ("outer", "reader", 2, 6, 3 * 110 + 3 * 111, 3 * 110 + 3 * 111, 3 * 111),
        ("inner", "reader", 2, 6, 3 * 10 + 3 * 11, 3 * 10 + 3 * 11, 3 * 11),
        ("outer", "writer", 2, 2, 14, 14, 7),
    ]
    assert re.search(r"inner +reader +2 +6 +63 +63 +33\n", printed("explain t"))


def test_busy_cycles_of_a_zone_leave_out_its_waits(tmp_path):
    async def reader(k):
        k.spend(5000)
        await k.cb_reserve_back(0, 1)
        k.store(k.get_write_ptr(0), np.zeros(1024, np.uint32))
        k.cb_push_back(0, 1)

    async def writer(k):
        with k.zone("late"):
            k.spend(100)
            await k.cb_wait_front(0, 1)
        k.cb_pop_front(0, 1)

    with ts.Session("wormhole", trace=tmp_path / "t") as session:
        scenarios.launch(session, 2, reader=reader, writer=writer, buffers=[ts.Buffer(0, 1, "uint32")])
        [zone] = ts.report(session).zones
    assert ts.explain(tmp_path / "t").zones == [zone]
    assert zone["cycles"] > 2 * 5000
    assert zone["busy_cycles"] == 2 * (100 + session.device.dataflow.buffer_cycles)
