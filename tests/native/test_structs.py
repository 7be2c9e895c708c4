import numba
import numpy as np
import pytest

from rfcheck.native.streams import uniform
from rfcheck.native.structs import Floats3, Ints1, Struct
from rfcheck.seeds import stream


class Inner(Struct):
    total: float = 1.5


class Outer(Struct):
    inner: Inner
    table: Floats3
    marks: Ints1
    done: bool = False
    calls: int = 0


def fill(outer):
    outer.table[1, 2, -1] = outer.table.shape[1] + outer.marks[0]
    outer.inner.total += outer.table.sum()
    outer.done = True
    outer.calls += 1


@pytest.mark.parametrize("function", [fill, numba.njit(fill)], ids=["python", "compiled"])
def test_python_and_compiled_code_see_the_same_struct(function):
    outer = Outer(inner=Inner(), table=np.zeros((2, 3, 4)), marks=np.array([7]))
    function(outer)
    assert (outer.table[1, 2, 3], outer.inner.total, outer.done, outer.calls) == (10, 11.5, True, 1)


@pytest.mark.parametrize("table", [np.zeros((2, 3)), np.zeros((2, 3, 4), np.float32), np.zeros((2, 3, 4)).T])
def test_an_array_that_a_kernel_would_misread_is_refused(table):
    with pytest.raises(TypeError, match=r"Outer\.table"):
        Outer(inner=Inner(), table=table, marks=np.array([7]))


def test_an_array_cannot_be_swapped_behind_a_kernels_back():
    outer = Outer(inner=Inner(), table=np.zeros((2, 3, 4)), marks=np.array([7]))
    with pytest.raises(AttributeError, match="no scalar field"):
        outer.table = np.ones((2, 3, 4))


def test_the_stream_is_xoshiro256_plus_plus():
    def rotated(word, bits):
        return (word << bits | word >> 64 - bits) % 2**64

    state = stream("any", 1)
    s = [int(word) for word in state]
    for _ in range(100):
        expected = (rotated((s[0] + s[3]) % 2**64, 23) + s[0]) % 2**64
        shifted = s[1] << 17
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] = (s[2] ^ shifted) % 2**64
        s[3] = rotated(s[3], 45)
        assert uniform(state) == (expected >> 11) / 2**53
