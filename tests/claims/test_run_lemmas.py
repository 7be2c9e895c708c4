"""Lemmas about a run: where they are evaluated, what they see, and that compiled code agrees with Python."""

import math

import numpy as np
import pytest
from scipy.special import rel_entr
from support.cases import case_of

import rfcheck
from rfcheck.checking.playing import play_run
from rfcheck.claims.monitor import Detail
from rfcheck.native.user_code import SlowCodeWarning

MODEL = "random:S=3,A=2,H=4,seed=2"
compiled = pytest.mark.filterwarnings("error::rfcheck.native.user_code.SlowCodeWarning")
in_python = pytest.mark.filterwarnings("ignore::rfcheck.native.user_code.SlowCodeWarning")


def measured(function, algorithm=None, index=0, detail=Detail.VERDICT, options=None, **settings):
    lemma = rfcheck.lemma(function, id="lemma", **(options or {}))
    case = case_of(algorithm or rfcheck.UCBVI(scale=0.1), lemma, MODEL, **{"episodes": 100, **settings})
    return play_run([case], index, detail)[0]


def false_once(run):
    return float(run.episodes == run.bad), 0.5


@compiled
@pytest.mark.parametrize("episode", [0, 1, 17, 99, 100])
def test_a_lemma_false_at_one_episode_is_violated_there(episode):
    algorithm = rfcheck.UCBVI(constants={"bad": episode})
    assert measured(false_once, algorithm=algorithm).place.episode == episode


@in_python
@pytest.mark.parametrize("engine", [{}, {"engine": "batched", "eta": 0.3, "episodes": 10**6}])
def test_python_sees_every_replanning_and_each_table_is_as_defined(engine):
    names = "episodes batch counts new_counts P_hat l1_error kl_error optimal_error policy occupancy pseudo_counts"
    seen, mdp = [], rfcheck.resolve(MODEL)

    def look(run):
        seen.append({name: getattr(run, name) for name in [*names.split(), "policy_value", "loss", "regret"]})

    measured(look, **engine)
    assert [m["episodes"] for m in seen] == np.cumsum([0] + [m["batch"] for m in seen[:-1]]).tolist()
    assert seen[-1]["batch"] == 0 and seen[-1]["episodes"] == engine.get("episodes", 100)
    P, best, counts, pseudo, regret = mdp.transitions, rfcheck.plan(mdp, backend="reference"), 0, 0, 0
    for m in seen:
        d, here, visited = np.zeros((4, 3, 2)), np.eye(3)[0], m["counts"] > 0
        for h in range(4):
            d[h, range(3), m["policy"][h]] = here
            here = np.einsum("sa,sat->t", d[h], P[h])
        value = rfcheck.evaluate(mdp, m["policy"], backend="reference")
        expected = {
            "new_counts": m["counts"] - counts,
            "l1_error": abs(m["P_hat"] - P).sum(axis=3) * visited,
            "kl_error": rel_entr(m["P_hat"], P).sum(axis=3) * visited,
            "optimal_error": np.einsum("hsat,ht->hsa", m["P_hat"] - P, best.V[1:]) * visited,
            "occupancy": d,
            "pseudo_counts": pseudo,
            "policy_value": value.V,
            "loss": best.value - value.value,
            "regret": regret,
        }
        for name, table in expected.items():
            np.testing.assert_allclose(m[name], table, rtol=1e-7, atol=1e-9, err_msg=name)
        counts, pseudo, regret = m["counts"], pseudo + m["batch"] * d, regret + m["batch"] * expected["loss"]


def estimate(run):
    if run.episodes >= 3:
        return np.abs(run.P_hat - run.mdp.transitions), math.sqrt(run.S / run.episodes) + 1, 2.0


class InPython:
    """It makes a set, which is not compiled."""

    def __init__(self, function):
        self.function = function

    def __call__(self, run):
        return self.function(run) if {1} else None


def summed(run):
    run.sums[0] += run.batch * (run.occupancy / np.sqrt(np.maximum(run.counts, 1))).sum()
    return run.sums[0], 3 * math.sqrt(run.H * run.H * run.S * run.A * (run.episodes + 1))


@compiled
@pytest.mark.parametrize("function", [estimate, summed])
def test_compiled_code_finds_what_python_does_for_far_less_work(function):
    fast = measured(function, episodes=2000)
    with pytest.warns(SlowCodeWarning):
        slow = measured(InPython(function), episodes=2000)
    assert 0 < fast.ratio == pytest.approx(slow.ratio)
    assert fast.margin == pytest.approx(slow.margin)
    assert 5 * fast.work < slow.work


def test_a_table_gives_the_cell_of_the_violation_and_a_traced_run_its_depth():
    def few_visits(run):
        return run.counts, 20.0

    found = measured(few_visits, detail=Detail.TRACE)
    assert (found.measured, found.bound, found.place.stage, found.place.state) == (21, 20, 0, 0)
    assert found.metrics["deepest violation"] >= 30


@compiled
def test_python_decides_where_compiled_code_raises_or_wraps():
    def fragile(run):
        if run.episodes == 0:
            return 0.5, 1 / run.counts[0, 0, 0]
        return 0.5, float(run.episodes**20)

    assert measured(fragile).finding == "satisfied"


@in_python
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda run: (run.nothing, 1), "has no nothing. It has .*upper"),
        (lambda run: (math.nan if run.episodes == 50 else 0.0, 1.0), "NaN after 50 episodes"),
        (lambda run: (run.counts, run.optimal), "matching shapes"),
        (lambda run: run.episodes > 0, "must return"),
    ],
)
def test_a_fault_in_a_lemma_is_named(function, message):
    with pytest.raises(rfcheck.UserCodeError, match=message):
        measured(function)


@in_python
def test_a_lemma_cannot_change_the_run():
    def scribble(run):
        run.counts[:] = 0
        return run.upper[0, 0], run.H + 1

    assert measured(scribble).measured == measured(lambda run: (run.upper[0, 0], run.H + 1)).measured


def test_unmet_hypotheses_and_a_trivial_bound_are_no_evidence():
    assert not measured(lambda run: None).non_vacuous
    found = measured(lambda run: (0.0, 6.0, 2.0))
    assert (found.non_vacuous, found.metrics) == (False, {"bound ÷ trivial bound": 3})


@pytest.mark.parametrize("engine", [{}, {"engine": "batched", "eta": 0.3}])
def test_a_claim_at_each_episode_is_recorded_on_one_grid(engine):
    def early(run):
        return float(run.episodes + run.batch <= 1000 and run.episodes % 2 == 1), 0.5

    first, second = (measured(early, options={"episodes": "each"}, index=i, episodes=5000, **engine) for i in (0, 1))
    assert 256 < first.episodes_judged == second.episodes_judged < 400
    assert first.place.episode == 1 and max(first.violated_at) < 1000
    if not engine:
        assert first.violated_at[:128] == (*range(1, 256, 2),) and all(k % 2 == 1 for k in first.violated_at)


def test_a_claim_in_expectation_is_measured_at_the_end():
    found = measured(lambda run: (run.regret, 50.0, run.K * run.H), options={"in_expectation": True})
    (regret,) = play_run(
        [case_of(rfcheck.UCBVI(scale=0.1, guarantees=["regret"]), "regret", MODEL, episodes=100)], 0, 1
    )
    assert (found.measured, found.bound) == (pytest.approx(regret.measured), 50)
    assert (found.excess.low, found.excess.high) == pytest.approx((-50, 350))
