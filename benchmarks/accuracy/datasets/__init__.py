"""The measurements. Every module here whose name has no leading underscore is a data set.

It defines `cases(folder)`, which yields a `Case` for each measurement that it finds in that folder.
"""

import importlib
import pkgutil
from collections.abc import Iterable
from pathlib import Path

from benchmarks.accuracy.cases import Case

NAMES = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]


def load_cases(folder: Path, names: Iterable[str] = NAMES) -> list[Case]:
    return [case for name in names for case in importlib.import_module(f"{__name__}.{name}").cases(folder)]
