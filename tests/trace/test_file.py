"""Writing a trace however the run ends, and opening or refusing one."""

import errno
import io
import json
import random
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import tilesim as ts
from tests.trace import scenarios
from tilesim.cli import main
from tilesim.trace.chrome import write_chrome_trace
from tilesim.trace.container import SIGNATURE, ChunkWriter, read_chunks
from tilesim.trace.explanation import explain
from tilesim.trace.reading import open_trace
from tilesim.trace.schema import Kind
from tilesim.trace.state import History

# `scenarios.tour` with values, as the first release recorded it. It is never recorded again.
VERSION_1 = Path(__file__).with_name("version1.trace")
ROOT = Path(__file__).parents[2]


def chunks_of(path):
    with path.open("rb") as file:
        return list(read_chunks(file))


def rewritten(path, change):
    """A copy of the fixture with sound checksums, after `change(name, content)` has edited each chunk."""
    with path.open("wb") as file:
        writer = ChunkWriter(file)
        for chunk in chunks_of(VERSION_1):
            if "columns" in chunk.label:
                columns = {name: cells.astype(np.int64) for name, cells in chunk.columns().items()}
                change(chunk.name, columns)
                writer.write_table(chunk.name, columns, np.stack(list(columns.values()), 1).ravel().tolist())
            elif chunk.name == "values":
                writer.write(chunk.label, chunk.body(), [])
            else:
                change(chunk.name, content := chunk.json())
                writer.write_json(chunk.name, content)
    return path


def test_version_1_opens():
    trace = open_trace(VERSION_1)
    history, end = History(trace), trace.count - 1
    assert (
        sum(explain(trace)["critical_path"].values()) == trace.cycles == trace.end[trace.where(Kind.END)[1]]
    )
    assert trace.site_of(trace.where(Kind.READ)[0]).code.startswith("k.noc_async_read_page(page, src")
    first_tile = np.random.default_rng(0).integers(-99, 100, (32, 32))
    assert (history.page_values(trace.buffer(0), 0) == first_tile).all()
    assert [word.value for word in history.words(1, end - 2)] == [1, 1, 7]


def test_a_trace_names_no_folder(record):
    for path in (VERSION_1, record(scenarios.deadlock, checks=True).path):
        content = b"".join(chunk.body() for chunk in chunks_of(path))
        assert b"scenarios.py" in content
        assert b"/scenarios.py" not in content
        assert str(ROOT).encode() not in content


def test_it_opens_when_the_specification_has_other_fields(tmp_path):
    def rename(name, content):
        if name == "header":
            content["device"]["spec"] = {"timing": {"renamed": 3}}
            content["novelty"] = 1
        elif name == "events":
            content["novelty"] = content["a"]

    assert explain(open_trace(rewritten(tmp_path / VERSION_1.name, rename))) == explain(open_trace(VERSION_1))


def test_tracing_changes_no_cycle(record):
    with ts.Session("wormhole") as session:
        scenarios.tour(session)
        assert session.summary() == record(scenarios.tour, checks=True, trace_values=True).summary


def test_the_file_appears_only_when_whole(tmp_path):
    with ts.Session("wormhole", trace=tmp_path / "run.trace") as session:
        scenarios.relay(session)
        assert not (tmp_path / "run.trace").exists()
    assert [path.name for path in tmp_path.iterdir()] == ["run.trace"]


def test_an_unwritable_path_is_refused_at_once(tmp_path):
    with pytest.raises(ts.InputError, match="Cannot write"):
        ts.Session(trace=tmp_path / "missing" / "run.trace")


def test_a_full_disk_is_not_a_fault_of_the_kernel(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    session = ts.Session("wormhole", trace=tmp_path / "run.trace")
    monkeypatch.setattr(ChunkWriter, "write", full)
    monkeypatch.setattr("tilesim.trace.operations._CELLS_PER_FLUSH", 70)
    scenarios.relu(session)
    with pytest.raises(ts.InputError, match="No space left"):
        session.close()
    assert not list(tmp_path.iterdir())


def test_an_interrupted_run_is_kept(tmp_path):
    async def reader(k):
        k.spend(123)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), ts.Session("wormhole", trace=tmp_path / "run.trace") as session:
        scenarios.launch(session, 1, reader=reader)
    trace = open_trace(tmp_path / "run.trace")
    assert trace.ending.outcome == "interrupted"
    assert trace.duration[trace.where(Kind.SPEND)].tolist() == [123]


@pytest.mark.parametrize(("scenario", "outcome"), [("relay", "finished"), ("deadlock", "faulted")])
def test_a_session_that_is_never_closed_leaves_its_trace(tmp_path, scenario, outcome):
    path = tmp_path / "run.trace"
    script = f"""
import sys, tilesim as ts
from tests.trace import scenarios
scenarios.relu(ts.Session("blackhole", trace=sys.argv[1]))
scenarios.{scenario}(ts.Session("wormhole", trace=sys.argv[1]))
"""
    subprocess.run([sys.executable, "-c", script, path], cwd=ROOT, capture_output=True, check=False)
    trace = open_trace(path)
    assert (trace.device.name, trace.ending.outcome) == ("wormhole", outcome)
    assert list(tmp_path.iterdir()) == [path]


def test_the_recorder_forgets_what_it_has_written(tmp_path, monkeypatch):
    monkeypatch.setattr("tilesim.trace.operations._CELLS_PER_FLUSH", 700)
    monkeypatch.setattr("tilesim.trace.writer._MOST_REMEMBERED", 50)
    held = []

    async def reader(k):
        for step in range(4001):
            with k.zone("step"):
                k.print(f"step {step}")
            if step in (1000, 4000):
                held.append(tracemalloc.get_traced_memory()[0])

    with ts.Session("wormhole", checks=False, trace=tmp_path / "run.trace") as session:
        tracemalloc.start()
        try:
            scenarios.launch(session, 1, reader=reader)
        finally:
            tracemalloc.stop()
    assert held[1] - held[0] < 50_000  # 9,000 events, if kept, would take ten times that
    trace = open_trace(tmp_path / "run.trace")
    names = [trace.texts[text] for text in trace.a[trace.where(Kind.PRINT)]]
    assert names == [f"step {step}" for step in range(4001)]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: b'{"traceEvents": []}', "is not a tilesim trace"),
        (lambda data: data[:5], "is truncated"),
        (lambda data: data[: len(data) // 2], "is truncated"),
        (lambda data: data[:-1], "is truncated"),
        (lambda data: data + b"\n", "something follows its end"),
        (lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:], "a checksum is wrong"),
        (lambda data: SIGNATURE + b"\2" + data[len(SIGNATURE) + 1 :], "has trace format 2, and this tilesim"),
    ],
)
@pytest.mark.parametrize("command", ["view", "explain", "export"])
def test_a_bad_file_gets_one_message(tmp_path, capsys, command, spoil, words):
    path = tmp_path / "bad.trace"
    path.write_bytes(spoil(VERSION_1.read_bytes()))
    assert main([command, str(path)]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith(f"error: {path} ")
    assert words in message


def test_a_file_that_claims_too_much_is_refused_unread(tmp_path, capsys):
    with (tmp_path / "huge.trace").open("wb") as file:
        writer = ChunkWriter(file)
        for _ in range(33):
            writer.write({"name": "events", "rows": 2**20, "columns": {"a": 1}}, bytes(2**20), [])
        writer.write_json("ending", {})
    assert main(["explain", str(tmp_path / "huge.trace"), "--json"]) == 2
    assert "trace_rows" in json.loads(capsys.readouterr().out)["error"]["message"]


def test_text_cannot_command_the_terminal(tmp_path):
    def poison(name, content):
        if name == "texts":
            content[:] = [f"\x1b[2J{text}" for text in content]

    assert not any("\x1b" in text for text in open_trace(rewritten(tmp_path / "t", poison)).texts)


@pytest.mark.parametrize("seed", range(40))
def test_nonsense_with_sound_checksums_is_refused_or_survived(tmp_path, seed):
    chance = random.Random(seed)

    def scramble(name, content):
        if "columns" in labels[name] and chance.random() < (0.8 if name == "events" else 0.1):
            cells = chance.choice(list(content.values()))
            cells[chance.randrange(len(cells))] = chance.choice([-1, 0, 1, 2, 7, 2**40, chance.choice(cells)])

    labels = {chunk.name: chunk.label for chunk in chunks_of(VERSION_1)}
    try:
        trace = open_trace(rewritten(tmp_path / "t", scramble))
    except ts.InputError as error:
        assert "is damaged" in error.message
    else:
        assert sum(explain(trace)["critical_path"].values()) == trace.cycles
        write_chrome_trace(trace, exported := io.BytesIO())
        assert json.loads(exported.getvalue())["traceEvents"]
