"""Kernels without a product. Each core sweeps along rows or columns of tiles, once for each reduction."""

from tilesim.expr.sweep.lowering import Sweep

__all__ = ["Sweep"]
