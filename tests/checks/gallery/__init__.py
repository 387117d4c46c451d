"""Faulty kernels, each with a sound twin, and sound idioms that look faulty. See bench.py."""

from . import (
    buffers,
    deadlocks,
    formats,
    garbage,
    hangs,
    idioms,
    ownership,
    races,
    semaphores,
    slips,
    transfers,
)
from .bench import FAULTS, IDIOMS, Bench, marked_lines

__all__ = ["FAULTS", "IDIOMS", "Bench", "marked_lines"]
_REGISTERED = (
    buffers,
    deadlocks,
    formats,
    garbage,
    hangs,
    idioms,
    ownership,
    races,
    semaphores,
    slips,
    transfers,
)
