"""Opens device files that were written for the constants of release 0.1.0."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tilesim.documents import Document

# These stood in for contention that is now simulated, so no value of theirs means anything.
_DROPPED = {
    "noc": {
        "read_backlog_packets",
        "request_backlog_packets",
        "read_blocking",
        "request_blocking",
        "multicast_blocking",
    },
    "dram": {"request_backlog_packets"},
}
_ADDED = {
    "noc": {
        "packet_gap_cycles",
        "buffer_flits",
        "reserved_flits",
        "shared_flits",
        "sharing_delay",
        "l1_streams",
        "request_cycles",
        "pending_l1_reads",
        "multicast_backoff_cycles",
        "multicast_backoff_doublings",
    },
    "dram": {"pending_reads", "burst_bytes", "row_bytes", "same_row_efficiency", "mixed_efficiency"},
    "sfpu": {
        *("gelu_tanh", "softplus", "exp2", "expm1", "log1p", "sin", "power", "rounding", "select", "clamp"),
        *("typecast", "integer_multiply"),
        *(f"fast_{name}" for name in ("exp", "sqrt", "rsqrt", "sigmoid", "tanh", "gelu")),
    },
    "launch": {"start_cycles"},
}


def migrated(device: Document, preset: Callable[[str], Document]) -> Document:
    """The device without the dropped constants, and with a preset's value for each added one it lacks."""
    sections = {
        name: {key: _nearest(device, preset)[name][key] for key in _ADDED[name] - section.keys()}
        | {key: value for key, value in section.items() if key not in _DROPPED.get(name, ())}
        for name in _ADDED
        if isinstance(section := device.data.get(name), Mapping)
    }
    return replace(device, data={**device.data, **sections})


def _nearest(device: Document, preset: Callable[[str], Document]) -> Mapping[str, Any]:
    """A complete file starts as a copy of a preset, and its torus tells which."""
    die, wormhole = device.data.get("die"), preset("wormhole").data
    is_wormhole = isinstance(die, Mapping) and die.get("torus") == wormhole["die"]["torus"]
    return wormhole if is_wormhole else preset("blackhole").data
