"""Run as a program beside a first job, this puts in the cache the kernels that the job comes to later."""

import os
from typing import get_type_hints

from numba import types

from rfcheck.checking.search import routes
from rfcheck.claims import value_error
from rfcheck.claims.sanity import widths
from rfcheck.engine import compiled, feeding, lanes
from rfcheck.native.numba_internals import native_address
from rfcheck.native.structs import numba_type

# In the order in which a check comes to them, once it has compiled its own algorithm.
KERNELS = (
    compiled.look,
    compiled.advance,
    feeding.feed_rows,
    widths.step,
    routes.feed_batches,
    lanes.play,
    lanes.hand_over_counts,
    value_error.step,
)


def main() -> None:
    for kernel in KERNELS:
        hints = get_type_hints(kernel, include_extras=True)
        kinds = [numba_type(hint) for name, hint in hints.items() if name != "return"]
        native_address(kernel, types.void(*kinds))


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(19)  # it must never hold the job itself up
    main()
