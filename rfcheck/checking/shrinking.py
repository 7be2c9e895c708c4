"""The greedy loop that makes a counterexample simpler, be it a model, a planner's input or a lemma's."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

Example = TypeVar("Example")
Change = TypeVar("Change")


def shrink(
    start: Example,
    simpler: Callable[[Example], Iterable[Change]],
    attempt: Callable[[Example, Change], Example | None],
    *,
    key: Callable[[Change], Hashable] | None = None,
    is_spent: Callable[[], bool] = lambda: False,
) -> Example:
    """Try the changes that `simpler` proposes, boldest first, and start over from each one that `attempt` accepts.

    No change is tried twice. `key` says which are the same, for changes that cannot be hashed.
    """
    best, tried = start, set[Any]()
    while True:
        for change in simpler(best):
            if is_spent():
                return best
            if (identity := change if key is None else key(change)) not in tried:
                tried.add(identity)
                if (smaller := attempt(best, change)) is not None:
                    best = smaller
                    break
        else:
            return best
