"""The command line."""

from tilesim.cli.entry import main

__all__ = ["main"]
