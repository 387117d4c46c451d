"""Norms and softmax."""

from tilesim.predict.attributes import UnsupportedError
from tilesim.predict.calls import Call, Job, Settings


def norm(call: Call) -> Job:
    (source, *others), attributes = call.inputs, call.attributes
    if attributes["distributed_norm_stage"].name not in ("", "NOT_DISTRIBUTED"):
        raise UnsupportedError("A norm that is shared among chips is not simulated.")
    has_residual = (
        bool(others) and others[0].shape == source.shape and (source.shape[-2] > 1 or len(others) > 2)
    )
    weights = others[has_residual:]
    params = _rows(call) | {
        "rms": "RMS" in attributes["norm_type"].name or "rms" in call.row.op.lower(),
        "residual": has_residual,
        "gamma": len(weights) > 0,
        "beta": len(weights) > 1,
    }
    if weights:
        params["gamma_format"] = "float32" if weights[0].format == "float32" else "bfloat16"
        params["gamma_layout"] = weights[0].layout
    return Job("layer_norm", params)


def softmax(call: Call) -> Job:
    (source, *masks), attributes = call.inputs, call.attributes
    if call.ran("softmax_[hc]") or source.layout != "tile":
        raise UnsupportedError("Softmax is simulated only along the last axis of a tiled tensor.")
    params = _rows(call) | {
        "scale": 0.125 if attributes["scale"] else None,  # its value costs no time
        "numeric_stable": attributes["numeric_stable"].flag(),
        "math_approx_mode": attributes["math_approx_mode"].flag(),
    }
    if masks:
        params["mask"] = "causal" if attributes["is_causal_mask"].flag() else "padding"
        params["mask_format"] = masks[0].format
    return Job("softmax", params)


def _rows(call: Call) -> Settings:
    source, out = call.inputs[0], call.outputs[0]
    return {
        "shape": source.shape,
        "format": source.format,
        "output_format": out.format,
        "memory": source.memory,
        "output_memory": out.memory,
        "shard_shape": call.storage(source).get("shard_shape"),
        "math_fidelity": call.math_fidelity,
        "fp32_dest_acc_en": call.fp32_dest_acc_en,
    }
