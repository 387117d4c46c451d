"""A discrete-event simulator of many-core accelerators, with kernels written in Python."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilesim.api import Compute, Dataflow
    from tilesim.chip import DeviceSpec, load_device
    from tilesim.errors import InputError, KernelError, TilesimError
    from tilesim.host.result import CoreResult, Result
    from tilesim.host.run import Handle, Run
    from tilesim.host.session import Session
    from tilesim.program import Arrival, Buffer, Group, PerCore, Program, Rect, Tensor, reduce_route
    from tilesim.workload.operands import DenseOperand, SparseOperand
    from tilesim.workload.outcome import Outcome
    from tilesim.workload.params import FloatFormat, MathFidelity, NumberFormat, Params
    from tilesim.workload.progress import show_progress

# A name's module is imported when the name is first used, so that `tilesim --help` starts quickly.
_NAMES_BY_MODULE = {
    "api": ("Compute", "Dataflow"),
    "chip": ("DeviceSpec", "load_device"),
    "errors": ("InputError", "KernelError", "TilesimError"),
    "host.result": ("CoreResult", "Result"),
    "host.run": ("Handle", "Run"),
    "host.session": ("Session",),
    "program": ("Arrival", "Buffer", "Group", "PerCore", "Program", "Rect", "Tensor", "reduce_route"),
    "workload.operands": ("DenseOperand", "SparseOperand"),
    "workload.outcome": ("Outcome",),
    "workload.params": ("FloatFormat", "MathFidelity", "NumberFormat", "Params"),
    "workload.progress": ("show_progress",),
}

__all__ = [
    "Arrival",
    "Buffer",
    "Compute",
    "CoreResult",
    "Dataflow",
    "DenseOperand",
    "DeviceSpec",
    "FloatFormat",
    "Group",
    "Handle",
    "InputError",
    "KernelError",
    "MathFidelity",
    "NumberFormat",
    "Outcome",
    "Params",
    "PerCore",
    "Program",
    "Rect",
    "Result",
    "Run",
    "Session",
    "SparseOperand",
    "Tensor",
    "TilesimError",
    "load_device",
    "reduce_route",
    "show_progress",
]

if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                globals()[name] = getattr(import_module(f"tilesim.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'tilesim' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return __all__
