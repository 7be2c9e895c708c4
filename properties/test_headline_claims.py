"""The main theorems of Wang's Lecture 9 and of Ménard et al. (2021), at their published constants."""

import pytest
from hypothesis import Phase, find, given, settings
from theorems import assert_holds, drawing, drawn_models, runs_of, violations

import rfcheck

MODELS = [
    "random:S=2,A=2,H=2,seed=11",
    "random:S=3,A=2,H=3,seed=12",
    "random:S=4,A=3,H=3,seed=13,alpha=0.1",
    "garnet:S=5,A=2,H=4,seed=14",
]
THEOREM_1 = ["value-error", "pac", "stopping-time"]
ucbvi = runs_of("ucbvi", ["optimism", "regret"], MODELS)
rf_express = runs_of("rf-express", THEOREM_1, MODELS)
uniform = runs_of("uniform", ["value-error", "pac"], MODELS)


# Wang's Lecture 9


def test_lemma_4_optimism(summarise):
    """With probability 1 − δ, V̂ₕ(s) ≥ V*ₕ(s) at every episode, stage and state."""
    assert_holds(summarise(ucbvi("optimism")))


@drawing
@given(mdp=drawn_models)
def test_lemma_4_on_any_model(mdp):
    assert violations("ucbvi", ["optimism"], mdp) == 0


def test_theorem_1_regret(summarise):
    """At δ = 1/(KH), the expected regret of K episodes is at most 2H²S·√(AK·log(SAH²K²))."""
    assert_holds(summarise(ucbvi("regret")))


# Ménard et al. (2021)


def test_lemma_1_value_error(summarise):
    """With probability 1 − δ, |V̂^π − V^π| ≤ 3e√w + w at every episode, for every policy and every reward."""
    assert_holds(summarise(rf_express("value-error")))


def test_theorem_1_pac(summarise):
    """So once 3e√w + w ≤ ε/2, the policy planned on p̂ is ε-optimal for every reward."""
    assert_holds(summarise(rf_express("pac")))


def test_theorem_1_stopping_time(summarise):
    """Exploring greedily in W gets there within a number of episodes of order H³SA·(log(1/δ) + S)/ε²."""
    assert_holds(summarise(rf_express("stopping-time")))


@drawing
@given(mdp=drawn_models)
def test_lemma_1_and_theorem_1_on_any_model(mdp):
    assert violations("rf-express", THEOREM_1, mdp) == 0


@pytest.mark.parametrize("claim", ["value-error", "pac"])
def test_correctness_needs_no_particular_sampling_rule(claim, summarise):
    """Lemma 1 speaks only of the counts, so it holds for uniform exploration too."""
    assert_holds(summarise(uniform(claim)))


@pytest.mark.parametrize(
    ("mutant", "claim"),
    [
        (rfcheck.UCBVI(scale=1e-3, name="ucbvi-mutant"), "optimism"),
        (rfcheck.RFExpress(scale=1e-9, name="rf-express-mutant"), "value-error"),
    ],
    ids=["ucbvi", "rf-express"],
)
def test_the_drawn_models_expose_a_bonus_that_is_too_small(mutant, claim):
    unshrunk = settings(drawing, phases=[Phase.generate])
    assert find(drawn_models, lambda mdp: violations(mutant, [claim], mdp) > 0, settings=unshrunk).S > 1
