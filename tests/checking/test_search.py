"""What the search promises. tests/judge/test_score.py has its score."""

import math
from collections import Counter

import numpy as np
import pytest

import rfcheck
from rfcheck.checking.request import Request
from rfcheck.checking.search.edits import Draft
from rfcheck.checking.search.model_space import ModelSpace
from rfcheck.claims.known_claims import claims_made
from rfcheck.mutants.mutant import mutants

MUTANTS = mutants()


def check(name, claims, **options):
    return rfcheck.check(MUTANTS[name].algorithm, claims, **{"workers": 1, **options})


@pytest.mark.parametrize("name", ["peeled-hoeffding", "peeled-weissman"])
def test_a_correct_variant_with_little_slack_holds(name):
    outcome = check(name, MUTANTS[name].keeps[:1], effort=0.3)
    assert outcome.verdict == "holds" and outcome.searches[0].closest > 0.1


def test_the_search_finds_what_the_panel_misses_and_shrinks_it():
    assert check("bonus-without-horizon", ["optimism"], search=False).verdict == "holds"
    (witness,) = check("bonus-without-horizon", ["optimism"]).witnesses
    assert witness.mdp.S <= 4 and witness.mdp.A == 1
    assert set(np.unique(witness.mdp.rewards)) <= {0.0, 1.0}


def test_a_counterexample_is_shrunk_to_round_numbers_and_confirmed_on_the_exact_engine():
    (witness,) = check("no-bonus", ["optimism"]).witnesses
    mdp = witness.mdp
    assert (mdp.S, mdp.A, mdp.H, witness.settings.engine) == (2, 1, 2, "exact")
    np.testing.assert_allclose(mdp.transitions, mdp.transitions.round(1))


def test_a_seed_fixes_the_outcome_whatever_the_workers():
    options = ({"workers": workers, "seed": seed, "effort": 0.2} for workers, seed in ((1, 5), (2, 5), (2, 6)))
    one, two, other = (check("bonus-without-horizon", ["optimism"], **each) for each in options)
    assert one.to_json() == two.to_json()
    assert one.witnesses == two.witnesses != other.witnesses


def test_failing_fast_ends_at_the_first_refutation():
    outcome = check("bonus-times-1e-8", None, fail_fast=True)
    assert len({result.mdp for result in outcome.results if result.declared}) == 1
    assert (outcome.verdict, outcome.searches) == ("refuted", ())


def test_probes_that_the_budget_does_not_cover_are_listed():
    (search,) = rfcheck.check("euler", ["optimism"], effort=0.003).searches
    assert search.not_reached


def test_on_the_users_own_model_only_the_settings_are_searched_and_its_names_stay():
    plain = rfcheck.resolve("random:S=2,A=2,H=2")
    mdp = rfcheck.MDP.from_parts(plain.parts()._replace(origin=type(plain.origin)("mine", state_names=("dry", "wet"))))
    outcome = check("bound-without-root", ["pac"], mdps=[mdp], effort=0.1)
    assert [(r.found_by, r.verdict) for r in outcome.results] == [("panel", "holds"), ("search", "refuted")]
    assert outcome.witnesses[0].mdp.origin.state_names == ("dry", "wet")
    assert check("bound-without-root", ["pac"], mdps=[mdp], epsilon=0.1, effort=0.1).verdict == "holds"


def horizon_free(c):
    return math.sqrt(math.log(c.S * c.A * c.H * c.K / c.delta) / c.n)


def transitions_alone(c):
    return (c.H - 1 - c.h) * horizon_free(c)


@pytest.mark.parametrize(
    ("bonus", "right", "wrong"),
    [(horizon_free, {"total_reward": 1}, {}), (transitions_alone, {}, {"known_rewards": False})],
)
def test_a_bonus_holds_in_its_own_setting_and_is_refuted_outside_it(bonus, right, wrong):
    verdicts = [
        rfcheck.check(rfcheck.UCBVI(bonus, **setting), ["optimism"], effort=0.3, fail_fast=True)
        for setting in (right, wrong)
    ]
    assert [outcome.verdict for outcome in verdicts] == ["holds", "refuted"]


@pytest.mark.parametrize("setting", [{"total_reward": 1}, {"stationary_only": True}])
def test_a_shrunk_counterexample_stays_in_the_setting(setting):
    algorithm = rfcheck.UCBVI(horizon_free, scale=0.03, **setting)
    (witness,) = rfcheck.check(algorithm, ["optimism"], effort=0.2).witnesses
    assert algorithm.admits(witness.mdp)


@pytest.mark.parametrize("setting", [{}, {"stationary_only": True}, {"total_reward": 1, "known_rewards": False}])
def test_every_walk_from_every_probe_stays_in_the_setting(setting):
    algorithm, random = rfcheck.UCBVI(**setting), np.random.default_rng(0)
    space, models = ModelSpace(Request(algorithm), claims_made(algorithm)[0], None), []
    for point in (*space.extremes(), *(space.draw(random) for _ in range(40))):
        for _ in range(3):
            candidate = space.candidate(point := space.move(point, random))
            if candidate.entries(is_dense=False) < 2000:
                models.append(candidate.model(algorithm))
    kept = [mdp for mdp in models if mdp is not None]
    assert len(kept) > 0.9 * len(models) > 100 and all(algorithm.admits(mdp) and mdp.H >= 2 for mdp in kept)
    assert any(mdp.noisy_rewards for mdp in kept) == algorithm.learns_rewards
    for mdp in kept:  # its name is a SPEC that a user can give
        named = rfcheck.resolve(mdp.name)
        np.testing.assert_array_equal(named.transitions, mdp.transitions)
        np.testing.assert_allclose(named.rewards, mdp.rewards)
        assert named.noisy_rewards == mdp.noisy_rewards


def test_an_algorithm_that_sees_each_episode_is_given_an_epsilon_at_which_it_stops():
    (result,) = rfcheck.check("sstp", ["pac"], "riverswim:S=3,H=4", search=False).results
    assert result.stopped == result.runs and result.verdict == "holds"


def test_edits_agree_with_the_same_edits_of_dense_tables():
    mdp = rfcheck.resolve("random:S=4,A=3,H=5,seed=1")
    states, actions, stages = np.array([2, 0, 3]), np.array([2, 0]), np.array([0, 1, 4])
    edited = Draft.of(mdp).with_states(states).with_actions(actions).with_stages(stages).model("edited")
    P = mdp.transitions[stages][:, states][:, :, actions][..., states]
    np.testing.assert_allclose(edited.transitions, P / P.sum(axis=3, keepdims=True))
    assert (edited.rewards == mdp.rewards[stages][:, states][:, :, actions]).all() and edited.start == 1


def test_the_mutants_are_varied():
    wrong = [mutant for mutant in MUTANTS.values() if mutant.breaks]
    assert len(wrong) >= 25 and len(MUTANTS) - len(wrong) >= 10
    assert sum(mutant.rescaled for mutant in wrong) <= 8
    assert all(Counter(mutant.way for mutant in wrong)[way] >= 3 for way in ("rules", "planner", "agent"))
    assert all(mutant.reason and (mutant.breaks or mutant.keeps) for mutant in MUTANTS.values())


@pytest.mark.parametrize(("share", "verdict"), [(1.0, "refuted"), (0.0, "holds")])
def test_a_claim_at_each_episode_that_may_fail_most_of_the_time_is_followed_up(share, verdict):
    def late_and_long(run):
        return share * (run.H > 10 and run.episodes > 50), 0.5

    lemma = rfcheck.lemma(late_and_long, algorithm="rlsvi", episodes="each", failure=0.9)
    assert rfcheck.check(lemma, fail_fast=True, workers=1).verdict == verdict


def log_term(c):
    return math.log(c.S * c.A * c.H * c.K / c.delta)


@pytest.mark.parametrize(("power", "verdict"), [(2, "holds"), (1, "refuted")])
def test_a_regret_bound_that_lacks_a_factor_fails_at_a_gap_that_is_tuned_to_k(power, verdict):
    def bound(c):
        return 2 * c.H**power * c.S * math.sqrt(c.A * c.K * log_term(c)) + c.H**2 * c.S * c.A

    algorithm = rfcheck.UCBVI(guarantees=[rfcheck.Guarantee("regret", bound)])
    assert rfcheck.check(algorithm, ["regret"], fail_fast=True, workers=1).verdict == verdict


@pytest.mark.parametrize(("last_stage", "verdict"), [(0, "holds"), (1, "refuted")])
def test_a_stop_that_forgets_the_error_of_the_last_rewards_is_refuted(last_stage, verdict):
    def left(c):
        return c.H - c.h

    def backup(c):
        radius = math.sqrt((c.S + math.log(c.S * c.A * c.H * c.n * (c.n + 1) / c.delta)) / (2 * c.n))
        gap = 2 * (left(c) - last_stage) * radius + c.mean.G
        return min(left(c), c.r + c.mean.upper + left(c) * radius), min(left(c), gap)

    algorithm = rfcheck.ValueIteration(
        backup,
        {"upper": rfcheck.Max(unvisited=left), "G": rfcheck.AtPolicy(unvisited=left)},
        gap_bound=lambda c: c.start.G,
        stop=lambda c: c.gap_bound <= c.epsilon,
        known_rewards=False,
    )
    assert rfcheck.check(algorithm, ["pac"], fail_fast=True, workers=1).verdict == verdict


def test_a_lemma_that_reads_dense_tables_still_gets_many_small_models():
    def rows_sum_to_one(run):
        return run.P.sum(axis=3), 1.5

    (search,) = rfcheck.check(rfcheck.lemma(rows_sum_to_one, algorithm="ucbvi"), effort=0.3, workers=1).searches
    assert search.probes > 50
