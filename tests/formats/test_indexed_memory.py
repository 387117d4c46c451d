import numpy as np
from hypothesis import given, settings

from tilesim.engine.memory import ALL_SKIPPED, Contents

from .strategies import seeds


@settings(max_examples=200)
@given(seeds)
def test_indexed_copies_know_exactly_which_bytes_are_skipped(seed):
    rng = np.random.default_rng(seed)
    memory, model = Contents(64), list(range(64))
    memory.write(0, 64, bytes(model))
    for _ in range(rng.integers(3)):
        start, stop = sorted(rng.integers(65, size=2).tolist())
        memory.write(start, stop - start, ALL_SKIPPED)
        model[start:stop] = [None] * (stop - start)

    size, count = int(rng.choice([1, 2, 4])), rng.integers(4)
    sources, targets = rng.integers(60, size=count), rng.permutation(15)[:count] * 4
    memory.copy(sources, targets, size)
    for target, element in zip(targets, [model[source : source + size] for source in sources], strict=True):
        model[target : target + size] = element

    for address, byte in enumerate(model):
        one = np.array([address])
        assert memory.first_skipped(one, 1) == (address if byte is None else None)
        assert byte is None or memory.take(one, 1) == bytes([byte])
