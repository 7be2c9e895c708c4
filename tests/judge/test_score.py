"""One seed of the score, on the rules. `python benchmarks/score.py` has all of it."""

import pytest
from support.tight_truths import truths

import rfcheck
from rfcheck.mutants.mutant import mutants

RULES = {name: mutant for name, mutant in mutants().items() if mutant.way == "rules"}
TRUTHS = truths()


@pytest.mark.parametrize("name", RULES)
def test_a_rule_is_refuted_just_if_it_is_wrong_and_is_not_proved_at_the_size_of_its_witness(name):
    mutant = RULES[name]
    outcome = rfcheck.check(mutant.algorithm, mutant.breaks[:1] or mutant.keeps, fail_fast=True, workers=1)
    assert (outcome.verdict == "refuted") == bool(mutant.breaks)
    for found in outcome.refutations:
        size = dict(zip("SAH", found.sizes, strict=True)) | {"episodes": found.episodes, "epsilon": found.epsilon}
        assert not rfcheck.prove(mutant.algorithm, found.claim, **size, delta=found.delta).proved


@pytest.mark.parametrize("name", TRUTHS)
def test_a_tight_true_statement_is_not_refuted(name):
    assert rfcheck.check(**TRUTHS[name], effort=0.2, workers=1).verdict in ("holds", "inconclusive")
