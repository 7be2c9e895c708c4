"""The studies behind a report's figures, and how its jobs are shared."""

import math
import os
from functools import partial

import numpy as np
import pytest
from support.reports import numbered_jobs

import rfcheck
from rfcheck.algorithms import catalogue
from rfcheck.algorithms.state import estimate
from rfcheck.checking.request import Request
from rfcheck.claims.catalogue import assertions
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.successors import to_dense
from rfcheck.studies.courses import CoursePoint, course_of, end_of_vacuity
from rfcheck.studies.critical_scale import scale_curve
from rfcheck.studies.report import checks
from rfcheck.studies.report.sharing import completed
from rfcheck.studies.scope import Scope
from rfcheck.studies.slack_sweep import slack_sweep, standard_steps
from rfcheck.studies.tightest import tightest_run

SMALL = "random:S=3,A=2,H=3,seed=0"


def judged(algorithm, claim):
    options = {"search": False, "critical_scale": False, "workers": 1, "effort": 0.05}
    return rfcheck.check(algorithm, [claim], SMALL, **options).results[0]


@pytest.fixture(scope="module")
def value_error():
    return judged("rf-express", "value-error")


def test_the_tightest_policy_and_reward_attain_the_least_slack(value_error):
    found, case = tightest_run([value_error]), value_error.sample.case
    assert found.slack[0] == pytest.approx(value_error.slack_quantiles[0])
    run = Simulation(case.algorithm, case.mdp, case.settings, found.run)
    run.advance()
    reward = np.repeat(np.array(found.reward)[..., None], case.mdp.A, axis=2)
    models = case.mdp, rfcheck.MDP(to_dense(estimate(run.data)))
    true, estimated = (rfcheck.evaluate(mdp, found.policy, reward, backend="reference").value for mdp in models)
    assert abs(estimated - true) == pytest.approx(found.error[0])


def test_a_course_runs_from_the_vacuous_stretch_to_the_stop(value_error):
    course = course_of(value_error)
    assert all((point.bound >= 3) == (point.episodes <= course.vacuous_until) for point in course.points)
    assert all(point.lower <= point.upper <= point.bound for point in course.points)
    assert course.points[-1].bound <= value_error.epsilon / 2
    assert course.broken_at is None


def test_the_course_of_a_refuted_claim_marks_the_violation():
    course = course_of(judged(rfcheck.RFExpress(scale=1e-8), "value-error"))
    assert course.points[0].episodes <= course.broken_at <= course.points[-1].episodes
    assert any(point.bound < point.lower for point in course.points)


@pytest.mark.parametrize(
    ("bounds", "end"), [((1, 1, 1), None), ((8, 8, 8), 10_000), ((40, 20, 0.2), 1000), ((2, math.inf, 1), 100)]
)
def test_where_vacuity_ends(bounds, end):
    points = [CoursePoint(episodes, bound, 0, 0, 2) for episodes, bound in zip((1, 100, 10_000), bounds, strict=True)]
    assert end_of_vacuity(points) == end


def test_a_curve_that_runs_out_of_work_has_a_wider_interval(value_error):
    full, short = scale_curve(value_error), scale_curve(value_error, most_work=0)
    assert short.work < full.work
    assert short.interval[0] <= full.interval[0] < full.critical_scale < full.interval[1] <= short.interval[1]


def test_a_sweep_measures_the_model_of_each_step():
    algorithm, steps = catalogue.resolve("rf-express"), standard_steps()
    assert {step.axis for step in steps} == {"S", "A", "H", "family"}
    assert all(getattr(step.mdp, step.axis) == step.value for step in steps if step.axis != "family")
    steps, chosen = [step for step in steps if step.mdp.name == SMALL][:1], assertions(algorithm, ["stopping-time"])
    (point,) = slack_sweep(Request(algorithm, effort=0.3), chosen, steps)
    assert point.slack_interval[0] == pytest.approx(judged(algorithm, "stopping-time").slack, rel=0.1)
    (cut_off,) = slack_sweep(Request(algorithm, effort=1e-4), chosen, steps)
    assert cut_off.slack_interval is None


def test_runs_too_long_for_a_verdict_give_a_few_and_say_so():
    algorithm = catalogue.resolve("rf-express")
    scope = Scope(algorithms=(algorithm,), models=(rfcheck.resolve(SMALL),), effort=4e-4)
    (pac,) = (result for result in checks.in_depth(scope, algorithm).results if result.claim == "pac")
    assert (pac.verdict, pac.runs) == ("inconclusive", 3)
    assert "only 3 were played" in pac.notes[-1]


def test_helpers_take_jobs_and_are_replaced_and_the_order_is_kept(tmp_path):
    rebuilt = partial(numbered_jobs, os.getpid(), tmp_path / "begun")
    records = completed(rebuilt(), 2, rebuilt)
    assert [record.number for record in records] == [0, 1, 2]
    assert len({record.process for record in records}) == 3


def test_the_work_of_a_helper_that_dies_is_done_again(tmp_path):
    rebuilt = partial(numbered_jobs, os.getpid(), tmp_path / "begun", helper_dies=True)
    with pytest.warns(UserWarning, match="helper process failed"):
        records = completed(rebuilt(), 2, rebuilt)
    assert [(record.number, record.process) for record in records] == [(number, os.getpid()) for number in range(3)]
