"""A Python kernel's sites: a code object, and an offset into its bytecode."""

import os
import sys
import traceback
from itertools import takewhile
from pathlib import Path
from types import CodeType, FrameType

from tilesim.engine.time import Place, Site, locate

_BENEATH_KERNELS = tuple(
    f"{Path(__file__).parents[1] / layer}{os.sep}"
    for layer in ("api", "checks", "engine", "host", "numerics", "program", "trace")
)


class Sites(dict[int, Site]):
    """Those of one code object, by offset. Each is made once, since many queued operations hold one."""

    __slots__ = ("code",)

    def __init__(self, code: CodeType | None) -> None:
        self.code = code

    def __missing__(self, offset: int) -> Site:
        return self.setdefault(offset, (self.code, offset))


_MOST_RECENT = 1024
_recent: dict[int, Sites] = {}  # by identity, since equal code may lie in different files


def sites_of(code: CodeType) -> Sites:
    if id(code) not in _recent:
        if len(_recent) == _MOST_RECENT:
            _recent.clear()
        _recent[id(code)] = Sites(code)
    return _recent[id(code)]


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
