"""A whole chip, and the commands that it runs. Only this package puts the others together."""

from tilesim.engine.control import events
from tilesim.engine.control.chip import Chip, Opened, Progress
from tilesim.engine.control.commands import (
    PROGRAM_WORDS,
    WORD_STRIDE,
    WORDS_BYTES,
    ZEROS,
    Command,
    Job,
    LoadedProgram,
    Usage,
)
from tilesim.engine.control.runner import Finish, Start

__all__ = [
    "PROGRAM_WORDS",
    "WORDS_BYTES",
    "WORD_STRIDE",
    "ZEROS",
    "Chip",
    "Command",
    "Finish",
    "Job",
    "LoadedProgram",
    "Opened",
    "Progress",
    "Start",
    "Usage",
    "events",
]
