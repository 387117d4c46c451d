"""How long transfers take: the links, ports and DRAM banks that they compete for."""

from tilesim.engine.fabric.fabric import Fabric, Journey

__all__ = ["Fabric", "Journey"]
