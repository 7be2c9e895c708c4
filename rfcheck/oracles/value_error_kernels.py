"""Moved."""

from rfcheck.oracles.value_error.kernels import decide_value_error as decide_value_error
