"""Expected values, from exact fractions."""

import math
import random
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa

MODES = ["half_even", "half_up", "half_down", "up", "down", "ceiling", "floor"]


def decimal(unscaled, scale):
    return Decimal(f"{unscaled}e{-scale}")


def rounded(value, scale, mode):
    scaled = Fraction(value) * Fraction(10) ** scale
    sign, half = (-1 if scaled < 0 else 1), Fraction(1, 2)
    unscaled = {
        "half_even": round(scaled),
        "half_up": sign * math.floor(abs(scaled) + half),
        "half_down": sign * math.ceil(abs(scaled) - half),
        "up": sign * math.ceil(abs(scaled)),
        "down": math.trunc(scaled),
        "ceiling": math.ceil(scaled),
        "floor": math.floor(scaled),
    }[mode]
    return decimal(unscaled, scale)


def values(count, digits, scale, seed):
    """Of any length up to `digits`, never zero, and a tenth null."""
    source = random.Random(seed)

    def value():
        return decimal(source.choice((-1, 1)) * source.randrange(1, 10 ** source.randint(1, digits)), scale)

    return [None if source.random() < 0.1 else value() for _ in range(count)]


def from_unscaled(integers, dtype):
    """pyarrow checks no precision on this way in."""
    data = b"".join(integer.to_bytes(dtype.byte_width, "little", signed=True) for integer in integers)
    return pa.Array.from_buffers(dtype, len(integers), [None, pa.py_buffer(data)])
