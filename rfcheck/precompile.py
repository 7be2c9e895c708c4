"""In a process beside a first job, this puts in the cache the kernels that the job comes to later."""

import os
from collections.abc import Callable
from typing import get_type_hints

from numba import types

from rfcheck.checking.search import scripted_episodes
from rfcheck.claims import value_error
from rfcheck.claims.sanity import widths
from rfcheck.engine import compiled, feeding, lanes
from rfcheck.mdp.specs import resolve
from rfcheck.native.numba_internals import native_address
from rfcheck.native.structs import numba_type
from rfcheck.oracles.planning_gap import worst_planning_gap

# In the order in which a check comes to them, once it has compiled its own algorithm.
ENGINE = (compiled.replan_and_watch, compiled.advance, feeding.feed_rows, widths.step, scripted_episodes.feed_batches)
LANES = (lanes.play, lanes.hand_over_counts)


def compile_kernels(*kernels: Callable[..., None]) -> None:
    for kernel in kernels:
        hints = get_type_hints(kernel, include_extras=True)
        kinds = [numba_type(hint) for name, hint in hints.items() if name != "return"]
        native_address(kernel, types.void(*kinds))


def main(kind: str) -> None:
    compile_kernels(*ENGINE)
    if kind == "reward-free":  # the job itself compiles the value error's oracle meanwhile
        true, estimate = (resolve(f"random:S=3,A=2,H=3,seed={seed}") for seed in range(2))
        worst_planning_gap(true, estimate, effort=0.01)
        compile_kernels(value_error.decide_in_unit_box)
    if hasattr(os, "nice"):
        os.nice(10)  # most jobs never come to these
    compile_kernels(*LANES)
