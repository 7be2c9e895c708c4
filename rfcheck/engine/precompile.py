"""Run as a program beside a first job, this puts in the cache the kernels that the job will come to last."""

from numba import types

from rfcheck.engine import compiled, lanes
from rfcheck.engine.true_model import Run
from rfcheck.native.numba_internals import native_address

if __name__ == "__main__":
    native_address(compiled.advance, types.void(Run._numba_type_, types.int64, types.float64))
    native_address(lanes.play, types.void(lanes.Lanes._numba_type_, types.int64))
    native_address(lanes.hand_over_counts, types.void(lanes.Lanes._numba_type_, types.int64, Run._numba_type_))
