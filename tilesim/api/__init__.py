"""What a kernel calls: dataflow, compute, ports and collectives."""

from tilesim.api.roles import Compute, Dataflow

__all__ = ["Compute", "Dataflow"]
