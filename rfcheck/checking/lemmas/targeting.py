"""Hypothesis's share of the search: its own edge cases, steered by `target` toward the highest score."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import hypothesis
import numpy as np
from hypothesis import configuration
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rfcheck.checking.lemmas.cases import Point
from rfcheck.checking.lemmas.moves import block_shapes
from rfcheck.claims.claim import Claim
from rfcheck.jit import cache_root

# Hypothesis mixes in floats, and integers from 100 up, from whatever source files are loaded. Entries and their
# indices are kept below that, so the seed alone fixes the examples.
_GRID = 64
_LARGEST_ARRAY = 100
_ENTRIES = st.integers(0, _GRID)


def points(lemma: Claim) -> st.SearchStrategy[Point]:
    """Points of the lemma's cube, on a grid."""
    blocks = {name: _blocks(shape).map(lambda block: block / _GRID) for name, shape in block_shapes(lemma).items()}
    sizes = {name: st.sampled_from(values) for name, values in lemma.sizes.items()}
    return st.builds(Point, st.fixed_dictionaries(sizes), st.fixed_dictionaries(blocks))


def _blocks(shape: tuple[int, ...]) -> st.SearchStrategy[np.ndarray]:
    size = math.prod(shape)
    if size <= _LARGEST_ARRAY:
        return arrays(np.int64, shape, elements=_ENTRIES, fill=_ENTRIES)

    def filled(fill: int, changes: list[tuple[tuple[int, ...], int]]) -> np.ndarray:
        block = np.full(size, fill)
        for digits, entry in changes:
            block[sum(digit * _LARGEST_ARRAY**place for place, digit in enumerate(digits)) % size] = entry
        return block.reshape(shape)

    indices = st.tuples(*[st.integers(0, _LARGEST_ARRAY - 1)] * math.ceil(math.log(size, _LARGEST_ARRAY)))
    return st.builds(filled, _ENTRIES, st.lists(st.tuples(indices, _ENTRIES)))


def explore(lemma: Claim, score: Callable[[Point], float], examples: int, seed: int) -> None:
    """Call `score` on about this many points."""
    errors: list[Exception] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=examples,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.target),
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(points(lemma))
    def attempt(point: Point) -> None:
        try:
            if not errors and math.isfinite(value := score(point)):
                hypothesis.target(value)
        except Exception as error:  # raised below, without the notes and the replays that Hypothesis would add
            errors.append(error)

    with _files_in_the_cache():
        attempt()
    if errors:
        raise errors[0]


@contextmanager
def _files_in_the_cache() -> Iterator[None]:
    """Hypothesis would otherwise leave a folder wherever the user happens to be."""
    home = configuration.storage_directory(intent_to_write=False).home_directory
    configuration.set_hypothesis_home_dir(cache_root() / "hypothesis")
    try:
        yield
    finally:
        configuration.set_hypothesis_home_dir(home)
