"""A Python kernel's sites: a code object, and an offset into its bytecode."""

import os
import sys
import traceback
from itertools import takewhile
from pathlib import Path
from types import CodeType, FrameType

from tilesim.engine.time import Place, locate

_BENEATH_KERNELS = tuple(
    f"{Path(__file__).parents[1] / layer}{os.sep}"
    for layer in ("api", "checks", "engine", "host", "numerics", "program", "trace")
)


@locate.register
def _locate_in_python(code: CodeType, offset: int) -> Place:
    spans = [(start, end, line) for start, end, line in code.co_lines() if line]
    first = code.co_firstlineno
    line = next((line for start, end, line in spans if start <= offset < end), first)
    return Place(code.co_filename, line, code.co_name, first, max((line for *_, line in spans), default=line))


def is_simulator(code: CodeType) -> bool:
    """Whether this code is the simulator's own, and so never the place of a kernel's fault."""
    return code.co_filename.startswith(_BENEATH_KERNELS)


def kernel_frames() -> list[FrameType]:
    """The user's frames in the kernel that is running, from the innermost outwards."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    inside = takewhile(lambda frame: frame.f_globals.get("__name__") != "tilesim.api.driver", frames)
    return [frame for frame in inside if not is_simulator(frame.f_code)]
