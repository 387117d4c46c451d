"""Finds and explains kernel bugs by observing the engine. Start reading at clocks.py."""

from tilesim.checks.buffers import BufferChecks
from tilesim.checks.clocks import Warnings
from tilesim.checks.compute import ComputeChecks
from tilesim.checks.deadlock import DeadlockChecks
from tilesim.checks.host import HostChecks
from tilesim.checks.lanes import LaneTracking
from tilesim.checks.local import LocalChecks
from tilesim.checks.state import State
from tilesim.checks.transfers import TransferChecks


def checkers(warnings: Warnings) -> list[object]:
    """The observers that together check one session, in the order that they must hear of an event."""
    state = State(warnings)
    lanes = LaneTracking(state)
    return [
        HostChecks(state, lanes),
        TransferChecks(state),
        BufferChecks(state),
        ComputeChecks(state, lanes),
        LocalChecks(state),
        DeadlockChecks(state),
    ]
