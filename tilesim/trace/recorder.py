"""Writes a trace as the run goes."""

from pathlib import Path

from tilesim.engine.observer import Observer
from tilesim.errors import InputError


class Recorder(Observer):
    def __init__(self, path: Path, *, values: bool) -> None:
        raise InputError("no_traces", "This version cannot record traces.")
