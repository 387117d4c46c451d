"""What the host and the dispatcher do, as observers are told of it."""

from typing import NamedTuple

from tilesim.engine.control.commands import Command, LoadedProgram
from tilesim.engine.memory import Block
from tilesim.program import Tensor


class TensorMade(NamedTuple):
    tensor: Tensor
    blocks: dict[int, Block]  # its memory on each node
    filled: bool  # the host has written it


class TensorRead(NamedTuple):
    tensor: Tensor


class TensorFreed(NamedTuple):
    tensor: Tensor


class ProgramLoaded(NamedTuple):
    loaded: LoadedProgram


class ProgramStopped(NamedTuple):
    loaded: LoadedProgram


class CommandSubmitted(NamedTuple):
    command: Command


class CommandStarted(NamedTuple):
    command: Command


class CommandEnded(NamedTuple):
    command: Command


class HostWaited(NamedTuple):
    """The host has seen the command (with None, every command) end, so what it does next comes after."""

    command: Command | None


class Deadlocked(NamedTuple):
    """Nothing can move. The engine raises a plain error, unless an observer raises a better one."""


class Failed(NamedTuple):
    """An error has stopped the simulation. The session may never be closed."""

    error: BaseException


class Closed(NamedTuple):
    """The session is over, because of `error` if there is one."""

    error: BaseException | None
