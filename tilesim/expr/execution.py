"""Puts a compiled expression's inputs on the device, and runs its kernels in turn."""

from collections.abc import Hashable
from typing import NamedTuple

import ml_dtypes
import numpy as np

from tilesim.errors import InputError
from tilesim.expr.compilation import Compiled
from tilesim.expr.graph import Node
from tilesim.expr.intermediates import last_readers
from tilesim.expr.ir import ROW_MAJOR, TILED, Instruction
from tilesim.expr.kernel import Kernel, Memory
from tilesim.expr.operations import Array
from tilesim.host.result import Result
from tilesim.host.session import Session, require_own
from tilesim.numerics import TILE, format_named
from tilesim.program import Tensor


class Executed(NamedTuple):
    """`stored` has the lines of each load as the device held them, and `passed` each value between kernels.

    Both are empty if the session skips values.
    """

    tensor: Tensor
    results: list[Result]
    stored: dict[Instruction, Array]
    passed: dict[Node, Array]


def execute(session: Session, compiled: Compiled, *, stand_ins: bool = False) -> Executed:
    """With `stand_ins`, inputs that are tensors of another session are replaced by ones like them."""
    tensors: dict[Node, Tensor] = {}
    owned: dict[Node, Tensor] = {}
    lines: dict[Hashable, Array] = {}
    passed: dict[Node, Array] = {}
    results, last = [], last_readers(compiled.kernels)
    try:
        for node in compiled.graph.nodes:
            if node.source:
                load = node.source.load
                if isinstance(load.data, Tensor) and not stand_ins:
                    require_own(session, load.data)
                    tensors[node] = load.data
                else:
                    tensors[node] = owned[node] = _upload(session, node)
                if session.values:
                    lines[id(load.data), compiled.shapes[load]] = _lines_of(tensors[node], node)
        for position, kernel in enumerate(compiled.kernels):
            for node in kernel.outputs:
                tensors[node] = owned[node] = _allocate(session, compiled, node)
            results.append(_run(session, kernel, f"kernel {position + 1}", tensors))
            if session.values:
                passed |= {
                    n: _narrow_copy(tensors[n], n) for n in kernel.outputs if n is not compiled.graph.root
                }
            for node in [node for node in owned if last.get(node) == position]:
                owned.pop(node).free()
    except InputError:  # nothing was cut off, so the session can go on once it has its memory back
        for tensor in owned.values():
            tensor.free()
        raise
    loads = [each for each in compiled.function.instructions if each.op == "load" and session.values]
    stored = {load: lines[id(load.data), compiled.shapes[load]] for load in loads}
    return Executed(tensors[compiled.graph.root], results, stored, passed)


def _upload(session: Session, node: Node) -> Tensor:
    assert node.source and node.source.load.data is not None
    data, number_format = node.source.load.data, format_named(node.source.format)
    if isinstance(data, Tensor):
        return session.empty(data.shape, data.format, data.layout, memory=data.memory, name=node.name)
    lines = data.reshape(node.sides[0], -1)
    if session.values:
        sizes = np.abs(lines[:, : node.sides[1]].astype(np.float64))
        largest = sizes.max(where=np.isfinite(sizes), initial=0)
        if largest > number_format.largest:
            raise InputError(
                "value_out_of_range",
                f"{node.name} has the value {largest:g}, too large for {number_format.name}.",
            )
    return session.tensor(
        lines, number_format.name, ROW_MAJOR if node.source.is_flat else TILED, name=node.name
    )


def _lines_of(tensor: Tensor, node: Node) -> Array:
    return tensor.read().reshape(node.sides[0], -1)[:, : node.sides[1]]


def _narrow_copy(tensor: Tensor, node: Node) -> Array:
    """Its values in 16 bits if those hold them exactly, since many may be kept."""
    lines = _lines_of(tensor, node)
    return lines if tensor.format in ("float32", "float16") else lines.astype(ml_dtypes.bfloat16)


def _allocate(session: Session, compiled: Compiled, node: Node) -> Tensor:
    number_format = compiled.target.stored_format(node)
    name = "result" if node is compiled.graph.root else str(node)
    if node.op != "untilize":
        return session.empty(node.sides, number_format, memory=compiled.home(node), name=name)
    # Kernels leave the padding after each line alone, so it starts as zeros.
    shape = node.sides[0], compiled.function.store.length // node.sides[0]
    return session.tensor(np.broadcast_to(np.float32(0), shape), number_format, ROW_MAJOR, name=name)


def _run(session: Session, kernel: Kernel, name: str, tensors: dict[Node, Tensor]) -> Result:
    masks = zeros = None
    if slot := kernel.constants.mask_slot:
        masks = session.tensor(kernel.constants.masks(), slot.format, name="masks")
    if any(node.op == "tilize" and node.is_ragged for node in kernel.nodes):
        zeros = session.tensor(np.zeros((session.device.dram_banks, TILE, TILE)), "float32", name="zeros")
    run = session.load(kernel.program(name, Memory(tensors, masks, zeros)))
    result = run.wait(run.submit(name, group=kernel.cores, exclusive=True))
    run.stop()
    for tensor in filter(None, (masks, zeros)):
        tensor.free()
    return result
