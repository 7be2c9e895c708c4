"""Random streams: xoshiro256++ (Blackman and Vigna, 2021).

The generator is rfcheck's own, so that a seed gives the same run under every version of NumPy.
"""

import math
from typing import Any

import numpy as np

from rfcheck.arrays import Words
from rfcheck.jit import inlined_kernel


@inlined_kernel
def rotate_left(word: np.uint64, bits: int) -> np.uint64:
    return (word << np.uint64(bits)) | (word >> np.uint64(64 - bits))


@inlined_kernel
def step(s0: Any, s1: Any, s2: Any, s3: Any) -> tuple[float, Any, Any, Any, Any]:
    """A draw from [0, 1), and the four words of the next state."""
    word = rotate_left(s0 + s3, 23) + s0
    s2 ^= s0
    s3 ^= s1
    draw = float(np.int64(word >> np.uint64(11))) * 2.0**-53
    return draw, s0 ^ s3, s1 ^ s2, s2 ^ (s1 << np.uint64(17)), rotate_left(s3, 45)


@inlined_kernel
def uniform(state: Words) -> float:
    """The next draw from [0, 1)."""
    draw, state[0], state[1], state[2], state[3] = step(state[0], state[1], state[2], state[3])
    return draw


@inlined_kernel
def normal(state: Words) -> float:
    """A standard normal draw, by Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(state) - 1, 2 * uniform(state) - 1
        square = x * x + y * y
        if 0 < square < 1:
            return x * math.sqrt(-2 * math.log(square) / square)
