"""`tilesim place`: plan a block-sparse product on any number of cores, without simulating it."""

import math
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from tilesim.cli.output import JsonOption, console, print_json, print_report
from tilesim.errors import InputError
from tilesim.quantities import counted

_FORMAT = "FORMAT|BYTES"


def _option(text: str, metavar: str = "N", least: int | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, min=least)


def place(
    matrix: Annotated[Path, typer.Argument(metavar="MATRIX", help="A .mtx, .smtx, .npz or .npy file.")],
    cores: Annotated[int, _option("How many cores.", least=1)] = 130,
    dense: Annotated[int, _option("The dimension that the matrix leaves open, in elements.", least=1)] = 256,
    method: Annotated[str, _option("block_group, round_robin or partition.", "NAME")] = "block_group",
    mode: Annotated[
        str, _option("sparse_x_dense, dense_x_sparse, or sampled (the matrix masks the output).", "NAME")
    ] = "sparse_x_dense",
    block: Annotated[str, _option("The matrix's block shape, such as 32 or 64x32.", "SHAPE")] = "32",
    dense_block: Annotated[
        int | None, _option("A block's length along --dense; by default its shorter side.", least=1)
    ] = None,
    format: Annotated[
        str, _option("The operands' number format, or bytes an element.", _FORMAT)
    ] = "bfloat16",
    partial_format: Annotated[str, _option("Likewise for partial sums.", _FORMAT)] = "float32",
    output_format: Annotated[
        str | None, _option("Likewise for the output; by default --format.", _FORMAT)
    ] = None,
    multiply_overhead: Annotated[int, _option("Estimated bytes of state a multiply vertex.", least=0)] = 0,
    reduce_overhead: Annotated[int, _option("Estimated bytes of state a reduce vertex.", least=0)] = 0,
    split: Annotated[str | None, _option("Force the split: col or row.", "NAME")] = None,
    parts: Annotated[int | None, _option("Force the number of slices of K.", least=1)] = None,
    scan: Annotated[bool, typer.Option("--scan", help="Estimate every number of parts, not a few.")] = False,
    reorder: Annotated[str, _option("none, rcm, or auto (rcm if it saves blocks).", "NAME")] = "none",
    show_map: Annotated[bool, typer.Option("--map", help="Draw the map from blocks to cores.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Plan a block-sparse product without simulating it: each core's memory, and the traffic."""
    from tilesim import sparse
    from tilesim.cli import place_report
    from tilesim.cli.progress import progress_bar
    from tilesim.sparse.placement.estimate import SPLITS

    mode, height, width = _name(mode), *_block_shape(block)
    side = dense_block or min(height, width)
    # A block of A is x by y, and one of B is y by z.
    x, y, z = {"dense_x_sparse": (side, height, width), "sampled": (height, side, width)}.get(
        mode, (height, width, side)
    )
    sizes = {
        "a_bytes": _block_bytes(format, x * y),
        "b_bytes": _block_bytes(format, y * z),
        "c_bytes": _block_bytes(output_format or format, x * z),
        "partial_bytes": _block_bytes(partial_format, x * z),
    }
    order = sparse.reorder_matrix(sparse.read_matrix(matrix), _name(reorder), block=(height, width))
    product = sparse.BlockProduct(
        sparse.to_blocks(order.matrix, (height, width), values=False),
        -(-dense // side),
        mode=mode,
        multiply_overhead=multiply_overhead,
        reduce_overhead=reduce_overhead,
        **sizes,
    )
    with progress_bar() as show:
        placement = sparse.place(
            product,
            cores,
            method=_name(method),
            split=None if split is None else _name(split),
            parts=parts,
            scan=scan,
            progress=lambda stage, done: show(stage, 100 * done, 100),
        )
    if parts is not None and placement.parts < parts:
        depth = counted(product.shape[1], "block")
        note = f"note: K has {depth}, so --parts {parts} became {placement.parts}."
        console(stderr=True).print(note, soft_wrap=True)
    forced = None if parts is None else placement.parts
    estimates = [
        sparse.estimate_memory(product, cores, split=each, parts=forced, scan=scan) for each in SPLITS
    ]
    plan = place_report.Plan(matrix.name, (height, width), order, placement, estimates)
    if as_json:
        print_json(place_report.fields(plan, show_map))
    else:
        print_report(place_report.report(plan, show_map))


def _name(typed: str) -> str:
    return typed.strip().lower().replace("-", "_")


def _block_shape(typed: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([1-9]\d{0,3})\s*(?:[xX,]\s*([1-9]\d{0,3})\s*)?", typed)
    if match is None:
        raise InputError(
            "bad_value", f"--block takes sides from 1 to 9999, as in 32 or 64x32, not '{typed}'."
        )
    return int(match[1]), int(match[2] or match[1])


def _block_bytes(typed: str, elements: int) -> int:
    from tilesim.numerics.formats import format_named
    from tilesim.numerics.layout import TILE

    try:
        element_bytes = float(typed)
    except ValueError:
        element_bytes = format_named(typed).tile_bytes / TILE**2
    if not 0 < element_bytes <= 64:
        raise InputError("bad_value", f"An element takes more than 0 bytes and at most 64, not {typed}.")
    return math.ceil(element_bytes * elements)
