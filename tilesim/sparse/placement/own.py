"""A placement of the user's own: one function from the hypergraph and the device to each vertex's core."""

import inspect
import os
import runpy
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tilesim.chip import DeviceSpec
from tilesim.errors import InputError
from tilesim.sparse.placement.block_group import even_groups
from tilesim.sparse.placement.estimate import check_request
from tilesim.sparse.placement.placed_graph import run_starts
from tilesim.sparse.placement.plan import Placement
from tilesim.sparse.placement.product import BlockProduct, Ints

_MODULE = "tilesim_placement"


class Hypergraph:
    """A product before it is placed. A vertex is the block products of one output in one slice of K.

    K is cut into `parts` slices, or by default so finely that each block product is a vertex. Vertex v adds
    to C[`i[v]`, `j[v]`], starts at `k[v]`, and has `work[v]` products. Vertices are in order of i, j and k.
    """

    product: BlockProduct
    i: Ints
    j: Ints
    k: Ints
    work: Ints

    def __init__(self, product: BlockProduct, parts: int | None = None) -> None:
        products = product.products
        slices = products.k if parts is None else even_groups(product.shape[1], parts, products.k)
        first = np.flatnonzero(run_starts(products.c_block, slices))
        self.product = product
        self.i, self.j, self.k = products.i[first], products.j[first], products.k[first]
        self.work = np.diff(first, append=product.product_count)
        self._vertex = np.arange(len(first)).repeat(self.work)  # of each product

    def __len__(self) -> int:
        return len(self.work)

    @cached_property
    def a(self) -> csr_array:
        """The hyperedges of A: row n marks the vertices that read block n."""
        return self._hyperedges(self.product.products.a_block, len(self.product.a))

    @cached_property
    def b(self) -> csr_array:
        """The hyperedges of B."""
        return self._hyperedges(self.product.products.b_block, len(self.product.b))

    @cached_property
    def c(self) -> csr_array:
        """The hyperedges of C: row n marks the vertices that add to block n."""
        return self._hyperedges(self.product.products.c_block, len(self.product.c))

    def _hyperedges(self, blocks: Ints, count: int) -> csr_array:
        return csr_array((np.ones(len(blocks), bool), (blocks, self._vertex)), shape=(count, len(self)))


def place_with(
    function: Callable[[Hypergraph, DeviceSpec], Any] | str | os.PathLike[str],
    product: BlockProduct,
    device: DeviceSpec,
    *,
    parts: int | None = None,
) -> Placement:
    """Place a product by `function(graph, device)`, or by the function `place` of a Python file.

    It gives each vertex a core, as a number or as (x, y). A core sums its vertices of one output into one
    partial, and homes are chosen as block-group chooses them.
    """
    check_request(device.core_count, None, parts)
    graph = Hypergraph(product, parts)
    if callable(function):
        name, given = getattr(function, "__name__", "custom"), _listed(function(graph, device))
    else:
        path = Path(function).expanduser()
        with _blaming(path):
            name, given = path.name, _listed(_function_in(path)(graph, device))
    cores = _core_numbers(given, Hypergraph(product, parts), device, name)  # as it may have changed its own
    return Placement.from_assignment(
        product, device.core_count, cores[graph._vertex], method=name, parts=parts or 1
    )


def vertex_name(number: int, i: int, j: int, k: int) -> str:
    return f"vertex {number} (i = {i}, j = {j}, k = {k})"


def _function_in(path: Path) -> Callable[..., Any]:
    if not path.is_file():
        raise InputError("cannot_read", f"There is no file {path}.")
    names = runpy.run_path(str(path), run_name=_MODULE)
    own = [each for each in names.values() if inspect.isfunction(each) and each.__module__ == _MODULE]
    function = own[0] if len(own) == 1 else names.get("place")
    try:
        inspect.signature(function).bind(None, None)  # type: ignore[arg-type]
    except TypeError:
        raise InputError("bad_assignment", f"{path} must have a `def place(graph, device)`.") from None
    assert function
    return function


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Report what the user's code raises at the user's line."""
    try:
        yield
    except (BrokenPipeError, MemoryError, InputError):
        raise
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = frames[-1].lineno if frames else getattr(error, "lineno", None) or 1
        what = error.msg if isinstance(error, SyntaxError) else error
        raise InputError("workload_error", f"{path}:{line}: {type(error).__name__}: {what}") from error


def _listed(given: Any) -> Any:
    if isinstance(given, Mapping):
        return [given.get(vertex) for vertex in range(len(given))]
    return list(given) if isinstance(given, Iterable) and not isinstance(given, np.ndarray) else given


def _core_numbers(given: Any, graph: Hypergraph, device: DeviceSpec, name: str) -> Ints:
    def refusal(vertex: int, problem: str) -> InputError:
        named = vertex_name(vertex, graph.i[vertex], graph.j[vertex], graph.k[vertex])
        return InputError("bad_assignment", f"{name}: {named} {problem}")

    cores = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(cores, list):
        raise InputError("bad_assignment", f"{name} must return a core for each vertex, not {given!r}.")
    counts = f"There are {len(graph):,} vertices, and it returned {len(cores):,} cores."
    if len(cores) < len(graph):
        raise refusal(len(cores), f"has no core. {counts}")
    if len(cores) > len(graph):
        raise InputError("bad_assignment", f"{name}: there is no vertex {len(graph)}. {counts}")

    numbers: dict[Any, int] = {name: n for n, place in enumerate(device.cores) for name in (n, place)}
    found = [numbers.get(_hashable(core)) for core in cores]
    if None in found:
        (width, height), vertex = device.grid, found.index(None)
        known = f"0 to {device.core_count - 1:,}, or (0, 0) to ({width - 1}, {height - 1})"
        raise refusal(vertex, f"is on core {cores[vertex]}, and the device's cores are {known}.")
    return np.array(found, np.int64)


def _hashable(core: Any) -> Any:
    if isinstance(core, Real):
        return core
    is_pair = isinstance(core, list | tuple | np.ndarray) and np.shape(core) == (2,)
    return tuple(core) if is_pair else None
