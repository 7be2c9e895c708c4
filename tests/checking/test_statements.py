"""A verdict is about the statement that was made: its setting, its quantifiers, and every episode."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.cases import quick_check

import rfcheck
from rfcheck import Guarantee
from rfcheck.checking.models import default_panel
from rfcheck.claims.trivial import worst_loss
from rfcheck.reporting.counterexample import describe

pytestmark = pytest.mark.filterwarnings("ignore::rfcheck.SlowCodeWarning")
MODEL = "random:S=2,A=2,H=2,seed=0"
COIN = rfcheck.MDP([[[[0.5, 0.5]], [[0.5, 0.5]]]] * 2, [[0.0], [1.0]], name="coin")


def hoeffding(c):
    """For a mean of values within a range of `kappa` + `mu`·(steps after this one)."""
    spread = c.kappa + c.mu * (c.H - c.h - 1)
    return spread * math.sqrt(math.log(2 * c.S * c.A * c.H * c.K / c.delta) / (2 * c.n))


def horizon_free(**setting):
    return rfcheck.UCBVI(hoeffding, constants={"kappa": 1, "mu": 0}, **setting)


def for_transitions(**setting):
    return rfcheck.UCBVI(hoeffding, constants={"kappa": 0, "mu": 1}, **setting)


def searched(algorithm):
    return rfcheck.check(algorithm, ["optimism"], effort=0.3, fail_fast=True)


def test_a_horizon_free_bonus_holds_only_where_rewards_total_at_most_one():
    within, without = searched(horizon_free(total_reward=1)), searched(horizon_free())
    assert (within.verdict, without.verdict) == ("holds", "refuted")
    assert "rewards totalling at most 1" in within.scopes["optimism"]
    assert rfcheck.replay(without.witnesses[0], horizon_free(total_reward=1)).verdict == "vacuous"


def test_a_bonus_for_transitions_alone_holds_only_with_known_rewards():
    known, learnt = searched(for_transitions()), searched(for_transitions(known_rewards=False))
    assert (known.verdict, learnt.verdict) == ("holds", "refuted")
    assert learnt.witnesses[0].mdp.noisy_rewards and "learnt rewards" in learnt.scopes["optimism"]


@pytest.mark.parametrize("known_rewards", [True, False])
@pytest.mark.parametrize("total_reward", [None, 1])
@pytest.mark.parametrize("stationary_only", [False, True])
def test_each_setting_has_a_panel_with_choices_to_get_wrong(stationary_only, total_reward, known_rewards):
    algorithm = rfcheck.UCBVI(stationary_only=stationary_only, total_reward=total_reward, known_rewards=known_rewards)
    for one in (algorithm, replace(algorithm, batchable=False)):
        panel = default_panel(one)
        assert all(map(one.admits, panel)) and sum(worst_loss(mdp) > 0.01 for mdp in panel) >= 3
        assert any(mdp.noisy_rewards for mdp in panel) != known_rewards


def test_mvp_is_optimistic_on_noisy_rewards_where_its_values_are_non_vacuous():
    (result,) = quick_check("mvp", ["optimism"], mdps=["garnet:S=4,A=3,H=3,noisy=true"]).results
    assert (result.verdict, result.informative) == ("holds", True)
    assert result.bound < 3 and result.figures["excess at the start"] < 1


def test_a_hypothesis_that_excludes_the_panel_gets_models_that_meet_it():
    small_values = Guarantee("optimism", applies=lambda c: rfcheck.plan(c.mdp).V.max() <= 1)  # a NumPy boolean
    outcome = quick_check(horizon_free(guarantees=[small_values]))
    assert outcome.verdict == "holds" and "within its hypotheses" in outcome.scopes["optimism"]


def after_burn_in(least):
    """A regret bound that is false at small K, where it is not claimed."""
    return Guarantee("regret", lambda c: 500 * c.K**0.5 * (least <= c.K), applies=lambda c: least <= c.K)


def test_a_bound_that_is_claimed_after_a_burn_in_is_judged_there():
    (result,) = quick_check("ucbvi", [after_burn_in(1e11)], mdps=[MODEL], effort=0.01).results
    assert (result.verdict, result.episodes) == ("holds", 10**11)
    (result,) = quick_check("ucbvi", [after_burn_in(1e11)], mdps=[MODEL], effort=0.01, engine="exact").results
    assert result.verdict == "vacuous" and "They are met at K = 1e11" in result.notes[1]


def test_k_and_epsilon_are_kept_within_the_hypotheses():
    short = Guarantee("optimism", applies=lambda c: c.K <= 1e7)
    (result,) = quick_check(rfcheck.UCBVI(scale=1e3), [short], mdps=[MODEL], effort=0.01).results
    assert (result.verdict, result.episodes) == ("vacuous", 10**6)
    accurate = Guarantee("pac", applies=lambda c: c.epsilon <= 0.02)
    (result,) = quick_check("rf-express", [accurate], mdps=[MODEL], effort=0.01).results
    assert (result.verdict, result.epsilon) == ("holds", 0.01)


def test_a_claim_at_each_episode_is_not_one_at_all_of_them():
    """With no bonus, V̂ ≥ V* on a fair coin with probability at least 1/2 at each episode, and at all with none."""

    def outcome(failure, episodes):
        claim = Guarantee("optimism", failure=failure, episodes=episodes)
        return quick_check(rfcheck.UCBVI(scale=0), [claim], mdps=[COIN], episodes=1000)

    each = outcome(0.8, "each")
    assert each.verdict == "holds" and "probability ≥ 0.2, at each fixed episode" in each.scopes["optimism"]
    assert (outcome(0.8, "all").verdict, outcome(0.1, "each").verdict) == ("refuted", "refuted")


def uniform_prior(rng):
    return rfcheck.MDP(rng.dirichlet(np.ones(2), (2, 2, 2)), rng.random((2, 2, 2)))


def test_a_mean_under_a_prior_is_judged_on_models_that_each_run_draws():
    def outcome(constant):
        claim = Guarantee("regret", lambda c: constant * c.K**0.5, in_expectation=True, prior=uniform_prior)
        return rfcheck.check("ucbvi", [claim])

    generous, tight = outcome(20), outcome(0.1)
    assert (generous.verdict, tight.verdict) == ("holds", "refuted")
    assert generous.scopes["regret"].startswith("in expectation, with each run drawing its own model")


def test_a_witness_under_a_prior_has_the_model_of_its_run_and_replays(tmp_path):
    algorithm = rfcheck.UCBVI(scale=0, guarantees=[Guarantee("optimism", prior=uniform_prior)])
    (result,) = quick_check(algorithm, ["optimism"], out=tmp_path).refutations
    witness = rfcheck.Witness.load(result.witness)
    found = witness.violation
    assert rfcheck.plan(witness.mdp).V[found.stage, found.state] == pytest.approx(found.measured)
    assert "Each run draws its own model" in describe(witness)
    assert rfcheck.replay(witness).verdict == "refuted"
    assert rfcheck.replay(witness, algorithm).witnesses[0].violation == found


@pytest.mark.parametrize(("share", "verdict"), [(1.0, "holds"), (0.3, "refuted")])
def test_under_a_prior_each_run_has_the_bound_of_its_own_model(share, verdict):
    def two_horizons(rng):
        return rfcheck.MDP([[[[1.0], [1.0]]]] * int(rng.choice([2, 20])), [[0.0, 1.0]])

    claim = Guarantee("regret", lambda c: 0.99 * share * c.K * c.H, prior=two_horizons)
    assert quick_check("ucbvi", [claim], episodes=50).verdict == verdict


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_size_of_a_prior_can_carry_a_mean(seed):
    def rarely_long(rng):
        return rfcheck.MDP([[[[1.0], [1.0]]]] * (20 if rng.random() < 0.01 else 1), [[0.0, 1.0]])

    true = rfcheck.lemma(lambda run: (5.0, float(run.H**3), 10.0), id="true", in_expectation=True, prior=rarely_long)
    regret = Guarantee("regret", lambda c: 0.1 * c.H**3, in_expectation=True, prior=rarely_long)
    assert quick_check("ucbvi", [true, regret], episodes=2, seed=seed).verdict == "inconclusive"


def test_a_mean_over_runs_with_no_range_is_inconclusive_and_says_what_to_declare():
    def rare_cost(run):
        """The mean is 1,000, and hardly any sample shows a cost."""
        return 1e7 * run.counts[1, 1, 0], 1.0

    rarely = rfcheck.MDP([[[[1 - 1e-5, 1e-5]], [[1.0, 0.0]]]] * 2, [[0.0], [0.0]])
    (result,) = quick_check("ucbvi", [rfcheck.lemma(rare_cost, in_expectation=True)], mdps=rarely, episodes=10).results
    assert result.verdict == "inconclusive" and "(left, right, most)" in result.notes[0]


@pytest.mark.parametrize(("within", "verdict"), [(None, "inconclusive"), ((0, 10), "refuted")])
def test_a_random_right_side_needs_its_range_declared(within, verdict):
    def heads_below_tails(run):
        return run.counts[1, 1, 0], run.counts[1, 0, 0], 10.0

    lemma = rfcheck.lemma(heads_below_tails, in_expectation=True, within=within)
    biased = rfcheck.MDP([[[[0.2, 0.8]], [[0.2, 0.8]]]] * 2, [[0.0], [1.0]])
    assert quick_check("ucbvi", [lemma], mdps=biased, episodes=10).verdict == verdict


def test_a_trivial_bound_that_is_itself_random_is_no_range():
    def rare_cost(run):
        cost = 1e9 * run.counts[1, 1, 0]
        return cost, 1.0, cost + 2

    rarely = rfcheck.MDP([[[[1 - 1e-6, 1e-6]], [[1.0, 0.0]]]] * 2, [[0.0], [0.0]])
    outcome = quick_check("ucbvi", [rfcheck.lemma(rare_cost, in_expectation=True)], mdps=rarely, episodes=2)
    assert outcome.verdict == "inconclusive"


def test_an_open_constant_is_fitted_to_the_whole_run():
    lemma = rfcheck.lemma(lambda run: (run.episodes, run.K / 100), id="count")
    (result,) = quick_check("ucbvi", [Guarantee(lemma, open_constant=True)], mdps=MODEL, episodes=10_000).results
    assert (result.verdict, result.constant) == ("measured", pytest.approx(100, rel=0.01))


def test_sanity_checks_alone_never_give_holds():
    outcome = quick_check(replace(rfcheck.UCBVI(), guarantees=()))
    assert outcome.verdict == "vacuous" and set(outcome.claims.values()) == {"holds"}
    assert outcome.unchecked == ("q_upper",) and "Not checked by any claim: q_upper." in str(outcome)


def test_a_model_with_one_action_is_no_evidence_for_a_claim_about_choosing():
    (result,) = quick_check("rf-express", ["pac"], mdps=[COIN]).results
    assert result.verdict == "vacuous" and "one action" in result.notes[0]


def planner(counts, c, lower_by, gap_share):
    n, V, policy = np.maximum(counts.sum(3), 1), np.zeros((c.H + 1, c.S)), np.zeros((c.H, c.S), int)
    bonus = c.H * np.sqrt(np.log(c.S * c.A * c.H * c.K / c.delta) / n)
    for h in reversed(range(c.H)):
        Q = np.minimum(c.rewards[h] + bonus[h] + counts[h] @ V[h + 1] / n[h], c.H)
        policy[h], V[h] = Q.argmax(1), Q.max(1)
    return {"policy": policy, "upper": V, "lower": V - lower_by, "recommendation": policy, "gap_bound": gap_share * c.H}


@pytest.mark.parametrize(("lower_by", "gap_share", "refuted"), [(2, 1, set()), (0, 0, {"pessimism", "certificate"})])
def test_lower_values_and_certificates_are_checked_without_being_asked_for(lower_by, gap_share, refuted):
    outputs = ["upper", "lower", "recommendation", "gap_bound"]
    algorithm = rfcheck.Planner(lambda counts, c: planner(counts, c, lower_by, gap_share), outputs=outputs)
    outcome = quick_check(algorithm, mdps=[MODEL], episodes=50, runs=16)
    assert {result.claim for result in outcome.refutations} == refuted and outcome.unchecked == ()


@pytest.mark.parametrize("claim", ["optimism", "regret"])
def test_the_advice_on_a_vacuous_bound_can_be_followed(claim):
    (result,) = quick_check("ucbvi", [claim], mdps=[MODEL], episodes=5).results
    K = float(result.notes[0].split("episodes=")[1].rstrip("."))
    assert result.verdict == "vacuous"
    assert quick_check("ucbvi", [claim], mdps=[MODEL], episodes=K, effort=0.02).verdict == "holds"


@pytest.mark.parametrize(("algorithm", "claim"), [("ucbvi", "optimism"), ("bpi-ucbvi", "pac")])
def test_the_horizon_that_is_named_for_a_model_beyond_the_budget_gives_a_verdict(algorithm, claim):
    mdp = rfcheck.resolve("garnet:S=12,A=4,H=40,branching=1,stationary=true")
    (result,) = quick_check(algorithm, [claim], mdps=mdp, effort=0.003).results
    H = int(result.notes[-1].removeprefix("With H = ").split()[0])
    assert result.verdict in ("vacuous", "inconclusive")
    assert quick_check(algorithm, [claim], mdps=mdp.with_horizon(H), effort=0.003).verdict == "holds"


def test_a_bound_that_no_run_can_make_non_vacuous_has_its_constant_named():
    (result,) = quick_check(rfcheck.UCBVI(scale=1e9), ["optimism"], mdps=[MODEL], effort=0.02).results
    assert result.verdict == "vacuous" and "times less bonus it is non-vacuous" in result.notes[0]
    (result,) = quick_check("ucbvi", [Guarantee("regret", lambda c: 3 * c.H * c.K)], mdps=[MODEL], effort=0.02).results
    assert result.verdict == "vacuous" and "No K brings it below" in result.notes[0]


def test_a_verdict_prints_its_quantifiers_setting_and_reach():
    outcome = quick_check(rfcheck.UCBVI(stationary_only=True), ["optimism"], quick=True)
    line = "optimism: with probability ≥ 0.9, at all episodes at once; stationary models, known rewards; batched runs"
    assert line in str(outcome) and "exact runs reached" in str(outcome) and "Proved for all sizes" in str(outcome)
    assert "with no search" in str(quick_check("euler", ["optimism"], quick=True))
