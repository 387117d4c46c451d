"""Places in a kernel's source."""

import linecache
from pathlib import Path
from types import CodeType

# A code object and an offset into its bytecode. Finding the line is slow, so it is put off until needed.
Site = tuple[CodeType, int]

NOWHERE: Site = (compile("", "<no source>", "exec"), 0)

_PACKAGE = Path(__file__).parents[1]


def line_of(site: Site) -> int:
    code, offset = site
    lines = (line for start, end, line in code.co_lines() if line and start <= offset < end)
    return next(lines, code.co_firstlineno)


def source_of(site: Site) -> str:
    return linecache.getline(site[0].co_filename, line_of(site)).strip()


def is_simulator(code: CodeType) -> bool:
    """Whether this code is the simulator's own, and so never the place of a kernel's fault."""
    return any(Path(code.co_filename).is_relative_to(_PACKAGE / layer) for layer in _BENEATH_KERNELS)


_BENEATH_KERNELS = ("api", "checks", "engine", "host", "numerics", "program", "trace")
