"""`tilesim run PROGRAM.json`, on a file of our own, and the making of such a file from what ttnn records."""

import json
import shutil

import numpy as np
import pytest

from tests.metalium.cases import COMPUTE, IN_DRAM, MOVER, case_number
from tilesim import cli
from tilesim.metalium.captured.capturing import program_of
from tilesim.metalium.captured.l1_banks import cores_by_bank

DEVICE = {
    "arch": "wormhole",
    "grid": [8, 8],
    "dram_banks": 12,
    "noc_x": [*range(18, 26)],
    "noc_y": [*range(18, 26)],
}
CORE = [[1, 2, 1, 2]]
A, B, OUT, BUFFERS = 0x1000, 0x2000, 0x3000, 0x2_0000


def tensor(name, role, address, **more):
    pages = {"page_bytes": 2048, "aligned_page_bytes": 2048, "pages": 4}
    kind = {"format": "bfloat16", "layout": "tile", "memory": "dram"}
    shapes = {"shape": [50, 64], "padded_shape": [64, 64]}
    return {"name": name, "role": role, "address": address} | shapes | kind | pages | more


def kernel(source, processor, name, *args, **more):
    arguments = {"compile_time_args": IN_DRAM, "runtime_args": [[1, 2, [case_number(source, name), *args]]]}
    return (
        {"source": str(source), "processor": processor, "cores": CORE, "defines": {"GREETING": "100"}}
        | arguments
        | more
    )


def program():
    formats = ["bfloat16"] * 4 + ["float32"]
    return {
        "version": 1,
        "name": "subtract",
        "reference": "__import__('sys').exit(3)",
        "device": dict(DEVICE),
        "tensors": [
            tensor("a", "input", A, range=[10, 20], whole=True),
            tensor("b", "input", B, range=[-4, 4], whole=True),
            tensor("out", "output", OUT),
        ],
        "circular_buffers": [
            {
                "index": n,
                "cores": CORE,
                "format": format,
                "page_bytes": size,
                "bytes": 2 * size,
                "address": BUFFERS + n * 4096,
            }
            for n, format in enumerate(formats)
            for size in [4096 if format == "float32" else 2048]
        ],
        "kernels": [
            kernel(MOVER, "ncrisc", "read_pairs", A, B, 4, noc=0),
            kernel(COMPUTE, "compute", "subtract", 4),
            kernel(MOVER, "brisc", "write_all", OUT, 4, noc=1),
        ],
    }


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(content, *options):
        (tmp_path / "program.json").write_bytes(
            content if isinstance(content, bytes) else json.dumps(content).encode()
        )
        status = cli.main(["run", "program.json", "--json", *options])
        return status, json.loads(capsys.readouterr().out)

    return run


def test_it_saves_random_inputs_and_what_the_kernels_made_of_them(run):
    status, report = run(program(), "--save", "all.npz", "--trace", "run.trace")
    assert (status, report["warnings"]) == (0, []) and 0 < report["facts"]["kernel_cycles"] < report["cycles"]
    with np.load("all.npz") as saved:
        a, b, out = (saved[name] for name in ("a", "b", "out"))
    assert a.shape == (50, 64) and set(a.flat) == set(range(10, 20)) and (out == a - b).all()
    assert cli.main(["explain", "run.trace"]) == 0


def test_an_output_may_take_the_place_of_an_input(run):
    in_place = program()
    in_place["tensors"][2]["address"] = A
    in_place["kernels"][2] = kernel(MOVER, "brisc", "write_all", A, 4, noc=1)
    assert run(in_place, "--save", "all.npz")[0] == 0
    with np.load("all.npz") as saved:
        assert (saved["out"] == saved["a"] - saved["b"]).all()


def test_the_seed_changes_the_inputs_and_timing_only_changes_no_cycle(run):
    reports = [run(program(), "--set", f"seed={seed}", "--save", f"{seed}.npz")[1] for seed in (1, 2)]
    assert (np.load("1.npz")["a"] != np.load("2.npz")["a"]).any()
    assert run(program(), "--timing-only")[1]["cycles"] == reports[0]["cycles"]


def test_a_file_reads_the_same_with_a_byte_order_mark_or_as_utf_16(run):
    text = json.dumps(program(), indent=1).replace("\n", "\r\n")
    assert (
        len({run(text.encode(encoding))[1]["cycles"] for encoding in ("utf-8", "utf-8-sig", "utf-16")}) == 1
    )


def test_a_kernel_may_be_beside_the_file_and_its_fault_is_located_there(run, tmp_path):
    shutil.copy(MOVER, tmp_path)
    spoilt = program()
    spoilt["kernels"][0] = kernel(MOVER, "ncrisc", "no_barrier", A, noc=0) | {"source": "mover.cpp"}
    status, report = run(spoilt)
    assert status == 1 and report["error"]["code"] == "missing_read_barrier"
    assert (report["error"]["file"], report["error"]["core"]) == (str(tmp_path / "mover.cpp"), [1, 2])


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (["version"], 2, "reads version 1"),
        (["kernels"], [], "kernels"),
        (["kernels", 0, "source"], "ttnn/nowhere.cpp", "no kernel ttnn/nowhere.cpp"),
        (["kernels", 0, "processor"], "brisc", "two kernels"),
        (["kernels", 0, "cores"], [[9, 9, 9, 9]], "(9, 9)"),
        (["kernels", 0, "bindings"], {"buffers": {"two words": 0}}, "buffers"),
        (["tensors", 0, "format"], "float99", "float99"),
        (["tensors", 0, "range"], [3, 1], "from low to high"),
        (["tensors", 0, "padded_shape"], [2**31, 2**31], "limit"),
        (["tensors", 0, "page_bytes"], 1024, "not 32 by 32"),
        (["tensors", 1, "address"], A, "not free"),
        (["tensors", 1, "name"], "a", "same name"),
        (["circular_buffers", 0, "bytes"], 2**30, "not free"),
        (["device", "noc_x"], [18] * 8, "each column"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(run, path, value, words):
    spoilt = part = program()
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    status, report = run(spoilt)
    assert status != 0 and words in report["error"]["message"]


@pytest.mark.parametrize("content", [b"", b"[]", b'{"version": 1, "dev', b"\xff\xfe\xfd", b"[" * 100_000])
def test_what_is_no_program_is_refused(run, content):
    assert run(content)[1]["error"]["code"] == "bad_program"


def test_a_record_of_ttnns_becomes_a_file_that_runs(run):
    def recorded(kernel):
        tables = ("unpack_src_format", "unpack_dst_format", "pack_src_format")
        generated = [
            f'#include "{kernel.pop("source")}"',
            *(f"{table}[6] = {{5,5,5,5,0,255}}" for table in tables),
        ]
        kernel["defines"] |= {"NOC_INDEX": str(kernel.pop("noc", 0))}
        return kernel | {"generated": "\n".join([*generated, "static_cast<MathFidelity>(4)"])}

    wanted = program()
    words = [
        word
        for each in wanted["circular_buffers"]
        for word in (each["address"], each["bytes"], 2, each["page_bytes"])
    ]
    record = {key: wanted[key] for key in ("device", "tensors")} | {"file": "subtract.json", "ttnn": "0.81.1"}
    record |= {
        "kernels": list(map(recorded, program()["kernels"])),
        "writes": [[19, 20, 64, [7]], [19, 20, 128, words]],
    }
    made = program_of(record, root="/nowhere")
    assert made["circular_buffers"] == wanted["circular_buffers"]
    assert made["semaphores"] == [{"id": 0, "cores": CORE, "initial_value": 7}]
    assert run(made)[1]["cycles"] == run(wanted)[1]["cycles"]


def test_capture_says_so_if_python_has_no_ttnn(tmp_path, capfd):
    (tmp_path / "script.py").touch()
    assert cli.main(["capture", str(tmp_path / "script.py")]) != 0
    assert "needs the ttnn wheel" in capfd.readouterr().err


def test_banks_of_l1_are_numbered_as_ttnn_numbers_them():
    cores = [0, 1, 2, 3, 8, 9, 10, 11]  # ttnn 0.81 gave a reshard kernel these banks for them, on 8x8 cores
    assert [cores_by_bank(64)[bank] for bank in (34, 63, 38, 6, 20, 35, 14, 22)] == cores


def test_a_kernel_finds_the_pages_of_a_tensor_that_is_interleaved_in_l1(run):
    content = program()
    for each in content["tensors"][:2]:
        each.update(memory="l1", address=0x10_0000 + each["address"])
    content["kernels"][0] = kernel(MOVER, "ncrisc", "read_pairs", 0x10_0000 + A, 0x10_0000 + B, 4, noc=0)
    content["kernels"][0]["compile_time_args"] = [0, 2048]
    assert run(content, "--save", "all.npz")[0] == 0
    saved = np.load("all.npz")
    assert (saved["out"] == saved["a"] - saved["b"]).all()


def test_a_sweep_says_that_it_takes_no_captured_program(run, capsys):
    run(program() | {"kernels": []})
    assert cli.main(["sweep", "program.json"]) == 2
    assert "Only `tilesim run` takes a captured program" in " ".join(capsys.readouterr().err.split())
