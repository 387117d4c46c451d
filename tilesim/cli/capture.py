"""`tilesim capture`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from tilesim.cli.output import JsonOption, print_json
from tilesim.text import printable


def capture(
    script: Annotated[Path, typer.Argument(help="A ttnn script that calls tilesim_capture.capture.")],
    python: Annotated[str | None, typer.Option(help="A Python that has ttnn, if this one has not.")] = None,
    device: Annotated[Literal["wormhole", "blackhole"], typer.Option(help="The card to mock.")] = "wormhole",
    as_json: JsonOption = False,
) -> None:
    """Save the programs that ttnn builds, with no card, for `tilesim run`."""
    from tilesim.metalium.captured import capturing

    files = [str(path) for path in capturing.capture(script.expanduser(), python or sys.executable, device)]
    if as_json:
        print_json({"files": files})
    else:
        print(*(f"Saved {printable(file)}" for file in files), sep="\n")
