"""Learning curves, and the tightest run."""

import math

import numpy as np
import pytest

import rfcheck
from rfcheck.algorithms.state import estimate
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.successors import to_dense
from rfcheck.reporting.sections.learning_curves import CurvePoint, end_of_vacuity, learning_curve
from rfcheck.reporting.sections.tightest_run import tightest_run

SMALL = "random:S=3,A=2,H=3,seed=0"


def judged(algorithm, claim):
    options = {"search": False, "workers": 1, "effort": 0.05}
    return rfcheck.check(algorithm, [claim], SMALL, **options).results[0]


@pytest.fixture(scope="module")
def value_error():
    return judged("rf-express", "value-error")


def test_the_tightest_policy_and_reward_attain_the_least_slack(value_error):
    found, case = tightest_run([value_error]), value_error.case
    assert found.slack[0] == pytest.approx(value_error.slack_quantiles[0])
    run = Simulation(case.algorithm, case.mdp, case.settings, found.run)
    run.advance()
    reward = np.repeat(np.array(found.reward)[..., None], case.mdp.A, axis=2)
    models = case.mdp, rfcheck.MDP(to_dense(estimate(run.data)))
    true, estimated = (rfcheck.evaluate(mdp, found.policy, reward, backend="reference").value for mdp in models)
    assert abs(estimated - true) == pytest.approx(found.error[0])


def test_a_curve_runs_from_the_vacuous_stretch_to_the_stop(value_error):
    curve = learning_curve(value_error)
    assert all((point.bound >= 3) == (point.episodes <= curve.vacuous_until) for point in curve.points)
    assert all(point.lower <= point.upper <= point.bound for point in curve.points)
    assert curve.points[-1].bound <= value_error.epsilon / 2
    assert curve.broken_at is None


def test_the_curve_of_a_refuted_claim_marks_the_violation():
    curve = learning_curve(judged(rfcheck.RFExpress(scale=1e-8), "value-error"))
    assert curve.points[0].episodes <= curve.broken_at <= curve.points[-1].episodes
    assert any(point.bound < point.lower for point in curve.points)


@pytest.mark.parametrize(
    ("bounds", "end"), [((1, 1, 1), None), ((8, 8, 8), 10_000), ((40, 20, 0.2), 1000), ((2, math.inf, 1), 100)]
)
def test_where_vacuity_ends(bounds, end):
    points = [CurvePoint(episodes, bound, 0, 0, 2) for episodes, bound in zip((1, 100, 10_000), bounds, strict=True)]
    assert end_of_vacuity(points) == end
