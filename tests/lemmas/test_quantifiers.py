"""What a sampled lemma is claimed for: each n or all n, which δ, in probability or in the mean."""

import math

import pytest
from scipy import special

import rfcheck
from rfcheck import lemma
from rfcheck.checking.lemmas.lemma_check import check_lemmas
from rfcheck.lemmas import l1, mean, optimal_values, variance
from rfcheck.lemmas.inputs import Distribution
from rfcheck.oracles.crossing import mean_crossing

QUICK = {"effort": 0.1}


def hoeffding(p_hat, p, f, n, delta):
    return abs((p_hat - p) @ f), math.sqrt(math.log(2 / delta) / (2 * n))


def stitched(p_hat, p, f, n, delta):
    """A union bound over geometric epochs of n, which costs log log n."""
    return abs((p_hat - p) @ f), 0.85 * math.sqrt((math.log(math.log(2 * n)) + 0.72 * math.log(10.4 / delta)) / n)


def test_hoeffdings_bound_holds_at_each_n():
    outcome = rfcheck.check(lemma(hoeffding), **QUICK)
    assert outcome.verdict == "holds" and "for each fixed n from 1 to 1e+12" in str(outcome)


def test_it_is_refuted_for_all_n_with_the_exact_crossing_probability():
    for_all = lemma(hoeffding, for_all="n", over={"n": rfcheck.lemmas.Count(1, 400)})
    outcome = rfcheck.check(for_all)
    (witness,), n = outcome.witnesses, int(outcome.refutations[0].worst_case["n"])
    exact = mean_crossing(witness.case["p"], witness.case["f"], n, lambda n: math.sqrt(math.log(20) / (2 * n)))
    assert witness.sample.probability == pytest.approx(exact, rel=1e-6) and exact > 0.1
    assert "at once" in outcome.scopes["hoeffding"]
    assert rfcheck.replay(witness, for_all).verdict == "refuted"


def test_a_stitched_bound_holds_along_paths_to_1e12():
    outcome = rfcheck.check(lemma(stitched, for_all="n"), **QUICK)
    assert outcome.verdict == "holds"
    assert {result.worst_case["n"] for result in outcome.results if result.engine == "paths"} == {1e12}


def test_a_bound_that_fails_only_past_the_exact_sum_is_refuted_by_paths():
    def late(p_hat, p, f, n, delta):
        return hoeffding(p_hat, p, f, n, delta) if n > 1e5 else stitched(p_hat, p, f, n, delta)

    (witness,) = rfcheck.check(lemma(late, for_all="n"), **QUICK).witnesses
    assert witness.sample.method == "paths" and witness.case["n"] > 1e5
    assert rfcheck.replay(witness, lemma(late, for_all="n")).verdict == "refuted"


def test_smaller_deltas_are_searched_unless_delta_is_fixed():
    ignores_delta = lemma(lambda p_hat, p, f, n, delta: hoeffding(p_hat, p, f, n, 0.1))
    assert rfcheck.check(ignores_delta, **QUICK).witnesses[0].case["delta"] < 0.1
    assert rfcheck.check(ignores_delta, delta=0.1, **QUICK).verdict == "holds"


def test_p_hat_as_a_table_is_drawn_beside_its_count_unless_over_says_otherwise():
    def drawn(P, P_hat, n, delta, S, A, H):
        return abs(P_hat - P).max(), math.sqrt(math.log(2 * S * S * A * H / delta) / (2 * n))

    def on_an_event(P, P_hat, counts, delta):
        """If ‖p̂ − p‖₁ ≤ 1/√n at every pair, then no entry is off by more than 1/4."""
        return (abs(P_hat - P).max(), 0.25) if (l1(P_hat, P) ** 2 * counts <= 1).all() else None

    assert rfcheck.check(lemma(drawn), **QUICK).verdict == "holds"
    assert rfcheck.check(lemma(drawn).scaled(0.5), **QUICK).witnesses[0].sample is not None
    assert rfcheck.check(lemma(on_an_event), **QUICK).witnesses[0].sample is not None
    chosen = lemma(on_an_event, over={"P_hat": Distribution("HSA")})
    assert rfcheck.check(chosen, **QUICK).witnesses[0].sample is None


@pytest.mark.parametrize("words", ["Every entry is within its radius.", "On the Hoeffding event, if ‖p̂ − p‖₁ ≤ 1."])
def test_a_docstring_never_changes_a_verdict(words):
    def sides(P, P_hat, n, delta, S, A, H):
        return abs(P_hat - P).max(), math.sqrt(math.log(2 * H * S * A * S / delta) / (2 * n))

    sides.__doc__ = words
    assert rfcheck.check(lemma(sides, S=2, A=1, H=1), **QUICK).verdict == "holds"


@pytest.mark.parametrize("seed", range(3))
def test_scaling_both_sides_by_n_changes_no_verdict(seed):
    def hoeffding(p_hat, p, f, n, delta):
        return n * abs((p_hat - p) @ f), (f.max() - f.min()) * math.sqrt(n * math.log(2 / delta) / 2)

    assert rfcheck.check(lemma(hoeffding), seed=seed, workers=1).verdict == "holds"


def test_draws_within_the_margin_for_rounding_are_inconclusive_and_say_why():
    def covers(p_hat, p, n, delta):
        k = n * p_hat[0]
        return special.betaincinv(k + 1e-12, n - k + 1, delta) + 5e-7, p[0]

    outcome = rfcheck.check(lemma(covers, S=2), workers=1)
    assert outcome.verdict == "inconclusive"
    assert all("rounding" in " ".join(one.notes) for one in outcome.results if one.verdict == "inconclusive")


def test_a_side_outside_its_declared_range_is_an_error():
    with pytest.raises(rfcheck.UserCodeError, match="declares its sides to lie within"):
        rfcheck.check(lemma(lambda p_hat, p, n: (n * p_hat[0], n * p[0]), in_expectation=True, within=(0, 1)))


def test_a_table_is_summed_exactly_where_only_the_next_values_show_a_draw():
    def no_range_term(P, P_hat, r, n, delta, S, A, H):
        V, L = optimal_values(P, r)[1:, None, None], math.log(2 * S * A * H / delta)
        return mean(P_hat - P, V), (2 * variance(P, V) * L / n) ** 0.5

    (witness,) = rfcheck.check(lemma(no_range_term)).witnesses
    assert (witness.sample.method, witness.case["H"]) == ("sum", 2)


def test_the_empirical_variance_is_biased_by_one_draw():
    biased = lemma(lambda p_hat, p, f: (variance(p, f), variance(p_hat, f)), in_expectation=True)
    exact = lemma(lambda p_hat, p, f, n: ((n - 1) * variance(p, f) / n, variance(p_hat, f)), in_expectation=True)
    assert [rfcheck.check(one, **QUICK).verdict for one in (biased, exact)] == ["refuted", "holds"]


def test_a_quick_check_says_so_and_reaches_less():
    quick, whole = (check_lemmas([lemma(lambda p: (p.max(), 1.0), id="most")], quick=x) for x in (True, False))
    assert "quick check" in quick.notes[0] and not whole.notes
    assert "S ≤ 100," in quick.scopes["most"] and "S ≤ 1,600," in whole.scopes["most"]


def test_ctrl_c_keeps_the_lemmas_that_were_settled():
    def interrupts(p):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        rfcheck.check([lemma(lambda p: (p, 1.0), id="first"), lemma(interrupts)], workers=1, **QUICK)
    assert (caught.value.outcome.verdict, caught.value.outcome.claims) == ("inconclusive", {"first": "holds"})
