"""A finding, and the form of its message: the problem, its line, the other parties' lines, and the fix."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from tilesim.checks.clocks import Access
from tilesim.engine.time import locate
from tilesim.errors import KernelError, KernelWarning

Party = tuple[str, Access | None]  # how the message introduces it; left out if there is no access

_PRAGMA = re.compile(r"(?:#|//|/\*).*tilesim: *ignore\[([^]]*)\]")


@dataclass
class Finding:
    """It comes to nothing if its code is `ignored`, or if a comment on one of its lines says to ignore it."""

    code: str
    problem: str
    at: Access
    others: Sequence[Party] = ()
    fix: str = ""
    ignored: Collection[str] = ()  # by the buffer that it is about

    def stop(self) -> None:
        """The card always gets this wrong."""
        if not self._is_ignored():
            raise KernelError(self.code, self._message(), **self._location())

    def warn(self) -> None:
        """The card may get this wrong. Each line is warned of once."""
        warnings, key = self.at.actor.warnings, (self.code, locate(*self.at.site))
        if key not in warnings and not self._is_ignored():
            warnings[key] = KernelWarning(self.code, self._message(), **self._location())

    def _is_ignored(self) -> bool:
        return self.code in self.ignored or self.code in self._codes_in_comments()

    def _codes_in_comments(self) -> list[str]:
        accesses = [self.at, *(access for _, access in self.others if access)]
        lists = (codes for access in accesses for codes in _PRAGMA.findall(locate(*access.site).whole_text))
        return [code for codes in lists for code in re.findall(r"\w+", codes)]

    def _message(self) -> str:
        parties = [(label, access) for label, access in self.others if access]
        several_commands = any(access.job.command is not self.at.job.command for _, access in parties)
        lines = [self.problem, place_of(self.at, several_commands)]
        lines += [f"{label}:\n{place_of(access, several_commands)}" for label, access in parties]
        if others := ", ".join(dict.fromkeys(self._codes_in_comments())):
            lines.append(f"A comment there ignores {others}, but the code of this fault is {self.code}.")
        return "\n".join([*lines, self.fix]).rstrip()

    def _location(self) -> dict[str, Any]:
        place, processor = locate(*self.at.site), self.at.actor.processor
        who = {"core": processor.core.coordinates, "kernel": processor.kernel, "cycle": self.at.cycle}
        return {"file": place.file, "line": place.line, **who}


def were(number: int) -> str:
    return f"{number:,} {'was' if number == 1 else 'were'}"


def place_of(access: Access, name_command: bool = False) -> str:
    processor, command, place = access.actor.processor, access.job.command, locate(*access.site)
    where = f"  {place}, {processor.kernel} on {processor.core.name}"
    if name_command:
        where += f", command {command.number} ({command.handler})"
    return f"{where}, cycle {access.cycle:,}\n{place.quoted}".rstrip()
