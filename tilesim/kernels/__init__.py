"""The library's workloads. Each is an ordinary program on the public API."""

from pathlib import Path

# A wheel holds the workloads in this folder; a checkout keeps them at its top level.
_checkout = Path(__file__).parents[2]
if (_checkout / "pyproject.toml").is_file() and (_checkout / "kernels").is_dir():
    __path__.append(str(_checkout / "kernels"))
