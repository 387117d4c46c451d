"""Products on other threads give the bytes that they would have given at once."""

import numpy as np
import pytest

from tilesim.numerics import FORMATS, FUNCTIONS, Arithmetic, Dst, Pending, Workers, encode_tiles, workers

BF16 = FORMATS["bfloat16"]


def pages_after(calls, pack):
    """A seeded jumble of calls on several Dsts, which pack onto each other's pages."""
    rng = np.random.default_rng(0)
    tiles = [tile.tobytes() for tile in encode_tiles(rng.normal(size=(8, 32, 32)), BF16)]
    dsts = [Dst(Arithmetic(True, 1 + number % 2, False, False)) for number in range(6)]
    pages, history = [None] * 5, []
    for call, which, index, a, b, page in rng.integers(0, [20, 6, 2, 8, 8, 5], (calls, 6)).tolist():
        dst = dsts[which]
        if call < 8:
            dst.matmul(index, tiles[a], BF16, tiles[b], BF16)
        elif call < 14:
            pages[page] = pack(dst, index, onto=pages[page] if call % 2 else None)
            history.append(pages[page])
        elif call < 18:
            dsts[which] = Dst(Arithmetic(True, 1 + a // 7, False, False))
        elif call == 18:
            dst.apply(FUNCTIONS["negative_tile"], [index], index)
        elif pages[page]:
            dst.copy(index, bytes(pages[page]), BF16)
    return history


@pytest.mark.parametrize("threads", [0, 1, 3])
@pytest.mark.parametrize("batch", [1, 6, 8192])
def test_threads_and_batches_change_no_result(monkeypatch, threads, batch):
    monkeypatch.setattr(workers, "_BATCH", batch)
    crew = Workers(threads)
    later = pages_after(1000, lambda dst, index, onto: dst.pack_later(crew, index, BF16, onto=onto))
    at_once = pages_after(1000, lambda dst, index, onto: dst.pack(index, BF16, onto=onto))
    assert sum(isinstance(page, Pending) for page in later) > 100
    assert list(map(bytes, later)) == at_once
