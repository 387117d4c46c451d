"""Operations from the profiles of two real models, as `tilesim predict` simulates them.

The fit does not use them, but `launch.start_cycles` and the kernels' scalar work were set with them in view.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tilesim as ts
from benchmarks.accuracy.cases import Case, Target
from tilesim.predict.calls import Call, Changes
from tilesim.predict.operations import job_for
from tilesim.predict.profile import Row, read_profile
from tilesim.predict.shards import with_input_shards
from tilesim.predict.simulation import simulate

# The file, its card, and the operations that are compared.
_PROFILES = {
    Target(60, "Operations of CLIP, Wormhole", 15): ("wh_clip_encoder_2", "wormhole", ""),
    Target(61, "Products and element-wise operations of DeepLabV3, Blackhole", 15): (
        "bh_p100_dlv3",
        "blackhole_p100",
        "Matmul|Unary|Binary|Typecast",
    ),
}


def cases(folder: Path) -> Iterator[Case]:
    for target, (name, preset, kinds) in _PROFILES.items():
        clock = ts.load_device(preset).clock_ghz
        for number, row in enumerate(with_input_shards(read_profile(folder / "op_profiles" / f"{name}.csv"))):
            if re.match(kinds, row.op) and row.measured_ns:
                measured = row.measured_ns * clock
                yield Case(
                    target,
                    row.op,
                    f"row {number}",
                    preset,
                    measured,
                    partial(predict, row),
                    checks_only=True,
                    tuned_on=True,
                )


def predict(row: Row, device: ts.DeviceSpec) -> float:
    simulated = simulate(job_for(Call(row, device, Changes())), device, wants_limit=False)
    assert simulated.cycles, simulated.reason
    return simulated.cycles
