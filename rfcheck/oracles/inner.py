"""Keeps down the compile time of kernels that only other kernels call."""

from collections.abc import Callable
from typing import cast

import numpy as np

from rfcheck.jit import Function, kernel

# numba compiles a kernel once more for each literal that it is passed. These turn a literal into a plain value.
plain_int = cast(Callable[[int], int], np.int64)
plain_bool = cast(Callable[[bool], bool], np.bool_)


def inner_kernel(function: Function) -> Function:
    """A `kernel` with no entry point for Python, which would have to unpack every array of its arguments.

    Calling one from Python crashes the interpreter, so test it through its caller.
    """
    compiled = kernel(function)  # a plain function under NUMBA_DISABLE_JIT
    getattr(compiled, "targetoptions", {}).update(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    return compiled
