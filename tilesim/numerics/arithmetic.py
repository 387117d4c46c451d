"""The few facts about a chip and a program that decide how its compute units round."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple, Self

from tilesim.numerics.fidelity import FIDELITY_PHASES
from tilesim.numerics.formats import Format


class Rounding(IntEnum):
    """How a function of the vector unit rounds to bfloat16 before a store to a 16-bit Dst, which cuts."""

    NONE = 0
    EVEN = 1
    AWAY = 2


class Arithmetic(NamedTuple):
    """A named tuple, since compiled code takes one as it is."""

    wormhole: bool
    """Wormhole's quirks apply, and not Blackhole's."""
    phases: int
    """Of each multiplication: 1 at LoFi, up to 4 at HiFi4."""
    wide: bool
    """Dst holds 32 bits a value, as with `fp32_dest_acc_en`."""
    float16: bool
    """The program has a float16 buffer, so the source registers and a 16-bit Dst hold float16."""

    @classmethod
    def of(cls, architecture: str, fidelity: str, wide: bool, buffer_formats: Iterable[str]) -> Self:
        return cls(
            architecture == "wormhole", FIDELITY_PHASES[fidelity], bool(wide), "float16" in buffer_formats
        )

    def source_bits(self, format: Format) -> int:
        """The significant bits of a source register that is set up for this format."""
        return 11 if self.float16 or (self.wide and format.name == "float32") else 8
