"""Scaled dot-product attention."""

from tilesim.predict.attributes import UnsupportedError
from tilesim.predict.calls import Call, Job, Settings


def prefill(call: Call) -> Job:
    queries, keys, _ = call.first(3)
    if len(call.inputs) > 3:
        raise UnsupportedError("Attention with a mask, a page table or a sink is not simulated.")
    if 0 < _window(call) < keys.shape[2]:
        raise UnsupportedError("A prefill with a sliding window is not simulated.")
    config = call.attributes["program_config"]
    params = _shared(call) | {
        "batch": queries.shape[0],
        "heads": queries.shape[1],
        "queries": queries.shape[2],
        "sequence": keys.shape[2],
        "causal": call.attributes["is_causal"].flag(default=True),
        "q_chunk": config.whole("q_chunk_size", 32),
        "k_chunk": config.whole("k_chunk_size", 32),
    }
    return Job("attention", params, ("q_chunk", "k_chunk"))


def decode(call: Call) -> Job:
    (queries, keys, _), attributes = call.first(3), call.attributes
    config, positions = attributes["program_config"], attributes["cur_pos"].integers
    sequence = max(positions) + 1 if positions and 0 <= max(positions) < 2**24 else call.changes.context
    if not attributes["paged_attention"].flag():  # the keys are then the whole cache
        is_causal = attributes["is_causal"].flag(default=True)
        sequence = sequence and min(sequence, keys.shape[2]) if is_causal else keys.shape[2]
    if not sequence:
        raise UnsupportedError("Its position is in a tensor, which a profile does not hold. Give --context.")
    params = _shared(call) | {
        "mode": "decode",
        "batch": queries.shape[1],
        "heads": queries.shape[2],
        "sequence": min(sequence, _window(call) or sequence),
        "k_chunk": next(filter(None, config["k_chunk_size"].integers), None),  # 0 leaves it to the kernel
        "cores_per_head": config.whole("max_cores_per_head_batch", 16),
    }
    return Job("attention", params, ("k_chunk",))


def _window(call: Call) -> int:
    """How many keys a query can see, or 0 for all of them."""
    return max([0, *call.attributes["sliding_window_size"].integers])


def _shared(call: Call) -> Settings:
    (queries, keys, values), attributes = call.first(3), call.attributes
    if values.shape[-1] != queries.shape[-1]:
        raise UnsupportedError("Latent attention is not simulated.")
    config = attributes["program_config"]
    grid = config["compute_with_storage_grid_size"].integers
    return {
        "kv_heads": keys.shape[1],
        "head_size": queries.shape[-1],
        "format": queries.format,
        "kv_format": keys.format,
        "memory": queries.memory,
        "kv_memory": keys.memory,
        "grid": list(map(min, grid, call.device.grid)) or None,
        "math_fidelity": call.math_fidelity,
        "fp32_dest_acc_en": call.fp32_dest_acc_en,
    }
