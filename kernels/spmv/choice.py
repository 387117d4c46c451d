"""Comparing storage formats by simulating them."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

import tilesim as ts
from tilesim.sparse import StoredMatrix, convert

from .groups import LANES
from .launch import VALUE_BYTES, index_arrays, lanes_share_x, multiply

FORMATS = ("csr", "coo", "ell", "dia", "bcsr", "sliced_ell", "block_diagonal")
RCM = ("reorder_iterations(rcm)", "reorder_data(rcm)")

# A format that cannot hold the matrix, on the host or in L1.
CANNOT_HOLD = ("padding_explodes", "limit_exceeded", "l1_overflow")


def stored_bytes(stored: StoredMatrix, format: str) -> int:
    indices = sum(array.size for array in index_arrays(stored).values())
    return VALUE_BYTES[format] * stored.arrays["A"].size + 4 * indices


def simulate(
    device: ts.DeviceSpec, stored: StoredMatrix, *, format: str, form: str, max_cycles: int | None = None
) -> int | None:
    """The cycles of one product, or None if it takes more than `max_cycles`."""
    if max_cycles is not None and _least_cycles(device, stored) > max_cycles:
        return None
    x = np.zeros(stored.shape[1])
    try:
        with ts.Session(device, values=False, checks=False) as session:
            return multiply(session, stored, x, format=format, form=form, max_cycles=max_cycles).cycles
    except ts.KernelError as error:
        if error.code != "cycle_limit":
            raise
        return None


def _least_cycles(device: ts.DeviceSpec, stored: StoredMatrix) -> float:
    """What copying x into place alone would take, if all cores shared it evenly."""
    elements = stored.arrays["A"].size // (stored.lanes if lanes_share_x(stored) else 1)
    return elements * (device.dataflow.load_cycles + device.dataflow.store_cycles) / device.core_count


def fastest(
    device: ts.DeviceSpec, matrix: csr_array, candidates: list[list[Any]], *, format: str, form: str
) -> tuple[list[Any], list[dict[str, object]]]:
    """The candidate with the fewest cycles, and a row about each. One that falls behind is stopped there."""
    best, least, refusals = None, None, []
    rows: list[dict[str, object]] = []
    for done, steps in enumerate(candidates):
        ts.show_progress("Comparing storage formats", done, len(candidates))
        row: dict[str, object] = {"storage": ", ".join(map(str, steps)), "cycles": None, "note": "slower"}
        rows.append(row)
        try:
            stored = convert(matrix, steps, lanes=LANES)
            cycles = simulate(device, stored, format=format, form=form, max_cycles=least)
        except ts.InputError as error:
            if error.code not in CANNOT_HOLD:
                raise
            row["note"] = "cannot hold it"
            refusals.append(error)
            continue
        if cycles is not None:
            row |= {"cycles": cycles, "note": ""}
            if least is None or cycles < least:
                best, least = steps, cycles
    if best is None:
        raise refusals[0]
    return best, rows
