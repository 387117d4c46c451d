"""A discrete-event simulator of many-core accelerators, with kernels written in Python."""

from typing import TYPE_CHECKING

from tilesim.lazy import imported_on_use

if TYPE_CHECKING:
    from tilesim.api import Compute, Dataflow
    from tilesim.chip import DeviceSpec, load_device, nearest_cores
    from tilesim.errors import InputError, KernelError, KernelWarning, TilesimError
    from tilesim.host.banded import Banded
    from tilesim.host.result import CoreResult, Result
    from tilesim.host.run import Handle, Run
    from tilesim.host.session import Session
    from tilesim.metalium.kernel import CppKernel
    from tilesim.numerics import VectorFunction
    from tilesim.predict import predict_profile
    from tilesim.program import Arrival, Buffer, Group, PerCore, Program, Rect, Tensor, reduce_route
    from tilesim.reports.comparison import diff
    from tilesim.reports.explanation import explain
    from tilesim.reports.report import Report
    from tilesim.workload.operands import DenseOperand, SparseOperand
    from tilesim.workload.outcome import Outcome
    from tilesim.workload.params import FloatFormat, MathFidelity, NumberFormat, Params
    from tilesim.workload.progress import show_progress
    from tilesim.workload.running import report, run_workload

_NAMES_BY_MODULE = {
    "api": ("Compute", "Dataflow"),
    "chip": ("DeviceSpec", "load_device", "nearest_cores"),
    "errors": ("InputError", "KernelError", "KernelWarning", "TilesimError"),
    "host.banded": ("Banded",),
    "host.result": ("CoreResult", "Result"),
    "host.run": ("Handle", "Run"),
    "host.session": ("Session",),
    "metalium.kernel": ("CppKernel",),
    "numerics": ("VectorFunction",),
    "predict": ("predict_profile",),
    "program": ("Arrival", "Buffer", "Group", "PerCore", "Program", "Rect", "Tensor", "reduce_route"),
    "reports.comparison": ("diff",),
    "reports.explanation": ("explain",),
    "reports.report": ("Report",),
    "workload.operands": ("DenseOperand", "SparseOperand"),
    "workload.outcome": ("Outcome",),
    "workload.params": ("FloatFormat", "MathFidelity", "NumberFormat", "Params"),
    "workload.progress": ("show_progress",),
    "workload.running": ("report", "run_workload"),
}

__all__ = [
    "Arrival",
    "Banded",
    "Buffer",
    "Compute",
    "CoreResult",
    "CppKernel",
    "Dataflow",
    "DenseOperand",
    "DeviceSpec",
    "FloatFormat",
    "Group",
    "Handle",
    "InputError",
    "KernelError",
    "KernelWarning",
    "MathFidelity",
    "NumberFormat",
    "Outcome",
    "Params",
    "PerCore",
    "Program",
    "Rect",
    "Report",
    "Result",
    "Run",
    "Session",
    "SparseOperand",
    "Tensor",
    "TilesimError",
    "VectorFunction",
    "diff",
    "explain",
    "load_device",
    "nearest_cores",
    "predict_profile",
    "reduce_route",
    "report",
    "run_workload",
    "show_progress",
]

if not TYPE_CHECKING:  # or type checkers would accept any name
    __getattr__, __dir__ = imported_on_use(__name__, _NAMES_BY_MODULE)
