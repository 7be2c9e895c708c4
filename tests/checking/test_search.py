"""A quick part of the zoo. `benchmarks/mutants.py` runs all of it, with ten seeds."""

from collections import Counter

import numpy as np
import pytest

import rfcheck
from rfcheck.checking.search import moves, probes
from rfcheck.mutants.mutant import mutants

ZOO = mutants()
QUICK_BROKEN = [
    "bonus-without-root",
    "simplified-bonus",
    "bonus-without-horizon",
    "bonus-dropped-when-converged",
    "bernstein-without-range-term",
    "one-stage-without-bonus",
    "bonus-shared-among-states",
    "cap-hard-coded",
    "bonus-less-a-tolerance",
    "no-bonus-at-middling-sizes",
    "fourth-root-bonus",
    "bound-without-root",
    "later-stages-discounted",
    "zero-before-any-data",
    "root-taken-twice",
    "cap-from-reward-range",
    "radius-free-of-states",
    "q-without-bootstrap",
]


def check(name, claims, **options):
    return rfcheck.check(ZOO[name].algorithm, claims, critical_scale=False, **options)


@pytest.mark.parametrize("name", QUICK_BROKEN)
def test_a_broken_variant_is_refuted_with_no_hint_about_the_model(name):
    outcome = check(name, ZOO[name].breaks)
    assert outcome.claims == dict.fromkeys(ZOO[name].breaks, "refuted")
    assert all(witness.p_value <= 1e-6 for witness in outcome.witnesses)


@pytest.mark.parametrize("name", ["sharp-hoeffding", "anytime-hoeffding", "simulation-lemma-bound"])
def test_a_correct_variant_with_little_slack_holds(name):
    outcome = check(name, ZOO[name].keeps, effort=0.3)
    assert outcome.verdict == "holds"
    assert max(search.closest for search in outcome.searches) > 0.1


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


def test_a_refutation_too_late_for_the_exact_engine_is_confirmed_at_a_tenth_of_eta():
    (witness,) = check("bonus-dropped-when-converged", ["optimism"]).witnesses
    assert (witness.settings.engine, witness.settings.eta) == ("batched", 0.03)
    assert witness.violation.episode >= 1e10


def test_a_seed_fixes_the_outcome_whatever_the_workers():
    one, two, other = (check("simplified-bonus", ["optimism"], workers=w, seed=s) for w, s in ((1, 5), (2, 5), (2, 6)))
    assert one.to_json() == two.to_json()
    assert one.witnesses == two.witnesses != other.witnesses


def test_failing_fast_ends_at_the_first_refutation():
    outcome = check("bonus-times-1e-8", None, fail_fast=True)
    assert len({result.mdp for result in outcome.results if result.declared}) == 1
    assert (outcome.verdict, outcome.searches) == ("refuted", ())


def test_probes_that_the_budget_does_not_cover_are_listed():
    (search,) = rfcheck.check("ucbvi", ["optimism"], effort=0.003, critical_scale=False).searches
    assert search.not_reached


def test_on_the_users_own_model_only_the_settings_are_searched():
    outcome = check("bound-without-root", ["pac"], mdps=["random:S=2,A=2,H=2"])
    assert [(result.found_by, result.verdict) for result in outcome.results] == [
        ("panel", "holds"),
        ("search", "refuted"),
    ]
    assert {result.mdp for result in outcome.results} == {rfcheck.resolve("random:S=2,A=2,H=2").name}
    assert check("bound-without-root", ["pac"], mdps=["random:S=2,A=2,H=2"], epsilon=0.1).verdict == "holds"


def test_the_sweep_reaches_its_extremes():
    sweep = probes.sweep(is_batched=True)
    models = [probe.model(stationary=False) for probe in sweep]
    assert max(m.S for m in models) >= 50 and max(m.H for m in models) >= 40 and max(m.A for m in models) >= 32
    assert max(probe.episodes for probe in sweep) >= 1e12 and min(probe.epsilon for probe in sweep) <= 1e-6
    assert any(m.rewards.min() == 1 for m in models) and any(m.rewards.max() == 0 for m in models)
    rare_stages = set()
    for mdp in (m for m in models if m.A == 1):
        d = rfcheck.occupancies(mdp, np.zeros((mdp.H, mdp.S), int))[..., 0]
        rare_stages |= set(np.nonzero((d > 0) & (d < 1e-4) & (mdp.transitions.max(axis=(2, 3)) < 1))[0])
    assert rare_stages >= set(range(1, 39))


def test_the_start_of_the_sweep_has_many_states_actions_and_stages():
    models = [probe.model(stationary=False) for probe in probes.sweep(is_batched=True)[:24]]
    assert max(m.S for m in models) >= 50 and max(m.H for m in models) >= 20 and max(m.A for m in models) >= 12


@pytest.mark.parametrize("stationary", [False, True])
def test_every_walk_from_every_probe_stays_among_valid_models(stationary):
    random = np.random.default_rng(0)
    for probe in probes.sweep(is_batched=True)[::2] + [moves.scattered(random) for _ in range(40)]:
        for _ in range(12):
            probe = moves.moved(probe, random)
            mdp = probe.model(stationary)
            assert mdp.S >= 2 and mdp.H >= 2
            assert mdp.stationary or not stationary or probe.shape not in probes.SHAPES


def test_the_zoo_is_varied():
    broken = [mutant for mutant in ZOO.values() if mutant.breaks]
    assert len(broken) >= 25 and len(ZOO) - len(broken) >= 10
    assert sum(mutant.rescaled for mutant in broken) <= 5
    assert all(Counter(mutant.way for mutant in broken)[way] >= 3 for way in ("parts", "planner", "agent"))
    assert all(mutant.reason and (mutant.breaks or mutant.keeps) for mutant in ZOO.values())
