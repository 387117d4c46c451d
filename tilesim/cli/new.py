"""`tilesim new`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from tilesim.cli.output import JsonOption, print_json
from tilesim.text import printable


def new(
    workload: Annotated[str, typer.Argument(help="A workload that `tilesim list` shows.")],
    name: Annotated[
        str | None, typer.Argument(help="The copy's name, or a folder to put it in. [default: my_WORKLOAD]")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a library workload to edit, with a YAML file that runs it."""
    from tilesim.workload.catalogue import copy_workload
    from tilesim.workload.loader import find_workload, opened

    source = find_workload(workload)
    target = Path(os.path.expanduser(name or "."))
    is_an_earlier_copy = os.path.exists(target / "__init__.py")
    if not name or name.endswith(("/", os.sep)) or (os.path.isdir(target) and not is_an_earlier_copy):
        target /= f"my_{source.name}"
    with opened(source) as original:
        code, starter = copy_workload(original, target)
    if as_json:
        print_json({"code": code, "file": starter})
    else:
        word = shlex.quote(f"./{starter}" if str(starter).startswith("-") else str(starter))
        print(printable(f"Wrote {code} and {starter}. Run it with:\n  tilesim run {word}"))
