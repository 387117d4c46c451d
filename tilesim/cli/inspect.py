"""`tilesim inspect`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tilesim.cli.output import JsonOption, print_json, print_report


def inspect(
    matrix: Annotated[Path, typer.Argument(help="A Matrix Market, .smtx, NumPy or .safetensors file.")],
    storage: Annotated[
        list[str] | None,
        typer.Option(
            help="Compare only this with csr: a name, or transformations between commas. May be repeated."
        ),
    ] = None,
    device: Annotated[str, typer.Option(help="A preset or a device file.")] = "blackhole",
    format: Annotated[str, typer.Option(help="bfloat16, float16 or float32.")] = "bfloat16",
    block: Annotated[int, typer.Option(min=1, max=2**16, help="The side of the blocks to count.")] = 32,
    tensor: Annotated[str | None, typer.Option(help="The weight to take from a .safetensors file.")] = None,
    simulate: Annotated[
        bool | None,
        typer.Option(
            help="Simulate every format to the end, or none. By default, those that are quick to simulate.",
            show_default=False,
        ),
    ] = None,
    graph: Annotated[
        bool, typer.Option("--graph", help="Show each format's relations, inspector graph and executor.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show a matrix's structure, and its cost in each storage format."""
    from tilesim.chip import load_device
    from tilesim.cli.inspect_formats import Comparison
    from tilesim.cli.inspect_report import inspection
    from tilesim.cli.inspect_structure import structure_of
    from tilesim.cli.progress import progress_bar
    from tilesim.sparse.files import read_matrix

    comparison = Comparison(storage, load_device(device), format, simulate)
    with progress_bar() as show:
        show(f"Reading {matrix.name}", 0, None)
        loaded = read_matrix(matrix, tensor=tensor)
        report: dict[str, Any] = structure_of(loaded, block) | comparison.of(loaded, show, graph=graph)
    print_json(report) if as_json else print_report(inspection(matrix.name, loaded, report))
