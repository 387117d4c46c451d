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
    first, spans = (
        code.co_firstlineno,
        [(line, end or line) if line else None for line, end, *_ in code.co_positions()],
    )
    line, end = (spans[offset // 2] if 0 <= offset < 2 * len(spans) else None) or (first, first)
    last = max((span[0] for span in spans if span), default=line)
    return Place(code.co_filename, line, code.co_name, first, last, further_lines=end - line)


def is_simulator(code: CodeType) -> bool:
    """Whether this code is the simulator's own, and so never the place of a kernel's fault."""
    return code.co_filename.startswith(_BENEATH_KERNELS)


def kernel_frames() -> list[FrameType]:
    """The user's frames in the kernel that is running, from the innermost outwards."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    inside = takewhile(lambda frame: frame.f_globals.get("__name__") != "tilesim.api.driver", frames)
    return [frame for frame in inside if not is_simulator(frame.f_code)]
