"""Element-wise operations."""

from tilesim.numerics import TILE
from tilesim.predict.attributes import UnsupportedError
from tilesim.predict.calls import Call, Job, Settings, functions
from tilesim.predict.profile import Operand

# TT-NN's operations that are one of the workload's, and then a function.
_COMPOUND = {
    **{comparison: ("sub", f"{comparison}z") for comparison in ("eq", "ne", "lt", "le", "gt", "ge")},
    "gte": ("sub", "gez"),
    "lte": ("sub", "lez"),
    "squared_difference": ("sub", "square"),
    "bias_gelu": ("add", "gelu"),
    "logical_and": ("mul", "nez"),
    "logical_or": ("add", "nez"),
}


def unary(call: Call) -> Job:
    chain = call.attributes["op_chain"]
    if not chain.calls():
        raise UnsupportedError("Its attributes name no function.")
    return Job("eltwise", typecast(call).params | {"functions": functions(chain)})


def typecast(call: Call) -> Job:
    params = {"a": _operand(call, call.inputs[0]), "out": call.storage(call.outputs[0])}
    return Job("eltwise", params | {"fp32_dest_acc_en": call.fp32_dest_acc_en})


def binary(call: Call) -> Job:
    attributes, out = call.attributes, call.outputs[0]
    name = attributes["binary_op_type|math_op|op_type"].name.lower().removesuffix("_fast")
    op, *after = _COMPOUND.get(name, (name,))
    is_vector = attributes["is_sfpu"].flag() or call.ran("sfpu")
    params: Settings = {
        "op": op,
        "a": _operand(call, call.inputs[0]),
        "out": call.storage(out),
        "unit": "vector" if is_vector else "matrix",
        "a_functions": functions(attributes["lhs_activations|input_tensor_a_activation"]),
        "b_functions": functions(attributes["rhs_activations"]),
        "functions": [*after, *functions(attributes["post_activations|activations|fused_activations"])],
    }
    if op == "div" and not is_vector:
        params |= {"op": "mul", "b_functions": [*params["b_functions"], "recip"]}
    if attributes["scalar"] or len(call.inputs) == 1:
        return Job("eltwise", params | {"scalar": 2})  # its value costs no time
    params["reader_broadcasts"] = call.ran("binary_ng") and not call.ran(
        r"binary(_sfpu)?_(row|col|scalar)\w*_bcast"
    )
    return Job("eltwise", params | {"b": _operand(call, call.inputs[1])})


def _operand(call: Call, tensor: Operand) -> Settings:
    """In whole tiles, but for an axis that is broadcast. Older profiles show that as a whole tile."""
    sizes = zip(tensor.shape[-2:], call.outputs[0].shape[-2:], strict=True)
    sides = (1 if own in (1, TILE) and own < whole else own + -own % TILE for own, whole in sizes)
    return call.array(tensor) | {"shape": (*tensor.shape[:-2], *sides)}
