"""Finds and explains kernel bugs by observing the engine."""

from tilesim.engine.observer import Observer


class Checker(Observer):
    pass
