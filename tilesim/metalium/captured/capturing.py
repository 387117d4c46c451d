"""Captures the programs of a ttnn script with no card, and turns what was recorded into their files."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tilesim.errors import InputError
from tilesim.metalium.captured.file import VERSION
from tilesim.metalium.toolchain import require, zig
from tilesim.metalium.unit import FORMAT_NAMES
from tilesim.outputs import protect, whole_file

Fields = dict[str, Any]

_HERE = Path(__file__).parent
_CLUSTER = """arch: {{0: {arch}}}
chips: {{0: [0, 0, 0, 0]}}
ethernet_connections: []
chips_with_mmio: [{{0: 0}}]
harvesting: {{0: {{noc_translation: true, {harvesting}}}}}
chip_to_boardtype: {{0: {board}}}
boards: [[{{board_id: {board_id}}}, {{board_type: {board}}}, {{chips: [0]}}]]
chip_unique_ids: {{0: 1}}
"""
CARDS = {
    "wormhole": {
        "arch": "wormhole_b0",
        "board": "n150",
        "board_id": 0x18 << 36,
        "harvesting": "harvest_mask: 512",
    },
    "blackhole": {
        "arch": "blackhole",
        "board": "p150",
        "board_id": 0x40 << 36,
        "harvesting": "harvest_mask: 0, eth_harvesting_mask: 288, pcie_harvesting_mask: 2",
    },
}
_FIDELITIES = {"0": "LoFi", "2": "HiFi2", "3": "HiFi3", "4": "HiFi4"}


def capture(script: Path, python: str, device: str) -> list[Path]:
    """Run the script in a Python that has ttnn, and give the files that it saved."""
    if not script.is_file():
        raise InputError("cannot_read", f"Cannot read {script}: there is no such file.")
    if sys.platform != "linux":
        raise InputError("capture_failed", "Capturing needs the ttnn wheel, which is only for Linux.")
    if not shutil.which(python):
        raise InputError("capture_failed", f"There is no Python at {python}.")
    protect(script)
    with TemporaryDirectory() as name:
        folder = Path(name)
        require(zig("clang", "-O1", "-fPIC", "-c", _HERE / "hooks.c", folder=folder))
        require(zig("ld.lld", "-shared", "hooks.o", "-o", "hooks.so", folder=folder))
        (folder / "cluster.yaml").write_text(_CLUSTER.format_map(CARDS[device]))
        (folder / "records.jsonl").touch()
        settings = {
            "MOCK_CLUSTER_DESC_PATH": folder / "cluster.yaml",
            "CACHE": folder / "cache",
            "LOGS_PATH": folder,
        }
        environment = {
            "TT_LOGGER_LEVEL": "error",
            "LOGURU_LEVEL": "WARNING",
            "TT_METAL_INSPECTOR": "0",
        } | dict(os.environ)
        environment |= {f"TT_METAL_{key}": str(value) for key, value in settings.items()}
        environment.pop("TT_METAL_HOME", None)
        command = python, shutil.copy(_HERE / "tilesim_capture.py", folder), folder, script
        status = subprocess.run(command, env=environment, stdout=sys.__stderr__).returncode
        records = list(map(json.loads, (folder / "records.jsonl").read_text().splitlines()))
    for record in records:
        with whole_file(Path(record["file"])) as file:
            file.write(json.dumps(program_of(record, root=str(folder / "root"))).encode())
    if status or not records:
        problem = (
            f"ended with status {status}, as shown above"
            if status
            else "never called tilesim_capture.capture"
        )
        raise InputError("capture_failed", f"{script} {problem}. It saved {len(records)} programs.")
    return [Path(record["file"]) for record in records]


def program_of(record: Fields, root: str) -> Fields:
    """`writes` are Metalium's to each core: a word for each semaphore, and four for each buffer."""
    device, kernels = record["device"], [_kernel(each, root) for each in record["kernels"]]
    formats: dict[tuple[int, int], dict[int, str]] = defaultdict(dict)
    for each in record["kernels"]:
        for x, y, _ in each["runtime_args"]:
            formats[x, y] |= _formats(each["generated"], "unpack_src_format")
    first_semaphore = min((address for *_, address, words in record["writes"] if len(words) == 1), default=0)
    semaphores, buffers = defaultdict(list), defaultdict(list)
    for noc_x, noc_y, address, words in record["writes"]:
        x, y = device["noc_x"].index(noc_x), device["noc_y"].index(noc_y)
        if len(words) == 1:
            semaphores[(address - first_semaphore) // 16, words[0]].append([x, y, x, y])
        for index in range(len(words) // 4):
            start, size, _, page = words[4 * index : 4 * index + 4]
            if size:
                buffers[index, formats[x, y].get(index, "uint8"), page, size, start].append([x, y, x, y])
    in_l1 = {
        each["address"]: {"tensor": each["name"]} for each in record["tensors"] if each["memory"] == "l1"
    }
    keys = "index", "format", "page_bytes", "bytes", "address"
    return {
        "version": VERSION,
        "name": Path(record["file"]).stem,
        "ttnn": record["ttnn"],
        "device": device,
        "tensors": record["tensors"],
        "circular_buffers": [
            dict(zip(keys, buffer, strict=True)) | {"cores": cores} | in_l1.get(buffer[-1], {})
            for buffer, cores in sorted(buffers.items())
        ],
        "semaphores": [
            {"id": n, "cores": cores, "initial_value": value} for (n, value), cores in semaphores.items()
        ],
        "kernels": kernels,
    }


def _kernel(recorded: Fields, root: str) -> Fields:
    """Most of a kernel's settings are only in the headers that Metalium has generated for it."""
    kernel, defines = dict(recorded), recorded["defines"]
    text = kernel.pop("generated")
    source = re.search(r'#include "([^"]+\.cpp)"', text)
    if not source:
        raise InputError(
            "capture_failed", "A kernel was given as a string, and a file can only name its source."
        )
    kernel["source"] = source[1].replace(root, "ttnn")
    kernel["named_compile_time_args"] = {
        name: int(value) for name, value in re.findall(r'\{"(\w+)",(\d+)\}', text)
    }
    noc, mode = defines.pop("NOC_INDEX", None), defines.pop("NOC_MODE", "0")
    if kernel["processor"] == "compute":
        kernel["config"] = {
            "math_fidelity": _FIDELITIES[re.findall(r"MathFidelity>\((\d+)\)", text)[0]],
            "math_approx_mode": "APPROX = true" in text,
            "fp32_dest_acc_en": "DST_ACCUM_MODE = true" in text,
            "dst_full_sync_en": "DstSync::SyncFull" in text,
            **{f"{table}s": _formats(text, table) for table in ("unpack_dst_format", "pack_src_format")},
        }
    else:
        kernel |= {"noc": int(noc), "noc_mode": ("dedicated", "dynamic")[int(mode)]}
    return kernel | ({"bindings": _bindings(text)} if "get_vararg(" in text else {})


def _bindings(text: str) -> Fields:
    def found(pattern: str) -> list[Any]:
        return re.findall(pattern, text)

    tensors = found(r"TensorBindingToken<(\d+)u, (\d+)u>;\s*constexpr \w+ (\w+)\{(?:.*?format = (\d+))?")
    return {
        "runtime_args": found(r"::RtaArg<uint32_t> (\w+)"),
        "common_runtime_args": found(r"::CrtaArg<uint32_t> (\w+)"),
        "first_common_vararg": int(found(r"get_common_arg_val<uint32_t>\((\d+)")[0]),
        "compile_time_varargs": int(found(r"get_num_compile_time_varargs\(\) \{\s*return (\d+)")[0]),
        "buffers": {
            name: int(index) for name, index in found(r"constexpr DFBBindingToken<.*?> (\w+)\{(\d+)")
        },
        "semaphores": {name: int(number) for name, number in found(r"SemaphoreBindingToken (\w+)\{(\d+)")},
        "tensors": {
            name: {
                "compile_time_arg": int(first),
                "common_arg": int(offset) // 4,
                "format": FORMAT_NAMES.get(int(code or -1), ""),
            }
            for first, offset, name, code in tensors
        },
        "tensor_tuples": {
            name: re.findall(r"\w+", of) for name, of in found(r"auto (\w+) = std::make_tuple\((.*)\)")
        },
        "scratchpads": {
            name: {"common_arg": int(argument), "bytes": int(size)}
            for name, argument, size in found(r"ScratchpadBindingToken (\w+)\{(\d+)u, (\d+)u")
        },
    }


def _formats(text: str, table: str) -> dict[int, str]:
    codes = map(int, re.findall(rf"{table}\[\d+\] = \{{([^}}]*)", text)[0].split(","))
    return {
        index: FORMAT_NAMES.get(code, f"format {code}") for index, code in enumerate(codes) if code != 255
    }
