"""The three stages of a compute kernel: unpack, math and pack.

On the card each is a processor that runs the whole kernel but acts only on its own calls, so a wait
blocks one stage and not the others. Here the kernel runs once, and queues each call for its stage.
A step returns True if it is blocked, and is tried again when something changes.
"""

from tilesim.engine.stages.math_unit import MathUnit
from tilesim.engine.stages.packer import Packer
from tilesim.engine.stages.stage import Handovers, Stage, Step
from tilesim.engine.stages.unpacker import Unpacker

__all__ = ["Handovers", "MathUnit", "Packer", "Stage", "Step", "Unpacker"]
