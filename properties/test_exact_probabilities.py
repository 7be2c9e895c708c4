"""The good events of one cell, with no sampling."""

import math

import pytest

from rfcheck.checking.lemmas.crossings import crossings
from rfcheck.oracles.crossing import kl_crossing

HALVES, DELTA = (0.5, 0.5), 0.1


def test_a_threshold_that_grows_with_n_is_crossed_with_probability_below_delta():
    probability = kl_crossing(HALVES, 10_000, lambda n: math.log(1 / DELTA) + math.log(math.e * (1 + n)))
    assert probability == pytest.approx(0.0109896, abs=5e-8)


def test_a_fixed_threshold_is_crossed_more_often_than_not():
    assert kl_crossing(HALVES, 10_000, math.log(1 / DELTA)) == pytest.approx(0.5373864, abs=5e-8)


@pytest.mark.parametrize("delta", [0.1, 1e-9])
@pytest.mark.parametrize(("p", "draws"), [(HALVES, 1000), ((0.03, 0.97), 1000), ((0.2, 0.3, 0.5), 100)])
def test_each_event_keeps_within_its_share_of_delta_and_a_fixed_threshold_does_not(p, draws, delta):
    *events, fixed = crossings(p, delta, draws)
    assert {event.verdict for event in events} == {"holds"}
    assert fixed.verdict == "refuted"
