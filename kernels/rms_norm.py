"""RMS norm over the last axis: `layer_norm`'s kernels, with no mean taken away and no bias."""

from tilesim.kernels.layer_norm import Params as NormParams
from tilesim.kernels.layer_norm import run

__all__ = ["Params", "run"]


class Params(NormParams):  # type: ignore[misc]
    rms: bool = True
    """Whether to divide by the root mean square, and not take the mean away."""
    beta: bool = False
    """Whether each column has a bias."""
