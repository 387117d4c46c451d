"""Causal FlashAttention prefill on a Blackhole p100a, from tt-metal issues 55756, 55758, 55759 and 57016.

The last row is taken to run on 8x8 cores. Its "accurate exp" is taken to be the one that rescales earlier
steps: accurate exponentials of the scores and the products would together take longer than the card did.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target
from tilesim.kernels import attention

_TARGET = Target(56, "FlashAttention, Blackhole", 15, 15)
_PRESET = "blackhole_p100"
_LAYER = {"heads": 32, "kv_heads": 8, "head_size": 128, "format": "bfloat8_b", "reads_in_flight": 4}
_ACCURATE = {"math_fidelity": "HiFi4", "fp32_dest_acc_en": True, "grid": (8, 8)}

# The sequence, the chunk, other settings, and microseconds.
MEASUREMENTS: list[tuple[int, int, dict[str, Any], float]] = [
    (1024, 128, {}, 188),
    (2048, 128, {}, 547),
    (4096, 128, {}, 1835),
    (4096, 256, _ACCURATE, 2950),
]


def cases(folder: Path) -> Iterator[Case]:
    for sequence, chunk, settings, microseconds in MEASUREMENTS:
        params = attention.Params(**_LAYER, **settings, sequence=sequence, q_chunk=chunk, k_chunk=chunk)
        yield Case(
            _TARGET,
            f"attention {params.math_fidelity}",
            f"{sequence} keys in chunks of {chunk}",
            _PRESET,
            microseconds * 1000 * ts.load_device(_PRESET).clock_ghz,
            partial(predict, params),
            checks_only=True,
        )


def predict(params: attention.Params, device: ts.DeviceSpec) -> float:
    with ts.Session(device, values=False, checks=False) as session:
        attention.run(session, params, np.random.default_rng(0))
        return session.summary().cycles
