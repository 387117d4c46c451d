"""The front end for kernels in Python: the `k` that a kernel calls, which turns each call into operations."""

from tilesim.api.roles import Compute, Dataflow

__all__ = ["Compute", "Dataflow"]
