"""The values in one half of Dst.

A 16-bit Dst rounds every result, and so a matrix product after each tile product. It holds bfloat16,
or float16 after an operation on float16 tiles.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim import numerics
from tilesim.engine.memory import ALL_SKIPPED, Memory, Payload, Skipped
from tilesim.engine.operations import BROADCAST_FROM, REDUCED_AXES, REDUCED_INTO, Operand, Operation
from tilesim.engine.products import Multiplier
from tilesim.numerics import TILE, Format

Tile = NDArray[Any]

_ZEROS: Tile = np.zeros((TILE, TILE), np.float32)  # never written to, like every tile held here
_STEPS_HELD = 64  # of a matrix product, before they are multiplied out


class DstHalf:
    def __init__(self, wide: bool, multiplier: Multiplier) -> None:
        self._multiplier = multiplier
        self._wide = wide
        self._float16 = False
        self._tiles: dict[int, Tile] = {}
        self._skipped = 0  # a bit for each tile that came from data which a timing-only session skips
        # Products are put off, so that a whole run of them is decoded and multiplied together.
        self._steps: dict[tuple[Operation, int], tuple[list[Any], list[Any]]] = {}

    def tile(self, index: int) -> Tile | None:
        self._multiply_all()
        return None if self._skipped >> index & 1 else self._tiles.get(index, _ZEROS)

    def tiles(self, indices: Collection[int]) -> Tile | None:
        """Those tiles in one array, or None if any of them was skipped."""
        if self._skipped:
            for index in indices:
                if self._skipped >> index & 1:
                    return None
        self._multiply_all()
        return np.array([self._tiles.get(index, _ZEROS) for index in indices])

    def apply(self, operation: Operation, dst: int, first: Payload, second: Payload) -> None:
        if isinstance(first, Skipped) or isinstance(second, Skipped):
            self._skipped |= (1 << operation.dst_tiles) - 1 << dst
        elif operation.name == "matmul":
            key = operation, dst
            lefts, rights = self._steps.get(key) or self._begin_product(key)
            lefts.append(first)
            rights.append(second)
            if len(lefts) * operation.calls >= _STEPS_HELD:
                self._multiply(key)
        else:
            held = self.tile(dst)
            self._float16 = operation.first.buffer.format.name == "float16"
            if operation.accumulate and held is None:
                return
            self._put(dst, self._evaluate(operation, first, second, self._tiles.get(dst)))

    def apply_function(self, function: Callable[..., Tile], inputs: tuple[int, ...], output: int) -> None:
        """A function of the vector unit, from tiles of Dst to a tile of Dst."""
        self._multiply_all()
        tiles = [self.tile(index) for index in inputs]
        if any(tile is None for tile in tiles):
            self._skipped |= 1 << output
        else:
            self._put(output, function(*tiles))

    def _put(self, index: int, tile: Tile) -> None:
        if tile.dtype.kind == "f":
            tile = tile.astype(np.float32, order="C")
            self._rounding(tile)
        self._tiles[index] = tile
        self._skipped &= ~(1 << index)

    @property
    def _rounding(self) -> Callable[[Tile], None]:
        if self._wide:
            return _keep
        return _round_to_float16 if self._float16 else numerics.round_to_bfloat16

    def _evaluate(
        self, operation: Operation, first: bytes | bytearray, second: bytes | bytearray, held: Tile | None
    ) -> Tile:
        first_format = operation.first.buffer.format
        if operation.name == "tilize":
            a = numerics.decode_elements(first, first_format).reshape(TILE, TILE)
        else:
            a = numerics.decode_tiles(first, first_format)[0]
        if first_format.name == "float32" and not operation.to_dest:
            a = numerics.cut_to_tf32(a)
        if operation.second is None:
            return a.T if operation.transpose else a
        b = _source_register(second, operation.second)
        if operation.name == "reduce":
            return _reduce(operation, a, b[0, 0], held)
        b = np.broadcast_to(b[BROADCAST_FROM[operation.dim]], a.shape)
        result: Tile
        if operation.name != "mul":
            result = a + b if operation.name == "add" else a - b
        elif first_format.is_integer or operation.second.buffer.format.is_integer:
            result = a * b
        else:
            result = numerics.multiply(a, b, operation.phases, first_format, operation.second.buffer.format)
        return result + held if operation.accumulate and held is not None else result

    def _begin_product(self, key: tuple[Operation, int]) -> tuple[list[Any], list[Any]]:
        """Rounding makes the order of additions matter, so earlier products into the same tiles go first."""
        operation, dst = key
        for earlier, first in list(self._steps):
            if first < dst + operation.dst_tiles and dst < first + earlier.dst_tiles:
                self._multiply((earlier, first))
        return self._steps.setdefault(key, ([], []))

    def _multiply_all(self) -> None:
        while self._steps:
            self._multiply(next(iter(self._steps)))

    def _multiply(self, key: tuple[Operation, int]) -> None:
        operation, dst = key
        lefts, rights = self._steps.pop(key)
        assert operation.second
        self._float16 = operation.first.buffer.format.name == "float16"
        rows, columns = operation.first.tiles, operation.second.tiles
        total = np.zeros((rows * TILE, columns * TILE), np.float32)
        grid = total.reshape(rows, TILE, columns, TILE).swapaxes(1, 2)
        for index, tile in self._tiles.items():
            if 0 <= index - dst < rows * columns:
                grid[divmod(index - dst, columns)] = tile
        self._multiplier.accumulate(total, operation, b"".join(lefts), b"".join(rights), self._rounding)
        self._tiles.update(enumerate(grid.reshape(-1, TILE, TILE), dst))


def write_tiles(
    memory: Memory, half: DstHalf, packed: dict[int, int], number_format: Format, accumulate: bool
) -> None:
    """Encode Dst tiles into L1 as the packer does. `packed` maps each address to its tile of Dst."""
    size, first = number_format.tile_bytes, next(iter(packed))
    total = len(packed) * size
    if list(packed) != list(range(first, first + total, size)):
        for address, dst in packed.items():
            write_tiles(memory, half, {address: dst}, number_format, accumulate)
        return
    tiles = half.tiles(packed.values())
    held = memory.read(first, total) if accumulate and tiles is not None else b""
    if tiles is None or isinstance(held, Skipped):
        memory.write(first, total, ALL_SKIPPED)
        return
    if accumulate:
        tiles = tiles + numerics.decode_tiles(held, number_format)
    memory.write(first, total, numerics.pack_tiles(tiles, number_format).tobytes())


def _keep(values: Tile) -> None:
    pass


def _round_to_float16(values: Tile) -> None:
    values[...] = values.astype(np.float16)


def _source_register(data: bytes | bytearray, operand: Operand) -> Tile:
    tile: Tile = numerics.decode_tiles(data, operand.buffer.format)[0]
    return numerics.cut_to_tf32(tile) if operand.buffer.format.name == "float32" else tile


def _reduce(operation: Operation, tile: Tile, scaler: Any, held: Tile | None) -> Tile:
    """The result lies in the first column, row or element. An untouched Dst takes no part in a maximum."""
    assert operation.dim
    combine = np.maximum if operation.pool == "max" else np.add
    place = REDUCED_INTO[operation.dim]
    reduced = combine.reduce(tile * scaler, axis=REDUCED_AXES[operation.dim], keepdims=True)
    result = np.zeros_like(tile) if held is None else held.copy()
    result[place] = reduced if held is None else combine(held[place], reduced)
    return result
