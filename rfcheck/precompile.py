"""Run as a program beside a first job, this puts in the cache the kernels that the job comes to later."""

from typing import get_type_hints

from numba import types

from rfcheck.checking.search import feeding
from rfcheck.claims import optimism, value_error
from rfcheck.engine import compiled, lanes
from rfcheck.native.numba_internals import native_address

KERNELS = (
    compiled.advance,
    optimism.step,
    feeding._feed_batches,
    lanes.play,
    lanes.hand_over_counts,
    value_error.step,
)


def main() -> None:
    for kernel in KERNELS:
        hints = [hint for name, hint in get_type_hints(kernel).items() if name != "return"]
        kinds = [{int: types.int64, float: types.float64}.get(hint) or hint._numba_type_ for hint in hints]
        native_address(kernel, types.void(*kinds))


if __name__ == "__main__":
    main()
