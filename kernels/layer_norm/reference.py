"""NumPy's layer norm, and the kernels' own steps on intervals."""

import numpy as np
from numpy.typing import NDArray

import tilesim as ts
from tilesim import bounds

Array = NDArray[np.float64]


def expect(
    shape: tuple[int, ...], given: tuple[Array, Array, Array], epsilon: float, device: ts.DeviceSpec
) -> bounds.Enclosure:
    """`given` has the input as a matrix, the gain and the bias."""
    x, gain, bias = given

    def work_out() -> bounds.Bounded:
        gained = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + epsilon) * gain
        step = 32 * max(1, 1024 // x.shape[1])  # few enough rows to stay in the processor's cache
        bands = [_enclose(x[top : top + step], gain, bias, epsilon, device) for top in range(0, len(x), step)]
        interval = bounds.Interval(*np.concatenate(bands, axis=1))
        return bounds.Bounded(gained + bias, interval, scale=abs(gained) + abs(bias))

    return bounds.Enclosure(shape, work_out)


def _enclose(x: Array, gain: Array, bias: Array, epsilon: float, device: ts.DeviceSpec) -> bounds.Interval:
    rows, columns = x.shape
    xs, gains, biases = (bounds.hull(bounds.stored(each, "bfloat16")) for each in (x, gain, bias))

    # The rows are summed to the bit, so that one missing tile shows in the mean of the longest.
    tiles = np.pad(xs.low, [(0, -rows % 32), (0, -columns % 32)])
    sums = bounds.replay(tiles, np.ones((tiles.shape[1], 32)), device, fp32_dest_acc_en=True)[:rows, :1]
    mean = bounds.hull(sums * (1 / np.float32(columns)))
    centred = bounds.subtract(xs, mean)

    squares = bounds.function(np.square, centred, turns_at=0)
    squares = squares.map(lambda end: np.pad(end, [(0, 0), (0, -columns % 32)]).reshape(rows, -1, 32).sum(1))
    slack = columns / 32 * 2.0**-24  # as each tile is added in float32
    squares = bounds.Interval(squares.low * (1 - slack), squares.high * (1 + slack))
    scale = bounds.function(lambda total: 1 / np.sqrt(total / columns + epsilon), bounds.total(squares, 1))

    gained = bounds.multiply(bounds.multiply(centred, scale), gains)
    return bounds.packed(bounds.add(gained, biases), "bfloat16")
