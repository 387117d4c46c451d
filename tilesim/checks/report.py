"""The form of a fault's message: the problem, the line at fault, the other parties' lines, and the fix."""

from collections.abc import Iterable

from tilesim.checks.clocks import Access
from tilesim.engine.sites import line_of, source_of
from tilesim.errors import KernelError

Party = tuple[str, Access | None]  # how the message introduces it; left out if there is no access


def fault(code: str, problem: str, at: Access, others: Iterable[Party] = (), fix: str = "") -> KernelError:
    parties = [(label, access) for label, access in others if access]
    several_commands = any(access.job.command is not at.job.command for _, access in parties)
    lines = [problem, _place(at, several_commands)]
    lines += [f"{label}:\n{_place(access, several_commands)}" for label, access in parties]
    processor = at.actor.processor
    return KernelError(
        code,
        "\n".join([*lines, fix]).rstrip(),
        file=at.site[0].co_filename,
        line=line_of(at.site),
        core=processor.core.coordinates,
        kernel=processor.kernel,
        cycle=at.cycle,
    )


def were(number: int) -> str:
    return f"{number:,} {'was' if number == 1 else 'were'}"


def _place(access: Access, name_command: bool) -> str:
    processor, command = access.actor.processor, access.job.command
    where = (
        f"  {access.site[0].co_filename}:{line_of(access.site)}, {processor.kernel} on {processor.core.name}"
    )
    if name_command:
        where += f", command {command.number} ({command.handler})"
    return f"{where}, cycle {access.cycle:,}\n    {source_of(access.site)}".rstrip()
