import numpy as np
import pytest

from tilesim.workload.loader import library


def line_of(path, text):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)


def test_json_holds_the_figures_of_the_run(tilesim, project):
    ended = tilesim("run", "job.yaml", "--json", "--set", "params.pages=3")
    run = ended.json
    assert (ended.status, run["schema"], run["verified"], run["max_error"]) == (0, 1, True, 0)
    assert run["dram_bytes"] == 2 * 64 * 128 * 4
    assert run["microseconds"] == pytest.approx(run["cycles"] / 1000)
    assert {(core["x"], core["y"]): core["l1_peak_bytes"] for core in run["cores"]} == {
        (x, y): 3 * 4096 for x in range(2) for y in range(2)
    }
    assert run["facts"]["copied_bytes"] == 64 * 128 * 4
    assert run["tables"] == {"shapes_tried": [{"shape": "[wide]", "cycles": 1234}]}


@pytest.mark.parametrize("grid", ["[2, 2]", "[13, 10]", "[40, 34]"])
def test_the_report_fits_80_columns_and_has_every_part(tilesim, project, grid):
    cycles = tilesim("run", "job.yaml", "--json", "--set", f"device.grid={grid}").json["cycles"]
    ended = tilesim("run", "job.yaml", "--set", f"device.grid={grid}")
    assert max(map(len, ended.out.splitlines())) <= 80
    assert "\x1b" not in ended.out
    parts = [f"{cycles:,} cycles", "verified", "65,536 bytes", "Peak L1", "Fullest core", "8,192", "stalled"]
    for part in [*parts, "copied", "[wide]", "1,234", "Try more pages."]:
        assert part in ended.out


def test_timing_only_gives_the_same_cycles_and_no_verdict(tilesim, project):
    full = tilesim("run", "job.yaml", "--json").json
    quick = tilesim("run", "job.yaml", "--json", "--timing-only", "--no-checks", "--set", "params.slip=wrong")
    assert (quick.status, quick.json["verified"], quick.json["cycles"]) == (0, None, full["cycles"])


def test_save_stores_the_result(tilesim, project):
    data = np.arange(64 * 40).reshape(64, 40)
    np.save("données.npy", data)
    assert tilesim("run", "job.yaml", "--set", "params.data=données.npy", "--save", "out.npz").status == 0
    with np.load("out.npz") as saved:
        assert saved["result"].dtype == np.float32
        assert (saved["result"] == data).all()


def test_paths_are_beside_the_yaml_and_set_may_also_name_the_current_folder(tilesim, project, monkeypatch):
    np.save("beside.npy", np.ones((64, 1)))
    (project / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    np.save("here.npy", np.ones((64, 2)))
    for name, total in [("beside.npy", 64), ("here.npy", 128)]:
        run = tilesim("run", "../job.yaml", "--json", "--set", f"params.data={name}").json
        assert run["facts"]["total"] == total


def test_set_overrides_part_of_a_preset(tilesim, project):
    (project / "job.yaml").write_text("workload: copier\n")
    settings = ["--set", "device.grid=[3, 1]", "--set", "device.grid[1]=2", "--set", "device.clock_ghz=2"]
    device = tilesim("run", "job.yaml", "--json", *settings).json["device"]
    assert (device["name"], device["grid"], device["clock_ghz"]) == ("blackhole", [3, 2], 2)


def test_a_wrong_result_exits_1_with_its_figures(tilesim, project):
    ended = tilesim("run", "job.yaml", "--json", "--set", "params.slip=wrong")
    assert (ended.status, ended.json["verified"], ended.json["error"]["code"]) == (1, False, "wrong_result")
    assert "WRONG" in tilesim("run", "job.yaml", "--set", "params.slip=wrong").out


def test_a_kernel_fault_exits_1_with_its_line(tilesim, project):
    ended = tilesim("run", "job.yaml", "--json", "--set", "params.slip=deadlock")
    error = ended.json["error"]
    assert (ended.status, error["file"]) == (1, str(project / "copier.py"))
    assert error["line"] == line_of(project / "copier.py", 'slip == "deadlock"') + 1


def test_prints_stay_out_of_the_json(tilesim, project):
    ended = tilesim("run", "job.yaml", "--json", "--set", "params.slip=print")
    assert ended.json["verified"]
    assert "hello from a kernel" in ended.err


def test_a_workload_that_raises_shows_its_own_line(tilesim, project):
    ended = tilesim("run", "job.yaml", "--set", "params.slip=raise")
    line = line_of(project / "copier.py", '{}["absent"]')
    assert ended.status == 2
    assert ended.err == f"error: {project}/copier.py:{line}: KeyError: 'absent'\n    {{}}[\"absent\"]\n"


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("x = 1\ndef run(:", "copier.py:2: SyntaxError"),
        ("import no_such_package", "copier.py:1: ModuleNotFoundError"),
        ("import helper", "helper.py:2: ZeroDivisionError"),
        ("import sys\nsys.exit(0)", "copier.py:2: SystemExit"),
        ("", "must have a plain `def run(session, params, rng)`"),
        ("def run(session): ...", "must have a plain `def run(session, params, rng)`"),
        ("class Params: ...", "must be a subclass of tilesim.Params"),
        ("def run(session, params, rng): ...", "must return a tilesim.Outcome, not NoneType"),
        ("import tilesim\ndef run(*_): return tilesim.Outcome(1, 1, advice='x')", "list of sentences. (from"),
        (
            "import tilesim\ndef run(*_):\n return tilesim.Outcome(1, lambda: 1 / 0)",
            "copier.py:3: ZeroDivision",
        ),
    ],
)
def test_a_broken_workload_is_explained(tilesim, project, code, told):
    (project / "copier.py").write_text(code)
    (project / "helper.py").write_text("\n1 / 0")
    ended = tilesim("run", "job.yaml")
    assert (ended.status, "Traceback" in ended.err) == (2, False)
    assert told in ended.err


@pytest.mark.parametrize(
    ("words", "code", "told"),
    [
        (["run"], "usage", "Missing argument"),
        (["rnu", "job.yaml"], "usage", "No such command"),
        (["run", "job.yaml", "--sav", "x"], "usage", "--save"),
        (["run", "absent.yaml"], "cannot_read", "absent.yaml"),
        (["run", "copier.py"], "bad_yaml", "workload: copier.py"),
        (["run", "job.yaml", "--set", "pages"], "usage", "expected KEY=VALUE"),
        (
            ["run", "job.yaml", "--set", "params.page=1"],
            "unknown_key",
            "--set params.page=1: params.page: there",
        ),
        (["run", "job.yaml", "--set", "cores=1"], "unknown_key", "as params.cores"),
        (["run", "job.yaml", "--set", "devise=x"], "unknown_key", "Did you mean 'device'"),
        (["run", "job.yaml", "--set", "params.pages=["], "bad_yaml", "--set params.pages=["),
        (["run", "job.yaml", "--set", "device.grid[2]=1"], "bad_value", "no item 2"),
        (["run", "job.yaml", "--set", "device=wormhol"], "unknown_device", "Did you mean 'wormhole'"),
        (["run", "job.yaml", "--set", "workload=absent.py"], "unknown_workload", "absent.py"),
        (["run", "job.yaml", "--set", "seed=-1"], "bad_value", "at least 0"),
        (["run", "job.yaml", "--save", "x.npz", "--timing-only"], "usage", "--save"),
        (["run", "job.yaml", "--save", "job.yaml"], "cannot_write", "already uses"),
        # The workload would raise, so these show that the path is tried first.
        (["run", "job.yaml", "--set", "params.slip=raise", "--save", "no/x.npz"], "cannot_write", "no/x.npz"),
        (["run", "job.yaml", "--set", "params.slip=raise", "--trace", "."], "cannot_write", "folder"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_one_object(tilesim, project, words, code, told):
    ended = tilesim(*words, "--json")
    error = ended.json["error"]
    assert (ended.status, error["code"], ended.err) == (2, code, f"error: {error['message']}\n")
    assert told in error["message"]


def test_a_package_and_its_neighbours_are_never_stale(tilesim, project):
    (project / "mine").mkdir()
    (project / "mine" / "__init__.py").write_text("from .inner import run")
    (project / "mine" / "inner.py").write_text(
        "import tilesim, helper\ndef run(*_): return tilesim.Outcome(1, 1, facts={'n': helper.N})"
    )
    for number in (1, 2):
        (project / "helper.py").write_text(f"N = {number}")
        assert tilesim("run", "job.yaml", "--json", "--set", "workload=mine").json["facts"] == {"n": number}


def test_a_neighbour_comes_before_the_current_folder_and_after_installed_code(tilesim, project, monkeypatch):
    (project / "sub").mkdir()
    (project / "sub" / "colorsys.py").write_text(
        "import tilesim, helper, colorsys\ndef run(*_): return tilesim.Outcome(helper.N, colorsys.ONE_THIRD)"
    )
    (project / "sub" / "helper.py").write_text("N = 1 / 3")
    (project / "helper.py").write_text("N = 0")
    monkeypatch.syspath_prepend(project)
    assert tilesim("run", "job.yaml", "--json", "--set", "workload=sub/colorsys.py").json["verified"]


def test_list_shows_parameters_and_devices(tilesim, project):
    everything = tilesim("list", "--json").json
    assert [workload["name"] for workload in everything["workloads"]] == list(library())
    assert {"name": "wormhole", "grid": [8, 8]}.items() <= everything["devices"][-1].items()
    assert "What to copy: 64 rows." in tilesim("list", "copier.py").out


@pytest.mark.parametrize("name", list(library()))
def test_a_copy_of_a_library_workload_runs_as_the_original_does(tilesim, project, name):
    assert tilesim("new", name, "sub/mine").status == 0
    words = ["run", "sub/mine.yaml", "--json", "--timing-only", "--no-checks"]
    assert tilesim(*words).json["cycles"] == tilesim(*words, "--set", f"workload={name}").json["cycles"] > 0


def test_new_never_overwrites(tilesim, project):
    before = (project / "job.yaml").read_text()
    ended = tilesim("new", "copier.py", "job")
    assert (ended.status, (project / "job.yaml").read_text()) == (2, before)
    assert not (project / "job.py").exists()
    assert [tilesim("new", "copier.py").status for _ in range(2)] == [0, 2]
    assert tilesim("run", "my_copier.yaml", "--json").json["verified"]
    assert tilesim("new", "copier.py", "folder/", "--json").json["file"] == "folder/my_copier.yaml"
