"""Seeds and stream states from keys. They are hashed, so they are the same under every version of NumPy."""

import hashlib

import numpy as np

from rfcheck.arrays import Words


def stream(*key: object) -> Words:
    """The state of the stream with this key. Different keys give independent streams."""
    return np.frombuffer(hashlib.sha256(repr(key).encode()).digest(), dtype="<u8").astype(np.uint64)


def derived_seed(*key: object) -> int:
    """A seed for one purpose within a larger job. It has 53 bits, so it survives any JSON reader."""
    return int(stream(*key)[0]) >> 11
