"""The one optimiser, on landscapes whose peaks are known."""

import numpy as np
import pytest

from rfcheck.checking.grid import Grid, Range
from rfcheck.checking.maximising import Maximiser


def best_point(score, seed, halved=()):
    grid = Grid({name: Range(range(101)) for name in "xy"}, halved)
    maximiser = Maximiser(grid, lambda point: score(point["x"], point["y"]), np.random.default_rng(seed))
    maximiser.visit_all(maximiser.draws(20), lambda: False)
    maximiser.climb_all(80, lambda: False)
    return maximiser.best[0].point


@pytest.mark.parametrize("seed", range(5))
def test_it_reaches_a_vertex(seed):
    assert best_point(lambda x, y: 1.1 ** (x - y), seed) == {"x": 100, "y": 0}


@pytest.mark.parametrize("seed", range(5))
def test_it_leaves_a_ratio_that_only_tends_to_one_for_a_narrow_peak_above(seed):
    def ratio(x, y):
        return 1 - 1 / (60 + x + y) if x <= 50 else 1.2 / (1 + abs(x - 80) + abs(y - 20))

    assert best_point(ratio, seed, halved=["x"]) == {"x": 80, "y": 20}
