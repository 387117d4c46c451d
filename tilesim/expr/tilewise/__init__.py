"""Kernels without a product. Each core goes along rows or columns of tiles, once for each reduction."""

from tilesim.expr.tilewise.lowering import Tilewise

__all__ = ["Tilewise"]
