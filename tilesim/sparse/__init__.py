"""Matrix files, storage formats and placements. Nothing here needs the simulator."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilesim.sparse.placement import place
    from tilesim.sparse.placement.estimate import Estimate, estimate_memory
    from tilesim.sparse.placement.plan import Placement
    from tilesim.sparse.placement.product import BlockProduct

__all__ = ["BlockProduct", "Estimate", "Placement", "estimate_memory", "place"]

# Each name is imported on first use, because SciPy is slow to load.
_MODULES = {
    "BlockProduct": "placement.product",
    "Estimate": "placement.estimate",
    "Placement": "placement.plan",
    "estimate_memory": "placement.estimate",
    "place": "placement",
}

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return list(__all__)
