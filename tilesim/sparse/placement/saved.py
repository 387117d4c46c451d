"""A placement as a JSON file, with a line for each vertex so that a person can edit it."""

import json
import os
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tilesim import limits
from tilesim.errors import InputError
from tilesim.outputs import whole_file
from tilesim.sparse.formats import to_blocks
from tilesim.sparse.placement.estimate import estimate_memory
from tilesim.sparse.placement.homes import choose_homes
from tilesim.sparse.placement.own import vertex_name
from tilesim.sparse.placement.placed_graph import placed_graph
from tilesim.sparse.placement.plan import Placement, cost_placement, given_homes
from tilesim.sparse.placement.product import BlockProduct, Ints
from tilesim.sparse.reorder import Reordering, reorder_matrix

FORMAT, VERSION = "tilesim-placement", 1

_NOT_A_SWITCH = BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value)
_Index = Annotated[int, Field(ge=0, le=limits.MATRIX_DIMENSION.most), _NOT_A_SWITCH]
_Size = Annotated[_Index, Field(ge=1)]


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Vertex(_Model):
    i: _Index
    j: _Index
    k: Annotated[list[_Index], Field(min_length=1)]
    core: _Index


class _Contents(_Model):
    mode: Literal["sparse_x_dense", "dense_x_sparse", "sampled"]
    shape: tuple[_Index, _Index]
    block: tuple[_Size, _Size]
    dense_block: _Size
    dense_blocks: _Size
    cores: _Size
    split: Literal["col", "row"] = "col"
    parts: _Size = 1
    vertices: list[_Vertex]
    homes: dict[Literal["a", "b", "c"], list[_Index]] = {}  # only where block-group would choose others
    order: tuple[list[_Index], list[_Index]] | None = None  # of the rows and the columns, if reordered


class SavedPlacement:
    """The file that `tilesim place --save` wrote. It is for blocks of `block` and `dense_block` elements."""

    block: tuple[int, int]
    dense_block: int

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).expanduser()
        self._contents = self._read()
        self.block, self.dense_block = self._contents.block, self._contents.dense_block

    def reordering(self, matrix: Any) -> Reordering:
        """The matrix in the order in which it was placed."""
        saved, unchanged = self._contents, reorder_matrix(matrix, "none", block=self.block)
        if saved.shape != matrix.shape:
            raise self._error(
                "it places a {} x {} matrix, and this one is {} x {}.".format(*saved.shape, *matrix.shape)
            )
        if saved.order is None:
            return unchanged
        if any(
            sorted(order) != list(range(side)) for order, side in zip(saved.order, saved.shape, strict=True)
        ):
            raise self._error("`order` must name each row and each column exactly once.")
        rows, columns = (np.array(order, np.int64) for order in saved.order)
        matrix = unchanged.matrix[rows][:, columns].sorted_indices()
        before, after = unchanged.blocks_before, len(to_blocks(matrix, self.block, values=False).rows)
        return Reordering(
            matrix=matrix, rows=rows, columns=columns, method="rcm", blocks_before=before, blocks_after=after
        )

    def placement(self, product: BlockProduct, cores: int) -> Placement:
        """The placement of that product on that many cores, or an error that names the vertex at fault."""
        saved, vertices = self._contents, self._contents.vertices
        if (saved.mode, saved.dense_blocks) != (product.mode, product.free):
            length = saved.dense_blocks * saved.dense_block
            raise self._error(
                f"it is for mode {saved.mode} and a dense dimension of up to {length:,}, and this product "
                f"has {product.mode} and up to {product.free * saved.dense_block:,}."
            )
        for number, each in enumerate(vertices):
            if each.core >= cores:
                named = vertex_name(number, each.i, each.j, each.k[0])
                raise self._error(f"{named} is on core {each.core}, and the cores are 0 to {cores - 1:,}.")
        vertex = np.arange(len(vertices)).repeat([len(each.k) for each in vertices])
        core = np.array([each.core for each in vertices], np.int64)[vertex]
        graph = placed_graph(product, cores, self._order(product, vertex), core, vertex)
        try:
            given = {name: given_homes(product, name, homes, cores) for name, homes in saved.homes.items()}
        except InputError as error:
            raise self._error(error.message) from None
        estimate = estimate_memory(product, cores, split=saved.split, parts=saved.parts)
        return cost_placement(graph, choose_homes(graph)._replace(**given), self._path.name, estimate)

    def _order(self, product: BlockProduct, vertex: Ints) -> Ints:
        """The number among the product's own of each block product that the file lists."""
        listed = [(each.i, each.j, k) for each in self._contents.vertices for k in each.k]
        wanted = zip(*(indices.tolist() for indices in product.products[:3]), strict=True)
        waiting = {indices: number for number, indices in enumerate(wanted)}
        order = []
        for position, indices in enumerate(listed):
            if indices not in waiting:
                first = listed.index(indices)
                problem = (
                    f"repeats a block product of vertex {vertex[first]}"
                    if first < position
                    else "has a block product that this matrix lacks"
                )
                raise self._error(f"{vertex_name(vertex[position], *indices)} {problem}.")
            order.append(waiting.pop(indices))
        for i, j, k in waiting:
            raise self._error(f"no vertex has the block product i = {i}, j = {j}, k = {k}.")
        return np.array(order, np.int64)

    def _read(self) -> _Contents:
        try:
            limits.DECOMPRESSED_BYTES.check(self._path.stat().st_size, f"The size in bytes of {self._path}")
            data = json.loads(self._path.read_bytes())
        except OSError as error:
            raise InputError("cannot_read", f"Cannot read {self._path}: {error.strerror}.") from None
        except (ValueError, RecursionError) as error:
            raise self._error(f"it is not JSON: {error}.") from None
        if not isinstance(data, dict) or data.pop("format", None) != FORMAT:
            raise self._error("it is not a placement that `tilesim place --save` wrote.")
        if (version := data.pop("version", None)) not in (VERSION, str(VERSION)):
            raise self._error(f"its version is {version}, and this tilesim reads version {VERSION}.")
        try:
            return _Contents.model_validate(data)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ": ".join(map(str, problem["loc"])).replace("vertices: ", "vertex ")
            raise self._error(f"{place}: {problem['msg']}.") from None

    def _error(self, problem: str) -> InputError:
        return InputError("bad_assignment", f"{self._path}: {problem}")


def save_placement(
    path: Path, placement: Placement, order: Reordering, block: tuple[int, int], dense_block: int
) -> None:
    product, starts = placement.product, placement.vertex_start.tolist()
    i, j, k = (indices.tolist() for indices in placement.products[:3])
    vertices = [
        json.dumps({"i": i[start], "j": j[start], "k": k[start:stop], "core": core})
        for (start, stop), core in zip(pairwise(starts), placement.vertex_core.tolist(), strict=True)
    ]
    fields: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "mode": product.mode,
        "shape": [int(side) for side in order.matrix.shape],
        "block": block,
        "dense_block": dense_block,
        "dense_blocks": product.free,
        "cores": placement.cores,
        "split": placement.split,
        "parts": placement.parts,
    }
    if not all(homes.is_usual for homes in placement._homes):
        fields["homes"] = {name: getattr(placement, f"{name}_home").tolist() for name in "abc"}
    if order.method != "none":
        fields["order"] = [order.rows.tolist(), order.columns.tolist()]
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items()]
    lines.append('"vertices": [\n  ' + ",\n  ".join(vertices) + "\n ]")
    with whole_file(path) as file:
        file.write(("{\n " + ",\n ".join(lines) + "\n}\n").encode())
