"""Runs a captured program."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from tilesim.chip import Coordinates
from tilesim.engine.control import WORD_STRIDE
from tilesim.errors import InputError, KernelWarning
from tilesim.host.session import Session
from tilesim.metalium.captured import file, tensors
from tilesim.metalium.captured.l1_banks import cores_by_bank
from tilesim.metalium.execution import Numbering
from tilesim.metalium.kernel import CppKernel
from tilesim.outputs import check_writable, whole_file
from tilesim.program import Buffer, PerCore, Program, Tensor
from tilesim.reports.report import Report
from tilesim.workload.progress import show_progress
from tilesim.workload.running import findings, finished, simulating

_SPARE_DRAM = 1024
_ROLES = {"ncrisc": "reader", "compute": "compute", "brisc": "writer"}


def run_program(
    path: str | os.PathLike[str], *, seed: int = 0, outputs: Iterable[Path | None] = (), **options: Any
) -> tuple[Report, dict[str, NDArray[Any]]]:
    """The report, and every tensor by name unless the run is timing only. The options are a session's."""
    path = Path(path).expanduser()
    captured = file.read_program(path)
    kernels = [(each, _kernel(each, captured.device, path.parent)) for each in captured.kernels]
    check_writable(*outputs, options.get("trace") and Path(options["trace"]))
    device = {"preset": captured.device.arch, "grid": captured.device.grid}
    shown_in_report = warnings.catch_warnings(action="ignore", category=KernelWarning)
    with shown_in_report, Session(device, progress=simulating, **options) as session:
        _require_same_device(session, captured.device)
        made = tensors.make_all(session, captured.tensors, np.random.default_rng(seed))
        for bank in session._chip.banks:  # kernels round their reads up, past the last tensor too
            bank.contents.grow(bank.contents.size + _SPARE_DRAM, skipped=not session.values)
        # A kernel may work in place, and the inputs are saved as they were.
        inputs = [each.name for each in captured.tensors if each.role == "input"] * session.values
        arrays = {name: made[name].read() for name in inputs}
        kernel_cycles = _run(session, captured, kernels, made)
        arrays |= {
            name: tensor.read() for name, tensor in made.items() if session.values and name not in arrays
        }
        fields, _ = findings(session, None, {"workload": captured.name, "seed": seed, "params": {}})
        time = {
            "kernel_cycles": kernel_cycles,
            "kernel_microseconds": session.device.microseconds(kernel_cycles),
        }
    return finished(session, fields | {"facts": time}), arrays


def save_tensors(arrays: dict[str, NDArray[Any]], path: Path) -> None:
    """As `np.savez`, whose own parameters would take the place of a tensor named `file`."""
    with whole_file(path) as output, ZipFile(output, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)


def _run(
    session: Session,
    captured: file.ProgramFile,
    kernels: list[tuple[file.Kernel, CppKernel]],
    made: dict[str, Tensor],
) -> int:
    """Gives the cycles from the kernels' start to their end, which is what the card's profiler reports."""
    by_role: dict[str, Any] = {role: {} for role in _ROLES.values()}
    for each, kernel in kernels:
        for core in each.listed:
            if by_role[_ROLES[each.processor]].setdefault(core, kernel) is not kernel:
                raise InputError("bad_program", f"Core {core} has two kernels for its {each.processor}.")
    cores = sorted({core for each in captured.kernels for core in each.listed}, key=lambda core: core[::-1])
    configs = [each.config for each in captured.kernels if each.processor == "compute"] or [
        file.ComputeConfig()
    ]
    shared = {
        name: getattr(configs[0], name) for name in ("math_fidelity", "fp32_dest_acc_en", "dst_full_sync_en")
    }
    if any(getattr(config, name) != value for config in configs for name, value in shared.items()):
        raise InputError(
            "not_modelled", "tilesim does not model compute kernels of differing fidelity or Dst."
        )
    program = Program(
        captured.name,
        **by_role,
        buffers=_buffers(session, captured, made, configs),
        semaphores=[0] * max((each.id + 1 for each in captured.semaphores), default=0),
        dynamic_noc=any(each.noc_mode == "dynamic" for each in captured.kernels),
        **shared,
    )
    run = session.load(program)
    chip, loaded = session._chip, run._loaded
    for semaphore in captured.semaphores:
        address, word = (
            loaded.words_address + semaphore.id * WORD_STRIDE,
            semaphore.initial_value.to_bytes(4, "little"),
        )
        for core in chip.core_at.keys() & set(semaphore.listed):
            chip.core_at[core].contents.write(address, 4, word)

    def compile_kernel(each: file.Kernel, kernel: CppKernel) -> None:
        for core in [core for core in each.listed if core in chip.core_at][:1]:
            kernel._image(chip, loaded, _ROLES[each.processor], chip.core_at[core])

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        for done, _ in enumerate(threads.map(compile_kernel, *zip(*kernels, strict=True))):
            show_progress("Compiling kernels", done, len(kernels))
    handle = run.submit(captured.name, group=cores, args=[PerCore(cores)])
    return run.wait(handle).end_cycle - handle._command.start


def _kernel(described: file.Kernel, device: file.Device, folder: Path) -> CppKernel:
    arguments = {(x, y): words for x, y, words in described.runtime_args}
    beside = folder / described.source
    kernel = CppKernel(
        beside if os.path.isfile(beside) else described.source,
        defines=described.defines,
        compile_time_args=described.compile_time_args,
        named_compile_time_args=described.named_compile_time_args,
        runtime_args=lambda core: arguments.get(core, ()),
        common_runtime_args=described.common_runtime_args,
        noc=described.noc,
        math_approx_mode=described.config.math_approx_mode,
    )
    kernel._settings = replace(kernel._settings, bindings=described.bindings)
    kernel._numbering = Numbering(
        device.noc_x, device.noc_y, cores_by_bank(len(device.noc_x) * len(device.noc_y))
    )
    return kernel


def _require_same_device(session: Session, device: file.Device) -> None:
    if (len(set(device.noc_x)), len(set(device.noc_y))) != device.grid:
        raise InputError(
            "bad_program", "The device's noc_x and noc_y must name each column and row of its grid once."
        )
    if device.dram_banks != session.device.dram_banks:
        raise InputError("not_modelled", f"tilesim has no {device.arch} with {device.dram_banks} DRAM banks.")


def _buffers(
    session: Session, captured: file.ProgramFile, made: dict[str, Tensor], configs: list[file.ComputeConfig]
) -> list[Buffer]:
    """On each core, a buffer lies over a tensor, shares the storage of a larger one, or has its own."""
    described = sorted(
        [*captured.circular_buffers, *_scratchpads(captured, session.device.max_buffers)],
        key=lambda b: -b.bytes,
    )
    names = {
        index: name
        for each in captured.kernels
        if each.bindings
        for name, index in each.bindings.buffers.items()
    }
    shards = {
        (session._chip.cores[node].coordinates, block.address): tensor
        for tensor in made.values()
        if tensor.memory == "l1"
        for node, block in session._tensors.storage(tensor).blocks.items()
    }
    owners: dict[tuple[Coordinates, int], int] = {}
    buffers = []
    for each in described:
        groups: defaultdict[Tensor | int, list[Coordinates]] = defaultdict(list)
        for core in each.listed:
            groups[
                shards.get((core, each.address)) or owners.setdefault((core, each.address), each.index)
            ].append(core)
        is_whole = any(config.unpack_dst_formats.get(each.index) == "float32" for config in configs)
        for home, cores in groups.items():
            place: dict[str, Any] = {"tensor" if isinstance(home, Tensor) else "alias": home}
            if home == each.index:
                place = {"address": each.address}
            shape = each.index, each.bytes // each.page_bytes, each.format, each.page_bytes, cores
            name = each.name if isinstance(each, _Scratchpad) else names.get(each.index)
            buffers.append(Buffer(*shape, unpack_to_dest=is_whole, name=name, **place))
    return buffers


class _Scratchpad(file.CircularBuffer):
    name: str


def _scratchpads(captured: file.ProgramFile, most: int) -> list[file.CircularBuffer]:
    """Each is plain storage, so a buffer of one page with a spare index stands for it."""
    spare = sorted(set(range(most)) - {each.index for each in captured.circular_buffers})
    found: list[file.CircularBuffer] = []
    for kernel in captured.kernels:
        for name, each in kernel.bindings.scratchpads.items() if kernel.bindings else ():
            if not (spare and each.bytes and each.common_arg < len(kernel.common_runtime_args)):
                raise InputError(
                    "bad_program", f"The scratchpad {name} has no size, no address or no spare buffer."
                )
            place = {"address": kernel.common_runtime_args[each.common_arg], "cores": kernel.cores}
            sizes = {"bytes": each.bytes, "page_bytes": each.bytes}
            found.append(
                _Scratchpad.model_validate(
                    {"name": f"scratchpad {name}", "index": spare.pop(), "format": "uint8"} | place | sizes
                )
            )
    return found
