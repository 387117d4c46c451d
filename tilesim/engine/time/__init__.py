"""Simulated time: SimPy's clock, each processor's own, and the operations that move them."""

from tilesim.engine.time.observers import Observers, observes
from tilesim.engine.time.processor import (
    DST,
    INPUT,
    PIPELINE,
    PORT,
    READS,
    ROLES,
    SEMAPHORE,
    SPACE,
    WORK,
    WRITES,
    Activity,
    Operation,
    Processor,
    Stall,
    ZoneTotals,
)
from tilesim.engine.time.scalar import EnterZone, LeaveZone, Misuse, Print, Spend
from tilesim.engine.time.sites import NOWHERE, Place, Site, locate
from tilesim.engine.time.timeline import NEVER, Alarm, Timeline

__all__ = [
    "DST",
    "INPUT",
    "NEVER",
    "NOWHERE",
    "PIPELINE",
    "PORT",
    "READS",
    "ROLES",
    "SEMAPHORE",
    "SPACE",
    "WORK",
    "WRITES",
    "Activity",
    "Alarm",
    "EnterZone",
    "LeaveZone",
    "Misuse",
    "Observers",
    "Operation",
    "Place",
    "Print",
    "Processor",
    "Site",
    "Spend",
    "Stall",
    "Timeline",
    "ZoneTotals",
    "locate",
    "observes",
]
