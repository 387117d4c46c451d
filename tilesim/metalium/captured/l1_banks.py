"""Which core is which bank of L1. Host code passes these numbers to kernels, so they must be Metalium's."""

from functools import cache

_MULTIPLIER, _MODULUS = 16807, 2**31 - 1  # of C++'s default random engine


@cache
def cores_by_bank(cores: int) -> tuple[int, ...]:
    """Metalium deals the banks to its cores, row by row, after a libstdc++ shuffle with a fixed seed."""
    banks, state = list(range(cores)), 1

    def below(bound: int) -> int:
        nonlocal state
        while True:
            state = state * _MULTIPLIER % _MODULUS
            if (drawn := (state - 1) // ((_MODULUS - 2) // bound)) < bound:
                return drawn

    others = [0] if cores % 2 else [0, below(2)]
    while len(others) < cores:  # one draw serves two places
        others += divmod(below((len(others) + 1) * (len(others) + 2)), len(others) + 2)
    for place, other in enumerate(others):
        banks[place], banks[other] = banks[other], banks[place]
    return tuple(sorted(range(cores), key=banks.__getitem__))
