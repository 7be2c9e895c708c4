"""The lemmas' and sympy's formulas are those that the engines run."""

import math

import numpy as np
import pytest
import sympy

import rfcheck
from rfcheck.algorithms import rf_express, rf_pinsker, rf_ucrl, ucbvi
from rfcheck.algorithms.catalogue import built_ins
from rfcheck.algorithms.context import PlainContext
from rfcheck.algorithms.state import dense_counts
from rfcheck.claims.proofs import recursions as published
from rfcheck.engine.settings import checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.lemmas import Symbol, degrees, kl, occupancy, on_symbols, optimal_values, policy_values
from rfcheck.lemmas.precision import CONTEXT, precise, watching_for_doubles, with_math

MDP = rfcheck.resolve("random:S=3,A=2,H=4,seed=1")
SIZES = {"S": 3, "A": 2, "H": 4, "delta": 0.1}


def played(name, episodes, mdp=MDP, **options):
    settings = checked_settings(built_ins()[name], mdp, episodes=episodes, engine="batched", eta=0.2, **options)
    simulation = Simulation(built_ins()[name], mdp, settings)
    simulation.advance()
    visits = simulation.data.visits[..., None]
    return simulation, np.where(visits > 0, dense_counts(simulation.data) / np.maximum(visits, 1), 1 / mdp.S)


@pytest.mark.parametrize("episodes", [3, 300, 10**5, 10**8])
def test_the_tables_of_the_lemmas_are_those_of_the_engines(episodes):
    run, P_hat = played("ucbvi", episodes)
    bonus = published.hoeffding_bonus(run.data.visits, episodes, 0.1)
    assert published.upper_values(P_hat, MDP.rewards, run.data.visits, bonus)[1] == pytest.approx(run.out.upper)
    run, P_hat = played("rf-express", episodes)
    w = published.Express(P_hat, run.data.visits, 0.1).W()[1][0, 0]
    assert published.express_bound(w) == pytest.approx(run.out.error_bound)
    run, P_hat = played("rf-pinsker", episodes)
    bound = published.pinsker_bound(published.pinsker_U(P_hat, run.data.visits, 0.1), MDP.H)
    assert (math.inf if bound > 1e9 else bound) == pytest.approx(run.out.error_bound)


def test_the_table_helpers_agree_with_the_planner_in_both_precisions():
    best = rfcheck.plan(MDP, backend="reference")
    for convert in (np.asarray, precise):
        P, r = convert(MDP.transitions), convert(MDP.rewards)
        assert optimal_values(P, r).astype(float) == pytest.approx(best.V)
        assert policy_values(P, r, best.policy).astype(float) == pytest.approx(best.V)
        earned = occupancy(P, best.policy) * np.take_along_axis(r, best.policy[..., None], 2)[..., 0]
        assert float(earned.sum()) == pytest.approx(best.value)


def test_kl_keeps_its_digits_near_0_and_handles_zeros():
    gap = 2.0**-30
    p, q = np.array([0.5 + gap, 0.5 - gap]), np.array([0.5, 0.5])
    assert kl(p, q) == pytest.approx(2 * gap**2, rel=1e-6, abs=0)
    assert float(kl(precise(p), precise(q))) == pytest.approx(2 * gap**2, rel=1e-15, abs=0)
    assert (kl(np.array([1.0, 0.0]), q), kl(q, np.array([1.0, 0.0]))) == (pytest.approx(math.log(2)), math.inf)
    assert kl([1.0, -1e-17], q) == pytest.approx(math.log(2))


def helper(x):
    return math.log(x, 2)


def test_math_is_replaced_in_a_function_and_its_helpers_and_any_rounding_is_seen():
    with watching_for_doubles() as roundings:
        assert abs(with_math(lambda x: math.sqrt(x) ** 2 - x + helper(x) - np.log2(x))(precise(3))) < 1e-15
        assert abs(with_math(lambda x: math.sqrt(x) ** 2 - x)(precise(3))) < 1e-55
        assert not roundings
        math.sqrt(CONTEXT.mpf(3))
    assert roundings == [3.0]


def test_each_symbolic_formula_gives_what_the_compiled_engine_holds():
    n = sympy.Symbol("n", positive=True)
    run, _ = played("ucbvi", 1000)
    bonus = on_symbols(ucbvi.bonus, n=n, K=1000, **SIZES)
    assert float(bonus.subs(n, run.data.visits[0, 0, 0])) == pytest.approx(run.out.width[0, 0, 0])
    for name, module in (("rf-express", rf_express), ("rf-pinsker", rf_pinsker)):
        run, _ = played(name, 1000)
        bonus = on_symbols(module.bonus, beta=on_symbols(module.beta, n=n, **SIZES), n=n, **SIZES)
        assert float(bonus.subs(n, run.data.visits[0, 0, 0])) == pytest.approx(run.out.width[0, 0, 0])


def test_the_tables_rate_for_rf_ucrl_is_that_of_its_guarantee():
    def bound(H):
        return rf_ucrl.stopping_time_bound(PlainContext(S=3, A=2, H=H, delta=0.1, epsilon=0.1))

    assert math.log10(bound(1e21) / bound(1e20)) == pytest.approx(4, abs=0.05)


@pytest.mark.parametrize(
    ("sides", "options", "verdict", "engine"),
    [
        (lambda x: (math.log(1 + x), x), {}, "holds", "sympy"),
        (lambda x: (math.log(1 + 2 * x), x), {}, "refuted", "search"),
        (lambda x: (1 + math.log(x), x), {}, "holds", "search"),
        (lambda x: (x, x**2), {"over": {"x": Symbol(1)}}, "holds", "sympy"),
        (lambda x: (x, x**2), {"over": {"x": Symbol(0.5, 2)}}, "refuted", "search"),
        (lambda x: (0, x / (1 - x)), {}, "refuted", "search"),  # it starts at 0 and never falls, but for its pole
        (lambda x, y: (math.sqrt(x + y), math.sqrt(x) + math.sqrt(y)), {"relation": "=="}, "refuted", "search"),
        (lambda H: (degrees(H**3 * math.log(H), H), 4), {"relation": "=="}, "refuted", "search"),
        (lambda H: (degrees(math.sqrt(H**3) + H, H), 1.5), {"relation": "=="}, "holds", "sympy"),
    ],
)
def test_the_algebra_proves_what_it_can_and_searches_the_rest(sides, options, verdict, engine):
    lemma = rfcheck.lemma(sides, symbolic=True, **options)
    outcome = rfcheck.check(lemma, effort=0.05)
    assert (outcome.verdict, outcome.results[0].engine) == (verdict, engine)
    assert all(rfcheck.replay(witness, lemma).verdict == "refuted" for witness in outcome.witnesses)


@pytest.mark.parametrize("spec", ["random:S=1,A=2,H=3", "random:S=3,A=2,H=1", "random:S=1,A=1,H=1"])
def test_rf_pinsker_stops_at_once_with_one_state_or_one_stage(spec):
    run, _ = played("rf-pinsker", None, rfcheck.resolve(spec))
    assert (run.data.episodes, run.stopped, run.out.error_bound) == (0, True, 0)


def test_rf_pinsker_is_infinite_at_unvisited_pairs_except_at_the_last_stage():
    run, _ = played("rf-pinsker", 0)
    assert np.isinf(run.tables["q_W"][:-1]).all() and not run.tables["q_W"][-1].any()
