"""Finds and explains kernel bugs by observing the engine. Start reading at clocks.py."""

from tilesim.checks.buffers import BufferChecks
from tilesim.checks.compute import ComputeChecks
from tilesim.checks.deadlock import DeadlockChecks
from tilesim.checks.host import HostChecks
from tilesim.checks.local import LocalChecks
from tilesim.checks.state import State
from tilesim.checks.transfers import TransferChecks
from tilesim.engine.observer import Observer


def checkers() -> list[Observer]:
    """The observers that together check one session, in the order that they must hear of an event."""
    state = State()
    return [
        TransferChecks(state),
        HostChecks(state),
        BufferChecks(state),
        ComputeChecks(state),
        LocalChecks(state),
        DeadlockChecks(state),
    ]
