"""The values in an acquired half of Dst, and all that the compute units do to them.

This is the engine's one way into the card's arithmetic. It knows nothing of time or of buffers: an operand is
the bytes of a page and their format.
"""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tilesim.numerics import compiled, integers
from tilesim.numerics.arithmetic import Arithmetic
from tilesim.numerics.blocks import MOST_TILES
from tilesim.numerics.codec import Bytes, decode_tiles
from tilesim.numerics.formats import CAST_ADVICE, ENCODINGS, FORMATS, Format, FormatError
from tilesim.numerics.layout import FACE, TILE, Dim, from_faces, to_faces
from tilesim.numerics.packing import PackFilter, packed
from tilesim.numerics.products import Products
from tilesim.numerics.reduction import RESULT, Reduction
from tilesim.numerics.vector import FLOAT, VectorFunction, evaluate, same_bits
from tilesim.numerics.words import SIGN, Words, cut, without_nan
from tilesim.numerics.workers import Pending, Workers

Operator = Literal["add", "sub", "mul"]
VectorPart = Literal["row", "col", "face", "first_col"]

VECTOR_PARTS = {
    None: np.s_[:, :],
    "row": np.s_[:FACE, :],
    "col": np.s_[:, :FACE],
    "face": np.s_[:FACE, :FACE],
    "first_col": np.s_[:, :FACE:2],  # the unit takes a face's even columns together
}
_MOST_PUT_OFF = 1024  # tile products, whose operands are kept until then


def repeated_part(dim: Dim | None, row: int = 0) -> tuple[slice, slice]:
    """The part of a tile that a broadcast repeats."""
    whole, first = slice(None), slice(1)
    parts = {"row": (slice(row, row + 1), whole), "col": (whole, first), "scalar": (first, first)}
    return parts[dim] if dim else (whole, whole)


class Dst:
    """It starts as zeros, and has as many tiles as an acquire gives, unless `tiles` says otherwise.

    A call that the card would make nonsense of, such as a float function of integers, raises `FormatError`.
    """

    def __init__(
        self, arithmetic: Arithmetic, tiles: int | None = None, workers: Workers | None = None
    ) -> None:
        self._arithmetic = arithmetic
        tiles = min(tiles or (4 if arithmetic.wide else 8), MOST_TILES)
        self._words = np.zeros((tiles, TILE, TILE), np.int32)
        # FLOAT or an integer format's name, for each tile. None is for the zeros that it began with.
        self._kinds: list[str | None] = [None] * tiles
        self._products = Products(arithmetic, workers.spoilt if workers else [])
        self._last_pack: Pending | None = None  # which must see the tiles as they are

    def copy(self, index: int, tile: Bytes, format: Format, *, unpack_to_dest: bool = False) -> None:
        """`unpack_to_dest` takes float32 round the source registers, so that a 32-bit Dst gets every bit."""
        self._put(index, self._moved(tile, format, unpack_to_dest), format)

    def transpose(self, index: int, tile: Bytes, format: Format, *, unpack_to_dest: bool = False) -> None:
        self._put(index, self._moved(tile, format, unpack_to_dest).T, format)

    def tilize(self, index: int, rows: Bytes, format: Format, *, unpack_to_dest: bool = False) -> None:
        """Copy in 32 rows of 32 values each."""
        tile = to_faces(np.frombuffer(rows, format.element_type)).tobytes()
        self.copy(index, tile, format, unpack_to_dest=unpack_to_dest)

    def broadcast(
        self, index: int, tile: Bytes, format: Format, dim: Dim, *, unpack_to_dest: bool = False
    ) -> None:
        """Fill a tile with another's first row, first column or first value."""
        self._put(index, self._moved(tile, format, unpack_to_dest)[repeated_part(dim)], format)

    def matmul(
        self,
        index: int,
        left: Bytes,
        left_format: Format,
        right: Bytes,
        right_format: Format,
        rows: int = 1,
        columns: int = 1,
        steps: int = 1,
        transpose: bool = False,
    ) -> None:
        """Add to tile `index + r * columns + c` the products left[r, s] @ right[s, c], for each s in turn.

        Each operand has its tiles in row-major order. `transpose` transposes each tile of `right`.
        """
        tiles, left, right = rows * columns, bytes(left), bytes(right)
        if (
            len(left) != rows * steps * left_format.tile_bytes
            or len(right) != steps * columns * right_format.tile_bytes
        ):
            raise ValueError(f"The operands are not {rows}x{steps} and {steps}x{columns} tiles.")
        if left_format.is_integer or right_format.is_integer:
            integers.require_operands(left_format, right_format, self._arithmetic, multiplying=True)
            self._hold(index, tiles, "int32")
            lefts = decode_tiles(left, left_format).reshape(rows, steps, TILE, TILE)
            rights = decode_tiles(right, right_format).reshape(steps, columns, TILE, TILE)
            integers.matmul(self._settled()[index : index + tiles], lefts, rights.mT if transpose else rights)
            return
        self._hold(index, tiles, FLOAT)
        self._products.add(
            self._words, index, left, left_format, right, right_format, rows, columns, steps, transpose
        )
        if self._products.count > _MOST_PUT_OFF:
            self._settled()

    def elementwise(
        self,
        operator: Operator,
        index: int,
        first: Bytes,
        first_format: Format,
        second: Bytes,
        second_format: Format,
        *,
        broadcast: Dim | None = None,
        row: int = 0,
        accumulate: bool = False,
    ) -> None:
        """`broadcast` repeats part of `second`. A product always adds to the tile; the others may."""
        a, b = self._unpacked(first, first_format), self._unpacked(second, second_format)
        if broadcast:
            b[...] = b[repeated_part(broadcast, row)].copy()
        kind = FLOAT
        if first_format.is_integer or second_format.is_integer:
            integers.require_operands(first_format, second_format, self._arithmetic, operator == "mul")
            kind = "int32"
        if not accumulate and operator != "mul":
            self._clear(index)
        self._combine(operator, index, a, b, kind)

    def elementwise_with_dst(
        self, operator: Operator, index: int, tile: Bytes, format: Format, *, dst_first: bool = True
    ) -> None:
        """Replace a tile of Dst with its sum, difference or product with `tile`.

        It goes through a source register that is set up for `format`, and keeps only the bits that fit.
        """
        if format.is_integer:
            raise FormatError(
                f"The matrix unit cannot take Dst as an operand beside {format.name}.", integers.ADVICE
            )
        self._hold(index, 1, FLOAT)
        as_page = to_faces(self._settled()[index]).tobytes()
        moved = cut(self._unpacked(as_page, FORMATS["float32"]), self._arithmetic.source_bits(format))
        other = self._unpacked(tile, format)
        self._clear(index)
        self._combine(operator, index, *((moved, other) if dst_first else (other, moved)), FLOAT)

    def reduce(
        self,
        pool: Literal["sum", "max"],
        dim: Dim,
        index: int,
        tile: Bytes,
        format: Format,
        scaler: Bytes,
        scaler_format: Format,
    ) -> None:
        """Fold a tile into the first column (`dim="row"`), row ("col") or value, and zero the rest.

        A tile that nothing has been put in takes no part in a maximum.
        """
        for operand in (format, scaler_format):
            if operand.is_integer:
                raise FormatError(f"The matrix unit cannot reduce with {operand.name}.", integers.ADVICE)
        fresh = self._kinds[index] is None
        self._hold(index, 1, FLOAT)
        operands = self._unpacked(tile, format), self._unpacked(scaler, scaler_format)
        reduction = Reduction(*operands, format, scaler_format, self._arithmetic)
        held = self._settled()[index]
        so_far = held[RESULT[dim]].flatten()
        held[...] = 0
        if pool == "sum":
            held[RESULT[dim]] = reduction.summed(dim, so_far)
        else:
            held[RESULT[dim]] = reduction.largest(dim, None if fresh else so_far)

    def apply(
        self,
        function: VectorFunction,
        inputs: Sequence[int],
        output: int,
        scalars: Sequence[float] = (),
        part: VectorPart | None = None,
    ) -> None:
        """A function of the vector unit. `part` keeps it to one of VECTOR_PARTS."""
        words, place = self._settled(), VECTOR_PARTS[part]
        kinds = [self._kinds[index] for index in inputs]
        tiles = [words[index] for index in inputs]
        result, kind = evaluate(function, tiles, kinds, scalars, self._arithmetic)
        words[output][place] = result[place]
        self._kinds[output] = kind

    def pack(
        self,
        index: int,
        format: Format,
        tiles: int = 1,
        *,
        onto: Bytes | None = None,
        filter: PackFilter | None = None,
    ) -> bytes:
        """The pages of so many tiles. With L1 accumulation, `onto` is what those pages held."""
        self._require_packable(index, tiles, format, onto is not None)
        return packed(self._settled()[index : index + tiles], format, self._arithmetic, onto, filter)

    def pack_later(
        self,
        workers: Workers,
        index: int,
        format: Format,
        tiles: int = 1,
        *,
        onto: Bytes | Pending | None = None,
        filter: PackFilter | None = None,
    ) -> bytes | Pending:
        """As `pack`, but if that would have to wait for products, the workers make them."""
        if not (self._products.count or self._last_pack or isinstance(onto, Pending)):
            return self.pack(index, format, tiles, onto=onto, filter=filter)
        self._require_packable(index, tiles, format, onto is not None)
        if self._products.count:
            self._await_last_pack()
        held = onto if onto is None or isinstance(onto, Pending) else bytes(onto)
        pack = partial(packed, self._words[index : index + tiles], format, self._arithmetic, held, filter)
        self._last_pack = workers.after(self._products, pack)
        return self._last_pack

    def pack_rows(
        self, index: int, format: Format, *, onto: Bytes | None = None, filter: PackFilter | None = None
    ) -> bytes:
        """As `pack`, for one tile as 32 rows of 32 values."""
        if onto is not None:
            onto = to_faces(np.frombuffer(onto, format.element_type)).tobytes()
        page = self.pack(index, format, onto=onto, filter=filter)
        return from_faces(np.frombuffer(page, format.element_type)).tobytes()

    def peek(self, index: int) -> NDArray[np.float32]:
        """A tile's values, to look at until the next call. Integers show as zeros."""
        tile: NDArray[np.float32] = self._settled()[index].view(np.float32)
        return tile if self._kinds[index] in (None, FLOAT) else np.zeros_like(tile)

    def _settled(self) -> Words:
        """All the tiles, once the products that were put off are in them."""
        self._await_last_pack()
        if self._products.count:
            self._products.prepared()()
        return self._words

    def _await_last_pack(self) -> None:
        if self._last_pack:
            bytes(self._last_pack)
            self._last_pack = None

    def _unpacked(self, tile: Bytes, format: Format) -> Words:
        """What a source register holds."""
        page = bytes(tile)
        if len(page) != format.tile_bytes:
            raise ValueError(f"{len(page)} bytes are not a tile of {format.name}.")
        if format.is_integer:
            return decode_tiles(page, format).reshape(TILE, TILE).astype(np.int32)
        words = np.empty((TILE, TILE), np.int32)
        compiled.unpack_tile(words, page, ENCODINGS[format.name], self._arithmetic)
        return words

    def _moved(self, tile: Bytes, format: Format, unpack_to_dest: bool) -> Words:
        """What reaches Dst of a tile that is only moved there."""
        if format.is_integer or not self._arithmetic.wide:
            return self._unpacked(tile, format)
        if unpack_to_dest and format.name == "float32":
            return self._unpacked(tile, FORMATS["int32"])
        return without_nan(self._unpacked(tile, format))

    def _put(self, index: int, words: Words, format: Format) -> None:
        self._settled()[index] = words
        self._kinds[index] = format.name if format.is_integer else FLOAT

    def _clear(self, index: int) -> None:
        self._settled()[index] = 0
        self._kinds[index] = None

    def _hold(self, index: int, tiles: int, kind: str) -> None:
        """Make ready to add values of this kind to some tiles."""
        held, wanted = self._kinds[index : index + tiles], [kind] * tiles
        if held != wanted or index < 0:
            self._require_tiles(index, tiles)
            for other in set(held) - {None, kind}:
                raise FormatError(
                    f"The call adds {kind} values to a tile of Dst that holds {other} values.", CAST_ADVICE
                )
            self._kinds[index : index + tiles] = wanted

    def _require_tiles(self, index: int, tiles: int) -> None:
        if not 0 <= index <= index + tiles <= len(self._kinds):
            raise IndexError(f"Dst has no tiles {index} to {index + tiles - 1}.")

    def _combine(self, operator: Operator, index: int, a: Words, b: Words, kind: str) -> None:
        self._hold(index, 1, kind)
        tile = self._settled()[index]
        if kind != FLOAT:
            integers.add_to(tile, {"add": np.add, "sub": np.subtract, "mul": np.multiply}[operator](a, b))
        elif operator == "mul":
            compiled.multiply_tiles(tile, a, b, self._arithmetic)
        else:
            compiled.add_tiles(tile, a, b ^ SIGN if operator == "sub" else b, self._arithmetic)

    def _require_packable(self, index: int, tiles: int, format: Format, adding: bool) -> None:
        self._require_tiles(index, tiles)
        for kind in set(self._kinds[index : index + tiles]):
            if kind and not same_bits(kind, format.name if format.is_integer else FLOAT):
                raise FormatError(
                    f"The packer cannot make {format.name} of the {kind} values in Dst.", CAST_ADVICE
                )
        if adding and format.element_bytes is None:
            raise FormatError(
                f"The packer cannot add to {format.name} in L1, whose values share exponents.",
                "Add up in a bfloat16 or float32 buffer.",
            )
