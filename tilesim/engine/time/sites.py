"""Places in a kernel's source, in whatever language it is written."""

import linecache
from functools import singledispatch
from typing import NamedTuple

# Some compiled code and an offset into it. Finding the line is slow, so that is put off until it is needed.
Site = tuple[object, int]

NOWHERE: Site = (None, 0)


class Place(NamedTuple):
    file: str = ""
    line: int = 0
    function: str = ""
    first_line: int = 0  # of the function
    last_line: int = 0
    called_from: str = ""  # the lines whose calls were inlined to give this one
    further_lines: int = 0  # that the call runs on for

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    @property
    def whole_text(self) -> str:
        return "".join(linecache.getlines(self.file)[self.line - 1 : self.line + self.further_lines])

    @property
    def quoted(self) -> str:
        return f"    {self.text}" + (f"\n    (called from {self.called_from})" if self.called_from else "")

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@singledispatch
def locate(code: object, offset: int) -> Place:
    """The place of a site. Each front end registers its own type of code."""
    return Place()
