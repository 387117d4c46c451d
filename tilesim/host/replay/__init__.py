"""Predicts a NoC trace that TT-Metalium's profiler recorded on a card, by running it as kernels."""

from tilesim.host.replay.play import Replay, replay_trace

__all__ = ["Replay", "replay_trace"]
