"""A calculated chance of failing is below that of real runs, and gives a sharpest constant its lower end."""

import math

import numpy as np
import pytest
from scipy import stats

import rfcheck
from rfcheck.checking.calculated import refute_by_calculation
from rfcheck.claims.known_claims import claims_made
from rfcheck.mutants.mutant import mutants
from rfcheck.proving.theorems import Size

RUNS = 400


def calculated(algorithm, claim, *size):
    found = refute_by_calculation(algorithm, claims_made(algorithm, [claim])[0], Size(*size))
    return found and found.counterexample


@pytest.mark.parametrize(
    ("algorithm", "claim", "size"),
    [
        (rfcheck.UCBVI(scale=0.08), "optimism", (6, 1, 4, 5000, 0.1)),
        (rfcheck.UCBVI(scale=0.04), "optimism", (2, 1, 3, 200, 0.01)),
        (rfcheck.UCBVI(scale=0.03, total_reward=1), "q-optimism", (5, 1, 4, 3000, 0.1)),
        (rfcheck.UCBVICH(scale=0.002), "optimism", (6, 1, 4, 3000, 0.1)),
        (rfcheck.MVP(scale=3e-4), "optimism", (6, 1, 4, 5000, 0.1)),
        (rfcheck.EULER(scale=0.005), "pessimism", (6, 1, 4, 3000, 0.1)),
        (mutants()["one-stage-without-bonus"].algorithm, "optimism", (5, 1, 12, 10**5, 0.1)),
        (rfcheck.RFExpress(scale=3e-6), "value-error", (2, 1, 2, 100, 0.02)),
        (rfcheck.RFExpress(scale=5e-7), "value-error", (3, 1, 4, 100, 0.05)),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_real_runs_fail_at_least_as_often_as_is_calculated(algorithm, claim, size):
    """A sound calculation fails this with probability below 1e-6."""
    witness = calculated(algorithm, claim, *size)
    options = {"episodes": size[3], "delta": size[4], "epsilon": witness.settings.epsilon, "engine": "exact"}
    outcome = rfcheck.check(algorithm, [claim], witness.mdp, runs=RUNS, search=False, workers=1, **options)
    result = outcome.results[0]
    assert stats.binom.cdf(result.failures, result.runs, witness.probability) > 1e-6


def test_on_a_coin_it_is_the_binomial_sum_that_plain_python_gives():
    scale, K, delta = 0.06, 300, 1e-3
    witness = calculated(rfcheck.UCBVI(scale=scale), "optimism", 3, 1, 2, K, delta)
    n, p, total = witness.draws, witness.model.heads, 0.0

    def bonus(visits):
        return scale * 2 * math.sqrt(math.log(3 * 2 * K / delta) / max(visits, 1))

    for k in range(n + 1):
        later = k / n * min(2, 1 + bonus(k)) + (1 - k / n) * min(2, bonus(n - k))
        total += stats.binom.pmf(k, n, p) * (min(2, bonus(n) + later) < p - 1e-10)
    assert 0.999 * total <= witness.probability <= total


@pytest.mark.parametrize("name", ["sharp-hoeffding", "anytime-hoeffding", "monotone-bernstein", "peeled-hoeffding"])
def test_a_tight_correct_rule_is_refuted_at_no_size(name):
    sizes = [(2, 1, 2, 1000, 0.5), (4, 1, 8, 10**12, 1e-100), (10**10, 1, 20, 10**15, 1e-9)]
    assert not any(calculated(mutants()[name].algorithm, "optimism", *size) for size in sizes)


def test_a_check_refutes_what_is_too_rare_to_sample_and_the_witness_replays(tmp_path):
    wrong = rfcheck.UCBVI(scale=0.4)
    outcome = rfcheck.check(wrong, ["optimism"], effort=0.1, out=tmp_path, workers=1)
    (result,) = outcome.refutations
    assert result.engine == "calculated" and result.delta >= 1e-9 and result.episodes <= 10**15
    assert "fails with probability at least" in str(outcome)
    assert rfcheck.Witness.load(result.witness) == result.counterexample
    verdicts = [rfcheck.replay(result.witness, target).verdict for target in (wrong, None, "ucbvi")]
    assert verdicts == ["refuted", "refuted", "holds"]
    with pytest.raises(rfcheck.InputError, match="does not show what it says"):
        rfcheck.replay(result.counterexample.but(probability=result.allowed_failure / 2))


def test_over_all_sizes_ucbvi_is_bracketed_within_fifteen_percent_with_no_run():
    found = rfcheck.sharpest("ucbvi", claim="optimism")
    assert found.refuted_at < math.sqrt(0.5) < found.proved_at == found.holds_at <= 1.15 * found.refuted_at
    assert rfcheck.replay(found.witness, rfcheck.UCBVI(scale=found.refuted_at)).verdict == "refuted"
    assert "all sizes" in str(found) and "Effort 1, seed 0" in str(found)


@pytest.mark.parametrize(
    ("name", "size", "ratio"),
    [
        ("ucbvi", (163, 1, 41, 1.9e9, 0.0022), 1.4),
        ("ucbvi", (6, 2, 4, 10**4, 0.1), 4),
        ("rf-express", (2, 1, 2, 100, 6.9e-6), 4.5),
        ("rf-pinsker", (2, 1, 2, 700, 7.8e-4), 1.6),
    ],
)
def test_a_bracket_at_one_size_has_both_ends_and_a_witness_of_that_size(name, size, ratio):
    sizes = dict(zip(("S", "A", "H", "episodes", "delta"), size, strict=True))
    found = rfcheck.sharpest(name, **sizes, effort=0.1, workers=1)
    assert found.refuted_at < found.holds_at <= found.proved_at <= ratio * found.refuted_at
    mdp = found.witness.mdp
    assert (mdp.S, mdp.A, mdp.H, found.witness.settings.delta) == (*size[:3], size[4])
    assert np.allclose(mdp.transitions.sum(axis=-1), 1)
