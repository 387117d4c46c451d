"""How long transfers take: the links, ports and DRAM banks that they compete for."""

from tilesim.engine.fabric.fabric import HORIZON, Fabric, Journey

__all__ = ["HORIZON", "Fabric", "Journey"]
