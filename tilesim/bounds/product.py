"""What a matrix product should be, checked so that a missing tile product cannot hide in the rounding.

Each tile of the result passes in the first of three ways that applies.

1. Each value's error is as usual for the formats and the fidelity, and the tile is clearly nearer to NumPy's
   product than to one that lacks any tile product. Most tiles pass this quick screen.
2. The tile has the values that the card's rules give when the host sums the same products. This settles the
   longest sums, faint blocks and tiles with few values.
3. The tile's difference from that sum is not correlated with any of its tile products. This is for kernels
   that round their sums in another order than `steps`, and for partial sums in a narrow format.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from tilesim.bounds.closer import CloserLook
from tilesim.bounds.expectation import Expectation, Part, dense_band, is_sparse
from tilesim.bounds.intervals import Array, hull, stored
from tilesim.bounds.patches import Patch, patches, row_bands
from tilesim.bounds.recipe import Recipe
from tilesim.bounds.replay import padded
from tilesim.bounds.screen import Screen
from tilesim.chip import DeviceSpec
from tilesim.errors import InputError
from tilesim.host.banded import Banded
from tilesim.numerics import TILE, fidelity_named, format_named

_ARRAYS = "found", "reference", "low", "high", "scale"
_MOST_ERROR = 0.95  # of an element's size in a tile that passes the screen, so that zeros cannot
_ORDINARY = 2.0**-31, 2.0**24  # sizes whose products' squares float32 can sum


class Product(Expectation):
    """Expects `left @ right`, as the device's matrix unit makes it from tiles of this `format`.

    The operands are arrays, SciPy sparse matrices or `Banded`, before they are rounded to the format.
    With a 16-bit Dst, `steps` cuts the tiles of K into the runs that the packer adds in L1. With a 32-bit
    one the order is free, and a partial sum may be packed up to `packings` times in `partial_format`.
    A sparse matrix `sampled` marks the only elements that are wanted. `rows` and `columns` give the place in
    the result of each row of `left` and each column of `right`, if they were reordered.
    """

    def __init__(
        self,
        left: Any,
        right: Any,
        device: DeviceSpec,
        *,
        format: str = "bfloat16",
        output_format: str | None = None,
        math_fidelity: str = "HiFi4",
        fp32_dest_acc_en: bool = False,
        steps: Sequence[range] = (),
        partial_format: str = "float32",
        packings: int = 1,
        sampled: Any = None,
        rows: Array | None = None,
        columns: Array | None = None,
    ) -> None:
        if not len(left.shape) == len(right.shape) == 2 or left.shape[1] != right.shape[0]:
            raise InputError("shape_mismatch", f"There is no product of {left.shape} and {right.shape}.")
        if steps and (
            is_sparse(left) or is_sparse(right) or list(chain(*steps)) != _tiles_of(right.shape[0])
        ):
            raise InputError(
                "bad_value", "steps must cut the tiles of K in order, and is for dense operands."
            )
        if any(format_named(name).is_integer for name in (format, partial_format, output_format or format)):
            raise InputError(
                "bad_value", "A product of integers is exact, so compare it with NumPy's directly."
            )
        self.shape = left.shape[0], right.shape[1]
        self._left, self._right, self._sampled = left, right, sampled
        self._rows, self._columns = rows, columns
        self._recipe = Recipe(
            device,
            format_named(format).name,
            format_named(partial_format).name,
            format_named(output_format or format).name,
            fidelity_named(math_fidelity),
            fp32_dest_acc_en,
            steps,
            packings,
        )

    @np.errstate(all="ignore")
    def relative_error(self, result: Any) -> float:
        """The norm of the result's error over that of the product, without a verdict."""
        wrong = whole = 0.0
        result = result() if callable(result) and not isinstance(result, Banded) else result
        for _, found, patch in self._patches(result):
            exact = patch.left @ patch.right * (True if patch.wanted is None else patch.wanted)
            wrong += np.square(found - exact, dtype=np.float64).sum()
            whole += np.square(exact, dtype=np.float64).sum()
        return float(np.sqrt(wrong / whole)) if whole else 0.0

    def _parts(self, result: Any) -> Iterator[Part]:
        return (self._part(*each) for each in self._patches(result))

    def _patches(self, result: Any) -> Iterator[tuple[tuple[Array, ...], Array | None, Patch]]:
        """Each patch, after its place in the result and what that holds there."""
        left, sampled = (each.tocsr() if is_sparse(each) else each for each in (self._left, self._sampled))
        right = self._right
        if is_sparse(right) and not is_sparse(left) and sampled is None:
            right = right.tocsc()
        else:
            right = dense_band(right.tocsr() if is_sparse(right) else right, slice(0, right.shape[0]))
        if self._rows is not None and isinstance(result, Banded):
            result = result()  # as each band is scattered all over it
        has_ordinary_right = _is_ordinary(right.data if is_sparse(right) else right)

        for rows in row_bands(left, right, sampled, self._rows_in_use(left, sampled, result)):
            places = np.arange(rows.start, rows.stop) if self._rows is None else self._rows[rows]
            band = None
            if result is not None:
                is_whole = is_sparse(result) or self._rows is not None
                band = result[places] if is_whole else dense_band(result, rows)
            for patch in patches(left, right, sampled, rows, self._holding(band)):
                if not (has_ordinary_right and _is_ordinary(patch.left)):
                    patch = patch._replace(left=patch.left.astype(float), right=patch.right.astype(float))
                columns = patch.columns if self._columns is None else self._columns[patch.columns]
                yield np.ix_(places, columns), _columns_of(band, columns), patch

    def _rows_in_use(self, left: Any, sampled: Any, result: Any) -> Array | None:
        """The only rows of the product that a sparse result or its reference can hold anything in."""
        pattern = left if sampled is None else sampled
        if not (is_sparse(pattern) and is_sparse(result)):
            return None
        is_held = np.diff(result.tocsr().indptr) > 0
        return np.flatnonzero(
            (np.diff(pattern.indptr) > 0) | (is_held if self._rows is None else is_held[self._rows])
        )

    def _holding(self, band: Any) -> Array | None:
        """The columns of the product in which a band of a sampled or a sparse result holds anything."""
        if band is None or (self._sampled is None and not is_sparse(band)):
            return None
        columns = band.nonzero()[1]
        return np.asarray(columns if self._columns is None else self._column_at[columns])

    @cached_property
    def _column_at(self) -> Array:
        return np.argsort(np.asarray(self._columns))

    @np.errstate(all="ignore")
    def _part(self, place: tuple[Array, ...], found: Array | None, patch: Patch) -> Part:
        recipe, left, right = self._recipe, padded(patch.left), padded(patch.right)
        own = np.s_[: len(patch.left), : len(patch.columns)]
        exact, screen = left @ right, Screen(left, right)
        scale = np.maximum(screen.sizes, np.abs(exact))
        if patch.wanted is not None:
            exact, scale = exact * padded(patch.wanted), scale * padded(patch.wanted)
        recipe.require_range(left, right, exact)
        high = min(recipe.usual_error(len(right) // TILE), _MOST_ERROR) * scale
        part = Part(place, exact if found is None else padded(found), exact, -high, high, scale)

        is_unsure = screen.has_products
        if found is not None:
            is_unsure &= ~screen.passes(part.found - exact, high)
        if is_unsure.any():
            part = self._look_closer(part, left, right, is_unsure, found is not None)
        return part._replace(**{name: getattr(part, name)[own] for name in _ARRAYS})

    def _look_closer(self, part: Part, left: Array, right: Array, tiles: Array, has_result: bool) -> Part:
        """The part with other bounds for those tiles."""
        assert part.scale is not None
        recipe, held = self._recipe, stored(right, self._recipe.format)
        exact, low, high = (each.astype(np.float64) for each in (part.reference, part.low, part.high))
        underflowed, doubt = 0.0, ""
        for row in np.flatnonzero(tiles.any(axis=1)):
            rows, columns = np.s_[row * TILE : (row + 1) * TILE], np.flatnonzero(tiles[row].repeat(TILE))
            at = rows, np.s_[:] if tiles[row].all() else columns
            look = CloserLook(recipe, stored(left[rows], recipe.format), held[:, at[1]], part.scale[at])
            usual = hull(exact[at]).widened(recipe.usual_error(len(right) // TILE) * part.scale[at])
            is_wanted = part.scale[at] > 0
            interval, doubtful = look.bounds(part.found[at], usual) if has_result else (look.widest(), [])
            low[at], high[at] = (np.where(is_wanted, end - exact[at], 0) for end in interval)
            if doubtful:
                down, across = (axis.ravel() for axis in part.place)
                corner = [int(down[rows.start]), int(across[columns[doubtful[0] * TILE]])]
                doubt = doubt or f"The tile at {corner} may lack a tile product: its error could hide one."
            if (
                left.dtype != np.float32 or recipe.register_format == "float16"
            ):  # float32 is used only for ordinary sizes
                underflowed += recipe.underflowed(left[rows], right[:, at[1]])[is_wanted].sum()
        return part._replace(reference=exact, low=low, high=high, underflowed=underflowed, doubt=doubt)

    def _assemble(self, values_of: Callable[[Part], Array]) -> Any:
        if self._sampled is None:
            return super()._assemble(values_of)
        from scipy.sparse import coo_array

        pieces = [[np.zeros(0, int)] * 3]
        for part in self._parts(None):
            rows, columns = np.nonzero(values := values_of(part))
            pieces.append([values[rows, columns], part.place[0][rows, 0], part.place[1][0, columns]])
        values, rows, columns = map(np.concatenate, zip(*pieces, strict=True))
        return coo_array((values, (rows, columns)), shape=self.shape).tocsr()


def _tiles_of(length: int) -> list[int]:
    return list(range(-(-length // TILE)))


def _is_ordinary(values: Array) -> bool:
    """Whether float32, which is twice as fast, gives their product to far less than the card's error."""
    if values.dtype != np.float32:
        return False
    sizes = np.abs(values)
    is_tiny = (sizes < _ORDINARY[0]) & (sizes > 0)
    return bool(sizes.max(initial=0) < _ORDINARY[1] and not is_tiny.any())


def _columns_of(band: Any, columns: Array) -> Array | None:
    if band is None:
        return None
    return np.asarray(band[:, columns].toarray() if is_sparse(band) else band.take(columns, axis=1))
