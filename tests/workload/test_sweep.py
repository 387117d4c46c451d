import csv
import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilesim.documents import Document, parse_value
from tilesim.workload.job import read_workload_file
from tilesim.workload.sweep.axes import axes_of, points_of, with_varied
from tilesim.workload.sweep.dispatch import Sweep
from tilesim.workload.sweep.files import Shipment
from tilesim.workload.sweep.planning import plan
from tilesim.workload.sweep.ranking import ranked
from tilesim.workload.sweep.store import Store
from tilesim.workload.sweep.task import run_task
from tilesim.workload.sweep.workers import Reply


class InProcess:
    """A worker that costs no start-up, for tests of what is run and not of where."""

    def __init__(self, *_):
        self.ended = []

    def capacity(self):
        return 1

    def start(self, key, task, contents):
        self.ended.append(Reply(key, run_task(task, contents)))

    def replies(self, timeout):
        return [self.ended.pop()]

    def close(self):
        pass


@pytest.fixture
def sweep(tilesim, project, monkeypatch):
    monkeypatch.setattr("tilesim.workload.sweep.workers.LocalWorkers", InProcess)
    return lambda *words: tilesim("sweep", "job.yaml", *words)


def stored(project):
    path = project / "job.results.jsonl"
    return path.read_text().count('"key"') if path.exists() else 0


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("[3, a, [1, 2]]", [3, "a", [1, 2]]),
        ("{from: 1, to: 3}", [1, 2, 3]),
        ("{from: 0.1, to: 0.3, step: 0.1}", [0.1, 0.2, 0.3]),
        ("{from: 8, to: 1, step: -3}", [8, 5, 2]),
        ("{from: 64, to: 600, times: 2}", [64, 128, 256, 512]),
        ("{from: 1e-3, to: 1, times: 10}", [0.001, 0.01, 0.1, 1]),
    ],
)
def test_an_axis_is_a_list_or_a_range(written, values):
    (axis,) = axes_of(Document({"sweep": {"params": {"x": parse_value(written, "test")}}}))
    assert (axis.key, axis.values) == ("params.x", values)


def test_axes_multiply_and_an_override_survives_a_change_of_preset():
    document = Document({"sweep": {"device.dram_banks": [1, 2], "device": ["wormhole", "blackhole"]}})
    assert [point.data["device"] for _, point in points_of(document, axes_of(document))] == [
        {"preset": preset, "dram_banks": banks} for banks in (1, 2) for preset in ("wormhole", "blackhole")
    ]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "sweep: say what to vary"),
        (
            "sweep:\n  pages: [1]",
            "job.yaml:4: sweep.pages: a sweep varies params, device or seed. Did you mean",
        ),
        (
            "sweep:\n  params.page: [1]",
            "job.yaml:4: params.page: there is no such key. Did you mean 'pages'?",
        ),
        ("sweep:\n  params.pages: [x, y]", "job.yaml:4: params.pages: expected a whole number"),
        ("sweep:\n  params.pages: []", "expected a list of values"),
        ("sweep:\n  seed: {from: 1, to: 5, stp: 2}", "Did you mean 'step'?"),
        ("sweep:\n  seed: {from: 5, to: 1}", "steps of 1 never get from 5 to 1"),
        ("sweep:\n  seed: {from: 1, to: 5, step: 0}", "steps of 0 never get"),
        ("sweep:\n  seed: {from: 1, to: 400}\n  params.pages: {from: 1, to: 400}", "limit sweep_points"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_is_written(sweep, project, text, told):
    with open("job.yaml", "a") as file:
        file.write(text)
    ended = sweep()
    assert ended.status == 2
    assert told in ended.err
    assert not (project / "job.results.jsonl").exists()


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_the_front_is_the_points_that_nothing_beats(costs):
    rows = ranked([{"microseconds": time, "l1_peak_bytes": l1} for time, l1 in costs], "microseconds")
    assert [(row["microseconds"], row["l1_peak_bytes"]) for row in rows] == sorted(costs)
    for row in rows:
        own = row["microseconds"], row["l1_peak_bytes"]
        assert row["pareto"] != any(
            other != own and other[0] <= own[0] and other[1] <= own[1] for other in costs
        )


def test_rows_match_single_runs_and_failures_are_rows(sweep, tilesim, project):
    ended = sweep(
        "--vary", "params.pages=1,2,1000,x", "--vary", "params.slip=none,wrong,deadlock,raise", "--json"
    )
    rows = {tuple(row["point"].values()): row for row in ended.json["rows"]}
    assert (ended.status, len(rows), ended.json["best"]) == (0, 16, rows[2, "none"])
    for pages in (1, 2):
        alone = tilesim("run", "job.yaml", "--json", "--set", f"params.pages={pages}").json
        assert (rows[pages, "none"]["cycles"], rows[pages, "none"]["pareto"]) == (alone["cycles"], True)
    assert "L1" in rows[1000, "none"]["error"]["message"]
    assert rows["x", "none"]["error"]["code"] == "bad_value"
    assert rows[1, "wrong"]["error"]["code"] == "wrong_result"
    assert rows[1, "deadlock"]["error"]["file"] == str(project / "copier.py")
    assert rows[1, "raise"]["error"]["message"].startswith(f"{project}/copier.py:")


def test_the_report_has_every_part(sweep):
    out = sweep("--vary", "params.pages=1,2,4,1000", "--vary", "device.grid=[2,1],[2,2]").out
    assert max(map(len, out.splitlines())) <= 80
    for part in ["Points: 8", "Best by microseconds: pages=", "Pareto front", "µs against", "pages=1000"]:
        assert part in out


def test_a_sweep_in_which_nothing_works_exits_1(sweep):
    ended = sweep("--vary", "params.slip=wrong,deadlock", "--json")
    assert (ended.status, ended.json["error"]["code"], len(ended.json["rows"])) == (
        1,
        "every_point_failed",
        2,
    )


def test_exports_hold_every_row_and_no_formula(sweep):
    notes = ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "a,b"]
    words = ["--vary", f"params.note={json.dumps(notes)}", "--output"]
    rows = sweep(*words, "rows.jsonl", "--json").json["rows"]
    assert [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()] == [
        {"schema": 1} | row for row in rows
    ]
    sweep(*words, "rows.csv")
    with open("rows.csv", newline="") as file:
        records = list(csv.DictReader(file))
    for column in ("params.note", "facts.note"):
        assert [record[column] for record in records] == [f"'{note}" for note in notes[:-1]] + ["a,b"]
    assert [int(record["cycles"]) for record in records] == [row["cycles"] for row in rows]
    assert float(records[0]["facts.total"]) == rows[0]["facts"]["total"]


def append(name, text):
    with open(name, "a") as file:
        file.write(text)


@pytest.mark.parametrize(
    ("change", "reused"),
    [
        (lambda: append("job.yaml", "# a comment\n"), 2),
        (lambda: append("unrelated.py", "X = 1\n"), 2),
        (lambda: append("job.results.jsonl", '{"key": "cut sh'), 2),
        (lambda: append("copier.py", "X = 1\n"), 0),
        (lambda: append("helper.py", "X = 1\n"), 0),
        (lambda: append("chip.yaml", "link_bytes: 16\n"), 0),
        (lambda: append("job.yaml", "seed: 1\n"), 0),
        (lambda: np.save("x.npy", np.zeros((64, 8))), 0),
    ],
)
def test_results_are_reused_until_something_they_depend_on_changes(sweep, project, change, reused):
    (project / "job.yaml").write_text("workload: copier.py\ndevice: chip.yaml\nparams: {data: x.npy}\n")
    append("chip.yaml", "preset: wormhole\ngrid: [2, 1]\n")
    append("copier.py", "def later():\n    import helper\n")
    append("helper.py", "")
    np.save("x.npy", np.ones((64, 8)))
    assert sweep("--vary", "params.pages=1,2", "--json").json["reused"] == 0
    change()
    assert sweep("--vary", "params.pages=1,2,3", "--json").json["reused"] == reused
    assert sweep("--vary", "params.pages=1,2,3", "--json").json["reused"] == 3


def test_a_timing_only_result_does_not_pass_for_a_verified_one(sweep):
    assert sweep("--vary", "params.slip=wrong", "--timing-only").status == 0
    assert sweep("--vary", "params.slip=wrong").status == 1


def test_a_worker_uses_the_files_as_they_were_when_the_sweep_began(project):
    np.save("x.npy", np.ones((64, 8)))
    append("copier.py", "import helper\n")
    append("helper.py", "")
    shipment = Shipment()
    document = with_varied(read_workload_file(Path("job.yaml")), ["params.data=x.npy"])
    points = plan(document, shipment, values=True, checks=True)
    for name in ("x.npy", "copier.py", "helper.py"):
        os.remove(name)
    (row,) = Sweep(points, shipment, Store(project / "results")).run(InProcess)
    assert row["facts"]["total"] == 64 * 8


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ("my notes\n", "bad_results_file"),
        ('{"format": "tilesim-sweep-results", "version": 2}\n', "unsupported_version"),
    ],
)
def test_a_file_that_is_not_our_results_is_left_alone(sweep, project, content, code):
    (project / "other").write_text(content)
    assert sweep("--vary", "seed=1", "--results", "other", "--json").json["error"]["code"] == code
    assert (project / "other").read_text() == content


def test_two_workers_give_the_rows_of_one_and_outlive_a_death(tilesim, project):
    words = [
        "sweep",
        "job.yaml",
        "--json",
        "--vary",
        "params.pages=1,2",
        "--set",
        f"params.flag={project}/died",
    ]
    words += ["--vary", "params.slip=print,die_once"]
    parallel = tilesim(*words, "--workers", 2).json
    serial = tilesim(*words, "--workers", 1, "--results", "serial.jsonl").json
    assert (project / "died").exists()
    assert parallel["rows"] == serial["rows"]
    assert [row["verified"] for row in serial["rows"]] == [True] * 4


def test_a_point_that_always_kills_its_worker_is_a_row(tilesim, project):
    rows = tilesim("sweep", "job.yaml", "--json", "--vary", "params.slip=die,none", "--workers", 1).json[
        "rows"
    ]
    assert (rows[0]["verified"], rows[1]["error"]["code"], stored(project)) == (True, "worker_died", 1)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_sweep_that_is_cut_short_resumes(python, sweep, project, eventually, ending):
    words = ["--vary", "params.slip=none,wrong,wait", "--set", f"params.flag={project}/go", "--workers", 1]
    process = python(
        *("-m", "tilesim", "sweep", "job.yaml", *words),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    eventually((project / "go.waiting").exists)
    # A terminal sends Ctrl-C to the workers too; a kill leaves them orphans.
    (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)
    _, err = process.communicate(timeout=60)  # returns only when the workers have let go of the pipes too
    if ending == signal.SIGINT:
        assert err.splitlines()[-1].startswith("error: Interrupted. 2 of 3 points are in job.results.jsonl")
    assert "Traceback" not in err
    (project / "go").touch()
    resumed = sweep(*words, "--json").json
    assert (resumed["reused"], len(resumed["rows"]), stored(project)) == (2, 3, 3)
