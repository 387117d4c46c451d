"""The matrix unit's rules for one element, in exact fractions and as plainly as they can be put."""

import math
from dataclasses import dataclass
from fractions import Fraction

NO_EXPONENT = -1000


def two_to(power):
    return Fraction(2) ** power


def exponent(x):
    return math.frexp(x)[1] - 1 if x else NO_EXPONENT


def away(x):
    return math.floor(abs(x) + Fraction(1, 2)) * (-1 if x < 0 else 1)


def up(x):
    return math.floor(x + Fraction(1, 2))


def to_multiple(rule, x, power):
    return rule(x / two_to(power)) * two_to(power) if x else x


def to_bits(rule, x, bits):
    return to_multiple(rule, x, exponent(x) + 1 - bits)


@dataclass
class Unit:
    wormhole: bool
    phases: int
    wide: bool
    float16: bool

    def __post_init__(self):
        self.bits = 24 if self.wide else 11 if self.float16 else 8
        self.lowest, self.largest = (-14, 131008) if self.bits == 11 else (-126, two_to(128))

    def unpack(self, value):
        x = Fraction(value) if math.isfinite(value) else Fraction(math.copysign(2.0**128, value))
        x = to_bits(math.trunc, x, 11 if self.wide or self.float16 else 8)
        if self.float16:
            x = Fraction(max(-131008, min(x, 131008)))
        return x if exponent(x) >= (-14 if self.float16 else -126) else Fraction(0)

    def group(self, pairs, phase):
        """The sum of some products of A and B, with its exponent."""
        exponents = [exponent(a) + exponent(b) for a, b in pairs if a and b]
        power = max(exponents, default=NO_EXPONENT) - 5 * (phase in (1, 3)) - 7 * (phase in (2, 3))
        if power < self.lowest:
            return 0, NO_EXPONENT
        total = 0
        for a, b in pairs:
            a_high, b_high = to_bits(math.trunc, a, 5), to_bits(math.trunc, b, 7)
            a_part = to_bits(math.trunc, a, 10) - a_high if phase in (1, 3) else a_high
            b_part = b - b_high if phase in (2, 3) else b_high
            total += to_multiple(away, a_part * b_part, power - 10)
        return total, power

    def step(self, dst, *terms):
        top = max(exponent(dst), *(power for _, power in terms))
        total = 0
        for rule, x in [(away, dst), *((up, value) for value, _ in terms)]:
            x = to_multiple(rule, x, top - 23)
            total += x if self.wide else to_multiple(rule, x, top - 10)
        if self.wormhole and total == -two_to(top - 23):
            total *= 2**27
        total = to_bits(away, total, self.bits)
        return Fraction(max(-self.largest, min(total, self.largest))) if exponent(total) >= self.lowest else 0

    def dot(self, dst, a, b):
        pairs = list(zip(a, b, strict=True))
        for phase in range(self.phases):
            for k in range(0, len(pairs), 16):
                dst = self.step(
                    dst, self.group(pairs[k : k + 8], phase), self.group(pairs[k + 8 : k + 16], phase)
                )
        return dst

    def add(self, dst, a, b):
        power = max(exponent(a), exponent(b))
        return self.step(dst, (to_multiple(away, a, power - 10) + to_multiple(away, b, power - 10), power))
