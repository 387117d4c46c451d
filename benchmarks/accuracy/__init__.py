"""Compares predicted cycles with measurements from real cards: `python -m benchmarks.accuracy`."""
