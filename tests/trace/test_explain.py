"""explain, diff and export."""

import json
from collections import Counter

import numpy as np
import pytest

import tilesim as ts
from tests.trace import scenarios
from tests.trace.scenarios import library
from tilesim.cli import main
from tilesim.trace.explanation import explain


def overlapping_commands(session):
    async def reader(k, cycles):
        k.spend(cycles)

    run = session.load(ts.Program("spend", reader=reader))
    run.submit("spend", group=(0, 2), args=[9000])
    run.wait(run.submit("spend", group=(4, 1), args=[100]))
    run.submit("spend", group=(1, 4), args=[50])
    run.submit("spend", group=(0, 8), args=[700], exclusive=True)


@pytest.mark.parametrize(
    "scenario",
    [
        scenarios.tour,
        scenarios.send,
        scenarios.stream,
        overlapping_commands,
        library("reduce", cores=13, form="owner"),
        library("matmul", m=256, k=128, n=256),
        library("matmul", m=64, k=128, n=64, strategy="naive"),
    ],
)
def test_the_parts_sum_to_the_cycles_of_the_run(record, scenario):
    trace = record(scenario)
    found = explain(trace)
    parts = found["critical_path"]
    assert sum(parts.values()) == found["cycles"] == trace.summary.cycles
    assert min(parts.values()) >= 0
    assert sum(line["cycles"] for line in found["lines"]) == trace.summary.cycles - parts["launch"]
    assert (found["dram_bytes"], found["noc_bytes"]) == (trace.summary.dram_bytes, trace.summary.noc_bytes)


def test_the_path_runs_through_the_commands_that_held_others_back(record):
    parts = explain(record(overlapping_commands))["critical_path"]
    assert {part for part, cycles in parts.items() if cycles} == {"scalar", "launch"}
    assert parts["scalar"] == 9000 + 50 + 700


def test_the_path_crosses_cores(record):
    found = explain(record(scenarios.relay, delays=(500, 7000, 300)))
    assert found["critical_path"]["scalar"] == 7800
    assert found["lines"][0]["code"].startswith("k.spend(")


@pytest.mark.parametrize(
    ("scenario", "before", "bound", "words", "after"),
    [
        (scenarios.stream, {"stride": 12}, "dram", "bank 0 carries 100%", {"stride": 1}),
        (scenarios.stream, {"cores": 64}, "dram", "bfloat8_b", {"cores": 64, "format": "bfloat8_b"}),
        (scenarios.send, {"nocs": (0,)}, "link", "half of the transfers with noc=1", {"nocs": (0, 1)}),
        (scenarios.multiply, {"fidelity": "HiFi4"}, "math", "math_fidelity to HiFi2", {"fidelity": "HiFi2"}),
        (
            scenarios.relu,
            {"tiles": 32, "work": 8},
            "math",
            "2 of 64 cores",
            {"tiles": 32, "work": 8, "cores": 8},
        ),
        (scenarios.add, {"format": "float32"}, "unpack", "Use bfloat16", {"format": "bfloat16"}),
        (scenarios.copy, {"pages": 1}, "buffer", "has one page, so reading and writing never", {"pages": 2}),
        (
            scenarios.relu,
            {"tiles": 64, "pages": 1, "work": 0},
            "buffer",
            "Buffer 0 (input) has one page, so reading and computing never overlap. Give it 2 pages",
            {"tiles": 64, "pages": 2, "work": 0},
        ),
        (
            scenarios.stream,
            {"cores": 1, "batch": 1},
            "latency",
            "Issue more before",
            {"cores": 1, "batch": 8},
        ),
        (
            scenarios.send,
            {"size": 64, "count": 512},
            "issue",
            "fewer and larger",
            {"size": 2048, "count": 16},
        ),
    ],
)
def test_it_names_the_cause_and_its_advice_helps(record, scenario, before, bound, words, after):
    found = explain(record(scenario, values=False, **before))
    assert found["bound"] == found["advice"][0]["cause"] == bound
    assert words in found["advice"][0]["text"]
    assert record(scenario, values=False, **after).summary.cycles < 0.95 * found["cycles"]


def test_it_does_not_blame_a_buffer_that_is_full_because_its_consumer_is_slow(record):
    found = explain(record(scenarios.relu, tiles=32, pages=2, work=8))
    assert "buffer" not in [found["bound"], *(each["cause"] for each in found["advice"])]


def test_one_read_to_a_barrier_is_pointed_out_though_it_is_not_the_bound(record):
    found = explain(record(scenarios.add, format="float32", reads=12))
    parts = found["critical_path"]
    assert parts["noc_transit"] + parts["dram"] < 0.2 * (found["cycles"] - parts["launch"])
    assert any("Issue more before each barrier" in each["text"] for each in found["advice"])


def test_a_file_in_a_package_is_named_with_it(record):
    files = {line["file"] for line in explain(record(library("stencil"), values=False))["lines"]}
    assert "stencil/kernels.py" in files and "kernels.py" not in files


def test_rereading_is_counted(record):
    naive = explain(record(library("matmul", m=256, k=256, n=256, strategy="naive"), values=False))
    assert any("is read 8.0 times" in each["text"] for each in naive["advice"])


def test_traffic_that_math_cannot_hide_is_pointed_out(record):
    sizes = {"m": 1024, "k": 1024, "n": 1024}
    found = explain(record(library("matmul", **sizes), values=False))
    assert any("keep those tensors in L1" in each["text"] for each in found["advice"])
    assert record(library("matmul", **sizes, out="l1"), values=False).cycles < 0.95 * found["cycles"]


def test_rooflines_links_and_banks(record):
    device = ts.load_device("wormhole")
    found = explain(record(scenarios.stream, stride=12, values=False))
    moved = 8 * 48 * 2048
    assert [(bank["bank"], bank["bytes"]) for bank in found["banks"]] == [(0, moved)]
    assert found["rooflines"]["dram"]["least_cycles"] == np.ceil(moved / 12 / device.dram.bytes_per_cycle)
    # Core (0, 0) is at router (1, 1), three hops along x from core (3, 0).
    links = explain(record(scenarios.send))["links"]
    assert [(link["router"], link["axis"], link["bytes"]) for link in links] == [
        ((x, 1), "x", 64 * 8192) for x in (1, 2, 3)
    ]


def test_explain_prints_a_report_or_json(record, capsys):
    trace = record(scenarios.relu, tiles=64, pages=1)
    assert main(["explain", str(trace.path)]) == 0
    report = capsys.readouterr().out
    assert f"{trace.summary.cycles:,} cycles" in report
    assert "Buffer 0 (input) has one page" in report
    assert main(["explain", str(trace.path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["cycles"] == trace.summary.cycles


@pytest.mark.parametrize("scenario", [scenarios.deadlock, lambda session: None])
def test_every_command_takes_a_faulted_or_an_empty_run(record, capsys, scenario):
    trace = record(scenario)
    path = str(trace.path)
    assert [main(words) for words in (["explain", path], ["diff", path, path], ["export", path])] == [0, 0, 0]
    assert ("Deadlock" in capsys.readouterr().out) == (scenario is scenarios.deadlock)
    assert sum(explain(trace)["critical_path"].values()) == trace.cycles


def test_diff(record, capsys):
    a = record(scenarios.copy, pages=1)
    b = record(scenarios.copy, pages=2, device={"preset": "wormhole", "noc": {"hop_cycles": 5}})
    speedup = a.summary.cycles / b.summary.cycles
    assert main(["diff", str(a.path), str(b.path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["speedup"] == pytest.approx(speedup)
    assert found["device_changes"] == [{"key": "noc.hop_cycles", "a": 9, "b": 5}]
    assert sum(line["a"] - line["b"] for line in found["line_changes"]) == a.summary.cycles - b.summary.cycles
    assert main(["diff", str(a.path), str(b.path)]) == 0
    assert f"1.trace is {speedup:.2f}x as fast as 0.trace" in capsys.readouterr().out


def test_export(record, tmp_path):
    trace = record(scenarios.relu, tiles=4, cores=1, pages=1)
    assert main(["export", str(trace.path), "-o", str(tmp_path / "out.json")]) == 0
    entries = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    threads = {e["tid"]: e["args"]["name"] for e in entries if e["name"] == "thread_name"}
    spent = Counter()
    for entry in entries:
        if entry["ph"] == "X":
            spent[threads[entry["tid"]]] += round(entry["dur"] * 1000)  # a cycle is a nanosecond here
    for role, cycles in trace.summary.cores[0].kernels.items():
        assert spent[role] == sum(cycles.values())
    held = [e["args"]["pages"] for e in entries if e["ph"] == "C" and e["name"] == "buffer 0 (input)"]
    assert held == [1, 0] * 4
    starts, ends = ({e["id"]: e for e in entries if e["ph"] == phase} for phase in "sf")
    assert starts.keys() == ends.keys()
    assert all(starts[flow]["ts"] <= ends[flow]["ts"] for flow in starts)
    assert ("reader", "unpack") in {(threads[starts[f]["tid"]], threads[ends[f]["tid"]]) for f in starts}
    assert [e["ph"] for e in entries if e["name"] == "fetch"] == ["B", "E"] * 4


def test_export_never_overwrites_the_trace(record, capsys):
    path = str(record(scenarios.relay).path)
    assert main(["export", path, "-o", path]) == 2
    assert "already uses that file" in capsys.readouterr().err


def test_a_signal_is_not_blamed_for_the_data_ahead_of_it(record):
    size, rounds = 8192, 8

    async def writer(k):
        other = k.group.core(1 - k.group.rank)
        for turn in range(rounds):
            await k.noc_semaphore_wait_min(k.get_semaphore(0), turn + k.group.rank)
            k.noc_async_write(k.get_write_ptr(0), k.get_noc_addr(*other, k.get_write_ptr(1)), size)
            k.noc_semaphore_inc(k.get_noc_addr(*other, k.get_semaphore(0)), 1)
        await k.noc_async_write_barrier()
        await k.noc_async_atomic_barrier()

    def ping_pong(session):
        buffers = [ts.Buffer(index, 1, "uint32", page_bytes=size) for index in (0, 1)]
        scenarios.launch(session, 2, writer=writer, buffers=buffers, semaphores=[0])

    found = explain(record(ping_pong, checks=False))
    assert found["bound"] == "link"
    assert "noc_async_write(" in found["lines"][0]["code"]
    assert found["lines"][0]["cycles"] > 0.9 * 2 * rounds * size / 32
