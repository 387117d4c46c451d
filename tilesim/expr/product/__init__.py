"""Kernels with a product: the blocked multicast scheme, with chains before it and after it."""

from tilesim.expr.product.lowering import FusedProduct

__all__ = ["FusedProduct"]
