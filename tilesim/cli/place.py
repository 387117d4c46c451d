"""`tilesim place`: plan a block-sparse product on any number of cores, without simulating it."""

import math
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tilesim.cli.output import JsonOption, console, print_json, print_report
from tilesim.errors import InputError
from tilesim.outputs import check_writable, protect
from tilesim.quantities import counted

if TYPE_CHECKING:
    from tilesim.chip import DeviceSpec

_FORMAT = "FORMAT|BYTES"


def _option(text: str, metavar: str = "N", least: int | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, min=least)


def place(
    matrix: Annotated[
        Path, typer.Argument(metavar="MATRIX", help="A .mtx, .smtx, .npz, .npy or .safetensors file.")
    ],
    cores: Annotated[int | None, _option("How many cores. By default the device's, or 130.", least=1)] = None,
    device: Annotated[
        str | None, _option("A preset or a device file, to judge whether a plan fits.", "NAME")
    ] = None,
    dense: Annotated[int, _option("The dense operand's open dimension, in elements.", least=1)] = 256,
    method: Annotated[
        list[str] | None,
        _option(
            "block_group, round_robin, partition, your .py file or a saved one. Repeat it to compare.", "NAME"
        ),
    ] = None,
    mode: Annotated[
        str, _option("sparse_x_dense, dense_x_sparse, or sampled (the matrix masks the output).", "NAME")
    ] = "sparse_x_dense",
    block: Annotated[str, _option("The matrix's block shape, such as 32 or 64x32.", "SHAPE")] = "32",
    dense_block: Annotated[
        int | None, _option("A block's length along --dense. By default its shorter side.", least=1)
    ] = None,
    format: Annotated[
        str, _option("The operands' number format, or the bytes per element.", _FORMAT)
    ] = "bfloat16",
    partial_format: Annotated[str, _option("The format of partial sums.", _FORMAT)] = "float32",
    output_format: Annotated[
        str | None, _option("The output's format. By default --format.", _FORMAT)
    ] = None,
    multiply_overhead: Annotated[
        int, _option("Bytes to add to the estimate per multiply vertex.", least=0)
    ] = 0,
    reduce_overhead: Annotated[int, _option("Bytes to add to the estimate per reduce vertex.", least=0)] = 0,
    split: Annotated[str | None, _option("Force the split: col or row.", "NAME")] = None,
    parts: Annotated[int | None, _option("Force the number of slices of K.", least=1)] = None,
    scan: Annotated[bool, typer.Option("--scan", help="Estimate every number of parts, not a few.")] = False,
    reorder: Annotated[str, _option("none, rcm, or auto (rcm if it saves blocks).", "NAME")] = "none",
    tensor: Annotated[str | None, _option("The weight to take from a .safetensors file.", "NAME")] = None,
    density: Annotated[
        float | None, _option("Prune the matrix to this share of its blocks.", "SHARE")
    ] = None,
    save: Annotated[Path | None, _option("Store the first placement, to edit and run.", "OUT.json")] = None,
    show_map: Annotated[bool, typer.Option("--map", help="Draw the map from blocks to cores.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Plan a block-sparse product without simulating it: each core's memory, and the traffic."""
    from tilesim import sparse
    from tilesim.cli import place_report
    from tilesim.cli.progress import progress_bar
    from tilesim.sparse.placement.estimate import SPLITS
    from tilesim.sparse.placement.saved import save_placement

    methods, chip = _methods(method or ["block_group"]), _device(device, cores)
    files = [each for each in methods if isinstance(each, Path)]
    save = save and save.expanduser()
    protect(matrix.expanduser(), *files)
    check_writable(save)
    stored = {path: sparse.SavedPlacement(path) for path in files if path.suffix.lower() != ".py"}
    saved = next(iter(stored.values()), None)  # which settles the blocks and the order for all
    mode, (height, width) = _name(mode), saved.block if saved and block == "32" else _block_shape(block)
    side = dense_block or (saved.dense_block if saved else min(height, width))
    for path, each in stored.items():
        if (each.block, each.dense_block) != ((height, width), side):
            options = "--block {}x{} --dense-block {}".format(*each.block, each.dense_block)
            raise InputError("bad_assignment", f"{path} was placed with {options}.")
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
    values = sparse.read_matrix(matrix, tensor=tensor, density=density, block=(height, width))
    order = (
        saved.reordering(values)
        if saved
        else sparse.reorder_matrix(values, _name(reorder), block=(height, width))
    )
    product = sparse.BlockProduct(
        sparse.to_blocks(order.matrix, (height, width), values=False),
        -(-dense // side),
        mode=mode,
        multiply_overhead=multiply_overhead,
        reduce_overhead=reduce_overhead,
        **sizes,
    )

    def placed(method: str | Path) -> sparse.Placement:
        if isinstance(method, Path):
            if method in stored:
                return stored[method].placement(product, chip.core_count)
            return sparse.place_with(method, product, chip, parts=parts)
        with progress_bar() as show:
            return sparse.place(
                product,
                chip.core_count,
                method=method,
                split=None if split is None else _name(split),
                parts=parts,
                scan=scan,
                progress=lambda stage, done: show(stage, 100 * done, 100),
            )

    placement, *others = map(placed, methods)
    if save:
        save_placement(save, placement, order, (height, width), side)
    if parts is not None and product.shape[1] < parts and placement.parts < parts:
        depth = counted(product.shape[1], "block")
        note = f"note: K has {depth}, so --parts {parts} became {placement.parts}."
        console(stderr=True).print(note, soft_wrap=True)
    forced = None if parts is None else placement.parts
    estimates = [
        sparse.estimate_memory(product, chip.core_count, split=each, parts=forced, scan=scan)
        for each in SPLITS
    ]
    plan = place_report.Plan(
        matrix.name, (height, width), order, placement, estimates, others, chip if device else None
    )
    if as_json:
        print_json(place_report.fields(plan, show_map))
    else:
        print_report(place_report.report(plan, show_map))


def _methods(typed: list[str]) -> list[str | Path]:
    """Each method's name or file. Several may share an option, with commas between them."""
    items = [item for each in typed for item in ([each] if os.path.isfile(each) else each.split(","))]
    paths = (Path(item.strip()).expanduser() for item in items)
    return [path if path.suffix or len(path.parts) > 1 else _name(path.name) for path in paths]


def _device(name: str | None, cores: int | None) -> "DeviceSpec":
    """The device, with those cores in as square a grid as they make."""
    from tilesim.chip import load_device
    from tilesim.chip.load import DEFAULT_PRESET
    from tilesim.limits import CORES

    device = load_device(name or DEFAULT_PRESET)
    if cores is None or cores == device.core_count:
        return device
    CORES.check(cores, "The number of cores")
    height = max(side for side in range(1, math.isqrt(cores) + 1) if cores % side == 0)
    return load_device(device, grid=(cores // height, height))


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
