"""Input is honoured or refused, and text stays text."""

import asyncio
import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

import tilesim as ts
from tilesim.text import printable
from tilesim.trace.reading import open_trace
from tilesim.tui.app import Viewer
from tilesim.tui.panel import Panel


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda s: s.empty((32, 32), memory="dram", shards={(0, 0): [0]}), "bad_tensor"),
        (lambda s: s.tensor([1, 65_520], "float16"), "value_out_of_range"),
        (lambda s: s.tensor([np.nan, -7e4], "float16", "row_major"), "value_out_of_range"),
        (lambda s: s.tensor([1e39], "float32"), "value_out_of_range"),
        (lambda s: s.tensor(np.float32([3.4e38]), "bfloat16"), "value_out_of_range"),
        (lambda s: s.tensor(ts.Banded((1,), lambda _: [1e39]), "bfloat8_b"), "value_out_of_range"),
        (lambda s: ts.Program("p", semaphores=[2**32 + 5]), "value_out_of_range"),
        (lambda s: ts.Session(trace_values=True), "bad_value"),
    ],
)
def test_what_cannot_be_done_is_refused(make, code):
    with ts.Session("wormhole") as session, pytest.raises(ts.InputError) as refusal:
        make(session)
    assert refusal.value.code == code


def test_what_can_be_done_is_not():
    with ts.Session("wormhole") as session:
        assert session.tensor([65_519, -np.inf], "float16").read().tolist() == [65_504, -np.inf]
        assert session.tensor(np.array([True, False])).read().tolist() == [1, 0]
        assert session.empty((32, 32), shards={(0, 0): [0]}).memory == "l1"


@pytest.mark.parametrize(("value", "dtype"), [(2.7, np.int32), (2**32 + 5, np.uint32), (1e300, np.float32)])
def test_an_operand_is_not_bent_to_its_dtype(tmp_path, value, dtype):
    np.save(tmp_path / "x.npy", [value])
    with pytest.raises(ts.InputError, match="cannot"):
        ts.DenseOperand(file=tmp_path / "x.npy").load(None, (1,), dtype=dtype)


@pytest.mark.parametrize(
    "options",
    [
        "--set params.cores=4",
        "--vary seed=1 --vary seed=2",
        "--vary device=wormhole,blackhole --set device.clock_ghz=2",
    ],
)
def test_a_sweep_drops_no_option(tilesim, write, options):
    write({"job.yaml": "{workload: reduce, sweep: {params.cores: [2]}}"})
    assert tilesim("sweep", "job.yaml", "--json", *options.split()).json["error"]["code"] == "usage"


def test_a_range_of_large_seeds_is_exact(tilesim, write):
    write({"job.yaml": f"{{workload: reduce, sweep: {{seed: {{from: {2**53 + 1}, to: {2**53 + 1}}}}}}}"})
    assert tilesim("sweep", "job.yaml", "--json").json["best"]["point"] == {"seed": 2**53 + 1}


NAME = "a\x1b[2J\x9b\x07\u202e[bold]b"
RAW = re.compile("[\x1b\x9b\x07\u202e]")
WORKLOAD = f'''"""{ascii(NAME)[1:-1]}"""
import tilesim as ts
NAME = {NAME!a} + "\\n\\t."

async def reader(k):
    with k.zone(NAME):
        await k.cb_reserve_back(0, 1)
        k.spend(5000)

def run(session, params, rng):
    session.empty((32, 32), memory="l1", name=NAME)
    loaded = session.load(ts.Program(NAME, reader=reader, buffers=[ts.Buffer(0, 1, "bf16", name=NAME)]))
    loaded.wait(loaded.submit(NAME, group=(0, 1)))
    return ts.Outcome(1, 1, facts={{NAME: [NAME]}}, tables={{NAME: [{{NAME: NAME}}]}}, advice=[NAME])
'''


@pytest.fixture
def poisoned(tilesim, write):
    device = {"preset": "wormhole", "name": NAME}
    job = {"workload": "mine.py", "device": device, "sweep": {"device.name": [NAME]}}
    write({"job.yaml": json.dumps(job), "chip.yaml": json.dumps(device), "mine.py": WORKLOAD})
    write({f"{NAME}.mtx": "1 1 1\n1 1 1\n"})
    return tilesim("run", "job.yaml", "--trace", NAME)


@pytest.mark.parametrize(
    "command",
    [
        "run job.yaml",
        "sweep job.yaml",
        "explain {}",
        "diff {} {}",
        "export {}",
        "list mine.py",
        "new reduce {}2",
        "inspect {}.mtx --device chip.yaml --no-simulate",
        "place {}.mtx",
        "run {}.yaml",
        "run job.yaml --{}",
    ],
)
def test_no_command_prints_a_control_code(tilesim, poisoned, command):
    ended = tilesim(*command.replace("{}", NAME).split())
    assert "a\\x1b[2J" in ended.out + ended.err
    assert not RAW.search(ended.out + ended.err)


def test_json_keeps_the_text_and_csv_spells_it_out(tilesim, poisoned):
    assert (
        tilesim("sweep", "job.yaml", "--json", "-o", "rows.csv").json["best"]["point"]["device.name"] == NAME
    )
    text = Path("rows.csv").read_text()
    assert not RAW.search(text)
    assert next(csv.DictReader(text.splitlines(True)))["device.name"] == r"a\x1b[2J\x9b\x07\u202e[bold]b"


def test_the_viewer_keeps_a_name_on_its_line(poisoned):
    async def screen():
        viewer = Viewer(open_trace(NAME))
        async with viewer.run_test(size=(200, 60)) as pilot:
            await pilot.press("down", "down")
            return [p.render_line(y).text for p in viewer.screen.query(Panel) for y in range(p.size.height)]

    text = "".join(asyncio.run(screen()))
    assert "a\\x1b[2J" in text
    assert not re.search("[\x1b\x9b\x07\u202e\n\t]", text)


def test_ordinary_text_is_left_alone():
    assert printable("données 行列\t\\x\n👩‍🔬") == "données 行列\t\\x\n👩‍🔬"
