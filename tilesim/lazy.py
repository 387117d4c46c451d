"""Lets a package import each of its public names on first use, so that commands start quickly."""

import sys
from collections.abc import Callable, Collection, Mapping
from importlib import import_module


def imported_on_use(
    package: str, names_by_module: Mapping[str, Collection[str]]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`."""
    module_of = {name: module for module, names in names_by_module.items() for name in names}

    def find(name: str) -> object:
        if name not in module_of:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        value = getattr(import_module(f"{package}.{module_of[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return find, lambda: sorted(module_of)
