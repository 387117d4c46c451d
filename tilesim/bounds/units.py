"""The compute units' operations on whole matrices, worked out on the host by the card's own rules."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

import numpy as np

from tilesim import numerics
from tilesim.bounds import intervals
from tilesim.bounds.expectation import Bounded
from tilesim.bounds.intervals import Array, Interval
from tilesim.bounds.replay import padded, replay
from tilesim.chip import DeviceSpec
from tilesim.numerics import FORMATS, FUNCTIONS, TILE, Dst, format_named
from tilesim.numerics.dst import Operator

_WHOLE = FORMATS["float32"]  # it holds the values of any other format


class Units:
    """For `Bounded.replayed`, in a program with these settings and no float16 buffer.

    Each operation takes matrices of the values in buffers, which broadcast as in NumPy, and gives what Dst
    then holds. `function` and `pack` take what Dst holds.
    """

    def __init__(
        self, device: DeviceSpec, math_fidelity: str = "HiFi4", fp32_dest_acc_en: bool = False
    ) -> None:
        self._replay = partial(
            replay, device=device, math_fidelity=math_fidelity, fp32_dest_acc_en=fp32_dest_acc_en
        )
        self._arithmetic = numerics.Arithmetic.of(device.architecture, math_fidelity, fp32_dest_acc_en, ())

    def error(self, tiles: int = 1) -> float:
        """The most that one step, or a sum of so many tiles, is off, as a share of its terms' size."""
        phases, wide = self._arithmetic.phases, self._arithmetic.wide
        cutting = sum(2.0 ** (1 - bits) for bits in intervals.MULTIPLIED_BITS[phases])
        return cutting + (2**-9 + tiles * 2**-20 if wide else (2 + tiles * phases) * 2**-8)

    def expect(
        self,
        reference: Array,
        interval: Interval,
        format: str,
        share: float,
        replayed: Callable[[], Array],
        scale: Array | None = None,
    ) -> Bounded:
        """For a result whose last step leaves `interval` or `replayed()` in Dst, and packs that in `format`.

        Leaving out the faintest tile of some sum would change a row by about `share` of its `scale`.
        """
        *_, rows, columns = (1, *reference.shape)
        values = ((rows - 1) % TILE + 1) * min(columns, TILE)  # in the smallest tile that a row starts with
        sizes = np.abs(reference if scale is None else scale).ravel()
        is_telling = np.mean((interval.high - interval.low).ravel() > sizes) < 1 / 4
        faintest = share * np.sqrt(values * np.mean(np.square(sizes))) if is_telling else 0
        return Bounded(
            reference,
            intervals.packed(interval, format),
            scale=scale,
            faintest=float(faintest),
            replayed=lambda: self.pack(replayed(), format),
        )

    def combine(self, operator: Operator, first: Array, second: Array) -> Array:
        """`add_tiles`, `sub_tiles` or `mul_tiles`."""
        result = _Tiles(np.broadcast_shapes(first.shape, second.shape))
        for a, b in zip(*(_pages(each) for each in np.broadcast_arrays(first, second)), strict=True):
            dst = Dst(self._arithmetic, 1)
            dst.elementwise(operator, 0, a, _WHOLE, b, _WHOLE)
            result.take(dst)
        return result.matrix()

    def reduce(self, pool: Literal["sum", "max"], x: Array) -> Array:
        """`reduce_tile` along each row, with a bfloat16 scaler of ones."""
        result, bfloat16 = _Tiles((len(x), 1)), FORMATS["bfloat16"]
        ones = numerics.encode_tiles(np.ones((1, TILE, TILE)), bfloat16).tobytes()
        x = np.pad(x, [(0, 0), (0, -x.shape[1] % TILE)], constant_values=0 if pool == "sum" else -np.inf)
        for top in range(0, len(x), TILE):
            dst = Dst(self._arithmetic, 1)
            for page in _pages(x[top : top + TILE]):
                dst.reduce(pool, "row", 0, page, _WHOLE, ones, bfloat16)
            result.take(dst)
        return result.matrix()

    def matmul(self, left: Array, right: Array) -> Array:
        """`matmul_tiles` along all of K."""
        return self._replay(padded(left), padded(right))[: len(left), : right.shape[1]]

    def function(self, name: str, x: Array, *scalars: float, approx: bool = False) -> Array:
        """The vector unit's call of this name, such as "exp_tile", which takes its scale as a scalar."""
        result, function = _Tiles(x.shape), FUNCTIONS[name]
        for dst in self._holding(x):
            dst.apply(function.approximate if approx and function.approximate else function, [0], 0, scalars)
            result.take(dst)
        return result.matrix()

    def copy(self, x: Array) -> Array:
        """`copy_tile`."""
        return intervals.cut(x, self._arithmetic.source_bits(_WHOLE))

    def pack(self, x: Array, format: str | None = None, onto: Array | None = None) -> Array:
        """The values in a buffer of this format, or of Dst's own, after a pack that may add `onto` others."""
        result = _Tiles(x.shape, format or ("float32" if self._arithmetic.wide else "bfloat16"))
        held = iter(()) if onto is None else _pages(onto, result.format)
        for dst in self._holding(x):
            result.take(dst, next(held, None))
        return result.matrix()

    def _holding(self, x: Array) -> Iterator[Dst]:
        dst = Dst(self._arithmetic, 1)
        for page in _pages(x):
            dst.copy(0, page, _WHOLE, unpack_to_dest=True)
            yield dst


class _Tiles:
    """A matrix that is packed a tile at a time."""

    def __init__(self, shape: tuple[int, ...], format: str = "float32") -> None:
        self.format, self._shape = format_named(format), (shape[0], shape[1])
        self._pages: list[bytes] = []

    def take(self, dst: Dst, onto: bytes | None = None) -> None:
        self._pages.append(dst.pack(0, self.format, onto=onto))

    def matrix(self) -> Array:
        return numerics.from_tiles(numerics.decode_tiles(b"".join(self._pages), self.format), self._shape)


def _pages(x: Array, format: numerics.Format = _WHOLE) -> Iterator[bytes]:
    pages = numerics.encode_tiles(numerics.to_tiles(x), format)
    return (page.tobytes() for page in pages.reshape(-1, format.tile_bytes))
