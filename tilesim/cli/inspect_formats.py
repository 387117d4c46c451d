"""What `tilesim inspect` finds out about each storage format."""

import math
import time
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tilesim.chip import DeviceSpec
from tilesim.errors import InputError
from tilesim.kernels.spmv.choice import CANNOT_HOLD, FORMATS, simulate, stored_bytes
from tilesim.kernels.spmv.groups import LANES
from tilesim.kernels.spmv.launch import VALUE_BYTES
from tilesim.numerics import format_named
from tilesim.sparse.formats import StoredMatrix, convert
from tilesim.sparse.formats.compositions import compose
from tilesim.sparse.formats.describe import describe
from tilesim.sparse.formats.graph import inspector_graph
from tilesim.sparse.formats.layout import lay_out
from tilesim.sparse.formats.stored import composition_for
from tilesim.workload.progress import Watcher

# Unless all are asked for, a simulation stops at this many times CSR's cycles, and a large one is left out.
_PATIENCE = 4
_QUICK_PRODUCTS = 3000
_MEASURES = (
    "stored_bytes",
    "padding",
    "inspector_seconds",
    "cycles",
    "microseconds",
    "break_even_products",
    "note",
)


class Comparison:
    """Checks its options at once, so that a slip is found before a large file is read."""

    def __init__(self, storages: list[str] | None, device: DeviceSpec, format: str, simulate: bool | None):
        self.storages = list(dict.fromkeys(["csr", *(storages or FORMATS)]))
        self.device, self.format, self.simulate = device, format_named(format).name, simulate
        if self.format not in VALUE_BYTES:
            raise InputError("bad_value", f"--format must be one of {', '.join(VALUE_BYTES)}, not {format}.")
        for storage in self.storages:
            compose(storage)

    def of(self, matrix: csr_array, show: Watcher, *, graph: bool) -> dict[str, Any]:
        # No cost depends on the values, and ones fit every number format.
        pattern = csr_array(
            (np.ones(matrix.nnz, np.float32), matrix.indices, matrix.indptr), shape=matrix.shape
        )
        rows: list[dict[str, Any]] = []
        for done, storage in enumerate(self.storages):
            show(f"Trying {storage}", done, len(self.storages))
            composition, _ = composition_for(pattern, storage, LANES)
            layout = lay_out(composition)
            row = {"storage": storage, "transformations": [str(step) for step in composition.steps]}
            row |= {"inspector_passes": inspector_graph(layout, layout.needed).passes._asdict()}
            rows.append(row | dict.fromkeys(_MEASURES) | (describe(composition) if graph else {}))
            try:
                self._measure(pattern, rows[-1], rows[0]["cycles"])
            except InputError as error:
                if error.code not in CANNOT_HOLD:
                    raise
                rows[-1]["note"] = error.message
        timed = [row for row in rows if row["cycles"] is not None]
        fastest = min(timed, key=lambda row: row["cycles"])["storage"] if timed else None
        return {"device": self.device.name, "format": self.format, "formats": rows, "fastest": fastest}

    def _measure(self, matrix: csr_array, row: dict[str, Any], csr_cycles: int | None) -> None:
        stored, seconds = _timed_conversion(matrix, row["storage"])
        slots = stored.arrays["A"].size
        row["stored_bytes"] = stored_bytes(stored, self.format)
        row["padding"] = 1 - matrix.nnz / slots if slots else 0.0
        row["inspector_seconds"] = seconds
        if self.simulate is False:
            return
        if self.simulate is None and _tile_products(stored) > _QUICK_PRODUCTS:
            row["note"] = "What is slow to simulate was left out; --simulate counts its cycles."
            return
        most = _PATIENCE * csr_cycles if csr_cycles and not self.simulate else None
        cycles = simulate(self.device, stored, format=self.format, form="tree", max_cycles=most)
        if cycles is None:
            row["note"] = (
                f"{stored.storage} takes over {_PATIENCE} times the cycles of csr; --simulate counts them."
            )
            return
        row["cycles"], row["microseconds"] = cycles, self.device.microseconds(cycles)
        if csr_cycles is not None and cycles < csr_cycles:
            row["break_even_products"] = math.ceil(
                1e6 * seconds / self.device.microseconds(csr_cycles - cycles)
            )


def _tile_products(stored: StoredMatrix) -> int:
    """About how many the executor takes, which is what a simulation's time follows."""
    slots = stored.arrays["A"].size
    if stored.lanes == 1:
        return slots // 128
    return int(slots // LANES**2 + min(slots, stored.shape[0]) // LANES)


def _timed_conversion(matrix: csr_array, storage: str) -> tuple[StoredMatrix, float]:
    """The best of a few runs, if they are short: the first also derives the inspector."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.05:
        start = time.perf_counter()
        stored = convert(matrix, storage, lanes=LANES)
        times.append(time.perf_counter() - start)
    return stored, min(times)
