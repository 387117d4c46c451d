"""Finds and explains kernel bugs by observing the engine."""
