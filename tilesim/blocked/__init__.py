"""TT-Metalium's blocked matrix products, as parts to build programs from.

It is written on the kernel API alone. `plan_product` cuts a product into blocks, and `Product` holds
the kernels that carry a plan out.
"""

from tilesim.blocked.operands import Feed, Operand, bank_shards
from tilesim.blocked.plan import Plan
from tilesim.blocked.planner import plan_product
from tilesim.blocked.product import Product
from tilesim.blocked.rates import Rates

__all__ = ["Feed", "Operand", "Plan", "Product", "Rates", "bank_shards", "plan_product"]
