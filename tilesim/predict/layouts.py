"""Changes of layout and of memory."""

from collections.abc import Callable
from math import gcd, prod
from typing import Any

from tilesim.predict.attributes import UnsupportedError
from tilesim.predict.calls import Call, Job
from tilesim.predict.elementwise import typecast
from tilesim.predict.profile import Operand

_MOST_TABLE_ROWS = 4096  # lookups in a longer table take the same time
_SWAPS = {"WH": (0, 1, 3, 2), "HC": (0, 2, 1, 3), "CN": (1, 0, 2, 3)}


def copy(call: Call) -> Job:
    source, out = call.inputs[0], call.outputs[0]
    if source.format != out.format:
        return typecast(call)
    is_alike = source.sharding and source.sharding == out.sharding
    if is_alike and not source.shard_shape and call.is_reshard:
        raise UnsupportedError("No earlier row says how its input is sharded.")
    if source.layout != "tile" and source.sharding == out.sharding == "height":
        rows = gcd(call.shard_shape(source)[0], call.shard_shape(out)[0])  # which stay together, as one page
        shape = -(-prod(source.shape[:-1]) // rows), rows * source.shape[-1]
        held, wanted = (
            call.storage(each) | {"shard_shape": (call.shard_shape(each)[0] // rows, shape[1])}
            for each in (source, out)
        )
        return Job("layout", {"op": "copy", "input": held | {"shape": shape}, "out": wanted})
    return _job(call, "copy", source, out)


def transpose(call: Call) -> Job:
    dims = call.attributes["dims"].integers
    axes = (
        (*range(4 - len(dims)), *(4 - len(dims) + dim for dim in dims))
        if dims
        else _SWAPS.get(call.attributes["dim"].name)
    )
    if not axes or len(axes) > 4:
        raise UnsupportedError("Its attributes give no order of four axes.")
    if call.inputs[0].layout != "tile" and axes[-1] != 3:
        raise UnsupportedError("A transpose of the last axis of a row-major tensor is not simulated.")
    return _job(call, "transpose", call.inputs[0], call.outputs[0], axes=axes)


def reshape(call: Call) -> Job:
    source, out = call.inputs[0], call.outputs[0]
    if source.layout != "tile" and source.shape[-1] != out.shape[-1]:
        raise UnsupportedError("A reshape of the last axis of a row-major tensor is not simulated.")
    return _job(call, "reshape", source, out, shape=out.shape)


def take_slice(call: Call) -> Job:
    source, out = call.inputs[0], call.outputs[0]
    if set(call.attributes["step"].integers) - {1}:
        raise UnsupportedError("A slice with a step is not simulated.")
    start = [0, 0, 0, 0, *call.attributes["slice_start|output_tensor_start"].integers][-4:]
    if source.layout != "tile":  # only the wanted part of each row is read
        start[-1], source = 0, source._replace(shape=(*source.shape[:-1], out.shape[-1]))
    stop = [first + size for first, size in zip(start, out.shape, strict=True)]
    return _job(call, "slice", source, out, start=start, stop=stop)


def concat(call: Call) -> Job:
    (first, *others), out = call.inputs, call.outputs[0]
    axis = next((axis for axis in range(4) if first.shape[axis] != out.shape[axis]), 3)
    if first.layout != "tile" and axis == 3:
        raise UnsupportedError("Joining row-major tensors along their last axis is not simulated.")
    if sum(each.shape[axis] for each in call.inputs) != out.shape[axis]:
        raise UnsupportedError("The row does not list all of its inputs.")
    return _job(call, "concat", first, out, others=list(map(call.array, others)), axis=axis)


def between_rows_and_tiles(op: str) -> Callable[[Call], Job]:
    def translate(call: Call) -> Job:
        source, out = call.inputs[0], call.outputs[0]
        if source.sharding or out.sharding:
            raise UnsupportedError("It is simulated only for interleaved tensors.")
        rows = source if op == "tilize" else out
        return _job(call, op, source._replace(shape=rows.shape), out)

    return translate


def embedding(call: Call) -> Job:
    (indices, table), out = call.first(2), call.outputs[0]
    table = table._replace(shape=(min(table.shape[-2], _MOST_TABLE_ROWS), table.shape[-1]))
    listed = indices._replace(shape=(prod(indices.shape[:-1]), indices.shape[-1]), format="uint32")
    return _job(call, "embedding", table, out, indices=call.array(listed))


def split_heads(call: Call) -> Job:
    """Queries, keys and values are made as one tensor of all their heads."""
    source, out = call.inputs[0], call.outputs[0]
    if source.sharding or out.sharding:
        raise UnsupportedError("Splitting the heads of a sharded sequence is not simulated.")
    heads = sum(each.shape[1] for each in call.outputs)
    width = sum(each.shape[-1] for each in call.inputs)
    return _job(call, "split_heads", source._replace(shape=(*source.shape[:-1], width)), out, heads=heads)


def concat_heads(call: Call) -> Job:
    return _job(call, "concat_heads", call.inputs[0], call.outputs[0])


def split_decode_heads(call: Call) -> Job:
    """Each user's row becomes a matrix of heads on a core of its own."""
    source, (_, users, _, size) = call.inputs[0], call.outputs[0].shape
    heads = source.shape[-1] // size
    source = source._replace(shape=(users, heads * size))
    out = {"format": source.format, "shard_shape": (heads, size)}
    params = {"op": "reshape", "input": call.array(source), "shape": (users, heads, size), "out": out}
    return Job("layout", params)


def concat_decode_heads(call: Call) -> Job:
    source, out = call.inputs[0], call.outputs[0]
    (_, users, _, size), width = source.shape, out.shape[-1]
    held = call.array(source) | {"shape": (users, width // size, size), "shard_shape": (width // size, size)}
    out_storage = {"format": source.format, "shard_shape": (users, size)}
    return Job("layout", {"op": "reshape", "input": held, "shape": (users, width), "out": out_storage})


def _job(call: Call, op: str, source: Operand, out: Operand, **others: Any) -> Job:
    return Job("layout", {"op": op, "input": call.array(source), "out": call.storage(out), **others})
