"""Math fidelity: the matrix unit multiplies a few mantissa bits at a time, in up to four phases."""

from tilesim.errors import InputError, suggest

FIDELITY_PHASES = {"LoFi": 1, "HiFi2": 2, "HiFi3": 3, "HiFi4": 4}

_SPELLINGS = {name.lower(): name for name in FIDELITY_PHASES}


def fidelity_named(name: str) -> str:
    """The fidelity with this name in any case, as `FIDELITY_PHASES` spells it."""
    spelling = str(name).strip().lower()
    if spelling not in _SPELLINGS:
        raise InputError(
            "unknown_fidelity", f"There is no math fidelity '{name}'. {suggest(name, FIDELITY_PHASES)}"
        )
    return _SPELLINGS[spelling]
