"""Best policy, planning and regret at their published constants, and the lower bounds beneath them."""

import itertools
import math

import numpy as np
import pytest
import sympy
from hypothesis import given
from theorems import assert_holds, drawing, drawn_models, runs_of, violations

import rfcheck
from rfcheck.algorithms import q_learning
from rfcheck.algorithms.context import PlainContext
from rfcheck.claims import lower_bounds
from rfcheck.mdp.families.hard import domingues

MODELS = ["random:S=2,A=2,H=2,seed=21", "garnet:S=3,A=2,H=3,seed=22"]
STATIONARY = [f"{spec},stationary=true" for spec in MODELS]
NOISY = [f"{spec},noisy=true" for spec in MODELS]
PLAIN_MEMBER = "domingues:S=6,A=2,H=6,member=0"
FAMILIES = [(3 + (A**d - 1) // (A - 1), A, 3 * (d + more)) for A in (2, 3, 5) for d in (2, 3, 4) for more in (0, 1, 30)]


@pytest.mark.parametrize("algorithm", ["bpi-ucbvi", "bpi-ucrl"])
def test_best_policy(algorithm, summarise):
    """Q* stays in its bracket, so the certificate bounds the loss at every episode, so stopping at ε is PAC."""
    proof = ["q-bracket", "certificate", "pac", "stopping-time"]
    for results in map(runs_of(algorithm, proof, MODELS, effort=0.02), proof):
        assert_holds(summarise(results))


def test_planning(summarise):
    """Q* stays in its bracket under noisy rewards, so an action within ε of every rival's upper end is ε-optimal."""
    proof = ["q-bracket", "pac", "stopping-time"]
    for results in map(runs_of(rfcheck.MDPGapE(branching=2), proof, NOISY, effort=0.02), proof):
        assert_holds(summarise(results))


def test_planning_costs_what_the_gap_asks_and_not_what_epsilon_asks():
    """The cost follows max(gap, ε): a tenth of the gap costs about 100 times more, and a smaller ε almost nothing."""

    def cost(gap, epsilon):
        bandit = rfcheck.MDP([[[[1.0], [1.0]]]], [[[0.5, 0.5 + gap]]], noisy_rewards=True)
        return np.median(rfcheck.run("mdp-gape", bandit, epsilon=epsilon, runs=41, workers=1, eta=0.05).episodes)

    assert 50 < cost(0.01, 1e-9) / cost(0.1, 1e-9) < 300
    assert cost(0.1, 1e-9) == pytest.approx(cost(0.1, 1e-4), rel=0.1)


@pytest.mark.parametrize("algorithm", ["ucbvi-ch", "ucbvi-ch-refined", "ucbvi-bf", "ucbvi-bf-refined"])
def test_pooled_ucbvi(algorithm, summarise):
    """On a stationary model V̂ ≥ V* throughout, and the regret is within its bound at a K where that is below KH."""
    results = runs_of(algorithm, ["optimism", "regret"], STATIONARY, effort=0.02)
    assert_holds(summarise(results("optimism") + results("regret")))


def test_euler_brackets_the_optimal_values(summarise):
    """With probability 1 − δ, V̲ ≤ V* ≤ V̄ at every episode, stage and state."""
    results = runs_of("euler", ["optimism", "pessimism"], MODELS)
    assert_holds(summarise(results("optimism") + results("pessimism")))


@drawing
@given(mdp=drawn_models)
def test_euler_brackets_them_on_any_model(mdp):
    assert violations("euler", ["optimism", "pessimism"], mdp) == 0


def test_ucbmq_is_optimistic_even_with_1_for_the_53_of_its_bonus(summarise):
    """Its Lemma 1. At 53, the term in H³ζ·log K/n keeps V at H for 600,000 episodes of this model."""
    variant = rfcheck.UCBMQ(constants={"linear": 1}, name="ucbmq-linear-1")
    results = runs_of(variant, ["optimism", "q-optimism"], "random:S=2,A=1,H=2,seed=21", episodes=15_000, effort=1)
    assert_holds(summarise(results("optimism") + results("q-optimism")))


@pytest.mark.parametrize(("algorithm", "verdict"), [("q-ucb-h", "holds"), ("q-ucb-b", "measured")])
def test_q_learning(algorithm, verdict, summarise):
    """UCB-H is optimistic at c = 1. The other constants are open, so they are measured."""
    results = runs_of(algorithm, ["optimism", "regret"], MODELS[0], effort=0.02, episodes=10_000)
    (optimism,), (regret,) = summarise(results("optimism")), summarise(results("regret"))
    assert (optimism.verdict, regret.verdict) == (verdict, "measured") and optimism.informative


@pytest.mark.parametrize("H", [1, 2, 7])
def test_the_weights_of_q_learning(H):
    """Jin et al. (2018), Lemma 4.1. After t visits, the i-th target has the weight αᵢ·∏(1 − αⱼ) over i < j ≤ t."""
    weights, first_target = np.zeros(0), 0.0
    for t in range(1, 2001):
        alpha = q_learning.step_size(PlainContext(H=H, n=t))
        weights = np.append((1 - alpha) * weights, alpha)
        first_target += weights[0]
        assert weights.sum() == pytest.approx(1)
        assert 1 <= math.sqrt(t) * (weights / np.sqrt(np.arange(1, t + 1))).sum() <= 2
        assert (weights**2).sum() <= weights.max() * (1 + 1e-12) <= 2 * H / t
    assert first_target == pytest.approx(1 + 1 / H, abs=2e-3)


@pytest.mark.parametrize("sizes", [(6, 2, 6), (6, 2, 9), (7, 3, 6), (10, 2, 9)])
def test_the_hard_family_has_closed_form_values(sizes):
    """V^π = H′·(1/2 + x·P(π plays the special triple)), and each policy's M probabilities sum to 1."""
    (S, A, H), x, random = sizes, 0.2, np.random.default_rng(0)
    M, paying = lower_bounds.family_of(PlainContext(S=S, A=A, H=H))
    plain, members = domingues(*sizes, member=0), [domingues(*sizes, x, member) for member in range(1, M + 1)]
    triples = [tuple(np.argwhere(mdp.transitions != plain.transitions)[0, :3]) for mdp in members]
    assert [rfcheck.plan(mdp).value for mdp in members] == pytest.approx([paying * (0.5 + x)] * M)
    for policy in random.dirichlet(np.ones(A), size=(3, H, S)):
        chances = np.array([rfcheck.occupancies(plain, policy)[triple] for triple in triples])
        assert chances.sum() == pytest.approx(1)
        assert rfcheck.evaluate(plain, policy).value == pytest.approx(paying / 2)
        assert [rfcheck.evaluate(mdp, policy).value for mdp in members] == pytest.approx(paying * (0.5 + x * chances))


def test_each_lower_bound_follows_from_the_one_before():
    """The change of measure gives E[min(τ, T)] ≥ m, where 4x²·m = (M − 1)(1 − m/T)·log(1/δ) − M·log 2 and x = 2ε/H′."""
    for (S, A, H), delta in itertools.product(FAMILIES, (1 / 16, 1e-3, 1e-12)):
        c = PlainContext(S=S, A=A, H=H, delta=delta, epsilon=H / 24, K=float(H * S * A))
        M, paying = lower_bounds.family_of(c)
        x, tests = 2 * c.epsilon / paying, (M - 1) * math.log(1 / delta)
        least = (tests - M * math.log(2)) / (4 * x**2 + tests / lower_bounds.stopping_time_cut(c))
        assert x <= 1 / 4 and lower_bounds.regret_edge(c) < 1 / 4
        assert (
            least * (1 + 1e-12)
            >= lower_bounds.sharp_stopping_time_lower_bound(c)
            >= lower_bounds.stopping_time_lower_bound(c)
        )
        assert lower_bounds.sharp_regret_lower_bound(c) >= lower_bounds.regret_lower_bound(c)
        assert 2 * (lower_bounds.mistakes_lower_bound(c, c.epsilon) + 1) == pytest.approx(
            lower_bounds.stopping_time_lower_bound(c)
        )


def test_the_regret_lower_bound_has_the_square_of_its_factor():
    """Equation 12 prints (1 − 1/M) where equation 11, at the source's x, gives its square."""
    M, K, paying = sympy.symbols("M K paying", positive=True)
    x = (1 - 1 / M) * sympy.sqrt(M / K) / (2 * sympy.sqrt(2))
    average = K * paying * x * (1 - 1 / M - sympy.sqrt(2) * x * sympy.sqrt(K / M))
    assert sympy.simplify(average - (1 - 1 / M) ** 2 * paying * sympy.sqrt(M * K) / (4 * sympy.sqrt(2))) == 0
    at_smallest = float(average.subs({M: 8, K: 1000, paying: 2}))
    assert lower_bounds.sharp_regret_lower_bound(PlainContext(S=6, A=2, H=6, K=1000.0)) == pytest.approx(at_smallest)


@pytest.mark.parametrize("algorithm", ["bpi-ucrl", "bpi-ucbvi", "rf-pinsker"])
def test_no_pac_algorithm_stops_sooner(algorithm, summarise):
    """Where no triple is special, it has to rule out each of the M members where one is."""
    claims = ["stopping-time-floor", "stopping-time-floor-sharp"]
    for results in map(runs_of(algorithm, claims, PLAIN_MEMBER, effort=0.02, runs=16), claims):
        assert_holds(summarise(results))
        assert results[0].slack > 1


@pytest.mark.parametrize("algorithm", ["ucbvi", "q-ucb-h"])
def test_no_algorithm_finds_the_special_triple_sooner(algorithm, summarise):
    """With an edge of about √(M/K), K episodes are too few to tell the members apart."""
    claims = ["regret-floor", "regret-floor-sharp", "mistakes-floor"]
    for results in map(runs_of(algorithm, claims, PLAIN_MEMBER, effort=0.02, episodes=2000), claims):
        assert_holds(summarise(results))
        assert results[0].slack > 1
