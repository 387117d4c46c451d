"""Runs a user's ttnn script on a mock device, and writes down the programs that it builds.

`tilesim capture` runs this file in ttnn's own Python, where tilesim is not installed. ttnn has no way to look
into a program from Python, so this calls Metalium's library, and reads libstdc++'s containers, with ctypes.
"""

import ctypes
import importlib.metadata
import importlib.util
import json
import os
import runpy
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

VERSION = "0.81"
_PROGRAM, _KERNEL = "2tt8tt_metal6detail11ProgramImpl", "2tt8tt_metal6Kernel"
_STRING = "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
_Word = ctypes.c_uint64


class _Returned(ctypes.Structure):
    """Room for an object that a function returns by value."""

    _fields_ = (("words", _Word * 4),)


def capture(file: str | os.PathLike[str], call: Callable[..., Any], **inputs: Any) -> None:
    """Save the one program that `call(*inputs)` launches. An input is a tensor, or `(tensor, low, high)`."""
    ranged = {name: each if isinstance(each, tuple) else (each, -1, 1) for name, each in inputs.items()}
    device = next(iter(ranged.values()))[0].device() if ranged else None
    tensors = [_tensor(name, "input", each) | {"range": ends} for name, (each, *ends) in ranged.items()]
    _recorder.programs.clear()
    held = _addresses(device) if device else set()
    result = call(*(each for each, *_ in ranged.values()))
    if len(_recorder.programs) != 1:
        raise RuntimeError(
            f"The call for {file} launches {len(_recorder.programs)} programs, and a file holds one."
        )
    outputs = [
        each for each in (result if isinstance(result, list | tuple) else [result]) if each is not None
    ]
    for number, each in enumerate(outputs):
        tensors.append(_tensor(f"out{number}" if outputs[1:] else "out", "output", each))
        device = each.device()
    if ranged and _addresses(device) - held - {each["address"] for each in tensors}:
        raise RuntimeError(
            f"The call for {file} has the host fill a tensor of its own, which a file cannot hold."
        )
    record = {
        "file": os.path.abspath(file),
        "device": _device(device),
        "tensors": tensors,
    } | _recorder.programs[0]
    with (_recorder.folder / "records.jsonl").open("a") as records:
        print(json.dumps(record | {"ttnn": importlib.metadata.version("ttnn")}), file=records)


def _addresses(device: Any) -> set[int]:
    import ttnn

    return {buffer.address for buffer in ttnn._ttnn.reports.get_buffers([device])}


def _tensor(name: str, role: str, tensor: Any) -> dict[str, Any]:
    import ttnn

    config = tensor.memory_config()
    described: dict[str, Any] = {
        "name": name,
        "role": role,
        "shape": list(tensor.shape),
        "padded_shape": list(tensor.padded_shape),
        "format": tensor.dtype.name.lower(),
        "layout": tensor.layout.name.lower(),
        "memory": config.buffer_type.name.lower(),
        "address": tensor.buffer_address(),
        "page_bytes": tensor.buffer_page_size(),
        "aligned_page_bytes": tensor.buffer_aligned_page_size(),
        "pages": tensor.buffer_num_pages(),
    }
    if tensor.is_sharded():
        if not (spec := config.shard_spec):
            raise RuntimeError(f"{name} is sharded in more than two dimensions, which a file cannot hold.")
        cores = ttnn.corerange_to_cores(spec.grid, None, spec.orientation == ttnn.ShardOrientation.ROW_MAJOR)
        kind = config.memory_layout.name.lower().removesuffix("_sharded")
        described["shards"] = {"kind": kind, "shape": list(spec.shape), "cores": [[c.x, c.y] for c in cores]}
    return described


def _device(device: Any) -> dict[str, Any]:
    import ttnn

    grid, place = device.compute_with_storage_grid_size(), device.worker_core_from_logical_core
    return {
        "arch": device.arch().name.lower().removesuffix("_b0"),
        "grid": [grid.x, grid.y],
        "dram_banks": device.dram_grid_size().x,
        "noc_x": [place(ttnn.CoreCoord(x, 0)).x for x in range(grid.x)],
        "noc_y": [place(ttnn.CoreCoord(0, y)).y for y in range(grid.y)],
    }


class _Recorder:
    def __init__(self, folder: Path, package: Path) -> None:
        self.folder = folder
        self.programs: list[dict[str, Any]] = []
        self._writes: list[tuple[int, int, int, list[int]]] = []
        hooks = ctypes.CDLL(str(folder / "hooks.so"), ctypes.RTLD_GLOBAL)
        self._metal = ctypes.CDLL(str(package / "build/lib/libtt_metal.so"))
        self._callbacks = {
            "on_program": ctypes.CFUNCTYPE(None, _Word, _Word)(self._program),
            "on_write": ctypes.CFUNCTYPE(None, _Word, ctypes.c_uint32, _Word, _Word, _Word)(self._written),
        }
        for name, callback in self._callbacks.items():
            ctypes.c_void_p.in_dll(hooks, name).value = ctypes.cast(callback, ctypes.c_void_p).value

    def _written(self, data: int, size: int, x: int, y: int, address: int) -> None:
        self._writes.append((x, y, address, _array(ctypes.c_uint32, data, size // 4)))

    def _program(self, program: int, mesh: int) -> None:
        """Have Metalium lay the program out, and write its buffers and semaphores to each core."""
        inner, device = (
            _at(program),
            self._call("_ZNK2tt8tt_metal11distributed10MeshDevice10get_deviceEi", mesh, 0),
        )
        self._call(f"_ZN{_PROGRAM}20compile_and_allocateEPNS0_7IDeviceEb", inner, mesh, 1)
        self._call(f"_ZN{_PROGRAM}16finalize_offsetsEPNS0_7IDeviceE", inner, mesh)
        self._writes = []
        configure = "_ZN2tt8tt_metal13slow_dispatch26ConfigureDeviceWithProgramERNS0_7IDeviceERNS0_7ProgramEb"
        self._call(configure, device, program, 1)
        handles = range(self._call(f"_ZNK{_PROGRAM}11num_kernelsEv", inner))
        kernels = (
            self._call(f"_ZNK{_PROGRAM}10get_kernelEj", inner, n, gives=_Returned).words[0] for n in handles
        )
        self.programs.append({"writes": list(self._writes), "kernels": list(map(self._kernel, kernels))})

    def _kernel(self, kernel: int) -> dict[str, Any]:
        computes = (
            _at(kernel)
            == ctypes.addressof(_Word.in_dll(self._metal, "_ZTVN2tt8tt_metal13ComputeKernelE")) + 16
        )
        kind = f"_ZNK2tt8tt_metal{'13Compute' if computes else '18DataMovement'}Kernel"
        processor = self._call(f"{kind}25get_kernel_processor_typeEi", kernel, 0, gives=ctypes.c_uint32)
        found: dict[str, Any] = {
            "processor": "compute" if computes else ("brisc", "ncrisc")[processor],
            "defines": {},
        }
        self._visit(
            f"{kind}15process_definesESt8functionIFvRK{_STRING}SA_EE",
            kernel,
            lambda name, value: found["defines"].update({_string(name): _string(value)}),
        )
        self._visit(
            f"_ZNK{_KERNEL}25process_compile_time_argsESt8functionIFvRKSt6vectorIjSaIjEEEE",
            kernel,
            lambda vector, _: found.update(compile_time_args=_vector(ctypes.c_uint32, vector)),
        )
        ranges = self._call(f"_ZNK{_KERNEL}18logical_corerangesEv", kernel, gives=_Returned)
        corners = _vector(_Word, ctypes.addressof(ranges))
        found["cores"] = [corners[n : n + 4] for n in range(0, len(corners), 4)]
        found["runtime_args"] = [[x, y, self._arguments(kernel, x, y)] for x, y in _cores(found["cores"])]
        found["common_runtime_args"] = _vector(
            ctypes.c_uint32, self._call(f"_ZN{_KERNEL}19common_runtime_argsEv", kernel)
        )
        name = _string(self._call(f"_ZNK{_KERNEL}20get_full_kernel_nameB5cxx11Ev", kernel))
        generated = self.folder.glob(f"cache/*/kernels/{name.strip('/')}/*.*")
        return found | {"generated": "\n".join(path.read_text() for path in sorted(generated))}

    def _arguments(self, kernel: int, x: int, y: int) -> list[int]:
        core = (_Word * 2)(x, y)
        vector = self._call(f"_ZN{_KERNEL}12runtime_argsERKNS_7xy_pairE", kernel, ctypes.addressof(core))
        return _vector(ctypes.c_uint32, vector)

    def _call(self, symbol: str, *arguments: int, gives: Any = _Word) -> Any:
        function = self._metal[symbol]
        function.restype = gives
        return function(*map(_Word, arguments))

    def _visit(self, symbol: str, kernel: int, visitor: Callable[[int, int], None]) -> None:
        """Call a method that takes a std::function, which is two words and two pointers to code."""
        invoke = ctypes.CFUNCTYPE(None, _Word, _Word, _Word)(lambda _, first, second: visitor(first, second))
        manage = ctypes.CFUNCTYPE(_Word)(lambda: 0)
        function = (ctypes.c_void_p * 4)(
            0, 0, *(ctypes.cast(each, ctypes.c_void_p) for each in (manage, invoke))
        )
        self._call(symbol, kernel, ctypes.addressof(function))


def _cores(rectangles: list[list[int]]) -> Iterator[tuple[int, int]]:
    return ((x, y) for x0, y0, x1, y1 in rectangles for y in range(y0, y1 + 1) for x in range(x0, x1 + 1))


def _at(address: int) -> int:
    return _Word.from_address(address).value


def _array(element: Any, address: int, length: int) -> list[int]:
    return list((element * length).from_address(address)) if length else []


def _vector(element: Any, address: int) -> list[int]:
    return _array(element, _at(address), (_at(address + 8) - _at(address)) // ctypes.sizeof(element))


def _string(address: int) -> str:
    return ctypes.string_at(_at(address), _at(address + 8)).decode()


def _make_root(root: Path, package: Path) -> None:
    """Metalium will not start without its own compiler, which is never run."""
    (root / "runtime/sfpi/compiler/bin").mkdir(parents=True)
    for part in ("tt_metal", "ttnn", "build", "runtime/hw"):
        (root / part).symlink_to(package / part)
    (root / "runtime/sfpi/compiler/bin/riscv-tt-elf-g++").symlink_to("/bin/echo")
    os.environ["TT_METAL_RUNTIME_ROOT"] = str(root)


if __name__ == "__main__":
    _, _folder, *sys.argv = sys.argv
    _package = importlib.util.find_spec("ttnn")
    if not (_package and _package.origin and importlib.metadata.version("ttnn").startswith(f"{VERSION}.")):
        sys.exit(
            f"{sys.executable} needs the ttnn wheel, at version {VERSION}. Name another Python with --python."
        )
    _make_root(Path(_folder, "root"), Path(_package.origin).parent)
    _recorder = _Recorder(Path(_folder), Path(_package.origin).parent)
    sys.modules["tilesim_capture"] = sys.modules["__main__"]
    sys.path.insert(0, str(Path(sys.argv[0]).absolute().parent))
    runpy.run_path(sys.argv[0], run_name="__main__")
